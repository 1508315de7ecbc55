// Checked access to the CUDA runtime, for kernels' launchers.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>

#include "gridwright/executor.hpp"

namespace gridwright::detail {

inline constexpr int warp_size = 32;

/// Throws `memory_error` or `device_error` unless the code is success.
void check_cuda(cudaError_t code, const char* action);

/// Makes a GPU current, and restores the caller's afterwards.
class device_scope {
 public:
  explicit device_scope(int device);
  ~device_scope();
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;

 private:
  int previous_ = 0;
  int current_;
};

struct device_limits {
  int processors;
  int shared_bytes_per_block;
  int shared_bytes_per_processor;
};

const device_limits& limits_of(int device);

struct launch_shape {
  long long blocks;
  int threads;
  std::size_t shared_bytes = 0;
  int cluster = 1;            ///< blocks that run together and can read each other's shared memory
  bool starts_early = false;  ///< the kernel calls `await_earlier_kernels`
};

#ifdef __CUDACC__

/// Whether all the code in this file is for Hopper or later.
constexpr bool built_for_hopper = std::min({__CUDA_ARCH_LIST__}) >= 900;

/// Lets a kernel's launch and set-up overlap the end of the one before it in the stream. It must
/// come before the kernel touches anything that an earlier kernel reads or writes.
__device__ __forceinline__ void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Queues a kernel on the executor's stream.
template <class... Parameters, class... Arguments>
void launch(const executor& where, void (*kernel)(Parameters...), const launch_shape& size,
            const Arguments&... arguments) {
  const device_scope scope(where.device());
  if (size.shared_bytes > 47 * 1024) {
    // Every launch asks for the same ceiling, so that host threads cannot lower each other's.
    const int ceiling = limits_of(where.device()).shared_bytes_per_block;
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, ceiling),
               "raising a kernel's shared memory");
  }
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(size.blocks);
  config.blockDim = static_cast<unsigned>(size.threads);
  config.dynamicSmemBytes = size.shared_bytes;
  config.stream = where.stream();
  cudaLaunchAttribute attributes[2] = {};
  config.attrs = attributes;
  if (size.cluster > 1) {
    attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
    attributes[config.numAttrs++].val.clusterDim = {static_cast<unsigned>(size.cluster), 1, 1};
  }
  if (size.starts_early && built_for_hopper) {
    attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

/// Moves a pointer into global memory on by some bytes. Hiding its origin keeps the compiler from
/// working each address of a walk out afresh, with 64-bit products.
template <class T>
__device__ __forceinline__ T* walk(T* pointer, long long bytes) {
  asm("add.s64 %0, %0, %1;" : "+l"(pointer) : "l"(bytes));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// The block's dynamic shared memory. Kernels declare no other, so they may take all there is.
template <class T>
__device__ __forceinline__ T* shared_memory() {
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  return reinterpret_cast<T*>(shared_bytes);
}

#endif

}  // namespace gridwright::detail
