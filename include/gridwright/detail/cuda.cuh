// Checked access to the CUDA runtime, for kernels' launchers.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>

#include "gridwright/detail/device.cuh"
#include "gridwright/executor.hpp"

namespace gridwright::detail {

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

#endif

}  // namespace gridwright::detail
