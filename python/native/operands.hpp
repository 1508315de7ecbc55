// DLPack arrays as views.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "gridwright/detail/argument.hpp"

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

inline bool is_complex(const array& given) {
  return given.dtype().code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex);
}

/// The type of an element, or of each part of a complex one.
inline detail::number_type type_of(const array& given) {
  using code = nb::dlpack::dtype_code;
  using kind = detail::number_kind;
  const auto size = static_cast<int>(given.itemsize());
  switch (static_cast<code>(given.dtype().code)) {
    case code::UInt:
      return {kind::unsigned_integer, size};
    case code::Int:
      return {kind::signed_integer, size};
    case code::Bool:
      return {kind::boolean, size};
    case code::Float:
      return {kind::floating, size};
    case code::Bfloat:
      return {kind::brain_floating, size};
    case code::Complex:
      return {kind::floating, size / 2};
    default:
      throw nb::type_error("an array's dtype is not one that any kernel takes");
  }
}

/// The axes from `first` on. An array with none is viewed as one value. A complex array is viewed
/// as a real one with a last axis of 2.
inline detail::number_view as_numbers(const array& given, std::size_t first = 0) {
  const index_t parts = is_complex(given) ? 2 : 1;
  const std::size_t axes = given.ndim() - first, rank = axes + parts - 1;
  if (rank > max_axes) throw nb::value_error("an array has more than 16 axes");
  const detail::number_type type = type_of(given);
  detail::number_view result;
  result.data = const_cast<void*>(given.data());
  result.item_size = type.size;
  result.kind = type.kind;
  long_strides extents{};
  for (std::size_t axis = 0; axis < axes; ++axis) {
    extents[axis] = given.shape_ptr()[first + axis];
    result.steps[axis] = parts * stride_of(given, first + axis);
  }
  if (axes == 0 || parts == 2) {
    extents[axes] = parts;
    result.steps[axes] = 1;
  }
  result.extents = shape(std::span(extents).first(std::max<std::size_t>(rank, 1)));
  return result;
}

/// The same with its type, which for a complex array is that of the parts.
template <class T>
view<T> as_view(const array& given, std::size_t first = 0) {
  const detail::number_view numbers = as_numbers(given, first);
  if (numbers.type() != detail::type_of<std::remove_const_t<T>>()) {
    throw nb::type_error("an array's dtype is not the plan's");
  }
  return {static_cast<T*>(numbers.data), numbers.extents, numbers.steps};
}

/// Whether an output has more axes than Python left its input. It is then contiguous, and is viewed
/// in the input's collapsed shape. Python cannot reshape it, since JAX would make a copy.
inline bool is_viewed_collapsed(const array& given, const shape& collapsed) {
  const int rank = static_cast<int>(given.ndim());
  return rank > max_rank && rank + (is_complex(given) ? 1 : 0) > collapsed.rank();
}

template <class T>
view<T> as_output(const array& given, const shape& collapsed) {
  if (!is_viewed_collapsed(given, collapsed)) return as_view<T>(given);
  return {as_view<T>(given, given.ndim()).data(), collapsed};
}

/// Calls `body` with a value of the array's type, which must be among those listed.
template <class First, class... Rest, class Body>
auto with_type(const array& given, const Body& body) {
  if (type_of(given) == detail::type_of<First>()) return body(First{});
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
