// A stencil kernel that NVRTC compiled, loaded and ready to launch.
#pragma once

#include <string>

#include "gridwright/detail/stencil_problem.hpp"
#include "gridwright/detail/stencil_tuning.hpp"

struct CUkern_st;

namespace gridwright::python {

/// Such as 90.
int compute_capability(int device);

/// It is never unloaded, since a stream or a graph may still hold its launches.
class loaded_stencil {
 public:
  /// The image holds an instance of `stencil_kernel` by that name, and `gridwright_tiles`.
  loaded_stencil(int device, const void* image, const std::string& name);

  /// `function` holds the bytes of the function object.
  template <class T>
  void launch(const detail::stencil::stencil_problem<T>& problem, const void* function) const;

 private:
  CUkern_st* kernel_ = nullptr;
  bool starts_early_;
  struct {
    detail::stencil::tile_policy policy;
    int shared_bytes;
  } tiles_{};
};

}  // namespace gridwright::python
