// Elements whose stored type is a run-time value.
#pragma once

#include "gridwright/detail/argument.hpp"
#include "gridwright/detail/stored.hpp"

namespace gridwright::detail::stencil {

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
