// Calls into the NVIDIA driver, for what the CUDA runtime cannot do. The runtime finds them, since
// a program that linked the driver would not load where there is none.
#pragma once

#include <cuda.h>

namespace gridwright::detail {

/// Throws `device_error` if the driver lacks it.
void* driver_function(const char* name);

/// Throws `memory_error` or `device_error` unless the code is success.
void check_driver(CUresult code, const char* action);

}  // namespace gridwright::detail

/// The driver's function of that name, looked up once.
#define GRIDWRIGHT_DRIVER(name)                                                        \
  [] {                                                                                 \
    static const auto entry =                                                          \
        reinterpret_cast<decltype(&name)>(gridwright::detail::driver_function(#name)); \
    return entry;                                                                      \
  }()
