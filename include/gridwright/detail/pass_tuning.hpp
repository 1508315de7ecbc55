// The tiles of the GPU's kernel for time loops. The figures were measured on an H200, in copies of
// one field for each step.
#pragma once

#include "gridwright/detail/pass_grid.hpp"
#include "gridwright/detail/stencil_tuning.hpp"

namespace gridwright::detail::stencil {

/// What the choice of tiles knows of a step, in the kernel's axes.
struct step_outline {
  static constexpr int most_inputs = 8;

  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int radius(int axis) const {
    int most = 0;
    for (const halo& each : reaches) most = max(most, radius_of(each, axis));
    return most;
  }

  /// How many planes a level runs behind the one before it. Other threads' cells of a plane can be
  /// read one turn after they are computed.
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int delay() const {
    return side_reach > 0 ? radius(0) + 1 : max(radius(0), 1);
  }

  /// A grid of two axes as one plane, or a line as it is.
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr step_outline flattened() const {
    step_outline flat = *this;
    for (halo& each : flat.reaches)
      each = {{0, each.below[0], each.below[2]}, {0, each.above[0], each.above[2]}};
    flat.side_reach = 0;
    flat.is_flat = true;
    return flat;
  }

  int rank;
  int item_size;
  int inputs;
  int outputs;
  /// How many planes away it reads cells outside its own column.
  int side_reach;
  int operations;
  halo reaches[most_inputs] = {};
  bool is_flat = false;
};

/// A thread keeps a patch of items_x by items_y neighbouring cells in registers.
struct pass_policy {
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int threads() const { return threads_x * threads_y; }
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int width() const { return threads_x * items_x; }
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int height() const { return threads_y * items_y; }

  /// A plane that arrives or leaves, with the gaps that `patch::staged_at` needs.
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int staged_size(int item_size) const {
    return height() * (width() + (items_x * item_size > 16 ? 128 / item_size : 0));
  }

  /// Results of wide patches leave through shared memory, so that a warp stores whole lines.
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr bool stages_results() const { return items_x > 2; }

  int threads_x;
  int threads_y = 1;
  int items_x = 1;
  int items_y = 1;
  /// The time levels that it holds. A flat tile has one, which serves any number of steps.
  int levels = 1;
  /// The planes that arrive or wait in shared memory.
  int stages = 1;
};

inline constexpr int listed_ghost_bytes = 16;

/// What a block keeps of one input in shared memory. Sizes count elements.
struct level_layout {
  GRIDWRIGHT_INLINE constexpr level_layout(const step_outline& step, const pass_policy& policy,
                                           int input)
      : radius{radius_of(step.reaches[input], 0), radius_of(step.reaches[input], 1),
               radius_of(step.reaches[input], 2)},
        margin(ceil_div(radius[2], policy.items_x)),
        item_pitch(policy.threads_x + 2 * margin),
        row_pitch(policy.items_x * item_pitch),
        plane_size(radius[1] + radius[2] == 0
                       ? 0
                       : round_up((policy.height() + 2 * radius[1]) * row_pitch, 4)),
        slots(2 * step.side_reach + 2),
        side_ghosts(2 * (radius[2] * policy.height() + radius[1] * policy.width())),
        rings_at(policy.stages * policy.staged_size(step.item_size)),
        ghosts_at(rings_at + policy.levels * slots * plane_size),
        size(ghosts_at + (side_ghosts + 2 * radius[0]) * listed_ghost_bytes / step.item_size) {}

  int radius[3];
  // In a ring, the cells of a row are sorted by their place in a patch, so that a warp's reads fall
  // in different banks.
  int margin;
  int item_pitch;
  int row_pitch;
  int plane_size;
  int slots;
  int side_ghosts;
  int rings_at;
  int ghosts_at;
  int size;
};

/// The shared memory, in elements, of the first so many inputs.
GRIDWRIGHT_INLINE constexpr int level_elements(const step_outline& step, const pass_policy& policy,
                                               int inputs) {
  int total = 0;
  for (int input = 0; input < inputs; ++input) total += level_layout(step, policy, input).size;
  return total;
}

constexpr int pass_bytes(const step_outline& step, const pass_policy& policy) {
  const int leaving = policy.stages_results() ? 2 * step.outputs : 0;
  return (level_elements(step, policy, step.inputs) +
          leaving * policy.staged_size(step.item_size)) *
         step.item_size;
}

constexpr bool has_slow_double(int architecture) {
  return architecture != 800 && architecture != 900 && architecture != 1000;
}

/// A flat tile shrinks until it fits. It has no levels if it is then mostly overlap, or if the step
/// is so long that a launch adds little to it.
constexpr pass_policy flat_policy(const step_outline& step, int architecture) {
  pass_policy policy =
      step.rank == 1 ? pass_policy{128, 1, 64 / step.item_size} : pass_policy{32, 16, 2, 4};
  const auto is_too_large = [&] {
    const int cells = policy.items_x * policy.items_y;
    return pass_bytes(step, policy) > shared_budget(architecture) ||
           cells * step.inputs * step.item_size > 256 || cells * step.operations > 1024;
  };
  while (is_too_large() && policy.items_y > 1) policy.items_y /= 2;
  while (is_too_large() && policy.items_x > 2) policy.items_x /= 2;
  if (is_too_large() || 8 * step.radius(1) > policy.height() ||
      8 * step.radius(2) > policy.width() || step.rank == 3) {
    policy.levels = 0;
  }
  return policy;
}

/// Marching pays only with two levels or more. Shared memory sets the speed, so patches are as
/// large as the registers allow:
/// - 5 points take 0.21 with 4 cells and 8 levels, and 0.24 with 2 cells.
/// - 7 points take 0.64 with 2 by 4 cells and 4 levels, and 0.74 with 1 by 4 or 2 by 2.
/// - Unrolling the turns saves the windows' moves, but spills or gains nothing.
constexpr pass_policy marching_policy(const step_outline& step, int architecture) {
  int registers = 0;  // For a cell of one level.
  for (int input = 0; input < step.inputs; ++input)
    registers += (radius_of(step.reaches[input], 0) + step.delay()) * step.item_size / 4;
  const bool is_light = registers <= 4 || (step.item_size == 4 && registers <= 8);
  pass_policy policy = step.rank == 3 ? pass_policy{32, 8, 2, 4, 4, 3}
                       : is_light     ? pass_policy{64, 1, 4, 1, 8, 4}
                                      : pass_policy{128, 1, 2, 1, 6, 4};
  // Moving a value takes as long as about 15 operations, or 1 on a GPU with few units for double.
  const int affordable = (step.inputs + step.outputs) *
                         (step.item_size == 8 && has_slow_double(architecture) ? 1 : 15);
  const int radius = max(max(step.radius(0), 1), max(step.radius(1), step.radius(2)));
  const int cells = policy.items_x * policy.items_y;
  policy.levels = min(min(policy.levels, (step.rank == 3 ? 128 : 160) / (cells * registers)),
                      min(16 / radius, 2 * affordable / step.operations));
  if (step.rank == 3 && (radius > 1 || 2 * step.operations > affordable)) policy.levels = 1;
  const auto is_too_large = [&] {
    return pass_bytes(step, policy) > shared_budget(architecture) / (step.rank == 3 ? 1 : 2);
  };
  if (is_too_large()) --policy.stages;
  while (is_too_large() && policy.levels > 1) --policy.levels;
  policy.levels = max(policy.levels, 1);
  return policy;
}

constexpr pass_policy policy_of(const step_outline& step, int architecture) {
  return step.is_flat ? flat_policy(step, architecture) : marching_policy(step, architecture);
}

}  // namespace gridwright::detail::stencil
