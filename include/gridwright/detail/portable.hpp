// What code needs in order to compile for both the host and the GPU.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
/// Marks a lambda or a member function that a kernel may call.
#define GRIDWRIGHT_FUNCTION __host__ __device__
#define GRIDWRIGHT_INLINE __host__ __device__ __forceinline__
// nvcc and a host compiler give one template different bodies, so their symbols must differ.
#define GRIDWRIGHT_COMPILER with_nvcc
#else
#define GRIDWRIGHT_FUNCTION
#define GRIDWRIGHT_INLINE inline __attribute__((always_inline))
#define GRIDWRIGHT_COMPILER without_nvcc
#endif

/// Unrolls the short loop that follows, so that its counter becomes a constant.
#if defined(__CUDA_ARCH__)
#define GRIDWRIGHT_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)  // nvcc warns of the host's pragma, but hands it on.
#define GRIDWRIGHT_UNROLL _Pragma("nv_diag_suppress 1675") _Pragma("GCC unroll 32")
#else
#define GRIDWRIGHT_UNROLL _Pragma("GCC unroll 32")
#endif

namespace gridwright {

/// Sizes, positions and strides.
using index_t = std::int64_t;

namespace detail {

// The standard library's versions are host functions.
template <class T>
GRIDWRIGHT_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
GRIDWRIGHT_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
GRIDWRIGHT_INLINE constexpr T clamped(T value, T least, T most) {
  return lesser(greater(value, least), most);
}

template <class T>
GRIDWRIGHT_INLINE constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
GRIDWRIGHT_INLINE constexpr T round_up(T a, T multiple) {
  return ceil_div(a, multiple) * multiple;
}

template <class T>
GRIDWRIGHT_INLINE constexpr T not_a_number() {
  return static_cast<T>(__builtin_nan(""));
}

}  // namespace detail
}  // namespace gridwright
