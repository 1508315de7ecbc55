// Makes the GPU at hand look like another, by standing between the library and CUDA at link time.
// `scripts/check-gpu` sets these:
//   GRIDWRIGHT_TEST_SHARED_KIB   a block may take only so much shared memory
//   GRIDWRIGHT_TEST_NO_POOLS     there are no memory pools
//   GRIDWRIGHT_TEST_CAPABILITY   the compute capability, such as 50
//   GRIDWRIGHT_TEST_SECOND_GPU   it is GPU 1, beside an old GPU 0 that must be left alone
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdlib>
#include <string_view>

#include "core/driver.hpp"
#include "support.hpp"

namespace {

int setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? 0 : std::atoi(value);
}

bool is_second() {
  static const bool asked = setting("GRIDWRIGHT_TEST_SECOND_GPU") != 0;
  return asked;
}

int real_device(int device) { return is_second() ? 0 : device; }

bool has_context() {
  CUcontext context = nullptr;
  GRIDWRIGHT_DRIVER(cuCtxGetCurrent)(&context);
  return context != nullptr;
}

decltype(&cuDeviceGet) real_device_get;
decltype(&cuPointerGetAttributes) real_pointer_attributes;

void replace_driver_function(std::string_view name, void** function) {
  if (!is_second()) return;
  if (name == "cuDeviceGet") {
    real_device_get = reinterpret_cast<decltype(real_device_get)>(*function);
    *function = reinterpret_cast<void*>(+[](CUdevice* handle, int device) {
      EXPECT_EQ(device, 1);
      return real_device_get(handle, 0);
    });
  } else if (name == "cuPointerGetAttributes") {
    real_pointer_attributes = reinterpret_cast<decltype(real_pointer_attributes)>(*function);
    *function = reinterpret_cast<void*>(
        +[](unsigned count, CUpointer_attribute* asked, void** answers, CUdeviceptr address) {
          const CUresult code = real_pointer_attributes(count, asked, answers, address);
          for (unsigned i = 0; i < count; ++i) {
            if (asked[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *static_cast<int*>(answers[i]) = 1;
          }
          return code;
        });
  }
}

/// A runtime call that is made with no context current binds the default GPU's to the thread.
class leaves_first_gpu_alone : public ::testing::Environment {
  void TearDown() override {
    if (!is_second()) return;
    EXPECT_FALSE(has_context()) << "a call was made on GPU 0";
  }
};

const auto* const checker = ::testing::AddGlobalTestEnvironment(new leaves_first_gpu_alone);

}  // namespace

// Declares the real function and starts its replacement. Some of the names are macros.
#define WRAP(name, ...) WRAP_SYMBOL(name, __VA_ARGS__)
#define WRAP_SYMBOL(name, ...)                       \
  extern "C" cudaError_t __real_##name(__VA_ARGS__); \
  extern "C" cudaError_t __wrap_##name(__VA_ARGS__)
#define REAL(name) REAL_SYMBOL(name)
#define REAL_SYMBOL(name) __real_##name

WRAP(cudaGetDeviceCount, int* count) {
  const cudaError_t code = REAL(cudaGetDeviceCount)(count);
  if (code == cudaSuccess && is_second()) *count = 2;
  return code;
}

WRAP(cudaGetDevice, int* device) {
  const cudaError_t code = REAL(cudaGetDevice)(device);
  if (is_second()) *device = has_context() ? 1 : 0;
  return code;
}

WRAP(cudaSetDevice, int device) {
  EXPECT_TRUE(!is_second() || device == 1) << "this makes a context on GPU 0";
  return REAL(cudaSetDevice)(real_device(device));
}

WRAP(cudaGetDeviceProperties, cudaDeviceProp* properties, int device) {
  return REAL(cudaGetDeviceProperties)(properties, real_device(device));
}

WRAP(cudaDeviceGetAttribute, int* value, cudaDeviceAttr attribute, int device) {
  const cudaError_t code = REAL(cudaDeviceGetAttribute)(value, attribute, real_device(device));
  const int shared_bytes = 1024 * setting("GRIDWRIGHT_TEST_SHARED_KIB");
  const int capability = is_second() && device == 0 ? 50 : setting("GRIDWRIGHT_TEST_CAPABILITY");
  if (shared_bytes > 0 && (attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin ||
                           attribute == cudaDevAttrMaxSharedMemoryPerMultiprocessor)) {
    *value = std::min(*value, shared_bytes);
  }
  if (capability > 0 && attribute == cudaDevAttrComputeCapabilityMajor) *value = capability / 10;
  if (capability > 0 && attribute == cudaDevAttrComputeCapabilityMinor) *value = capability % 10;
  if (attribute == cudaDevAttrMemoryPoolsSupported && setting("GRIDWRIGHT_TEST_NO_POOLS") != 0) {
    *value = 0;
  }
  return code;
}

WRAP(cudaMemPoolCreate, cudaMemPool_t* pool, const cudaMemPoolProps* asked) {
  if (setting("GRIDWRIGHT_TEST_NO_POOLS") != 0) return cudaErrorNotSupported;
  cudaMemPoolProps properties = *asked;
  properties.location.id = real_device(asked->location.id);
  return REAL(cudaMemPoolCreate)(pool, &properties);
}

#if CUDART_VERSION >= 12050
WRAP(cudaGetDriverEntryPointByVersion, const char* name, void** function, unsigned version,
     unsigned long long flags, cudaDriverEntryPointQueryResult* status) {
  const auto code = REAL(cudaGetDriverEntryPointByVersion)(name, function, version, flags, status);
#else
WRAP(cudaGetDriverEntryPoint, const char* name, void** function, unsigned long long flags,
     cudaDriverEntryPointQueryResult* status) {
  const auto code = REAL(cudaGetDriverEntryPoint)(name, function, flags, status);
#endif
  replace_driver_function(name, function);
  return code;
}
