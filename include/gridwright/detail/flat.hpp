// An array of any layout as one sequence, in C order.
#pragma once

#include "gridwright/view.hpp"

namespace gridwright::detail {

/// Maps a position in C order to an offset in elements. Neighbouring axes are merged where one
/// stride serves both.
struct flat_layout {
  flat_layout() = default;
  GRIDWRIGHT_INLINE explicit flat_layout(index_t count) : size(count), row(count) {}
  explicit flat_layout(const raw_view& array);

  [[nodiscard]] GRIDWRIGHT_INLINE bool is_packed() const { return row == size && step == 1; }

  [[nodiscard]] GRIDWRIGHT_INLINE index_t offset(index_t position) const {
    if (row == size) return position * step;
    const index_t y = position / row;
    const index_t z = y / rows;
    return plane_offset(z) + (y - z * rows) * row_step + (position - y * row) * step;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE index_t plane_offset(index_t plane) const {
    index_t sum = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int i = 0; i < further_axes; ++i) {
      const index_t slower = plane / further[i].extent;
      sum += (plane - slower * further[i].extent) * further[i].step;
      plane = slower;
    }
    return sum + plane * slowest_step;
  }

  /// Cuts positions [begin, end) at the ends of rows: `visit(first position, offset, count)`.
  template <class Visit>
  void for_each_run(index_t begin, index_t end, const Visit& visit) const {
    while (begin < end) {
      const index_t count = row == size ? end - begin : min(row - begin % row, end - begin);
      visit(begin, offset(begin), count);
      begin += count;
    }
  }

  index_t size = 0;
  index_t row = 0;   ///< elements in a row
  index_t rows = 1;  ///< rows in a plane
  index_t step = 1;
  index_t row_step = 0;
  index_t slowest_step = 0;  ///< if more than two axes are left after merging
  /// Those between the rows' and the slowest, fastest first.
  int further_axes = 0;
  struct {
    index_t extent;
    index_t step;
  } further[max_axes - 3] = {};
};

/// Walks from one position to the next without dividing.
struct flat_cursor {
  GRIDWRIGHT_INLINE flat_cursor(const flat_layout& layout, index_t position) : x(position) {
    if (layout.row != layout.size) {
      const index_t row = position / layout.row;
      x -= row * layout.row;
      z = row / layout.rows;
      y = row - z * layout.rows;
    }
    offset = layout.plane_offset(z) + y * layout.row_step + x * layout.step;
  }

  GRIDWRIGHT_INLINE void advance(const flat_layout& layout) {
    offset += layout.step;
    if (++x != layout.row) return;
    x = 0;
    offset += layout.row_step - layout.row * layout.step;
    if (++y != layout.rows) return;
    y = 0;
    offset = layout.plane_offset(++z);
  }

  index_t x;
  index_t y = 0;
  index_t z = 0;
  index_t offset;
};

template <class T>
struct flat_view {
  explicit flat_view(const view<T>& array) : data(array.data()), layout(array) {}

  GRIDWRIGHT_INLINE T& operator[](index_t position) const { return data[layout.offset(position)]; }

  T* data;
  flat_layout layout;
};

/// A sequence as lines of one length, one after another.
struct line_set {
  index_t count = 1;
  index_t length = 0;

  [[nodiscard]] GRIDWRIGHT_INLINE index_t size() const { return count * length; }
};

/// Lines cut into parts, so that a few long ones still give every thread work.
struct line_parts : line_set {
  /// A piece is one part of one line. There are about `wanted` in all, each a multiple of `grain`
  /// long but for a line's last.
  line_parts(const line_set& lines, index_t wanted, index_t grain)
      : line_set(lines),
        part_length(round_up(
            ceil_div(max<index_t>(length, 1), ceil_div(wanted, max<index_t>(count, 1))), grain)),
        parts(ceil_div(max<index_t>(length, 1), part_length)) {}

  [[nodiscard]] GRIDWRIGHT_INLINE index_t pieces() const { return count * parts; }

  struct piece {
    index_t line;
    index_t part;
    index_t begin;  ///< in the whole sequence
    index_t end;
  };

  [[nodiscard]] GRIDWRIGHT_INLINE piece at(index_t line, index_t part) const {
    const index_t first = line * length;
    return {line, part, first + part * part_length, first + min(length, (part + 1) * part_length)};
  }

  GRIDWRIGHT_INLINE piece operator[](index_t which) const {
    return at(which / parts, which % parts);
  }

  index_t part_length;
  index_t parts;  ///< of each line
};

}  // namespace gridwright::detail
