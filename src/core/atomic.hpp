// Atomic access to a word that all of a call's threads share, on either device.
#pragma once

#include "gridwright/detail/host_device.hpp"

#ifdef __CUDACC__
#include <cuda/atomic>
#else
#include <atomic>
#endif

namespace gridwright::detail {
inline namespace GRIDWRIGHT_COMPILER {

#ifdef __CUDACC__
template <class T>
using atomic_ref = cuda::atomic_ref<T, cuda::thread_scope_device>;
inline constexpr auto relaxed = cuda::memory_order_relaxed;
#else
template <class T>
using atomic_ref = std::atomic_ref<T>;
inline constexpr auto relaxed = std::memory_order_relaxed;
#endif

// These order no other access.

template <class T>
GRIDWRIGHT_INLINE T atomic_load(T* word) {
  return atomic_ref<T>(*word).load(relaxed);
}

/// Returns the value before.
GRIDWRIGHT_INLINE index_t atomic_add(index_t* word, index_t amount) {
#ifdef __CUDA_ARCH__
  // The compiler drops the intrinsic's reply where nothing reads it, but not that of `fetch_add`,
  // which slows the sums of scattered labels by a sixth on an H200.
  return atomicAdd(reinterpret_cast<unsigned long long*>(word), amount);
#else
  return atomic_ref<index_t>(*word).fetch_add(amount, relaxed);
#endif
}

/// Sets a word if it is 0, and returns the value before.
GRIDWRIGHT_INLINE std::uint64_t atomic_claim(std::uint64_t* word, std::uint64_t value) {
  std::uint64_t before = 0;
  atomic_ref<std::uint64_t>(*word).compare_exchange_strong(before, value, relaxed);
  return before;
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright::detail
