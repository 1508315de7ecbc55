// gridwright._native: the plan, the errors, and each family's factories.
#include "expression/graph.hpp"
#include "gridwright/cahn_hilliard.hpp"
#include "numbers.hpp"
#include "plan.hpp"

namespace gridwright::python {
namespace {

nb::object error_class(const char* name) {
  return nb::module_::import_("gridwright._errors").attr(name);
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const detail::formulas::kind_error& fault) {
    PyErr_SetString(PyExc_TypeError, fault.what());
  } catch (const compile_error& fault) {
    // A compiler's words may be in any encoding.
    PyErr_Format(error_class("CompileError").ptr(), "%s", fault.what());
  } catch (const argument_error& fault) {
    PyErr_SetString(PyExc_ValueError, fault.what());
  } catch (const memory_error& fault) {
    PyErr_SetString(PyExc_MemoryError, fault.what());
  } catch (const overflow_error& fault) {
    PyErr_SetString(PyExc_OverflowError, fault.what());
  } catch (const device_error& fault) {
    PyErr_SetString(error_class("DeviceError").ptr(), fault.what());
  } catch (const cahn_hilliard::unstable_error& fault) {
    PyErr_SetString(error_class("UnstableError").ptr(), fault.what());
  } catch (const singular_error& fault) {
    const nb::object type = error_class("SingularError");
    const nb::object raised = type(fault.what());
    raised.attr("system") = fault.system();
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

std::vector<std::vector<index_t>> shapes_of(const dynamic_result& found) {
  std::vector<std::vector<index_t>> shapes;
  for (const detail::raw_view& each : found.views) {
    auto& extents = shapes.emplace_back();
    for (int axis = 0; axis < each.extents.rank(); ++axis) extents.push_back(each.extents[axis]);
  }
  return shapes;
}

void copy_result(const dynamic_result& found, const launch_context& at, const arrays& targets) {
  const executor where = executor_of(at);
  for (std::size_t i = 0; i < found.views.size(); ++i) {
    detail::copy_raw(where, found.views[i], as_numbers(targets.at(i)));
  }
  where.synchronize();
}

void define(nb::module_& module) {
  using released = nb::call_guard<nb::gil_scoped_release>;
  nb::register_exception_translator(translate);
  // A thread that is still running at exit holds its plans.
  nb::set_leak_warnings(false);
  prepare_for_forks();

  module.attr("version") = GRIDWRIGHT_VERSION;
  module.def("gpu_count", gpu_count);
  nb::class_<dynamic_result>(module, "DynamicResult")
      .def("shapes", shapes_of)
      .def("copy_to", copy_result, released());
  nb::class_<plan>(module, "Plan", nb::is_weak_referenceable())
      .def("run", &plan::run, released())
      .def("check", &plan::check, released());
  define_cache_key(module);
  define_stencils(module);
  define_banded(module);
  define_algorithms(module);
  define_selection(module);
  define_labels(module);
  define_lattice(module);
  define_traced(module);
  define_cahn_hilliard(module);
  define_phase_field(module);
}

}  // namespace
}  // namespace gridwright::python

NB_MODULE(_native, module) { gridwright::python::define(module); }
