// How the GPU's kernels for weights and differences cut a problem of any layout into tiles.
//
// A tile is a box over four of the problem's axes, which include all that the stencil reaches
// along. A block takes several tiles in a row along the first of them, the walk axis. A tile's
// cross-section over the other three is the same at every step, so its addresses are worked out
// once. The last tile along an axis is moved back to end with the region: every tile is whole, and
// a few outputs are written twice.
#pragma once

#include <mutex>
#include <optional>

#include "stencil/linear.hpp"

namespace gridwright::detail::stencil {

inline constexpr int tile_axes = 4;
inline constexpr int tile_threads = 256;

/// A thread of the weights' kernel computes this many neighbours. They fill an odd number of 8-byte
/// words, so that the threads of a warp read from different banks.
template <class Real>
inline constexpr int run_outputs = 72 / sizeof(Real);

/// A thread of the differences' kernel computes this many planes at once.
inline constexpr int plane_batch = 8;

/// Divides numbers below 2^16 by a multiplication.
struct small_divisor {
  small_divisor() = default;
  explicit small_divisor(int divisor) : factor((1U << 31) / divisor + 1) {}

  [[nodiscard]] GRIDWRIGHT_INLINE int quotient(int number) const {
    return static_cast<int>(std::uint64_t{2U * number} * factor >> 32);
  }

  unsigned factor;
};

struct tile_axis {
  index_t begin;       ///< of the first tile
  index_t last_begin;  ///< of the last
  index_t input_stride;
  index_t output_stride;
  int grid;
  int extent;
  int staged;  ///< the extent with its halo
  int step;    ///< between neighbours in the staged box
  int result_step;
  small_divisor by_extent;
  small_divisor by_staged;
  unsigned blocks;
  unsigned blocks_within;  ///< between two that are neighbours along this axis
};

/// What a block keeps at the start of its shared memory.
struct tile_header {
  index_t origin[tile_axes];
  index_t input_grid;
  index_t output_grid;
};

/// A cross-section, and how a block's threads share it. If it has fewer cells than there are
/// threads, several groups of them take its planes in turn.
struct cross_section {
  int cells;
  int groups;
  small_divisor by_cells;
  small_divisor by_groups;
};

struct tile_plan {
  tile_axis axes[tile_axes];
  int output_order[3];  ///< of the cross-section's axes in the output's memory, slowest first
  cross_section staged;
  cross_section outputs;
  /// The problem's axes that are not the tile's, as a bit for each.
  unsigned outer_axes;
  unsigned blocks_in_grid;
  index_t blocks;
  index_t steps;  ///< along the whole walk axis
  int steps_per_block;
  int prefetches;
  bool keeps_halo;  ///< moves the planes that two steps share, and does not load them again

  /// The weights' kernel gives each layer of the box to so many threads.
  int threads_per_layer;
  int layers;
  int layer_step;

  // Places in shared memory, in bytes.
  int source_table;
  int target_table;
  int ghost_table;
  int weights;
  int box;
  int results;
  int shared_bytes;
};

/// What a kernel asks of its tiles. The arrays are by the grid's axes.
struct tile_needs {
  int halo[3];  ///< both sides together
  int least_extent[3] = {1, 1, 1};
  /// The axis that must have a step of 1 in the box, or -1 for any.
  int run_axis = -1;
  /// Whether threads take runs of the box and put their results in a second one.
  bool computes_runs = false;
  int weight_bytes = 0;
  int weight_bytes_per_position[3] = {};
  /// Instructions for each output.
  double work = 0;
};

template <class Real>
tile_plan plan_tiles(const linear_problem<Real>& problem, const tile_needs& needs);

/// Remembers the plan for the last layout that it met, since a search takes longer than a launch.
template <class Real>
class tile_planner {
 public:
  explicit tile_planner(const tile_needs& needs) : needs_(needs) {}

  tile_plan operator()(const linear_problem<Real>& problem);

 private:
  tile_needs needs_;
  std::mutex mutex_;
  std::optional<linear_problem<Real>> last_;
  tile_plan plan_{};
};

}  // namespace gridwright::detail::stencil
