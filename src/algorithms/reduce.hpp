// Counts and extremes of each line of keys.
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

/// One result for each line. Any may be left out.
struct extreme_arrays {
  flat_numbers minimum, maximum, argmin, argmax;
};

template <class Key>
void count_in_lines(call_context& work, const key_source<Key>& source, const line_set& lines,
                    const key_range<Key>& range, const flat_numbers& counts);

void extremes_of_lines(call_context& work, const flat_numbers& input, const line_set& lines,
                       const extreme_arrays& results);

// The CPU's inner loops.

template <class Key>
int count_in_chunk(const Key* keys, int count, const key_range<Key>& range);

template <class Key>
key_range<Key> range_of_chunk(const Key* keys, int count);

}  // namespace gridwright::detail::algorithms
