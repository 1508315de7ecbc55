// Options come as doubles, and kernels work in the arrays' type. These checks keep a factor or a
// boundary from being lost on the way.
#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <type_traits>

#include "core/fail.hpp"
#include "gridwright/boundary.hpp"

namespace gridwright::detail::stencil {

template <class T>
inline constexpr const char* float_name = std::is_same_v<T, float> ? "float32" : "float64";

template <class T>
[[noreturn]] void refuse_spacing(const char* operation, double spacing) {
  fail(operation, "spacing is ", spacing, ", which gives weights beyond the range of ",
       float_name<T>, "; use other units");
}

inline bool has_amount(const boundary& side) {
  using kind = boundary::kind;
  return side.mode == kind::constant || side.mode == kind::value || side.mode == kind::gradient;
}

/// The first boundary whose value underflows in T, and yet would show in the result once multiplied
/// by `gain`, the largest weight. Other tiny values may round, as the field's own do.
template <class T>
std::optional<boundary> underflowing_side(const boundaries& sides, const per_axis<double>& spacing,
                                          int rank, double gain) {
  constexpr long double least = std::numeric_limits<T>::min();
  for (int axis = 0; axis < rank; ++axis) {
    for (const boundary& side : {sides.low(axis), sides.high(axis)}) {
      if (!has_amount(side)) continue;
      long double size = std::abs(side.amount);
      if (side.mode == boundary::kind::gradient) size *= spacing[axis];
      if (size < least && static_cast<T>(size) != size && size * gain >= least * 0x1p30L)
        return side;
    }
  }
  return {};
}

template <class T>
void check_no_side_underflows(const char* operation, const boundaries& sides,
                              const per_axis<double>& spacing, int rank, double gain) {
  if (const auto side = underflowing_side<T>(sides, spacing, rank, gain)) {
    fail(operation, "a boundary of ", side->amount, " gives values too small for ", float_name<T>,
         "; use other units");
  }
}

}  // namespace gridwright::detail::stencil
