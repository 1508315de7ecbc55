// A loop over independent items, on either device.
#pragma once

#include "gridwright/detail/call_context.hpp"
#include "gridwright/detail/flat.hpp"
#include "gridwright/host_only.hpp"

#ifdef __CUDACC__
#include "gridwright/detail/block.cuh"
#endif

/// Precedes a function for both devices that calls a user's, which may be for the host alone.
#ifdef __CUDACC__
#define GRIDWRIGHT_CALLS_USER _Pragma("nv_exec_check_disable")
#else
#define GRIDWRIGHT_CALLS_USER
#endif

namespace gridwright::detail {

template <class Array>
concept users_array = !number<value_of<Array>>;

inline namespace GRIDWRIGHT_COMPILER {

template <class Function>
inline constexpr bool reaches_gpu =
#ifdef __CUDACC__
    !is_host_function<Function> && !std::is_pointer_v<Function>;
#else
    false;
#endif

#ifdef __CUDACC__
template <class Function, class... Argument>
__global__ void call_from_kernel(const Function* function, const Argument*... arguments) {
  (*function)(*arguments...);  // Mark the function GRIDWRIGHT_FUNCTION, or wrap it in host_only.
}
#endif

/// Makes nvcc refuse a function that has no GPU code, which `GRIDWRIGHT_CALLS_USER` would hide.
template <class Function, class... Argument>
void require_gpu_code() {
#ifdef __CUDACC__
  if constexpr (reaches_gpu<Function>) {
    [[maybe_unused]] const auto kernel = call_from_kernel<Function, Argument...>;
  }
#endif
}

/// Calls `visit(0)` to `visit(count - 1)` in any order, on the call's device. One visit takes about
/// as long as `cost` elements of a plain loop, which decides how many CPU threads to wake.
template <class Visit>
void for_each(const call_context& work, index_t count, const Visit& visit, index_t cost = 1) {
  if (work.on_gpu()) {
#ifdef __CUDACC__
    return for_each_on_gpu(work.where(), count, visit);
#else
    refuse_host_function(work.operation());
#endif
  }
  parallel_for(work.threads_for(count * cost), count, [&](index_t, index_t begin, index_t end) {
    for (index_t i = begin; i < end; ++i) visit(i);
  });
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright::detail
