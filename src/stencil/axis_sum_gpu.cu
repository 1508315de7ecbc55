// The kernel for any sum of derivatives (axis_sum.cuh), and the choice between it and the fast one.
#include <algorithm>
#include <climits>

#include "stencil/held_taps.cuh"

namespace gridwright::detail::stencil {
namespace {

/// Sums `count` of a thread's cells, at most `Most`, and finds each tap as it goes. It takes any
/// formulas, types and ghosts.
template <int Most, class Real>
__device__ __forceinline__ void sum_found_taps(const axis_sum<Real>& sum, const marcher& own,
                                               int count) {
  const march_plan& plan = sum.plan;
  const auto taps_of = [&](int a) {
    return axis_taps<Real>(sum.axes[a], a == 0 ? own.at[0] : a == 1 ? own.at[1] : own.at[2]);
  };
  centre_tap<Real> centre;
#pragma unroll
  for (int a = 0; a < 3; ++a) {
    if (a < sum.axis_count) centre.add(a, taps_of(a));
  }
  Real totals[Most] = {};
  // The tap's weights lie side by side if they change from cell to cell.
  const auto add = [&](int a, int shift, const ghost<Real>& value, const auto& weight_from) {
    Real values[Most];
    with_likely<Real>(sum.input_type, [&](auto stored) {
      using Stored = decltype(stored);
      const char* from = own.input + value.source * sum.axes[a].stride * index_t{sizeof(Stored)};
#pragma unroll
      for (int i = 0; i < Most; ++i) {
        const Stored& element = next_element<Stored>(from, plan.input_pitch);
        values[i] = widened<Real>(i < count ? element : Stored{});
      }
    });
    if (!value.is_copy()) {
#pragma unroll
      for (Real& each : values) each = value(each);
    }
    const Real* weights = taps_of(a).weight(shift);
    if (a == sum.marched && sum.axes[a].table.uneven) {
#pragma unroll
      for (int i = 0; i < Most; ++i, weights += plan.interleaved.value) {
        if (i < count) totals[i] = fma(weight_from(__ldg(weights)), values[i], totals[i]);
      }
    } else {
      const Real weight = weight_from(__ldg(weights));
#pragma unroll
      for (int i = 0; i < Most; ++i) totals[i] = fma(weight, values[i], totals[i]);
    }
  };
  const auto add_taps = [&](int a, int first, int last) {
    const axis_taps<Real> taps = taps_of(a);
#pragma unroll 1
    for (int tap = first; tap < last && taps.has(tap); ++tap)
      add(a, taps.shift(tap), taps.value(taps.shift(tap)), [](Real weight) { return weight; });
  };
  const int side = (sum.taps - 1) / 2, axes = sum.axis_count;
#pragma unroll 1
  for (int turn = 0; turn < 3 * axes; ++turn) {
    if (turn == axes && !centre.is_absent(sum)) {
      const int a = max(sum.marched, 0);
      add(a, 0, {0, 1, 0}, [&](Real part) {
        centre_tap<Real> moved = centre;
#pragma unroll
        for (int k = 0; k < 3; ++k) moved.parts[k] = k == a ? part : moved.parts[k];
        return moved.weight(sum);
      });
    }
    const int round = turn < axes ? 0 : turn < 2 * axes ? 1 : 2;
    add_taps(round == 1 ? 2 * axes - 1 - turn : turn - round * axes, round * side,
             round == 2 ? sum.taps : (round + 1) * side);
  }
  with_likely<Real>(sum.output_type, [&](auto stored) {
    using Stored = decltype(stored);
    char* to = own.output;
#pragma unroll
    for (int i = 0; i < Most; ++i) {
      if (i < count) next_element<Stored>(to, plan.output_pitch) = narrowed<Stored>(totals[i]);
    }
  });
}

template <class Real>
__global__ void __launch_bounds__(march_threads, 3)
    found_taps_kernel(const __grid_constant__ axis_sum<Real> sum) {
  const march_plan& plan = sum.plan;
  marcher own(plan);
  own.prefetch<Real>(plan);
  sum.overlaps ? allow_next_kernel() : await_earlier_kernels();
  constexpr int most = 64 / sizeof(Real);
#pragma unroll 1
  for (int left = own.steps; left > 0; left -= most) {
    sum_found_taps<most>(sum, own, left);
    own.input += most * plan.input_pitch;
    own.output += most * plan.output_pitch;
#pragma unroll
    for (int a = 0; a < 3; ++a) own.at[a] += a == sum.marched ? most * plan.interleaved.value : 0;
  }
  if (sum.overlaps) await_earlier_kernels();
}

template <class Real>
using sum_kernel = void (*)(axis_sum<Real>);

template <class Real, int Axes, int Taps, int Marched = Axes - 1>
sum_kernel<Real> held_kernel(int marched) {
  if constexpr (Marched >= 0) {
    if (marched != Marched) return held_kernel<Real, Axes, Taps, Marched - 1>(marched);
  }
  constexpr int cross = (Axes - (Marched >= 0)) * (Taps - 1) * sizeof(Real);
  constexpr int steps = cross == 0 ? 32 / sizeof(Real) : cross <= 24 ? 4 : cross <= 48 ? 2 : 1;
  return held_taps_kernel<Real, Axes, Marched, Taps, steps>;
}

template <class Real, int Taps>
sum_kernel<Real> held_kernel_of_taps(const axis_sum<Real>& sum) {
  if constexpr (Taps % 2 == 0) {
    if (sum.axis_count == 3) return held_kernel<Real, 3, Taps>(sum.marched);
    if (sum.axis_count == 2) return held_kernel<Real, 2, Taps>(sum.marched);
  }
  return held_kernel<Real, 1, Taps>(sum.marched);
}

/// Null unless a thread can hold its taps. Those of several axes are of a Laplacian, so even.
template <class Real>
sum_kernel<Real> held_kernel_for(axis_sum<Real> sum, bool only_copies) {
  const auto is_near = [](const summed_axis<Real>& axis) {
    return std::abs(axis.stride) <= INT_MAX / int{sizeof(Real)} && axis.table.size <= INT_MAX;
  };
  // Threads that take turns along an axis have nothing to pass on from step to step.
  if (sum.marched >= 0 && sum.plan.interleaved.value > 1) {
    if (sum.axes[sum.marched].table.uneven) return nullptr;
    sum.marched = -1;
  }
  if (!only_copies || sum.input_type != type_of<Real>() || sum.output_type != type_of<Real>() ||
      !std::ranges::all_of(std::span(sum.axes, sum.axis_count), is_near)) {
    return nullptr;
  }
  return sum.taps == 3   ? held_kernel_of_taps<Real, 3>(sum)
         : sum.taps == 4 ? held_kernel_of_taps<Real, 4>(sum)
         : sum.taps == 5 ? held_kernel_of_taps<Real, 5>(sum)
         : sum.taps == 6 ? held_kernel_of_taps<Real, 6>(sum)
                         : nullptr;
}

/// A long march pays for finding many taps. A short one keeps neighbouring blocks in step, and on
/// an H100 is faster by up to a quarter wherever memory sets the pace.
template <class Real>
int steps_for(const axis_sum<Real>& sum) {
  const bool is_light = sum.axis_count < 3 || (sizeof(Real) == 4 && sum.is_even && sum.taps == 4);
  return (is_light ? 64 : 256) / int{sizeof(Real)};
}

}  // namespace

template <class Real>
stencil_runner<Real> axis_sum_on_gpu(const difference_operator<Real>& formulas, bool overlaps) {
  axis_sum<Real> common{.is_even = !formulas.central.empty(), .overlaps = overlaps};
  std::array<int, 3> place_of{-1, -1, -1};
  for (int k = 0; k < 3; ++k) {
    for (const difference_term<Real>& term :
         std::span(formulas.tables.terms, formulas.tables.count)) {
      if (term.along[k].count == 1) continue;
      common.axes[place_of[k] = common.axis_count++].table = term.along[k];
      common.taps = term.along[k].edge_count;
    }
  }
  for (const tap<Real>& each : formulas.central) {
    if (std::ranges::count(each.offset, 0) == 3) common.central_weight = each.weight;
  }
  return [common, place_of](const stencil_problem<Real>& problem) {
    linear_problem<Real> linear = in_memory_order(problem);
    axis_sum<Real> sum = common;
    for (const linear_axis& axis : std::span(linear.axes, linear.axis_count)) {
      if (axis.is_batch()) continue;
      sum.axes[place_of[axis.grid]].rule = linear.rule[axis.grid];
      sum.axes[place_of[axis.grid]].stride = axis.input_stride;
      sum.axes[place_of[axis.grid]].byte_stride =
          static_cast<int>(axis.input_stride * index_t{sizeof(Real)});
      // A thread's queue holds the last tap, whether or not it is there.
      linear.reach.above[axis.grid] = sum.taps / 2;
    }
    sum.plan = plan_march(linear, place_of, steps_for(sum));
    sum.input_type = linear.input_type;
    sum.output_type = linear.output_type;
    sum.marched = sum.plan.digits[sum.plan.marched_axis].reached;
    const sum_kernel<Real> held = held_kernel_for(sum, linear.only_copies);
    launch(
        problem.where, held != nullptr ? held : found_taps_kernel<Real>,
        launch_shape{.blocks = sum.plan.blocks(), .threads = march_threads, .starts_early = true},
        sum);
  };
}

template stencil_runner<float> axis_sum_on_gpu(const difference_operator<float>&, bool);
template stencil_runner<double> axis_sum_on_gpu(const difference_operator<double>&, bool);

}  // namespace gridwright::detail::stencil
