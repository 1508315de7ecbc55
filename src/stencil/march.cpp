#include "stencil/march.hpp"

#include <algorithm>
#include <bit>
#include <climits>

#include "core/fail.hpp"

namespace gridwright::detail::stencil {
namespace {

/// A shorter axis has too many positions that are taken singly.
constexpr index_t least_marched_extent = 48;
/// A shorter row does not fill a warp.
constexpr index_t least_row = 32;
/// A small region has short marches, so that it still fills the GPU.
constexpr index_t wanted_threads = 1 << 16;
constexpr index_t stacked_rows = 4;
/// Of a thread's own cells. Half as much is up to a tenth slower, and more gains nothing.
constexpr int prefetched_bytes = 64;

index_t cells_within(std::span<const linear_axis> axes, int axis) {
  index_t cells = 1;
  for (const linear_axis& faster : axes.subspan(axis + 1)) cells *= faster.extent();
  return cells;
}

/// Best is a slow axis that the stencil reaches along, since a thread then reads its own values
/// again. The fastest axis is read again by a thread's neighbours in any case.
int axis_to_march(std::span<const linear_axis> axes) {
  const int count = static_cast<int>(axes.size());
  for (const bool must_reach : {true, false}) {
    for (int i = 0; i < count; ++i) {
      const bool reaches = !axes[i].is_batch() && cells_within(axes, i) >= least_row;
      if (axes[i].extent() >= least_marched_extent && (reaches || !must_reach)) return i;
    }
  }
  return static_cast<int>(std::ranges::max_element(axes, {}, &linear_axis::extent) - axes.begin());
}

}  // namespace

template <class Real>
march_plan plan_march(const linear_problem<Real>& problem, const std::array<int, 3>& place_of,
                      int most_steps) {
  const std::span axes(problem.axes, problem.axis_count);
  march_plan plan{.input = static_cast<const char*>(problem.input),
                  .output = static_cast<char*>(problem.output),
                  .digit_count = problem.axis_count,
                  .stacked_axis = -1};
  plan.marched_axis = axis_to_march(axes);
  int rows = 1;
  for (int i = 0; i < problem.axis_count; ++i) {
    if (i == plan.marched_axis || axes[i].is_batch() || cells_within(axes, i) < 64) continue;
    plan.stacked_axis = i;
    rows = static_cast<int>(std::bit_floor<std::size_t>(min(axes[i].extent(), stacked_rows)));
  }
  const int width = march_threads / rows;
  plan.width_bits = std::countr_zero<unsigned>(width);

  const linear_axis& marched = axes[plan.marched_axis];
  plan.middle_begin = marched.begin;
  plan.middle_end = marched.end;
  if (const int k = marched.grid; k >= 0) {
    plan.middle_begin = clamp<index_t>(problem.reach.below[k], marched.begin, marched.end);
    plan.middle_end =
        clamp(problem.rule[k].size - problem.reach.above[k], plan.middle_begin, marched.end);
  }
  const index_t middle = max<index_t>(plan.middle_end - plan.middle_begin, 1);
  most_steps = static_cast<int>(clamp<index_t>(problem.size() / wanted_threads, 8, most_steps));
  const index_t within = cells_within(axes, plan.marched_axis);
  const index_t interleaved =
      !marched.is_batch() && within >= least_row
          ? 1
          : min(ceil_div<index_t>(width, within), ceil_div<index_t>(middle, most_steps));
  const index_t stretches = ceil_div(middle, interleaved * most_steps);
  plan.steps = static_cast<int>(round_up<index_t>(ceil_div(middle, interleaved * stretches), 4));
  plan.interleaved = divisor(static_cast<unsigned>(interleaved));
  const index_t middle_values = interleaved * ceil_div(middle, interleaved * plan.steps);
  plan.middle_values = static_cast<unsigned>(middle_values);
  plan.input_pitch = interleaved * marched.input_stride * problem.input_type.size;
  plan.output_pitch = interleaved * marched.output_stride * problem.output_type.size;

  index_t numbers = 1;
  for (int i = 0; i < problem.axis_count; ++i) {
    const linear_axis& axis = axes[i];
    const index_t values =
        i == plan.marched_axis
            ? middle_values + axis.extent() - (plan.middle_end - plan.middle_begin)
            : ceil_div<index_t>(axis.extent(), i == plan.stacked_axis ? rows : 1);
    if (values >= (INT_MAX - march_threads) / numbers)
      fail("stencil", "the arrays make 2^31 lines or more");
    numbers *= values;
    plan.digits[i] = {axis.begin,
                      axis.end,
                      axis.input_stride * problem.input_type.size,
                      axis.output_stride * problem.output_type.size,
                      divisor(static_cast<unsigned>(values)),
                      axis.is_batch() ? -1 : place_of[axis.grid]};
  }
  plan.ahead = prefetched_bytes / int{sizeof(Real)};
  plan.numbers = static_cast<unsigned>(numbers);
  return plan;
}

template march_plan plan_march(const linear_problem<float>&, const std::array<int, 3>&, int);
template march_plan plan_march(const linear_problem<double>&, const std::array<int, 3>&, int);

}  // namespace gridwright::detail::stencil
