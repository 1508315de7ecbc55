// How the GPU's kernel for weights cuts a problem of any layout into tiles.
//
// A tile is a box over four of the problem's axes, which include all that the stencil reaches
// along, and a block takes one. The first of the four counts the tile's planes, and the others make
// its cross-section. A thread works out the address of a cell of the cross-section once, and then
// goes through that cell's planes. The last tile along an axis is moved back to end with the
// region: every tile is whole, and a few outputs are written twice.
#pragma once

#include "core/divisor.hpp"
#include "stencil/linear.hpp"

namespace gridwright::detail::stencil {

inline constexpr int tile_axes = 4;
inline constexpr int most_tile_threads = 512;

/// Where a tile's last axis lies along memory, a thread moves so many of its cells, a warp's width
/// apart. They share the work on their addresses.
inline constexpr int row_cells = 4;

/// A thread computes this many neighbours. They fill an odd number of 8-byte
/// words, so that the threads of a warp read from different banks.
template <class Real>
inline constexpr int run_outputs = sizeof(Real) == 4 ? 26 : 13;

/// Rows of other types are rare, and have no code of their own.
template <class Real>
bool moves_as_rows(const number_type& type) {
  return type.size <= 2 || type == type_of<Real>();
}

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
  divisor tiles_within;  ///< between two that are neighbours along this axis
  int first_position;    ///< in a block's table
};

/// Some positions along an axis of a tile.
struct position_range {
  /// The position that is so many into the others.
  [[nodiscard]] GRIDWRIGHT_INLINE int other(int number) const {
    return number < first ? number : number + count;
  }

  int first;
  int count;
};

/// A block describes its tile in shared memory. A table follows, with the offset of
/// the source of each position along each axis of the box. Of the planes within the array, it holds
/// only the first.
struct alignas(16) tile_header {
  index_t output[tile_axes];         ///< these add up to the offset of the first output
  position_range inside[tile_axes];  ///< the positions within the array
  int pass;
  /// Between the cells of a piece of a row. Read from the plan, they would be read at every use.
  int loaded_gap, stored_gap;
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
  /// The two as they are moved. A cell of these is a lane of a warp that takes a piece of a row,
  /// and there are so many pieces in a row, or 0. The box's other columns are loaded singly.
  cross_section loaded_rows, stored_rows, loaded_singly;
  divisor loaded_pieces, stored_pieces, single_columns;
  /// The problem's axes that are not the tile's, as a bit for each.
  unsigned outer_axes;
  unsigned grids;  ///< the positions along those
  int threads;

  /// Each layer of the box has so many threads.
  divisor threads_per_layer;
  int layers;
  int layer_step;

  int positions;  ///< of the box, along all its axes together
  divisor tiles_in_grid;

  // Places in shared memory, in bytes. The results may take the box's.
  int ghosts;
  int own;
  int box;
  int results;
  int shared_bytes;

  [[nodiscard]] GRIDWRIGHT_INLINE unsigned tile_count() const {
    return grids * tiles_in_grid.value;
  }
};

/// What a kernel asks of its tiles. The arrays are by the grid's axes.
struct tile_needs {
  friend bool operator==(const tile_needs&, const tile_needs&) = default;

  int halo[3];  ///< both sides together
  /// The axis that must have a step of 1 in the box, or -1 for any.
  int run_axis = -1;
  /// Whether the results must outlast the box.
  bool keeps_results = false;
  /// Shared memory for the kernel's own use.
  int own_bytes = 0;
  /// Instructions for each output.
  double work = 0;
};

/// Each thread of the host remembers its last 512 plans, since a search may take milliseconds.
template <class Real>
tile_plan plan_tiles(const linear_problem<Real>& problem, const tile_needs& needs);

}  // namespace gridwright::detail::stencil
