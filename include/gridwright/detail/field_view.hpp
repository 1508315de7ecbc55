// The arrays that weights and differences take: of any number type, or complex.
#pragma once

#include "gridwright/detail/argument.hpp"

namespace gridwright::detail::stencil {

template <class Array>
concept field_array = number<value_of<Array>> || complex_number<value_of<Array>>;

struct field_view {
  template <class T>
  field_view(const view<T>& array) : extents(array.shape()) {
    if constexpr (complex_number<std::remove_const_t<T>>) {
      parts = as_real(array);
    } else {
      parts = array;
    }
  }

  field_view(const number_view& its_parts, const shape& its_extents)
      : parts(its_parts), extents(its_extents) {}

  [[nodiscard]] bool is_complex() const { return parts.extents.rank() > extents.rank(); }

  number_view parts;  ///< with one more axis, if the array is complex
  shape extents;
};

template <class T>
struct part_of {
  using type = T;
};

template <complex_number T>
struct part_of<T> {
  using type = typename T::value_type;
};

/// Float, if that holds every value of these element types, and otherwise double.
template <class... T>
using arithmetic_for =
    std::conditional_t<(... && (sizeof(T) <= 2 || std::same_as<typename part_of<T>::type, float>)),
                       float, double>;

}  // namespace gridwright::detail::stencil
