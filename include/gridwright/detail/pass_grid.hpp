// A pass takes several steps of a time loop in one trip over memory. This is what its kernels are
// given, on either device.
#pragma once

#include "gridwright/detail/stencil_field.hpp"

namespace gridwright::detail::stencil {

struct pass_grid {
  /// The cell of the arrays that stands for a position. Beyond a wall, that is the nearest.
  [[nodiscard]] GRIDWRIGHT_INLINE index_t folded(int axis, index_t at) const {
    if (!wraps[axis]) return clamp<index_t>(at, 0, size[axis] - 1);
    while (at < 0) at += size[axis];
    while (at >= size[axis]) at -= size[axis];
    return at;
  }

  /// Where a position is read from. No cell is read that the pass does not need.
  [[nodiscard]] GRIDWRIGHT_INLINE index_t source(int axis, index_t at) const {
    at = clamp(at, stored.begin[axis] - overlap[axis], stored.end[axis] + overlap[axis] - 1);
    return holds_ghosts[axis] ? at : folded(axis, at);
  }

  [[nodiscard]] GRIDWRIGHT_INLINE bool computes(int axis, index_t at) const {
    return at >= computed.begin[axis] && at < computed.end[axis];
  }

  [[nodiscard]] GRIDWRIGHT_INLINE unsigned count() const {
    return grids[0] * tiles[0] * tiles[1] * tiles[2] * grids[1];
  }

  box stored;
  /// Cells outside it keep their values. It has no end but at an `interior` side.
  box computed;
  index_t size[3];
  bool wraps[3];
  bool holds_ghosts[3];  ///< see `axis_rule::ghosts_present`
  int steps;
  index_t first_step;
  int overlap[3];  ///< to each side of a tile: what its steps reach together
  int tile[3];     ///< the cells that a tile stores
  unsigned tiles[3];
  unsigned grids[2];
};

/// Calls a step's function, which may omit its position and the step's number.
GRIDWRIGHT_FOR_EITHER_DEVICE
template <class Function, class... Arguments>
GRIDWRIGHT_INLINE auto call_in_step(const Function& function, [[maybe_unused]] const position& at,
                                    [[maybe_unused]] step_number step,
                                    const Arguments&... arguments) {
  if constexpr (std::is_invocable_v<const Function&, Arguments...>) {
    return function(arguments...);
  } else if constexpr (std::is_invocable_v<const Function&, Arguments..., position>) {
    return function(arguments..., at);
  } else if constexpr (std::is_invocable_v<const Function&, Arguments..., step_number>) {
    return function(arguments..., step);
  } else {
    return function(arguments..., at, step);
  }
}

GRIDWRIGHT_INLINE constexpr int radius_of(const halo& reach, int axis) {
  return max(reach.below[axis], reach.above[axis]);
}

}  // namespace gridwright::detail::stencil
