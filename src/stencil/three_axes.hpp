// A view as a kernel's three strides.
#pragma once

#include "gridwright/detail/stencil_problem.hpp"
#include "gridwright/view.hpp"

namespace gridwright::detail::stencil {

/// The axes that the view lacks come first, with a stride of 0.
template <class T>
strided<T> with_three_axes(const view<T>& array) {
  strided<T> result{array.data(), {}, {}};
  for (int axis = 0; axis < array.rank(); ++axis) {
    result.stride[axis + max_rank - array.rank()] = array.stride(axis);
  }
  return result;
}

}  // namespace gridwright::detail::stencil
