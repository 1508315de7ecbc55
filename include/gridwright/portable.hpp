// What a user's function needs in order to compile for both the host and the GPU.
#pragma once

#include <cstdint>

/// Marks a lambda or a member function that a kernel may call.
#ifdef __CUDACC__
#define GRIDWRIGHT_FUNCTION __host__ __device__
#else
#define GRIDWRIGHT_FUNCTION
#endif

/// Unrolls the short loop that follows, so that its counter becomes a constant.
#if defined(__CUDA_ARCH__)
#define GRIDWRIGHT_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)  // nvcc warns of the host's pragma, but hands it on.
#define GRIDWRIGHT_UNROLL _Pragma("nv_diag_suppress 1675") _Pragma("GCC unroll 32")
#elif defined(__SANITIZE_ADDRESS__)  // Every copy would get its checks, which compile slowly.
#define GRIDWRIGHT_UNROLL
#else
#define GRIDWRIGHT_UNROLL _Pragma("GCC unroll 32")
#endif

namespace gridwright {

/// Sizes, positions and strides.
using index_t = std::int64_t;

}  // namespace gridwright
