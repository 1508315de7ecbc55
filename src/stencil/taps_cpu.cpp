// Weights on the CPU: every strip, or every row of a time loop, is one sum of the same taps.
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

/// The taps as the row kernel of a time loop's pass.
template <class Real>
struct taps_row {
  static constexpr int chunk = long_chunk_size<Real>;

  static void run(const void* context, simd_level level, const row_task<Real>& task) {
    const taps_row& row = *static_cast<const taps_row*>(context);
    const ring_cursor<Real>& cursor = task.inputs[0];
    line_tap<Real> lines[most_taps];
    for (std::size_t k = 0; k < row.taps.size(); ++k) {
      const auto& [offset, weight] = row.taps[k];
      lines[k] = {cursor.plane_at(offset[0]) + offset[1] * cursor.row_pitch + offset[2], weight};
    }
    const std::span all(lines, row.taps.size());
    if (task.is_in_cache && task.count >= row.loops.lanes)
      return row.loops.sum_line(all, 0, task.count, task.outputs[0]);
    with_simd(level, [&](auto set) {
      run_row<decltype(set), 1, 1, chunk>(task, [&](int x, int count, Real(&results)[1][chunk]) {
        row.loops.sum_line(all, x, max(count, row.loops.lanes), results[0]);
      });
    });
  }

  /// More take so long to add up that memory keeps pace with single steps.
  static constexpr std::size_t most_taps = 32;

  tap_list<Real> taps;
  sum_loops<Real> loops = sum_loops<Real>::active();
};

}  // namespace

template <class Real>
fused_taps<Real> fused_taps_on_cpu(const tap_list<Real>& taps) {
  if (taps.size() > taps_row<Real>::most_taps) return {};
  const auto choose = [count = static_cast<int>(taps.size())](const stencil_problem<Real>& given) {
    const stencil_problem<Real> problem = with_swap(given, contiguous_axis(given));
    // Single steps take several short rows at once.
    return problem.region.extent(2) < taps_row<Real>::chunk / 2
               ? pass_choice{}
               : choose_pass_on_cpu(problem, count + count / 2);
  };
  return {choose, [taps](const stencil_problem<Real>& problem, const pass_steps& steps) {
            const int axis = contiguous_axis(problem);
            taps_row<Real> row{taps};
            for (tap<Real>& each : row.taps) std::swap(each.offset[axis], each.offset[2]);
            const std::vector<row_kernel<Real>> kernels(steps.count, {row.run, &row, 1});
            run_pass_on_cpu<Real>(with_swap(problem, axis), with_swap(steps, axis), kernels,
                                  std::array{0});
          }};
}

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

template fused_taps<float> fused_taps_on_cpu(const tap_list<float>&);
template fused_taps<double> fused_taps_on_cpu(const tap_list<double>&);
template stencil_runner<float> taps_on_cpu(const tap_list<float>&);
template stencil_runner<double> taps_on_cpu(const tap_list<double>&);

}  // namespace gridwright::detail::stencil
