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
  number_view result = as_numbers(given, given.ndim());
  result.extents = extents;
  result.steps = detail::packed_strides(extents);
  return result;
}

inline number_view as_packed(const array& given) {
  return as_packed(given, {given.size() * (is_complex(given) ? 2 : 1)});
}

/// As the typed `as_output`.
inline number_view as_output(const array& given, const shape& collapsed) {
  return is_viewed_collapsed(given, collapsed) ? as_packed(given, collapsed) : as_numbers(given);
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
