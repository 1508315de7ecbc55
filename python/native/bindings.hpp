// What the module's files share: DLPack arrays, and the place where a call runs.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/gpu.hpp"
#include "gridwright/dynamic.hpp"

namespace gridwright::python {

namespace nb = nanobind;

/// Outputs come as this too. The Python side has checked that they may be written.
using array = nb::ndarray<nb::ro>;
using arrays = std::vector<array>;

dynamic::array as_dynamic(const array& given);

template <class T>
view<T> as_view(const array& given) {
  const dynamic::array own = as_dynamic(given);
  if (own.type != dynamic::dtype_of<std::remove_const_t<T>>())
    throw nb::type_error("an array's dtype is not the solver's");
  return {static_cast<T*>(own.data), shape(std::span(own.extents).first(own.rank)), own.strides};
}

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

void prepare_for_forks();
void define_cache_key(nb::module_& module);
void define_plan(nb::module_& module);
void define_xla(nb::module_& module);
void define_traced(nb::module_& module);
void define_cahn_hilliard(nb::module_& module);
void define_phase_field(nb::module_& module);

}  // namespace gridwright::python
