// The sorting networks with which both devices order a few values in registers. `order(i, j)`
// leaves the lesser of two values at i.
#pragma once

#include "gridwright/detail/host_device.hpp"

namespace gridwright::detail::algorithms {

/// Batcher's odd-even merge of two sorted halves, of a power of two of values `Stride` apart.
/// Values from `End` on count as greater than all others, and are not touched.
template <int First, int Count, int End, int Stride = 1, class Order>
GRIDWRIGHT_INLINE void odd_even_merge(const Order& order) {
  if constexpr (Count > 2) {
    odd_even_merge<First, Count / 2, End, 2 * Stride>(order);
    odd_even_merge<First + Stride, Count / 2, End, 2 * Stride>(order);
  }
  GRIDWRIGHT_UNROLL
  for (int i = Count > 2 ? 1 : 0; i + 1 < Count; i += 2) {
    if (First + (i + 1) * Stride < End) order(First + i * Stride, First + (i + 1) * Stride);
  }
}

/// Batcher's odd-even merge sort. Parts that would meet only the padding from `count` on are
/// skipped.
template <int First, int Count, int End, class Order>
GRIDWRIGHT_INLINE void odd_even_sort(const Order& order, int count = End) {
  if constexpr (Count > 1 && First + 1 < End) {
    odd_even_sort<First, Count / 2, End>(order, count);
    if (First + Count / 2 >= End || (Count > 4 && First + Count / 2 >= count)) return;
    odd_even_sort<First + Count / 2, Count / 2, End>(order, count);
    odd_even_merge<First, Count, End>(order);
  }
}

/// Sorts a power of two of values that rise and then fall, or are a rotation of such.
template <int Count, class Order>
GRIDWRIGHT_INLINE void bitonic_merge(const Order& order) {
  GRIDWRIGHT_UNROLL
  for (int distance = Count / 2; distance > 0; distance /= 2) {
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Count; ++i) {
      if ((i & distance) == 0) order(i, i + distance);
    }
  }
}

}  // namespace gridwright::detail::algorithms
