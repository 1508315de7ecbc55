// A pass, compiled and loaded. Code is never unloaded: a process keeps it for its later plans, and
// a stream or a CUDA graph may still hold its launches.
#pragma once

#include <functional>
#include <mutex>

#include "expression/emit.hpp"
#include "expression/runtime/launch_data.hpp"
#include "gridwright/detail/time_loop.hpp"

namespace gridwright::detail::formulas {

/// Stores the results, or adds them up if there is a target for sums.
template <class T>
using kernel = std::function<void(const stencil::stencil_problem<T>&, const slot* slots,
                                  const stencil::sum_target* sums)>;

template <class T>
kernel<T> kernel_on_cpu(const kernel_request& request);

/// Only in a build with CUDA. If later arrays lie otherwise than the example's, it may have to
/// compile once more.
template <class T>
kernel<T> kernel_on_gpu(const kernel_request& request, const stencil::stencil_problem<T>& like);

/// Takes several steps of a time loop in one pass. `slots_at` gives those of a step.
template <class T>
struct fused_kernel {
  /// On a GPU, it compiles what it chooses.
  std::function<stencil::pass_choice(const stencil::stencil_problem<T>&)> choose;
  std::function<void(const stencil::stencil_problem<T>&, const stencil::pass_steps&,
                     const std::function<std::vector<slot>(index_t step)>& slots_at)>
      run;
};

template <class T>
fused_kernel<T> fused_kernel_on_cpu(const kernel_request& request);

/// Empty if the pass has too many inputs. The slots are those of step 0.
template <class T>
fused_kernel<T> fused_kernel_on_gpu(const kernel_request& request, int device);

struct gpu_image {
  std::string symbol;
  std::string code;
};

/// This needs no GPU. The architecture is a compute capability, such as 90.
gpu_image compile_for_gpu(const gpu_source& source, int capability, int operations);

/// What `make()` gave for the key before, if anything. Threads that race for a key each make it.
template <class Made, class Make>
Made remembered(const std::string& key, const Make& make) {
  static std::mutex mutex;
  static std::map<std::string, Made> all;
  {
    const std::lock_guard lock(mutex);
    if (const auto found = all.find(key); found != all.end()) return found->second;
  }
  const Made made = make();
  const std::lock_guard lock(mutex);
  return all.emplace(key, made).first->second;
}

}  // namespace gridwright::detail::formulas
