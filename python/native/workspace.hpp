// Array algorithms and selection as plans, which share one workspace per stream.
#pragma once

#include <nanobind/stl/shared_ptr.h>

#include "gridwright/workspace.hpp"
#include "plan.hpp"

namespace gridwright::python {

struct shared_workspace {
  shared_workspace(const launch_context& at, const nb::tuple& owner)
      : stream(owner), space(executor_of(at)) {}

  nb::object stream;  // Its owner, which must outlive the memory.
  workspace space;
  std::mutex mutex;
};

enum class faults { none, in_data };

template <auto Body, faults Faults, class... Options>
kernel make_algorithm(const executor&, const arrays&, const std::shared_ptr<shared_workspace>& kept,
                      Options... options) {
  kernel made{[=](const arrays& given, const numbers&) {
    const std::lock_guard lock(kept->mutex);
    Body(kept->space, given, options...);
  }};
  if constexpr (Faults == faults::in_data) {
    made.check = [kept] {
      const std::lock_guard lock(kept->mutex);
      kept->space.check();
    };
  }
  return made;
}

/// Binds `Body(workspace, arrays, options...)` as a factory whose first option is the workspace.
template <auto Body, faults Faults = faults::none>
void define_algorithm(nb::module_& module, const char* name) {
  [&]<class... Options>(void (*)(workspace&, const arrays&, Options...)) {
    define_plan(module, name, make_algorithm<Body, Faults, Options...>);
  }(Body);
}

}  // namespace gridwright::python
