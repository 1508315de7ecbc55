#include "traced_gpu.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <cstring>

#include "core/fail.hpp"
#include "gridwright/detail/stencil_tiling.hpp"

namespace gridwright::python {
namespace {

using detail::check_cuda;

// The runtime can load an image only from CUDA 12.8 on. Linking the driver instead would keep the
// module from loading where there is none.
void* driver_function(const char* name) {
  void* found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  if (found == nullptr) detail::fail<device_error>("stencil", "the NVIDIA driver lacks ", name);
  return found;
}

void check_driver(CUresult code, const char* action) {
  if (code == CUDA_SUCCESS) return;
  const char* text = nullptr;
  reinterpret_cast<decltype(&cuGetErrorString)>(driver_function("cuGetErrorString"))(code, &text);
  detail::fail<device_error>("stencil", action, ": ", text == nullptr ? "unknown error" : text);
}

#define GRIDWRIGHT_DRIVER(name, ...)                                                     \
  do {                                                                                   \
    static const auto entry = reinterpret_cast<decltype(&name)>(driver_function(#name)); \
    check_driver(entry(__VA_ARGS__), #name);                                             \
  } while (false)

/// The driver's calls use this thread's context, which the runtime only binds when it must.
struct context_scope : detail::device_scope {
  explicit context_scope(int device) : device_scope(device) {
    check_cuda(cudaSetDevice(device), "choosing a GPU");
  }
};

}  // namespace

int compute_capability(int device) {
  int major = 0;
  int minor = 0;
  check_cuda(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device),
             "reading a GPU's architecture");
  check_cuda(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device),
             "reading a GPU's architecture");
  return 10 * major + minor;
}

loaded_stencil::loaded_stencil(int device, const void* image, const std::string& name)
    : starts_early_(compute_capability(device) >= 90) {
  const context_scope scope(device);
  CUlibrary library = nullptr;
  CUdeviceptr tiles = 0;
  CUdevice handle = 0;
  GRIDWRIGHT_DRIVER(cuLibraryLoadData, &library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
  GRIDWRIGHT_DRIVER(cuLibraryGetKernel, &kernel_, library, name.c_str());
  GRIDWRIGHT_DRIVER(cuLibraryGetGlobal, &tiles, nullptr, library, "gridwright_tiles");
  GRIDWRIGHT_DRIVER(cuDeviceGet, &handle, device);
  GRIDWRIGHT_DRIVER(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    detail::limits_of(device).shared_bytes_per_block, kernel_, handle);
  check_cuda(cudaMemcpy(&tiles_, reinterpret_cast<void*>(tiles), sizeof tiles_, cudaMemcpyDefault),
             "reading a stencil's tiles");
}

template <class T>
void loaded_stencil::launch(const detail::stencil_problem<T>& problem, const void* function) const {
  using detail::field;
  using detail::tile_grid;
  const int device = problem.where.device();
  const tile_grid grid = tile_region(problem.region, tiles_.policy, tiles_.shared_bytes, device);

  // `tiled_inputs` for this many fields, and a `store_sink`, which is just the outputs.
  static_assert(sizeof(field<T>) % alignof(tile_grid) == 0);
  std::byte job[sizeof problem.inputs + sizeof grid];
  const std::size_t field_bytes = problem.input_count * sizeof(field<T>);
  std::memcpy(job, problem.inputs, field_bytes);
  std::memcpy(job + field_bytes, &grid, sizeof grid);
  const void* parameters[] = {job, function, problem.outputs};

  CUlaunchAttribute early{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  early.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{.gridDimX = grid.count(),
                              .gridDimY = 1,
                              .gridDimZ = 1,
                              .blockDimX = static_cast<unsigned>(tiles_.policy.threads()),
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = static_cast<unsigned>(tiles_.shared_bytes),
                              .hStream = problem.where.stream(),
                              .attrs = &early,
                              .numAttrs = starts_early_ ? 1U : 0U};
  const context_scope scope(device);
  GRIDWRIGHT_DRIVER(cuLaunchKernelEx, &config, reinterpret_cast<CUfunction>(kernel_),
                    const_cast<void**>(parameters), nullptr);
}

template void loaded_stencil::launch(const detail::stencil_problem<float>&, const void*) const;
template void loaded_stencil::launch(const detail::stencil_problem<double>&, const void*) const;

}  // namespace gridwright::python
