// Run-time choice of the CPU's vector instructions, for loops that the compiler vectorises.
#pragma once

#include <cstring>

#include "gridwright/detail/host_device.hpp"

#if defined(__x86_64__) && !defined(__CUDA_ARCH__)
#define GRIDWRIGHT_X86 1
#include <immintrin.h>
#endif

namespace gridwright::detail {

inline constexpr int cache_line = 64;

enum class simd_level { baseline, avx2, avx512 };

/// The best that the processor has, or less if `GRIDWRIGHT_SIMD` says `baseline` or `avx2`.
simd_level active_simd_level();

// Each instruction set offers:
//   run(body)              body(set), with all that it calls inlined and compiled for the set
//   store_line(to, from)   a copy of a cache line's worth of bytes
//   stream_line(to, from)  the same to an aligned line, without first reading it

#ifdef __SANITIZE_ADDRESS__  // As for GRIDWRIGHT_UNROLL.
#define GRIDWRIGHT_FLATTEN noinline
#else
#define GRIDWRIGHT_FLATTEN flatten
#endif

struct baseline_set {
  template <class Body>
  __attribute__((GRIDWRIGHT_FLATTEN)) static void run(const Body& body) {
    body(baseline_set{});
  }

  static void store_line(void* to, const void* from) { std::memcpy(to, from, cache_line); }
  static void stream_line(void* to, const void* from) { store_line(to, from); }
};

#ifdef GRIDWRIGHT_X86

#define GRIDWRIGHT_AVX2 target("avx2,fma")
#ifdef __clang__
#define GRIDWRIGHT_AVX512 target("avx512f,avx512dq,avx512vl,avx512bw,fma")
#else
#define GRIDWRIGHT_AVX512 target("avx512f,avx512dq,avx512vl,avx512bw,fma,prefer-vector-width=512")
#endif

struct avx2_set {
  template <class Body>
  __attribute__((GRIDWRIGHT_AVX2, GRIDWRIGHT_FLATTEN)) static void run(const Body& body) {
    body(avx2_set{});
  }

  __attribute__((GRIDWRIGHT_AVX2)) static void store_line(void* to, const void* from) {
    const auto* halves = static_cast<const __m256i*>(from);
    _mm256_storeu_si256(static_cast<__m256i*>(to), _mm256_loadu_si256(halves));
    _mm256_storeu_si256(static_cast<__m256i*>(to) + 1, _mm256_loadu_si256(halves + 1));
  }

  __attribute__((GRIDWRIGHT_AVX2)) static void stream_line(void* to, const void* from) {
    const auto* halves = static_cast<const __m256i*>(from);
    _mm256_stream_si256(static_cast<__m256i*>(to), _mm256_loadu_si256(halves));
    _mm256_stream_si256(static_cast<__m256i*>(to) + 1, _mm256_loadu_si256(halves + 1));
  }
};

struct avx512_set {
  template <class Body>
  __attribute__((GRIDWRIGHT_AVX512, GRIDWRIGHT_FLATTEN)) static void run(const Body& body) {
    body(avx512_set{});
  }

  __attribute__((GRIDWRIGHT_AVX512)) static void store_line(void* to, const void* from) {
    _mm512_storeu_si512(to, _mm512_loadu_si512(from));
  }

  __attribute__((GRIDWRIGHT_AVX512)) static void stream_line(void* to, const void* from) {
    _mm512_stream_si512(static_cast<__m512i*>(to), _mm512_loadu_si512(from));
  }
};

#endif

/// Calls `body(set)` under the given level's instruction set.
template <class Body>
void with_simd([[maybe_unused]] simd_level level, const Body& body) {
#ifdef GRIDWRIGHT_X86
  if (level == simd_level::avx512) return avx512_set::run(body);
  if (level == simd_level::avx2) return avx2_set::run(body);
#endif
  baseline_set::run(body);
}

/// Makes this thread's streamed stores visible before whatever it stores next.
inline void finish_streaming() {
#ifdef GRIDWRIGHT_X86
  _mm_sfence();
#endif
}

/// Starts to fetch a line into the second-level cache.
__attribute__((always_inline)) inline void prefetch(const void* address) {
  __builtin_prefetch(address, 0, 2);
}

/// How many elements lie before the next cache line starts.
template <class T>
int elements_to_line(const T* address) {
  return static_cast<int>((0 - reinterpret_cast<std::uintptr_t>(address)) % cache_line / sizeof(T));
}

/// Stores results[first, last) at the same places from `to`.
template <class Set, class T>
void store_part(T* to, const T* results, int first, int last, bool streaming) {
  constexpr int line = cache_line / sizeof(T);
  // The bound keeps a compiler from making these few stores a call to memcpy.
  const auto store_few = [&](int count) {
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < line - 1; ++i) {
      if (i < count) to[first + i] = results[first + i];
    }
    first += count;
  };
  if (streaming) {
    if (const int head = elements_to_line(to + first); head > 0) store_few(min(head, last - first));
    for (; first + line <= last; first += line) Set::stream_line(to + first, results + first);
  } else {
    for (; first + line <= last; first += line) Set::store_line(to + first, results + first);
  }
  if (first < last) store_few(last - first);
}

}  // namespace gridwright::detail
