// Adds the name of each precompiled kernel that the tests launch to the file that
// GRIDWRIGHT_TEST_LAUNCHES names. `scripts/check-gpu` learns from it what a sanitizer has not seen.
#include <cuda_runtime.h>

#include <cstdlib>
#include <fstream>
#include <mutex>
#include <set>
#include <string>

namespace {

void record([[maybe_unused]] const void* kernel) {
#if CUDART_VERSION >= 12030
  static const char* const path = std::getenv("GRIDWRIGHT_TEST_LAUNCHES");
  if (path == nullptr) return;
  static std::mutex mutex;
  static std::set<const void*> seen;
  const std::lock_guard lock(mutex);
  const char* name = nullptr;
  if (!seen.insert(kernel).second || cudaFuncGetName(&name, kernel) != cudaSuccess) return;
  // One write for each line, since several processes share the file.
  std::ofstream(path, std::ios::app) << name + std::string("\n");
#endif
}

}  // namespace

extern "C" cudaError_t __real_cudaLaunchKernelExC(const cudaLaunchConfig_t*, const void*, void**);

extern "C" cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* config,
                                                  const void* kernel, void** arguments) {
  record(kernel);
  return __real_cudaLaunchKernelExC(config, kernel, arguments);
}
