// A forked child has none of OpenMP's threads, and would wait for them for ever.
#include <dlfcn.h>
#include <omp.h>

#include "bindings.hpp"

namespace gridwright::python {
namespace {

using pause_function = int (*)(int kind);
constexpr int pause_hard = 2;

/// `omp_pause_resource_all`, if the runtime in use has OpenMP 5. Linking it would keep the module
/// from loading beside an older runtime, such as the one that PyTorch 2.6 brings.
pause_function find_pause() {
  Dl_info runtime{};
  if (dladdr(reinterpret_cast<void*>(&omp_get_max_threads), &runtime) == 0) return nullptr;
  void* library = dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  return reinterpret_cast<pause_function>(dlsym(library, "omp_pause_resource_all"));
}

}  // namespace

void prepare_for_forks() {
  const nb::object at_fork = nb::module_::import_("os").attr("register_at_fork");
  if (const pause_function pause = find_pause()) {
    at_fork(nb::arg("before") = nb::cpp_function([pause] { pause(pause_hard); }));
  } else {  // The threads cannot be ended, so the child does without them.
    at_fork(nb::arg("after_in_child") = nb::cpp_function([] { omp_set_num_threads(1); }));
  }
}

}  // namespace gridwright::python
