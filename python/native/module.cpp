// gridwright._native: the errors, and the module's parts.
#include "bindings.hpp"
#include "expression/graph.hpp"
#include "gridwright/cahn_hilliard.hpp"
#include "gridwright/difference.hpp"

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

void define(nb::module_& module) {
  nb::register_exception_translator(translate);
  // A thread that is still running at exit holds its plans.
  nb::set_leak_warnings(false);
  prepare_for_forks();

  module.attr("version") = GRIDWRIGHT_VERSION;
  module.def("gpu_count", gpu_count);
  module.def("fd_weights",
             [](int order, const std::vector<double>& at) { return fd_weights(order, at); });
  define_cache_key(module);
  define_plan(module);
  define_xla(module);
  define_traced(module);
  define_cahn_hilliard(module);
  define_phase_field(module);
}

}  // namespace
}  // namespace gridwright::python

NB_MODULE(_native, module) { gridwright::python::define(module); }
