// A GPU thread's way through elements whose stored type is a run-time value.
#pragma once

#include "stencil/stored.hpp"

namespace gridwright::detail::stencil {

/// Gives the element at a place in global memory, and moves the place on.
template <class T, class Byte>
__device__ __forceinline__ auto& next_element(Byte*& place, index_t pitch) {
  auto* element = reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const T, T>*>(place);
  // As `walk`, but in its turn. The compiler would otherwise keep a whole batch's addresses.
  asm volatile("add.s64 %0, %0, %1;" : "+l"(place) : "l"(pitch));
  __builtin_assume(__isGlobal(place));
  return *element;
}

template <class Real>
__device__ __forceinline__ bool is_real(const number_type& type) {
  return type.kind == number_kind::floating && type.size == sizeof(Real);
}

/// `with_stored`, with the usual type tried first.
template <class Real, class Body>
__device__ __forceinline__ void with_likely(const number_type& type, const Body& body) {
  if (is_real<Real>(type)) return body(Real{});
  with_stored(type, [&](auto stored) {
    if constexpr (!std::same_as<decltype(stored), Real>) body(stored);
  });
}

}  // namespace gridwright::detail::stencil
