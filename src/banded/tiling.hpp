// How the GPU's blocks share a batch. A block holds a tile in shared memory: some lines, by some
// segments of each, one segment to a thread.
#pragma once

#include "banded/elimination.hpp"

namespace gridwright::detail::banded {

/// The values that sum up a segment or a tile: its right sides and, unless shared, its matrix.
GRIDWRIGHT_INLINE constexpr int summary_size(int half_width, int parts, bool shared) {
  const int rows = 2 * half_width;
  return shared ? rows * parts : rows * (rows + parts + 2) + 1;
}

/// A tile's shared memory, in values, for both the host that sizes it and the kernel that uses it:
///   the arrays      the right side, and then any diagonals, each of `array_pitch` elements
///   wanted          for each line, whether it is to be stored
///   posted          each line's summary, for the other blocks of a cluster to read
///   slots           the summary of every second segment, where merges meet. The nodes between a
///                   cluster's tiles take their place, and need room for one more.
///   the factors     those of a shared matrix, for the tile's rows
/// The parts after the arrays are given from `tail_at`.
struct tile_layout {
  GRIDWRIGHT_INLINE constexpr tile_layout(int half_width, int parts, bool shared)
      : node_size(half_width * parts),
        arrays(parts + (shared ? 0 : 2 * half_width + 1)),
        slot_size(summary_size(half_width, parts, shared) | 1),
        factors_per_row(shared ? 4 * half_width + 1 : 0) {}

  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int tail_at(int array_pitch) const {
    return arrays * array_pitch;
  }
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int posted(int line_bits, int line) const {
    return (1 << line_bits) + line * slot_size;
  }
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int slot(int line_bits, int segment, int line) const {
    return slots(line_bits) + (((segment >> 1) << line_bits) + line) * slot_size;
  }
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int node(int line_bits, int tile, int line) const {
    return slots(line_bits) + ((tile << line_bits) + line) * node_size;
  }
  [[nodiscard]] constexpr int tail_size(int line_bits, int segments) const {
    return slot(line_bits, segments, 0) + (node_size << line_bits);
  }

  int node_size;
  int arrays;     ///< a complex one counts twice
  int slot_size;  ///< odd, to spread the lines over the banks
  int factors_per_row;

 private:
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int slots(int line_bits) const {
    return (1 + slot_size) << line_bits;
  }
};

struct banded_tiling {
  static constexpr int most_threads = 256;

  [[nodiscard]] GRIDWRIGHT_INLINE int lines() const { return 1 << line_bits; }
  [[nodiscard]] GRIDWRIGHT_INLINE int segments_per_tile() const { return 1 << segment_bits; }

  segmentation segments;
  int line_bits;
  int segment_bits;
  // In shared memory a tile lies as the right side does, so that it can arrive in 16-byte words.
  int line_pitch;
  int row_pitch;
  int array_pitch;
  // Diagonals that are indexed by column lie so here too, for the same reason. The entries of a
  // row of the matrix are then each a row further on than the one before.
  int diagonals_at;    ///< the place of the lowest diagonal, as seen by the rows of the matrix
  int diagonal_pitch;  ///< from each entry of such a row to the next
  int front;           ///< the rows before a line's first, which hold the node before it
  int swapped_bits;  ///< between a thread's line and its segment, to keep a warp in distinct banks
  bool contiguous;
  int factors_at;  ///< where in shared memory the shared factors go
  index_t tiles_per_line;
  bool clustered;  ///< the tiles of a line are one cluster of blocks, which joins them itself
  std::size_t shared_bytes;
};

/// What the choice depends on.
struct tiling_request {
  index_t length;
  index_t lines;
  int half_width;
  int item_size;  ///< of a real value
  int parts;
  bool shared;
  bool contiguous;
  bool by_column;  ///< of the diagonals that a tile holds
  int largest_cluster;
  int sm_count;
  int shared_bytes_per_block;
};

banded_tiling choose_tiling(const tiling_request& request);

/// A shared matrix's tiling with the same segments as another, so that one set of factors serves
/// lines that are contiguous and lines that are not.
banded_tiling matching_tiling(const tiling_request& request, const banded_tiling& other);

}  // namespace gridwright::detail::banded
