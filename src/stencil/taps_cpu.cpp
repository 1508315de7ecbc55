// Weights on the CPU: every strip is one sum of the same taps.
#include "stencil/taps.hpp"
#include "stencil/walker_cpu.hpp"

namespace gridwright::detail::stencil {
namespace {

template <class Real>
class correlator {
 public:
  correlator(const tiled_call<Real>& call, scratch_carver& memory) : walker_(call, memory) {}

  void walk(index_t first_step, index_t last_step) {
    walker_.walk(first_step, last_step, [this] { walker_.sum_strip(); });
  }

 private:
  strip_walker<Real> walker_;
};

}  // namespace

template <class Real>
stencil_runner<Real> taps_on_cpu(const tap_list<Real>& taps) {
  grid_reach reach;
  for (const tap<Real>& each : taps) {
    for (int g = 0; g < max_rank; ++g) {
      reach[g].below = max(reach[g].below, -each.offset[g]);
      reach[g].above = max(reach[g].above, each.offset[g]);
    }
  }
  return [taps, reach](const stencil_problem<Real>& given) {
    const linear_problem<Real> problem = in_memory_order(given);
    tiled_call<Real> call(problem, reach);
    run_tiled<correlator<Real>, Real>(call, taps, std::ssize(taps));
  };
}

template stencil_runner<float> taps_on_cpu(const tap_list<float>&);
template stencil_runner<double> taps_on_cpu(const tap_list<double>&);

}  // namespace gridwright::detail::stencil
