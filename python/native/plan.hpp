// The one shape that every kernel takes in Python: a plan, made by a factory, run on arrays.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <memory>
#include <mutex>
#include <tuple>

#include "core/gpu.hpp"
#include "operands.hpp"

namespace gridwright::python {

/// A GPU's number, or -1 for the CPU; a stream; and whether a call must wait for its work.
using site = std::tuple<int, std::uintptr_t, bool>;

inline executor executor_of(const site& at) {
  const auto [device, stream, waits] = at;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): array libraries give streams as integers
  return device < 0 ? executor::cpu()
                    : detail::installed_gpu(device, reinterpret_cast<stream_t>(stream));
}

inline void wait_if_asked(const site& at) {
  if (std::get<2>(at)) executor_of(at).synchronize();
}

using numbers = std::vector<double>;

/// Results whose sizes depend on the data, until Python has made room for them.
struct findings {
  std::vector<detail::raw_view> views;
  std::shared_ptr<void> owner;
};

/// What a factory returns. It has `run` or `find`. A kernel without faults that depend on the data
/// has no `check`.
struct kernel {
  std::function<void(const arrays&, const numbers&)> run = {};
  std::function<void()> check = {};
  std::function<findings(const arrays&)> find = {};
};

/// A kernel that threads may share. Its members are called without the GIL.
class plan {
 public:
  plan(const site& at, nb::object stream, kernel made)
      : site_(at), stream_(std::move(stream)), kernel_(std::move(made)) {}

  std::optional<findings> run(const arrays& operands, const numbers& values, bool checks) {
    const std::lock_guard lock(mutex_);
    if (kernel_.find) return kernel_.find(operands);
    kernel_.run(operands, values);
    wait_if_asked(site_);
    if (checks && kernel_.check) kernel_.check();
    return {};
  }

  void check() {
    const std::lock_guard lock(mutex_);
    if (kernel_.check) kernel_.check();
  }

 private:
  site site_;
  nb::object stream_;  // The stream's owner, which must outlive the kernel's memory.
  kernel kernel_;
  std::mutex mutex_;
};

/// Binds `name(site, stream, arrays, options...)`, which gives a plan for arrays like those.
template <class... Options>
void define_plan(nb::module_& module, const char* name,
                 kernel (*factory)(const executor&, const arrays&, Options...)) {
  module.def(name, [factory](const site& at, const nb::tuple& stream, const arrays& like,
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
void define_stencils(nb::module_& module);
void define_banded(nb::module_& module);
void define_algorithms(nb::module_& module);
void define_selection(nb::module_& module);
void define_labels(nb::module_& module);
void define_lattice(nb::module_& module);
void define_traced(nb::module_& module);
void define_cahn_hilliard(nb::module_& module);

}  // namespace gridwright::python
