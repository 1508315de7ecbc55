// Elements of any stored type, widened to the type of the arithmetic and narrowed from it.
#pragma once

#include <cmath>
#include <limits>

#include "gridwright/detail/argument.hpp"

namespace gridwright::detail::stencil {

/// Stands for an array of booleans, whose bytes may hold any value.
struct stored_flag {
  std::uint8_t byte;
};

/// Calls `body(Stored{})`.
template <class Body>
GRIDWRIGHT_INLINE void with_stored(const number_type& type, const Body& body) {
  if (type.kind == number_kind::floating) {
    type.size == 4 ? body(float{}) : type.size == 8 ? body(double{}) : body(float16{});
  } else if (type.kind == number_kind::brain_floating) {
    body(bfloat16{});
  } else if (type.kind == number_kind::boolean) {
    body(stored_flag{});
  } else if (type.kind == number_kind::signed_integer) {
    type.size == 1   ? body(std::int8_t{})
    : type.size == 2 ? body(std::int16_t{})
    : type.size == 4 ? body(std::int32_t{})
                     : body(std::int64_t{});
  } else {
    type.size == 1   ? body(std::uint8_t{})
    : type.size == 2 ? body(std::uint16_t{})
    : type.size == 4 ? body(std::uint32_t{})
                     : body(std::uint64_t{});
  }
}

template <class Real, class Stored>
GRIDWRIGHT_INLINE Real widened(Stored value) {
  if constexpr (std::same_as<Stored, stored_flag>) {
    return value.byte != 0 ? 1 : 0;
  } else {
    return static_cast<Real>(value);
  }
}

/// Rounds to the nearest value, and a tie to the even one. An integer saturates, and NaN gives 0.
/// The calls refuse an output of booleans.
template <class Stored, class Real>
GRIDWRIGHT_INLINE Stored narrowed(Real value) {
  if constexpr (std::same_as<Stored, stored_flag>) {
    return {value != 0};
  } else if constexpr (std::integral<Stored>) {
    constexpr int digits = 8 * sizeof(Stored) - int{std::is_signed_v<Stored>};
    constexpr auto most = static_cast<Stored>(~std::uint64_t{0} >> (64 - digits));
    constexpr Real beyond = 2 * static_cast<Real>(std::uint64_t{1} << (digits - 1));
    constexpr Real least = std::is_signed_v<Stored> ? -beyond : 0;
    value = std::rint(value);
    return value >= beyond ? most
                           : static_cast<Stored>(value >= least  ? value
                                                 : value < least ? least
                                                                 : 0);
  } else {
    return static_cast<Stored>(value);
  }
}

template <class Real>
GRIDWRIGHT_INLINE Real load_stored(const void* data, const number_type& type, index_t offset) {
  Real value = 0;
  with_stored(type, [&](auto stored) {
    value = widened<Real>(static_cast<const decltype(stored)*>(data)[offset]);
  });
  return value;
}

template <class Real>
GRIDWRIGHT_INLINE void store_stored(void* data, const number_type& type, index_t offset,
                                    Real value) {
  with_stored(type, [&](auto stored) {
    static_cast<decltype(stored)*>(data)[offset] = narrowed<decltype(stored)>(value);
  });
}

}  // namespace gridwright::detail::stencil
