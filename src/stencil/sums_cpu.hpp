// The CPU's loops that add up taps from a staged tile, and the traffic with memory that they carry
// on as they go.
#pragma once

#include <span>

#include "gridwright/portable.hpp"

namespace gridwright::detail::stencil {

/// Runs of bytes in memory, which are worked through a few cache lines at a time.
struct line_queue {
  static constexpr int capacity = 128;

  struct run {
    const char* from;
    char* to;
    index_t bytes;
  };

  [[nodiscard]] bool is_full() const { return count == capacity; }

  void push(const run& added) {
    runs[count++] = added;
    bytes += added.bytes;
  }

  void clear() { bytes = left = count = next = 0; }

  // What is left of the run in hand, in whole lines.
  const char* from = nullptr;
  index_t left = 0;
  char* to = nullptr;

  int count = 0;
  int next = 0;
  index_t bytes = 0;
  index_t pace = 0;  ///< the bytes to get through for every 256 outputs
  run runs[capacity];
};

/// While a core sums one strip of a tile, it prefetches the next strip's inputs, and streams the
/// last one's results past the caches.
struct memory_traffic {
  line_queue fetches;
  line_queue stores;
};

/// So many neighbouring rows of outputs are summed together, and share each vector that is loaded.
inline constexpr int block_rows = 4;

/// A staged value that some rows of a block use.
template <class Real>
struct block_tap {
  int plane;
  unsigned users;  ///< a bit for each row
  index_t offset;
  Real weights[block_rows];
};

/// A tap of a single row. Its weight is multiplied by those of the row and the column, if given.
template <class Real>
struct row_tap {
  int plane;
  Real weight;
  index_t offset;
  const Real* by_row;
  const Real* by_column;
};

/// A tap of a line whose values follow one another.
template <class Real>
struct line_tap {
  const Real* values;
  Real weight;
};

/// Rows of outputs, or blocks of rows. Output (row, column) takes a tap's value from
/// planes[tap.plane][first + row * pitch + column + tap.offset].
template <class Real>
struct sum_task {
  const Real* const* planes;
  index_t first;
  Real* results;
  index_t rows;
  index_t columns;
  index_t pitch;
  index_t result_pitch;
  index_t result_pitch_in_block;
  /// Columns to leave out. Those before them are a whole number of vectors.
  index_t gap_begin = 0;
  index_t gap_end = 0;
};

/// The loops of the active instruction set.
template <class Real>
struct sum_loops {
  static sum_loops active();

  int lanes;
  int lanes_in_block;  ///< the columns that `sum_blocks` takes at once
  /// Needs at least `lanes` columns.
  void (*sum_blocks)(const sum_task<Real>&, std::span<const block_tap<Real>>, memory_traffic&);
  void (*sum_rows)(const sum_task<Real>&, std::span<const row_tap<Real>>, memory_traffic&);
  /// So many outputs from `first` on, and at least `lanes`.
  void (*sum_line)(std::span<const line_tap<Real>>, index_t first, index_t count, Real* results);
  /// Does all that is left in a queue of stores.
  void (*finish_stores)(line_queue&);
};

}  // namespace gridwright::detail::stencil
