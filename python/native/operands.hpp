// DLPack arrays as views.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>
#include <vector>

#include "core/fail.hpp"
#include "gridwright/view.hpp"

namespace gridwright::python {

namespace nb = nanobind;

/// Outputs come as this too. The Python side has checked that they may be written.
using array = nb::ndarray<nb::ro>;
using arrays = std::vector<array>;

/// In elements. CuPy divides a negative stride in bytes as if it were unsigned.
inline index_t stride_of(const array& given, std::size_t axis) {
  const std::uint64_t bytes = static_cast<std::uint64_t>(given.stride(axis)) * given.itemsize();
  return static_cast<index_t>(bytes) / static_cast<index_t>(given.itemsize());
}

/// The axes from `first` on. An array with none is viewed as one value.
template <class T>
view<T> as_view(const array& given, std::size_t first = 0) {
  if (given.dtype() != nb::dtype<std::remove_const_t<T>>()) {
    throw nb::type_error("an array's dtype is not the plan's");
  }
  T* data = static_cast<T*>(const_cast<void*>(given.data()));
  if (given.ndim() == first) return {data, {1}};
  const shape extents(std::span(given.shape_ptr() + first, given.ndim() - first));
  long_strides steps{};
  for (int axis = 0; axis < extents.rank(); ++axis) steps[axis] = stride_of(given, first + axis);
  return {data, extents, steps};
}

/// An output of more than three axes is contiguous, and is viewed in its input's collapsed shape.
/// Python cannot reshape it, since JAX would make a copy.
template <class T>
view<T> as_output(const array& given, const shape& collapsed) {
  if (given.ndim() <= max_rank) return as_view<T>(given);
  return {as_view<T>(given, given.ndim()).data(), collapsed};
}

/// Calls `body` with a value of the array's type, which must be among those listed.
template <class First, class... Rest, class Body>
auto with_type(const array& given, const Body& body) {
  if (given.dtype() == nb::dtype<First>()) return body(First{});
  if constexpr (sizeof...(Rest) > 0) {
    return with_type<Rest...>(given, body);
  } else {
    throw nb::type_error("an array's dtype is not one that the kernel takes");
  }
}

template <class Body>
auto with_float(const array& given, const Body& body) {
  return with_type<float, double>(given, body);
}

}  // namespace gridwright::python
