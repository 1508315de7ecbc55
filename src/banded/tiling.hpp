// How the GPU's blocks share a batch. A block holds a tile in shared memory: some lines, by some
// segments of each, one segment to a thread.
#pragma once

#include "banded/elimination.hpp"

namespace gridwright::detail {

/// The values that sum up a segment or a tile: its right sides and, unless shared, its matrix.
constexpr int summary_size(int half_width, bool shared) {
  return shared ? 2 * half_width : 4 * half_width * half_width + 6 * half_width + 1;
}

/// What follows a tile's arrays in shared memory. Each part starts at so many values for each line.
struct tile_tail {
  GRIDWRIGHT_INLINE constexpr explicit tile_tail(int summary) : slot_size(summary | 1) {}

  /// A cluster's nodes take the slots' place, and need room for one more.
  [[nodiscard]] constexpr int size(int segments, int half_width) const {
    return slots + slot_size * (segments / 2) + half_width;
  }

  int slot_size;                   ///< odd, to spread the lines over the banks
  int wanted = 0;                  ///< whether the line is to be stored
  int posted = wanted + 1;         ///< its summary, for the cluster
  int slots = posted + slot_size;  ///< where the even elements' summaries meet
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
  int front;         ///< the rows before a line's first, which hold the node before it
  int swapped_bits;  ///< between a thread's line and its segment, to keep a warp in distinct banks
  int factors_at;    ///< where in shared memory the shared factors go
  index_t tiles_per_line;
  bool clustered;  ///< the tiles of a line are one cluster of blocks, which joins them itself
  std::size_t shared_bytes;
};

/// What the choice depends on.
struct tiling_request {
  index_t length;
  index_t lines;
  int half_width;
  int item_size;
  bool shared;
  bool contiguous;
  int largest_cluster;
  int sm_count;
  int shared_bytes_per_block;
};

banded_tiling choose_tiling(const tiling_request& request);

}  // namespace gridwright::detail
