// Small parts of kernels.
#pragma once

namespace gridwright::detail {

inline constexpr int warp_size = 32;

#ifdef __CUDACC__

/// Lets a kernel's launch and set-up overlap the end of the one before it in the stream. It must
/// come before the kernel touches anything that an earlier kernel reads or writes.
__device__ __forceinline__ void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Lets the next kernel start, without waiting for the earlier ones. This one must wait for them
/// before it ends, since the next waits for it alone.
__device__ __forceinline__ void allow_next_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Advances a global-memory pointer by some bytes. The addition is in PTX, so that the compiler
/// cannot work each address of a loop out afresh from its index, with 64-bit products.
template <class T>
__device__ __forceinline__ T* walk(T* pointer, long long bytes) {
  // nvcc fails on the assumption if the pointer is to a struct of one byte.
  auto* place = (char*)pointer;
  asm("add.s64 %0, %0, %1;" : "+l"(place) : "l"(bytes));
  __builtin_assume(__isGlobal(place));
  return reinterpret_cast<T*>(place);
}

__device__ __forceinline__ void prefetch_to_l2(const void* place) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(place));
}

/// The block's dynamic shared memory. Kernels declare no other, so they may take all there is.
template <class T>
__device__ __forceinline__ T* shared_memory() {
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  return reinterpret_cast<T*>(shared_bytes);
}

#endif

}  // namespace gridwright::detail
