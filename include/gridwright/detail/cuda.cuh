// Checked access to the CUDA runtime, for kernels' launchers.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

#include "gridwright/detail/device.cuh"
#include "gridwright/executor.hpp"

namespace gridwright::detail {

/// Throws `memory_error` or `device_error` unless the code is success.
void check_cuda(cudaError_t code, const char* action);

/// Makes a GPU current, and leaves the thread as it was afterwards. It touches no other GPU.
class device_scope {
 public:
  explicit device_scope(int device);
  ~device_scope();
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;

  /// The driver's own calls need a current context, which the runtime binds only when it must.
  void bind_context() const;

 private:
  int device_;
  bool pushed_ = false;
};

struct device_limits {
  int sm_count;
  int shared_bytes_per_block;
  int shared_bytes_per_sm;
  int capability;  ///< such as 90
  bool has_memory_pools;
};

const device_limits& limits_of(int device);

/// The `__CUDA_ARCH__` of the code that a GPU runs for a kernel, such as 900. That is the best of
/// the build's architectures that the GPU can run, and may be older than its own.
/// A shared library has its own CUDA runtime, which does not know a user's kernels, so the caller
/// gives its own `query`.
int compiled_architecture(const void* kernel, int device,
                          cudaError_t (*query)(cudaFuncAttributes*, const void*));

/// In a template, name the type before designated initialisers, or nvcc 12.2 garbles them.
struct launch_shape {
  long long blocks;
  int threads;
  std::size_t shared_bytes = 0;
  int cluster = 1;            ///< blocks that run together and can read each other's shared memory
  bool starts_early = false;  ///< programmatic dependent launch; see `await_earlier_kernels`
};

#ifdef __CUDACC__

template <class... Parameters>
int compiled_architecture(void (*kernel)(Parameters...), int device) {
  return compiled_architecture(reinterpret_cast<const void*>(kernel), device,
                               cudaFuncGetAttributes);
}

/// The GPU must be current.
template <class... Parameters>
void allow_shared_memory(void (*kernel)(Parameters...), const launch_shape& size, int device) {
  if (size.shared_bytes <= 47 * 1024) return;
  // Every launch asks for the same ceiling, so that host threads cannot lower each other's.
  const int ceiling = limits_of(device).shared_bytes_per_block;
  check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, ceiling),
             "raising a kernel's shared memory");
}

/// How many of a kernel's blocks an SM holds at once.
template <class... Parameters>
int resident_blocks(void (*kernel)(Parameters...), const launch_shape& size, int device) {
  const device_scope scope(device);
  allow_shared_memory(kernel, size, device);
  int count = 0;
  check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, size.threads,
                                                           size.shared_bytes),
             "sizing a launch");
  return count;
}

/// Queues a kernel on the executor's stream.
template <class... Parameters, class... Arguments>
void launch(const executor& where, void (*kernel)(Parameters...), const launch_shape& size,
            const Arguments&... arguments) {
  const device_scope scope(where.device());
  allow_shared_memory(kernel, size, where.device());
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
  // Before Hopper `await_earlier_kernels` compiles to nothing, so such code must not start early.
  if (size.starts_early && compiled_architecture(kernel, where.device()) >= 900) {
    attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  const cudaError_t code = cudaLaunchKernelEx(&config, kernel, arguments...);
  // With a shared library, `check_cuda` clears only the error of the library's own CUDA runtime.
  if (code != cudaSuccess) cudaGetLastError();
  check_cuda(code, "launching a kernel");
}

#endif

}  // namespace gridwright::detail
