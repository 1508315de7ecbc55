// Weights on a common footprint, as a function for the stencil kernel. The weights travel as kernel
// arguments, and the places without one cost nothing.
#include <algorithm>

#include "gridwright/detail/stencil_gpu.cuh"
#include "stencil/tap_shape.hpp"
#include "stencil/taps.hpp"

namespace gridwright::detail::stencil {

template <class T, int Rank, int Radius, int Distance, int Axes>
struct shaped_taps : tap_shape<Rank, Radius, Distance, Axes> {
  using shape = tap_shape<Rank, Radius, Distance, Axes>;
  /// In 3D a batch would make the kernels spill registers.
  struct signature_type : signature<T, typename shape::footprint_type, 2, false> {
    static constexpr bool takes_batch = Rank == 2;
  };

  GRIDWRIGHT_INLINE T operator()(const neighbourhood<T, Rank>& u) const {
    T sum = 0;
    shape::for_each([&](int z, int y, int x, int number) {
      sum = std::fma(weights[number], shape::value_at(u, z, y, x), sum);
    });
    return sum;
  }

  static constexpr int most_taps = 49;
  T weights[most_taps];
};

template <class T, int Rank, int Radius>
using star = shaped_taps<T, Rank, Radius, Radius, 1>;
template <class T, int Rank, int Radius>
using diamond = shaped_taps<T, Rank, Radius, Radius, Rank>;
template <class T, int Rank, int Radius>
using block = shaped_taps<T, Rank, Radius, Rank * Radius, Rank>;

/// Only an exact match will do: a zero weight must not turn a neighbour's infinity into NaN.
template <class Shape, class T>
stencil_runner<T> runner_if_matching(const tap_list<T>& taps) {
  constexpr int count = Shape::for_each(typename Shape::skip{});
  static_assert(count <= Shape::most_taps);
  if (std::ssize(taps) != count) return {};
  int expected[count][3];
  Shape::for_each(typename Shape::list{expected});
  Shape shape{};
  for (int k = 0; k < count; ++k) {
    if (!std::ranges::equal(taps[k].offset, expected[k])) return {};
    shape.weights[k] = taps[k].weight;
  }
  return [shape](const stencil_problem<T>& problem) {
    const auto run = [&shape](const stencil_problem<T>& part) {
      store_stencil_on_gpu<typename Shape::signature_type, true>(part, shape);
    };
    if (Shape::signature_type::takes_batch || problem.grids[0] == 1) return run(problem);
    stencil_problem<T> apart = problem;
    apart.further.push_back({std::exchange(apart.grids[0], 1),
                             {problem.inputs[0].batch_stride[0]},
                             {problem.outputs[0].batch_stride[0]}});
    for_each_launch<T>(apart, run);
  };
}

template <class... Shapes, class T>
stencil_runner<T> first_matching(const tap_list<T>& taps) {
  stencil_runner<T> found;
  (void)(... || (found = runner_if_matching<Shapes>(taps)));
  return found;
}

template <class T>
stencil_runner<T> shaped_taps_on_gpu(const tap_list<T>& taps, int rank) {
  if (rank == 2) {
    return first_matching<star<T, 2, 1>, star<T, 2, 2>, star<T, 2, 3>, star<T, 2, 4>,
                          diamond<T, 2, 2>, block<T, 2, 1>, block<T, 2, 2>, block<T, 2, 3>>(taps);
  }
  if (rank == 3) {
    return first_matching<star<T, 3, 1>, star<T, 3, 2>, star<T, 3, 3>, star<T, 3, 4>,
                          diamond<T, 3, 2>, shaped_taps<T, 3, 1, 2, 2>, block<T, 3, 1>>(taps);
  }
  return {};
}

template <class T>
bool suits_shaped_taps(const stencil_problem<T>& problem) {
  const box& region = problem.region;
  constexpr index_t worth_a_launch = 1 << 21;
  if (problem.rank == 3 && problem.grids[0] > 1 && region.size() < worth_a_launch) return false;
  const auto fills = [&region](int axis, index_t tile) {
    return 8 * region.extent(axis) >= 7 * round_up(region.extent(axis), tile);
  };
  return problem.input_types[0] == type_of<T>() && problem.output_type == type_of<T>() &&
         problem.inputs[0].stride[2] == 1 && problem.outputs[0].stride[2] == 1 &&
         problem.grids[1] == 1 && problem.further.empty() && fills(0, 16) &&
         (problem.rank == 2 ? fills(2, 1024 / sizeof(T)) : fills(1, 16) && fills(2, 128));
}

template bool suits_shaped_taps(const stencil_problem<float>&);
template bool suits_shaped_taps(const stencil_problem<double>&);
template stencil_runner<float> shaped_taps_on_gpu(const tap_list<float>&, int);
template stencil_runner<double> shaped_taps_on_gpu(const tap_list<double>&, int);

}  // namespace gridwright::detail::stencil
