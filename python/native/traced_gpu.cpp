#include "traced_gpu.hpp"

#include <cstring>

#include "core/driver.hpp"
#include "gridwright/detail/stencil_tiling.hpp"

namespace gridwright::python {

using detail::check_cuda;
using detail::check_driver;

int compute_capability(int device) { return detail::limits_of(device).capability; }

// The runtime can load an image only from CUDA 12.8 on.
loaded_stencil::loaded_stencil(int device, const void* image, const std::string& name)
    : starts_early_(compute_capability(device) >= 90) {
  const detail::device_scope scope(device);
  scope.bind_context();
  CUlibrary library = nullptr;
  CUdeviceptr tiles = 0;
  CUdevice handle = 0;
  check_driver(GRIDWRIGHT_DRIVER(cuLibraryLoadData)(&library, image, nullptr, nullptr, 0, nullptr,
                                                    nullptr, 0),
               "loading a stencil");
  check_driver(GRIDWRIGHT_DRIVER(cuLibraryGetKernel)(&kernel_, library, name.c_str()),
               "loading a stencil");
  check_driver(GRIDWRIGHT_DRIVER(cuLibraryGetGlobal)(&tiles, nullptr, library, "gridwright_tiles"),
               "loading a stencil");
  check_driver(GRIDWRIGHT_DRIVER(cuDeviceGet)(&handle, device), "loading a stencil");
  check_driver(GRIDWRIGHT_DRIVER(cuKernelSetAttribute)(
                   CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   detail::limits_of(device).shared_bytes_per_block, kernel_, handle),
               "loading a stencil");
  check_cuda(cudaMemcpy(&tiles_, reinterpret_cast<void*>(tiles), sizeof tiles_, cudaMemcpyDefault),
             "reading a stencil's tiles");
}

template <class T>
void loaded_stencil::launch(const detail::stencil::stencil_problem<T>& problem,
                            const void* function) const {
  using detail::stencil::field;
  using detail::stencil::tile_grid;
  const int device = problem.where.device();
  const tile_grid grid =
      tile_region(problem.region, problem.grids, tiles_.policy, tiles_.shared_bytes, device);

  // `tiled_inputs` for this many fields, and a `store_sink`, which is just the outputs.
  static_assert(sizeof(field<T>) % alignof(tile_grid) == 0);
  std::byte params[sizeof problem.inputs + sizeof grid];
  const std::size_t field_bytes = problem.input_count * sizeof(field<T>);
  std::memcpy(params, problem.inputs, field_bytes);
  std::memcpy(params + field_bytes, &grid, sizeof grid);
  const void* parameters[] = {params, function, problem.outputs};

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
  const detail::device_scope scope(device);
  scope.bind_context();
  check_driver(GRIDWRIGHT_DRIVER(cuLaunchKernelEx)(&config, reinterpret_cast<CUfunction>(kernel_),
                                                   const_cast<void**>(parameters), nullptr),
               "launching a stencil");
}

template void loaded_stencil::launch(const detail::stencil::stencil_problem<float>&,
                                     const void*) const;
template void loaded_stencil::launch(const detail::stencil::stencil_problem<double>&,
                                     const void*) const;

}  // namespace gridwright::python
