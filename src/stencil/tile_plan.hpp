// How the GPU's kernels for weights and differences cut a problem of any layout into tiles.
//
// A tile is a box over four of the problem's axes, which include all that the stencil reaches
// along, and a block takes one. The first of the four counts the tile's planes, and the others make
// its cross-section. A thread works out the address of a cell of the cross-section once, and then
// goes through that cell's planes. The last tile along an axis is moved back to end with the
// region: every tile is whole, and a few outputs are written twice.
#pragma once

#include "core/divisor.hpp"
#include "stencil/linear.hpp"

#ifndef RUNB
#define RUNB 72
#endif
#ifndef SUMB
#define SUMB 64
#endif

namespace gridwright::detail::stencil {

inline constexpr int tile_axes = 4;
inline constexpr int most_tile_threads = 512;

/// A thread of the weights' kernel computes this many neighbours. They fill an odd number of 8-byte
/// words, so that the threads of a warp read from different banks.
template <class Real>
inline constexpr int run_outputs = RUNB / sizeof(Real);

/// A thread of the differences' kernel computes this many planes of one cell.
template <class Real>
inline constexpr int cell_planes = SUMB / sizeof(Real);

/// Strides are in bytes, and steps in elements of shared memory.
struct tile_axis {
  index_t begin;       ///< of the first tile
  index_t last_begin;  ///< of the last
  index_t input_stride;
  index_t output_stride;
  int grid;
  int step;
  int result_step;
  divisor extent;
  divisor staged;  ///< the extent with its halo
  divisor tiles;
  divisor blocks_within;  ///< between two that are neighbours along this axis
  int first_position;     ///< in the table of the box's positions
};

/// What a block that stages its tile keeps at the start of its shared memory. The table of
/// positions follows: for each position along each axis of the box, its source's offset.
struct alignas(16) tile_header {
  index_t output[tile_axes];  ///< these add up to the offset of the first output
  int inside_from;            ///< the planes that lie within the array
  int inside_count;
};

/// If a cross-section has fewer cells than there are threads, several groups of them take its
/// planes in turn.
struct cross_section {
  divisor cells;
  divisor groups;
  index_t pitch;  ///< in the array, between two planes of one group
};

struct tile_plan {
  tile_axis axes[tile_axes];
  /// The cross-section's axes before this one only fill up.
  int first_used;
  tile_axis output_axes[tile_axes];  ///< the cross-section's in the order of the output's memory
  cross_section staged;
  cross_section outputs;
  /// The problem's axes that are not the tile's, as a bit for each.
  unsigned outer_axes;
  index_t grids;  ///< the positions along those
  int threads;

  /// The weights' kernel gives each layer of the box to so many threads.
  divisor threads_per_layer;
  int layers;
  int layer_step;

  int positions;  ///< of the box, along all its axes together
  divisor blocks_in_grid;

  // Places in shared memory, in bytes. The results may take the box's.
  int ghosts;
  int own;
  int box;
  int results;
  int shared_bytes;

  /// Numbers the blocks, after the tiles along each axis are settled.
  void number_blocks();

  [[nodiscard]] index_t blocks() const { return grids * blocks_in_grid.value; }
};

/// What a kernel asks of its tiles. The arrays are by the grid's axes.
struct tile_needs {
  friend bool operator==(const tile_needs&, const tile_needs&) = default;

  int halo[3];  ///< both sides together
  /// Whether the box is staged in shared memory, where threads take runs of it.
  bool is_staged = false;
  /// The axis that must have a step of 1 in the box, or -1 for any.
  int run_axis = -1;
  /// Whether the results must outlast the box.
  bool keeps_results = false;
  /// Shared memory for the kernel's own use.
  int own_bytes = 0;
  /// Instructions for each output.
  double work = 0;
};

/// Each thread of the host remembers its last few plans, since a search takes longer than a launch.
template <class Real>
tile_plan plan_tiles(const linear_problem<Real>& problem, const tile_needs& needs);

}  // namespace gridwright::detail::stencil
