// Lines as the sorts and selections visit them: in the order of memory, by a start and a stride.
#pragma once

#include <optional>

#include "algorithms/keys.hpp"

namespace gridwright::detail::algorithms {

/// Numbers an input's lines so that neighbours in memory follow one another.
class line_order {
 public:
  /// The axis is a valid one.
  line_order(const raw_view& input, const std::optional<int>& axis);

  /// The input or an output, as a sequence in which each line is a run. An output may have another
  /// extent along the axis, or lack the axis.
  [[nodiscard]] flat_numbers arrange(const number_view& array) const;

  /// The input, for a call that does not mind the order within a line.
  [[nodiscard]] flat_numbers in_any_order(const number_view& input) const;

 private:
  std::optional<int> axis_;
  axis_list in_memory_;
};

/// Whether every line of a sequence has one stride, as lines along an axis do.
inline bool has_strided_lines(const flat_numbers& array, index_t length) {
  return !array || array.layout.row % length == 0;
}

/// Element i of a line lies `i * step` elements after the line's start.
struct strided_lines {
  strided_lines() = default;
  strided_lines(const flat_numbers& array, index_t length);

  GRIDWRIGHT_INLINE explicit operator bool() const { return starts.data != nullptr; }

  [[nodiscard]] GRIDWRIGHT_INLINE char* start(index_t line) const {
    return static_cast<char*>(starts.data) + starts.layout.offset(line) * starts.type.size;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE index_t step_bytes() const { return step * starts.type.size; }

  /// One line as a sequence of its own.
  [[nodiscard]] flat_numbers line(index_t which, index_t length) const {
    flat_numbers alone = starts;
    alone.data = start(which);
    alone.layout = flat_layout(length);
    alone.layout.step = step;
    return alone;
  }

  flat_numbers starts;
  index_t step = 0;
  /// Whether the next line is nearer in memory than the next element, as with columns.
  bool side_by_side = false;
};

template <class Key>
struct key_lines : line_set {
  key_lines(const key_source<Key>& source, const line_set& lines)
      : line_set(lines), array(source.numbers, lines.length), order(source.order) {}

  strided_lines array;
  ordering<Key> order;
};

}  // namespace gridwright::detail::algorithms
