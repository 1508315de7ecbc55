// Atomic access to a word that all of a call's threads share, on either device. It orders no other
// access.
//
// The GPU has intrinsics in place of `cuda::atomic_ref`, whose generic addresses and unread replies
// slow the sums of scattered labels by 7% on an H200.
#pragma once

#include <atomic>

#include "gridwright/detail/host_device.hpp"

namespace gridwright::detail {

template <class T>
GRIDWRIGHT_INLINE T atomic_load(T* word) {
  static_assert(sizeof(T) == 8);
#ifdef __CUDA_ARCH__
  T value;
  asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(value) : "l"(word));
  return value;
#else
  return std::atomic_ref(*word).load(std::memory_order_relaxed);
#endif
}

/// A value that the word has had during this kernel. A GPU may take it from its first-level cache.
GRIDWRIGHT_INLINE std::uint32_t atomic_glance(std::uint32_t* word) {
#ifdef __CUDA_ARCH__
  std::uint32_t value;
  asm volatile("ld.global.ca.b32 %0, [%1];" : "=r"(value) : "l"(word));
  return value;
#else
  return std::atomic_ref(*word).load(std::memory_order_relaxed);
#endif
}

GRIDWRIGHT_INLINE void atomic_store(std::uint32_t* word, std::uint32_t value) {
#ifdef __CUDA_ARCH__
  asm volatile("st.global.b32 [%0], %1;" ::"l"(word), "r"(value));
#else
  std::atomic_ref(*word).store(value, std::memory_order_relaxed);
#endif
}

/// Sets a word if it holds what is expected, and returns the value before.
GRIDWRIGHT_INLINE std::uint32_t atomic_replace(std::uint32_t* word, std::uint32_t expected,
                                               std::uint32_t value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(word, expected, value);
#else
  std::atomic_ref(*word).compare_exchange_strong(expected, value, std::memory_order_relaxed);
  return expected;
#endif
}

/// Returns the value before.
GRIDWRIGHT_INLINE index_t atomic_add(index_t* word, index_t amount) {
#ifdef __CUDA_ARCH__
  return atomicAdd(reinterpret_cast<unsigned long long*>(word), amount);
#else
  return std::atomic_ref(*word).fetch_add(amount, std::memory_order_relaxed);
#endif
}

GRIDWRIGHT_INLINE void atomic_max(std::uint64_t* word, std::uint64_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(reinterpret_cast<unsigned long long*>(word), value);
#else
  for (std::uint64_t before = atomic_load(word); before < value;) {
    if (std::atomic_ref(*word).compare_exchange_weak(before, value, std::memory_order_relaxed))
      return;
  }
#endif
}

/// Sets a word if it is 0, and returns the value before.
GRIDWRIGHT_INLINE std::uint64_t atomic_claim(std::uint64_t* word, std::uint64_t value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(reinterpret_cast<unsigned long long*>(word), 0, value);
#else
  std::uint64_t before = 0;
  std::atomic_ref(*word).compare_exchange_strong(before, value, std::memory_order_relaxed);
  return before;
#endif
}

}  // namespace gridwright::detail
