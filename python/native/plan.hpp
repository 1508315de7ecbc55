// The one interface that every kernel has in Python: a plan, made by a factory, run on arrays.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>

#include "core/gpu.hpp"
#include "operands.hpp"

namespace gridwright::python {

/// A GPU's number, or -1 for the CPU; a stream; and whether a call must wait for its work.
using launch_context = std::tuple<int, std::uintptr_t, bool>;

inline executor executor_of(const launch_context& at) {
  const auto [device, stream, waits] = at;
  if (device < 0) return executor::cpu();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): array libraries give streams as integers
  return detail::installed_gpu(device, reinterpret_cast<stream_t>(stream));
}

inline void wait_if_asked(const launch_context& at) {
  if (std::get<2>(at)) executor_of(at).synchronize();
}

using numbers = std::vector<double>;

/// Results whose sizes depend on the data, held until Python has allocated arrays for them.
struct dynamic_result {
  std::vector<detail::raw_view> views;
  std::shared_ptr<void> owner;
};

/// What a factory returns. It has `run`, or `run_dynamic` if its results' sizes depend on the data.
/// `check` throws a fault in the data, such as a singular system. It is empty if none can arise.
struct kernel {
  std::function<void(const arrays&, const numbers&)> run = {};
  std::function<void()> check = {};
  std::function<dynamic_result(const arrays&)> run_dynamic = {};
};

/// A kernel that threads may share. Its members are called without the GIL.
class plan {
 public:
  plan(const launch_context& at, nb::object stream, kernel made)
      : context_(at), stream_(std::move(stream)), kernel_(std::move(made)) {}

  std::optional<dynamic_result> run(const arrays& operands, const numbers& values, bool checks) {
    // A time loop runs Python's signal handlers.
    if (runner_ == std::this_thread::get_id())
      throw error("a signal handler cannot repeat the call that it has interrupted");
    const std::lock_guard lock(mutex_);
    runner_ = std::this_thread::get_id();
    const std::unique_ptr<plan, void (*)(plan*)> leave(
        this, [](plan* own) { own->runner_ = std::thread::id(); });
    if (kernel_.run_dynamic) return kernel_.run_dynamic(operands);
    kernel_.run(operands, values);
    wait_if_asked(context_);
    if (checks && kernel_.check) kernel_.check();
    return {};
  }

  void check() {
    const std::lock_guard lock(mutex_);
    if (kernel_.check) kernel_.check();
  }

 private:
  launch_context context_;
  nb::object stream_;  // The stream's owner, which must outlive the kernel's memory.
  kernel kernel_;
  std::mutex mutex_;
  std::atomic<std::thread::id> runner_;
};

/// Binds `name(context, stream, arrays, options...)`, which gives a plan for arrays like those.
template <class... Options>
void define_plan(nb::module_& module, const char* name,
                 kernel (*factory)(const executor&, const arrays&, Options...)) {
  module.def(name, [factory](const launch_context& at, const nb::tuple& stream, const arrays& like,
                             Options... options) {
    kernel made;
    {
      const nb::gil_scoped_release released;
      made = factory(executor_of(at), like, options...);
    }
    return new plan(at, stream, std::move(made));
  });
}

void prepare_for_forks();
void define_cache_key(nb::module_& module);
void define_stencils(nb::module_& module);
void define_banded(nb::module_& module);
void define_algorithms(nb::module_& module);
void define_selection(nb::module_& module);
void define_labels(nb::module_& module);
void define_lattice(nb::module_& module);
void define_traced(nb::module_& module);
void define_cahn_hilliard(nb::module_& module);
void define_phase_field(nb::module_& module);

}  // namespace gridwright::python
