// The sizes at which selection in many lines changes its method. Times are in copies of a float
// array, on an H200 and on 16 cores with AVX-512.
#pragma once

#include "gridwright/portable.hpp"

namespace gridwright::detail::selection {

/// On a GPU.
struct line_tuning {
  /// Lines up to these lengths are sorted and not searched.
  static constexpr index_t longest_sorted = 256;
  static constexpr index_t longest_sorted_for_top = 128;
  /// Each rank or fraction takes a search. More than so many cost more than a sort in one tile, or
  /// than one with merges.
  static constexpr index_t searches_per_tile_sort = 2;
  static constexpr index_t searches_per_merge_sort = 6;

  static constexpr int loads_at_once = 8;
  static constexpr int keys_per_thread = 32;
  static constexpr int listed_keys = 32;
  static constexpr int threads_per_sm = 1024;
  // These are logarithms to base 2: of the threads in a team and in a block, and of how many lines
  // side by side make a group.
  static constexpr int least_team_bits = 2;
  static constexpr int least_block_bits = 7;
  static constexpr int block_bits = 9;
  static constexpr int abreast_bits = 5;
  /// A block reads so many keys in the time that the launches for shared groups take.
  static constexpr index_t most_for_one_block = 1 << 17;
};

/// On the CPU.
struct group_tuning {
  /// Of lines side by side, a group takes so many bytes of each row, and up to so many lines.
  static constexpr index_t row_bytes = 256;
  static constexpr index_t most_lines = 64;
  /// The keys of a group are read whole if they fit in this much of the second-level cache.
  static constexpr index_t whole_bytes = 640 << 10;
  /// Or else this much at a time, which stays in the first.
  static constexpr index_t chunk_bytes = 32 << 10;
  /// A sample takes one key in so many, up to a limit.
  static constexpr index_t keys_per_sample = 16;
  static constexpr index_t most_samples = 4096;
  /// More searches than these cost more than a sort.
  static constexpr index_t searches_per_sort = 12;
  static constexpr index_t longest_sorted_for_top = 128;
};

}  // namespace gridwright::detail::selection
