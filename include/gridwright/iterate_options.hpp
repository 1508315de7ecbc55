// The options of time loops.
#pragma once

#include <functional>
#include <optional>

#include "gridwright/boundary.hpp"

namespace gridwright {
namespace detail::stencil {

/// What a loop needs of a grid that is split over ranks.
class split_grid;

}  // namespace detail::stencil

struct iterate_options {
  boundaries boundary = {};
  /// Only `boundary::gradient` uses it.
  per_axis<double> spacing = 1.0;
  /// If set, the arrays are on the host, and pass through the GPU in slabs that fill at most so
  /// many bytes of it. 0 allows half of what is free. An automatic executor takes a GPU if there is
  /// one.
  std::optional<std::size_t> memory_cap = {};
  /// As in `stencil_options`.
  axis_list axes = {};
  /// Only weights take it; see `correlate_options`.
  per_axis<int> origin = 0;
  /// The `step_number` of a function's first step.
  index_t first_step = 0;
  /// On the CPU, takes subnormal numbers for 0, which it computes with many times more slowly than
  /// with others. A GPU does not, and ignores this.
  bool flush_subnormals = false;
  /// Called every so often with the steps that are done. It may throw to end the loop, which leaves
  /// no useful values in the outputs. With it, a long loop waits for a GPU.
  std::function<void(index_t)> progress = {};
  /// An `mpi::halo_plan`'s `grid()`. The arrays are then padded blocks, and the boundary is that
  /// plan's.
  detail::stencil::split_grid* split = nullptr;
  /// The axes that wrap round, whatever `boundary` says of them.
  per_axis<bool> periodic = false;
};

}  // namespace gridwright
