// Elements of any stored type, widened to the type of the arithmetic and narrowed from it.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "gridwright/half.hpp"

namespace gridwright::detail::stencil {

/// Stands for an array of booleans, whose bytes may hold any value.
struct stored_flag {
  std::uint8_t byte;
};

template <class Real, class Stored>
GRIDWRIGHT_INLINE Real widened(Stored value) {
  if constexpr (std::is_same_v<Stored, stored_flag>) {
    return value.byte != 0 ? 1 : 0;
  } else {
    return static_cast<Real>(value);
  }
}

/// Rounds to the nearest value, and a tie to the even one. An integer saturates, and NaN gives 0.
/// The calls refuse an output of booleans.
template <class Stored, class Real>
GRIDWRIGHT_INLINE Stored narrowed(Real value) {
  if constexpr (std::is_same_v<Stored, stored_flag>) {
    return {value != 0};
  } else if constexpr (std::is_integral_v<Stored>) {
    constexpr bool is_signed = static_cast<Stored>(-1) < Stored{1};
    constexpr int digits = 8 * sizeof(Stored) - int{is_signed};
    constexpr auto most = static_cast<Stored>(~std::uint64_t{0} >> (64 - digits));
    constexpr Real beyond = 2 * static_cast<Real>(std::uint64_t{1} << (digits - 1));
    constexpr Real least = is_signed ? -beyond : 0;
    value = std::rint(value);
    return value >= beyond ? most
                           : static_cast<Stored>(value >= least  ? value
                                                 : value < least ? least
                                                                 : 0);
  } else {
    return static_cast<Stored>(value);
  }
}

}  // namespace gridwright::detail::stencil
