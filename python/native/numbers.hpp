// DLPack arrays as views whose type is a run-time value.
#pragma once

#include <optional>

#include "gridwright/detail/argument.hpp"
#include "operands.hpp"

namespace gridwright::python {

using detail::number_kind;
using detail::number_view;
using axis_t = std::optional<int>;

/// A new array's memory, seen as packed in another shape.
inline number_view as_packed(const array& given, const shape& extents) {
  const auto code = static_cast<nb::dlpack::dtype_code>(given.dtype().code);
  number_view result;
  result.data = const_cast<void*>(given.data());
  result.item_size = static_cast<index_t>(given.itemsize());
  result.extents = extents;
  result.steps = detail::packed_strides(extents);
  if (code == nb::dlpack::dtype_code::Float) result.kind = number_kind::floating;
  if (code == nb::dlpack::dtype_code::Int) result.kind = number_kind::signed_integer;
  if (code == nb::dlpack::dtype_code::Bool) result.kind = number_kind::boolean;
  return result;
}

inline number_view as_packed(const array& given) { return as_packed(given, {given.size()}); }

inline number_view as_numbers(const array& given) {
  if (given.ndim() == 0) return as_packed(given);
  number_view result = as_packed(given, shape(std::span(given.shape_ptr(), given.ndim())));
  for (std::size_t axis = 0; axis < given.ndim(); ++axis)
    result.steps[axis] = stride_of(given, axis);
  return result;
}

/// As the typed `as_output`.
inline number_view as_output(const array& given, const shape& collapsed) {
  return given.ndim() <= max_rank ? as_numbers(given) : as_packed(given, collapsed);
}

/// A new array with `count` results for each line. NumPy has their axis first in memory.
inline number_view results_first(const array& output, const shape& input, axis_t axis,
                                 index_t count) {
  if (!axis) return as_packed(output);
  number_view result = as_packed(output, input.with(*axis, 1));
  result.steps[*axis] = result.extents.size();
  result.extents = input.with(*axis, count);
  return result;
}

/// A packed array of any rank.
template <class T>
std::span<T> as_span(const array& given) {
  return {static_cast<T*>(const_cast<void*>(given.data())), given.size()};
}

}  // namespace gridwright::python
