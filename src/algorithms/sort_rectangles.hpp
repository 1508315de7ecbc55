// Moves a stretch of several lines between an array and a CPU thread's buffer, turned either way.
#pragma once

#include "algorithms/sort_layout.hpp"

namespace gridwright::detail::algorithms {

/// In the buffer, element i of line j is at j * line_pitch + i * pitch, counted from the corner.
struct rectangle {
  [[nodiscard]] index_t extent() const {
    return (lines - 1) * line_pitch + (length - 1) * pitch + 1;
  }

  index_t first_line;
  index_t lines;
  index_t begin;
  index_t length;
  index_t line_pitch;
  index_t pitch;
};

/// Copies elements as they are, but for their width.
template <class Key>
void read_rectangle(const strided_lines& array, const rectangle& cells, Key* buffer);
template <class Key>
void write_rectangle(const Key* buffer, const rectangle& cells, const strided_lines& array);

/// Reads elements as keys. Those of a narrow type pass through `spare`, which is as large as
/// `keys`.
template <class Key>
void read_keys(const key_lines<Key>& lines, const rectangle& cells, Key* keys, Key* spare);

}  // namespace gridwright::detail::algorithms
