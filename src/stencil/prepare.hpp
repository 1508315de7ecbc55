// Turns a public stencil call into a problem for the kernels.
#pragma once

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/per_axis.hpp"
#include "gridwright/detail/stencil_call.hpp"

namespace gridwright::detail::stencil {

/// The axes that form the grid: those named, counted from the start, or else all.
axis_list grid_axes(const char* operation, const shape& extents, const axis_list& named);

/// Makes every check but that of where the arrays live.
template <class T>
stencil_problem<T> describe_stencil(const stencil_call<T>& call);

/// Messages give its number only if there are several.
inline argument one_of(const char* name, std::span<const number_view> all, std::size_t i) {
  return {name, all[i], all.size() > 1 ? static_cast<int>(i) : -1};
}

template <class T>
argument input_argument(const stencil_call<T>& call, std::size_t i) {
  return {"input", call.inputs[i].array, call.inputs.size() > 1 ? static_cast<int>(i) : -1};
}

template <class T>
argument output_argument(const stencil_call<T>& call, std::size_t i) {
  return one_of("output", call.outputs, i);
}

/// An `interior` side beyond which lies a halo of this width. A stencil that reaches further is
/// refused, as it would leave cells without an output.
inline boundary halo_side(index_t width) {
  return {boundary::kind::interior, static_cast<double>(width + 1)};
}

/// The boundaries of one of an array's axes, with their amounts in the type T.
template <class T>
axis_rule<T> rule_of(const boundaries& sides, int axis, index_t size, double spacing) {
  const auto amount = [&](const boundary& side) {
    return static_cast<T>(side.amount * (side.mode == boundary::kind::gradient ? spacing : 1));
  };
  const boundary low = sides.low(axis);
  const boundary high = sides.high(axis);
  return {size, low.mode, high.mode, amount(low), amount(high), false};
}

void check_spacing(const char* operation, const per_axis<double>& spacing, int rank);
void check_boundaries(const char* operation, const boundaries& sides, int rank,
                      bool allows_one_sided);

}  // namespace gridwright::detail::stencil
