// A caller's number as an element of an array.
#pragma once

#include <limits>

#include "gridwright/detail/argument.hpp"

namespace gridwright::detail {

[[noreturn]] void refuse_element(const char* operation, const char* name, long double value,
                                 const number_type& type);

/// What `as_element` takes. A half type converts from other numbers only explicitly.
template <class Value, class T>
concept element_for = std::convertible_to<Value, T> ||(half_number<T>&& number<Value>);

/// It rounds to a floating type, but must be exact in an integer one.
template <class T, class Value>
T as_element(const char* operation, const char* name, const Value& value) {
  if constexpr (std::integral<T> && number<Value>) {
    const auto wide = static_cast<long double>(value);
    if (!(wide >= std::numeric_limits<T>::min() && wide <= std::numeric_limits<T>::max()) ||
        static_cast<T>(wide) != wide) {
      refuse_element(operation, name, wide, type_of<T>());
    }
  }
  if constexpr (half_number<T> && number<Value>) {
    return T(static_cast<double>(value));
  } else {
    return static_cast<T>(value);
  }
}

/// The same, but an unsigned type may also step downward.
template <class T, class Value>
T as_step(const char* operation, const Value& step) {
  if constexpr (std::is_unsigned_v<T> && std::is_signed_v<Value>) {
    const auto size = -static_cast<long double>(step);
    if (size > 0 && size <= std::numeric_limits<T>::max() && static_cast<T>(size) == size) {
      return static_cast<T>(T{0} - static_cast<T>(size));
    }
  }
  return as_element<T>(operation, "step", step);
}

}  // namespace gridwright::detail
