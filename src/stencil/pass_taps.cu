// Weights within a common footprint, as a function for the GPU's kernel for time loops.
#include <algorithm>

#include "gridwright/detail/bound_stencil.hpp"
#include "gridwright/detail/pass_gpu.cuh"
#include "stencil/tap_shape.hpp"
#include "stencil/taps.hpp"

namespace gridwright::detail::stencil {

/// A tap that is absent must not turn a neighbour's infinity into NaN, and leaving it out costs
/// as much as adding it. So with `Full`, only the centre may be absent, as in Jacobi's method.
template <class T, int Rank, int Radius, int Axes, bool Full>
struct stepped_taps {
  using shape = tap_shape<Rank, Radius, Axes * Radius, Axes>;
  static constexpr int count = shape::for_each(typename shape::skip{});

  template <int Swapped>
  using passes = gpu_passes<step_form<signature<T, typename shape::footprint_type, Swapped, false>,
                                      1, (Axes > 1 ? Radius : 0), (Full ? count + 1 : 2 * count)>,
                            stepped_taps>;

  GRIDWRIGHT_INLINE static constexpr bool is_needed(int number) {
    return Full && number != count / 2;
  }

  GRIDWRIGHT_INLINE T operator()(const neighbourhood<T, Rank>& u) const {
    T sum = 0;
    shape::for_each([&](int z, int y, int x, int number) {
      if (is_needed(number) || (present >> number & 1) != 0)
        sum = std::fma(weights[number], shape::value_at(u, z, y, x), sum);
    });
    return sum;
  }

  T weights[count];
  unsigned present;
};

template <class Step, class T>
fused_taps<T> fused_if_within(const tap_list<T>& taps) {
  using footprint_type = typename Step::shape::footprint_type;
  int offsets[Step::count][3];
  Step::shape::for_each(typename Step::shape::list{offsets});
  Step step{};
  auto next = taps.begin();
  for (int k = 0; k < Step::count; ++k) {
    if (next != taps.end() && std::ranges::equal(next->offset, offsets[k])) {
      step.weights[k] = next++->weight;
      step.present |= 1U << k;
    } else if (Step::is_needed(k)) {
      return {};
    }
  }
  if (next != taps.end()) return {};
  return {[](const stencil_problem<T>& given) {
            pass_choice found;
            along_memory<footprint_type, Step>(given, [&](auto axis, const auto& problem) {
              found = Step::template passes<decltype(axis)::value>::choose(problem);
            });
            return found;
          },
          [=](const stencil_problem<T>& given, const pass_steps& steps) {
            along_memory<footprint_type, Step>(given, [&](auto axis, const auto& problem) {
              Step::template passes<decltype(axis)::value>::run(problem, with_swap(steps, axis),
                                                                step);
            });
          }};
}

template <class... Steps, class T>
fused_taps<T> first_within(const tap_list<T>& taps) {
  fused_taps<T> found;
  (void)(... || (found = fused_if_within<Steps>(taps)).run);
  return found;
}

template <class T>
fused_taps<T> fused_taps_on_gpu(const tap_list<T>& taps, int rank) {
  if (rank == 1) {
    return first_within<stepped_taps<T, 1, 1, 1, true>, stepped_taps<T, 1, 2, 1, false>,
                        stepped_taps<T, 1, 4, 1, false>>(taps);
  }
  if (rank == 2) {
    return first_within<stepped_taps<T, 2, 1, 1, true>, stepped_taps<T, 2, 1, 2, false>,
                        stepped_taps<T, 2, 2, 1, false>>(taps);
  }
  return first_within<stepped_taps<T, 3, 1, 1, true>>(taps);
}

template fused_taps<float> fused_taps_on_gpu(const tap_list<float>&, int);
template fused_taps<double> fused_taps_on_gpu(const tap_list<double>&, int);

}  // namespace gridwright::detail::stencil
