// What the two solvers share on a split grid.
#pragma once

#include <functional>

#include "core/fail.hpp"
#include "gridwright/boundary.hpp"
#include "gridwright/mpi/split.hpp"
#include "mpi/ranks.hpp"

namespace gridwright::detail::distributed {

/// A conserved field's rate reads two cells away.
inline constexpr int solver_reach = 2;

/// Only the axes that are split have a halo.
inline per_axis<int> solver_halo_widths(const mpi::split& grid) {
  const auto width = [&](int axis) { return grid.ranks_along(axis).size() > 1 ? solver_reach : 0; };
  const int rank = grid.whole().rank();
  return rank == 1   ? per_axis(width(0))
         : rank == 2 ? per_axis(width(0), width(1))
                     : per_axis(width(0), width(1), width(2));
}

/// Throws unless the split is of these cells, and this rank's block can fill its neighbours' halos.
inline void check_solver_block(const char* operation, const mpi::split& grid, const shape& cells) {
  if (cells != grid.whole())
    fail(operation, "the grid has shape ", cells, ", expected the split's ", grid.whole());
  const shape& own = grid.own().extents;
  for (int axis = 0; axis < own.rank(); ++axis) {
    if (own[axis] >= solver_reach || grid.ranks_along(axis).size() == 1) continue;
    fail(operation, "a rank's block has shape ", own,
         ", expected at least 2 cells a side; use fewer ranks");
  }
}

/// Runs a solver's public call, for which every rank must give the same time.
inline void step_together(ranks& all, const char* operation, double time,
                          const std::function<void()>& call) {
  all.together([&] {
    all.agree_on(operation, "the time to reach", fingerprint(time));
    call();
  });
}

}  // namespace gridwright::detail::distributed
