// The vector loops of the CPU's reductions.
//
// They hold a key as a signed integer of the element's own size, since that is what the vector
// instructions compare: a `reduction_task`'s key with its top bit flipped.
#pragma once

#include "algorithms/reduce.hpp"

namespace gridwright::detail::algorithms {

/// No vector is wider. A loop may read and write so many bytes past the elements that it is given.
inline constexpr int widest_vector = 64;

/// An array for each part of a slot, of words of the element's size. A count uses `least` alone.
struct slot_arrays {
  void* least;
  void* most;
  void* least_row;
  void* most_row;
};

/// Some rows for slots to take in. Steps are in elements.
struct slot_sweep {
  const void* data;
  int groups;
  index_t group_step;
  int rows;
  index_t row_step;
  int width;        ///< slots in a row
  int short_width;  ///< those in one more row, or 0
  int pitch;        ///< from one group's slots to the next one's
  int first_row;    ///< its number. At 0 the slots are empty.
  index_t ahead;    ///< how far ahead of each read to prefetch
};

using sweep_loop = void(const reduction_task&, const slot_sweep&, const slot_arrays&);

sweep_loop* sweep_loop_for(const reduction_task& task);

/// Turns each line's least and greatest key into the bits of its results.
void decode_extremes(const reduction_task& task, void* least, void* most, int lines);

}  // namespace gridwright::detail::algorithms
