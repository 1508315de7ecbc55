// Small parts that selection's kernels share.
#pragma once

#include "algorithms/keys.hpp"
#include "core/atomic.hpp"
#include "gridwright/detail/block.cuh"

namespace gridwright::detail::selection {

/// Adds every lane's count to a total, with one atomic for the warp.
__device__ __forceinline__ void add_from_warp(index_t* total, int count) {
  count = warp_reduce(count, add_values{});
  if (lane_index() == 0 && count != 0) atomic_add(total, count);
}

/// NaNs are rare, so a maximum rules them out first. The padding looks like them.
template <class Key, int Items>
__device__ __forceinline__ int count_nans(const Key (&keys)[Items], int padded, Key nan_key) {
  Key most = 0;
#pragma unroll
  for (const Key key : keys) most = max(most, key);
  if (most < nan_key) return 0;
  int count = -padded;
#pragma unroll
  for (const Key key : keys) count += key >= nan_key;
  return count;
}

}  // namespace gridwright::detail::selection
