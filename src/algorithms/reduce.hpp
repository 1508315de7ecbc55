// Counts and extremes over some of an array's axes. A line is the set of elements behind one
// result.
//
// Both devices work as a vector unit does. A stretch of memory is a row of slots, and each slot
// takes in the elements at its place in row after row. Only then are the slots of a line folded
// together. So memory is read in its own order, whichever axes are reduced.
#pragma once

#include "algorithms/keys.hpp"
#include "gridwright/detail/call_context.hpp"

namespace gridwright::detail::algorithms {

template <class Key>
struct key_range {
  [[nodiscard]] GRIDWRIGHT_INLINE bool holds(Key key) const { return key >= low && key <= high; }

  Key low;
  Key high;
};

enum class reduction_kind { count, extremes, located_extremes };

/// An array for each result, with the input's shape but for one element along each reduced axis.
/// Those without data are not wanted.
struct reduction_outputs {
  raw_view minimum, maximum, argmin, argmax, counts;
};

/// One or more of the input's axes, merged.
struct merged_axis {
  index_t extent = 1;
  index_t step = 0;
  index_t weight = 0;  ///< what a step adds to the position in a line, which counts in C order
};

/// A reduction with the input's axes in five roles, any of which may have no axis. A row of slots
/// is `columns` times `cells` elements, `step` apart. Line number `group * columns + column` takes
/// the cells of that column, in each row of each layer.
///
/// Keys here are raw: a float's bits in their order as numbers, with -0 just below +0 and NaNs at
/// both ends. Only `located_extremes` needs an `ordering`'s keys, in which equal values tie.
struct reduction_task {
  /// The lines must not be empty. `is_reduced` has a bit for each axis.
  reduction_task(const number_view& input, unsigned is_reduced, const reduction_outputs& outputs);

  [[nodiscard]] GRIDWRIGHT_INLINE index_t lines() const { return groups.size * columns; }
  [[nodiscard]] GRIDWRIGHT_INLINE index_t row_slots() const { return columns * cells.extent; }

  /// Whether each row starts where the one before it ends, so that several can be taken as one.
  [[nodiscard]] bool rows_adjoin() const { return rows.step == row_slots() * step; }

  /// Whether the input is one packed array of groups, rows and columns.
  [[nodiscard]] bool is_packed() const;

  reduction_kind kind;
  const char* data;
  const char* end;  ///< just past the element with the highest address
  number_type type;
  ordering<std::uint64_t> order;
  key_range<std::uint64_t> counted{};

  flat_layout groups;
  flat_layout layers;
  flat_layout layer_positions;
  merged_axis rows;
  index_t columns = 1;
  merged_axis cells;
  index_t step = 1;

  flat_numbers minimum, maximum, argmin, argmax, counts;  ///< by line
};

void run_reduction(call_context& work, const reduction_task& task);
void sweep_on_cpu(call_context& work, const reduction_task& task);
void sweep_on_gpu(call_context& work, const reduction_task& task);

/// The same for all the axes, into single elements.
void find_whole_extremes(call_context& work, const number_view& input,
                         const reduction_outputs& outputs);

/// Calls `body(kind, Word{})`, with the kind as a constant and the word of an element's size.
template <class Body>
void with_reduction(const reduction_task& task, const Body& body) {
  constexpr auto count = reduction_kind::count, extremes = reduction_kind::extremes;
  with_word(task.type.size, [&](auto word) {
    if (task.kind == count) return body(std::integral_constant<reduction_kind, count>{}, word);
    if (task.kind == extremes)
      return body(std::integral_constant<reduction_kind, extremes>{}, word);
    body(std::integral_constant<reduction_kind, reduction_kind::located_extremes>{}, word);
  });
}

// Loops on keys in the CPU's cache.

template <class Key>
int count_in_chunk(const Key* keys, int count, const key_range<Key>& range);

template <class Key>
key_range<Key> range_of_chunk(const Key* keys, int count);

}  // namespace gridwright::detail::algorithms
