// What the library's own code needs in order to compile for both the host and the GPU.
#pragma once

#include "gridwright/portable.hpp"

#ifdef __CUDACC__
#define GRIDWRIGHT_INLINE __host__ __device__ __forceinline__
// nvcc and a host compiler give one template different bodies, so their symbols must differ.
#define GRIDWRIGHT_COMPILER with_nvcc
/// Marks a template for both devices that may be given a function for the host alone.
#define GRIDWRIGHT_FOR_EITHER_DEVICE _Pragma("nv_exec_check_disable")
#else
#ifdef __SANITIZE_ADDRESS__  // As for GRIDWRIGHT_UNROLL.
#define GRIDWRIGHT_INLINE inline
#else
#define GRIDWRIGHT_INLINE inline __attribute__((always_inline))
#endif
#define GRIDWRIGHT_COMPILER without_nvcc
#define GRIDWRIGHT_FOR_EITHER_DEVICE
#endif

namespace gridwright::detail {

// As the standard library's, which kernels cannot call.
template <class T>
GRIDWRIGHT_INLINE constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
GRIDWRIGHT_INLINE constexpr T max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
GRIDWRIGHT_INLINE constexpr T clamp(T value, T least, T most) {
  return min(max(value, least), most);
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

}  // namespace gridwright::detail
