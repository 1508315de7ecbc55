// The machine's GPUs: what each has, whether this build runs on it, which one is current, and which
// holds an array.
// Nothing here makes a context on a GPU other than the one that it is asked about.
#include <atomic>
#include <bit>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>
#include <vector>

#include "core/driver.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright::detail {
namespace {

device_limits read_limits(int device) {
  const auto read = [device](cudaDeviceAttr attribute) {
    int value = 0;
    check_cuda(cudaDeviceGetAttribute(&value, attribute, device), "reading a GPU's limits");
    return value;
  };
  return {.sm_count = read(cudaDevAttrMultiProcessorCount),
          .shared_bytes_per_block = read(cudaDevAttrMaxSharedMemoryPerBlockOptin),
          .shared_bytes_per_sm = read(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
          .capability = 10 * read(cudaDevAttrComputeCapabilityMajor) +
                        read(cudaDevAttrComputeCapabilityMinor),
          .has_memory_pools = read(cudaDevAttrMemoryPoolsSupported) != 0};
}

/// Everything is looked up at once, since a child that is forked later could not.
struct census {
  census() {
    int count = 0;
    code = cudaGetDeviceCount(&count);
    if (code != cudaSuccess) return;
    query_pointer = GRIDWRIGHT_DRIVER(cuPointerGetAttributes);
    for (int device = 0; device < count; ++device) limits.push_back(read_limits(device));
  }

  cudaError_t code;
  decltype(&cuPointerGetAttributes) query_pointer = nullptr;
  std::vector<device_limits> limits;
};

const census& devices() {
  static const census& found = *new census;  // Static arrays are freed through it.
  return found;
}

/// A bit for each of the first 64 GPUs on which a kernel has loaded.
std::atomic<std::uint64_t> working_gpus{0};

/// Never launched. If it loads on a GPU, so do the library's other kernels.
__global__ void probe_kernel() {}

/// Whether an entry of CMAKE_CUDA_ARCHITECTURES gives code for a compute capability. Machine code
/// serves later minor versions, and PTX all later versions unless it is specific, as 90a is.
bool serves(const std::string& entry, int capability) {
  char* rest = nullptr;
  const long built = std::strtol(entry.c_str(), &rest, 10);
  if (rest == entry.c_str()) return true;  // Of "native" or "all", only the probe can tell.
  if (*rest == 'a') return capability == built;
  const bool has_ptx = *rest != 'f' && !entry.ends_with("-real");
  return capability >= built && (has_ptx || capability / 10 == built / 10);
}

std::string missing_code(int device) {
  const int capability = limits_of(device).capability;
  return message("this build has no code that runs on GPU ", device, " (", gpu::name(device),
                 "): it was built for ", GRIDWRIGHT_ARCHITECTURES,
                 "; build with -DCMAKE_CUDA_ARCHITECTURES=", capability);
}

CUcontext primary_context(int device) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<int, CUcontext>;  // Static arrays are freed through it.
  const std::lock_guard lock(mutex);
  CUcontext& context = contexts[device];
  if (context == nullptr) {
    CUdevice handle = 0;
    check_driver(GRIDWRIGHT_DRIVER(cuDeviceGet)(&handle, device), "choosing a GPU");
    check_driver(GRIDWRIGHT_DRIVER(cuDevicePrimaryCtxRetain)(&context, handle), "choosing a GPU");
  }
  return context;
}

}  // namespace

void check_cuda(cudaError_t code, const char* action) {
  if (code == cudaSuccess) return;
  cudaGetLastError();  // The exception carries it, so the caller's next check must not see it.
  if (code == cudaErrorMemoryAllocation) fail<memory_error>(action, "the GPU is out of memory");
  int device = 0;
  if (code == cudaErrorNoKernelImageForDevice && cudaGetDevice(&device) == cudaSuccess) {
    fail<device_error>(action, gpu::has_code_for(device)
                                   ? message("the kernel has no code for GPU ", device,
                                             "; compile its file with -DCMAKE_CUDA_ARCHITECTURES=",
                                             limits_of(device).capability)
                                   : missing_code(device));
  }
  fail<device_error>(action, cudaGetErrorString(code));
}

void* driver_function(const char* name) {
  void* found = nullptr;
#if CUDART_VERSION >= 12050
  check_cuda(cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableLegacyStream), name);
#else
  check_cuda(cudaGetDriverEntryPoint(name, &found, cudaEnableLegacyStream), name);
#endif
  if (found == nullptr) fail<device_error>(name, "the NVIDIA driver lacks this function");
  return found;
}

void check_driver(CUresult code, const char* action) {
  if (code == CUDA_SUCCESS) return;
  if (code == CUDA_ERROR_OUT_OF_MEMORY) fail<memory_error>(action, "the GPU is out of memory");
  const char* text = nullptr;
  GRIDWRIGHT_DRIVER(cuGetErrorString)(code, &text);
  fail<device_error>(action, text == nullptr ? "unknown error" : text);
}

// cudaSetDevice could not restore a thread that has used no GPU yet: going back to GPU 0 would make
// a context there. The runtime works in whichever context the driver has made current.
device_scope::device_scope(int device) : device_(device) {
  int current = 0;
  check_cuda(cudaGetDevice(&current), "finding the current GPU");
  if (current == device) return;
  check_driver(GRIDWRIGHT_DRIVER(cuCtxPushCurrent)(primary_context(device)), "choosing a GPU");
  pushed_ = true;
}

device_scope::~device_scope() {
  CUcontext popped = nullptr;
  if (pushed_) GRIDWRIGHT_DRIVER(cuCtxPopCurrent)(&popped);
}

void device_scope::bind_context() const {
  if (!pushed_) check_cuda(cudaSetDevice(device_), "choosing a GPU");
}

const device_limits& limits_of(int device) { return devices().limits[device]; }

int compiled_architecture(const void* kernel, int device,
                          cudaError_t (*query)(cudaFuncAttributes*, const void*)) {
  static std::mutex mutex;
  static auto& known = *new std::map<std::pair<const void*, int>, int>;
  const std::lock_guard lock(mutex);
  int& architecture = known[{kernel, device}];
  if (architecture == 0) {
    const device_scope scope(device);
    cudaFuncAttributes attributes{};
    check_cuda(query(&attributes, kernel), "loading a kernel");
    architecture = 10 * attributes.ptxVersion;
  }
  return architecture;
}

// The runtime's own query may make a context on the thread's current GPU.
location locate(const void* address) {
  if (address == nullptr || gpu::installed() == 0) return {};
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0;
  unsigned is_managed = 0;
  int device = 0;
  void* answers[] = {&type, &is_managed, &device};
  const CUresult code =
      devices().query_pointer(3, asked, answers, reinterpret_cast<CUdeviceptr>(address));
  // A forked child cannot use its parent's CUDA, but can still use the CPU.
  if (code == CUDA_ERROR_NOT_INITIALIZED) return {};
  check_driver(code, "locating an array");
  if (is_managed != 0) return {residence::managed, device};
  if (type == CU_MEMORYTYPE_DEVICE) return {residence::device, device};
  return type == CU_MEMORYTYPE_HOST ? location{residence::pinned, device} : location{};
}

namespace gpu {

int installed() { return static_cast<int>(devices().limits.size()); }

std::string absence() {
  if (devices().code == cudaErrorInsufficientDriver) {
    return "no NVIDIA driver is installed, or it is older than this build's CUDA";
  }
  return cudaGetErrorString(devices().code);
}

std::string name(int device) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, device), "reading a GPU's name");
  return properties.name;
}

bool has_code_for(int device) {
  std::istringstream entries(GRIDWRIGHT_ARCHITECTURES);
  for (std::string entry; entries >> entry;) {
    if (serves(entry, limits_of(device).capability)) return true;
  }
  return false;
}

std::optional<std::string> obstacle(int device) {
  const std::uint64_t bit = device < 64 ? std::uint64_t{1} << device : 0;
  if ((working_gpus & bit) != 0) return {};
  if (!has_code_for(device)) return missing_code(device);
  try {
    const device_scope scope(device);
    cudaFuncAttributes attributes{};
    const cudaError_t code = cudaFuncGetAttributes(&attributes, probe_kernel);
    if (code == cudaErrorNoKernelImageForDevice || code == cudaErrorUnsupportedPtxVersion ||
        code == cudaErrorInvalidDeviceFunction || code == cudaErrorJitCompilationDisabled ||
        code == cudaErrorJitCompilerNotFound) {
      cudaGetLastError();
      return missing_code(device);
    }
    check_cuda(code, "loading a kernel");
  } catch (const error& failure) {
    // Another process may hold it for now, so the next call asks again.
    return message("GPU ", device, " cannot be used: ", failure.what());
  }
  working_gpus |= bit;
  return {};
}

int first_in_use() {
  const std::uint64_t working = working_gpus;
  return working == 0 ? 0 : std::countr_zero(working);
}

void with_device(int device, const std::function<void()>& work) {
  const device_scope scope(device);
  scope.bind_context();
  work();
}

}  // namespace gpu
}  // namespace gridwright::detail
