// The CPU reads long lines in groups. Lines side by side share cache lines, so a group takes
// several.
#pragma once

#include "algorithms/sort_rectangles.hpp"
#include "gridwright/detail/simd.hpp"
#include "select/tuning.hpp"

namespace gridwright::detail::selection {

using namespace algorithms;

/// Room for so many keys and for a vector's excess. An odd number of cache lines spreads a group's
/// lines over the cache's sets.
template <class Key>
index_t padded_room(index_t count) {
  constexpr index_t line = cache_line / sizeof(Key);
  return ((ceil_div(count, line) + 1) | 1) * line;
}

template <class Key>
struct line_groups {
  explicit line_groups(const key_lines<Key>& all)
      : lines(all),
        width(all.array.side_by_side ? min(min(group_tuning::row_bytes / all.array.starts.type.size,
                                               group_tuning::most_lines),
                                           all.count)
                                     : 1),
        count(ceil_div(all.count, width)),
        chunk(
            min<index_t>(key_chunk, group_tuning::chunk_bytes / (width * sizeof(Key)) / 16 * 16)) {}

  /// A stretch of a group's lines, each of which is a run in the buffer.
  [[nodiscard]] rectangle cells(index_t group, index_t begin, index_t length) const {
    const index_t first = group * width;
    return {first, min(width, lines.count - first), begin, length, padded_room<Key>(length), 1};
  }

  /// How many keys the buffer of `for_each_chunk` holds.
  [[nodiscard]] index_t buffer_size() const { return 2 * width * padded_room<Key>(chunk); }

  /// Calls `visit(line in the group, first position, keys, count)` for chunks of [begin, end).
  template <class Visit>
  void for_each_chunk(index_t group, index_t begin, index_t end, Key* buffer,
                      const Visit& visit) const {
    for (index_t first = begin; first < end; first += chunk) {
      const rectangle some = cells(group, first, min(chunk, end - first));
      read_keys(lines, some, buffer, buffer + buffer_size() / 2);
      for (index_t line = 0; line < some.lines; ++line) {
        visit(line, first, buffer + line * some.line_pitch, static_cast<int>(some.length));
      }
    }
  }

  const key_lines<Key>& lines;
  index_t width;
  index_t count;
  index_t chunk;
};

}  // namespace gridwright::detail::selection
