// The sizes at which sorts change their method. Times are in copies of a float array, on an H200.
#pragma once

namespace gridwright::detail::algorithms {

struct tile_tuning {
  /// Small blocks overlap one tile's loads with another's exchanges. Two of the largest fit an SM.
  static constexpr int least_threads = 128;
  static constexpr int most_threads = 512;
  /// Of lines side by side, a tile takes this much of each row if it has the room.
  static constexpr int row_bytes = 32;
};

struct lane_tuning {
  /// The CPU's network takes a line in each vector lane, so it needs a few of them. Its work grows
  /// as the square of the length's logarithm.
  static constexpr int least_lines = 4;
  static constexpr int longest = 1024;
  static constexpr int longest_with_positions = 256;
  /// Half of the first-level cache.
  static constexpr int tile_bytes = 16 << 10;
  /// Of lines side by side, a tile takes at least so many.
  static constexpr int least_abreast = 64;
  /// Short rows that lie far apart are fetched so far ahead.
  static constexpr int rows_ahead = 16;
};

}  // namespace gridwright::detail::algorithms
