// CUB's stable radix sort, compiled once for each pair of types.
#pragma once

#include "gridwright/detail/call_context.hpp"

namespace gridwright::detail::algorithms {

/// An array and room for another. A sort leaves its result in `now`, which may be either.
template <class T>
struct double_buffer {
  T* now;
  T* spare;
};

/// These compare the low `bits` of each key.
template <class Key>
void radix_sort(call_context& work, double_buffer<Key>& keys, index_t count, int bits);
template <class Key, class Item>
void radix_sort(call_context& work, double_buffer<Key>& keys, double_buffer<Item>& items,
                index_t count, int bits);

}  // namespace gridwright::detail::algorithms
