// A checked stencil call, in the kernels' axes.
#pragma once

#include "gridwright/boundary.hpp"
#include "gridwright/detail/stencil_field.hpp"
#include "gridwright/executor.hpp"

namespace gridwright::detail::stencil {

template <class T>
struct stencil_problem {
  executor where;
  int rank;
  halo reach;
  box region;
  int input_count;
  int output_count;
  field<T> inputs[max_fields];
  strided<T> outputs[max_fields];
};

}  // namespace gridwright::detail::stencil
