// A checked stencil call, in the kernels' axes.
#pragma once

#include <functional>
#include <vector>

#include "gridwright/boundary.hpp"
#include "gridwright/detail/argument.hpp"
#include "gridwright/detail/stencil_field.hpp"
#include "gridwright/executor.hpp"

namespace gridwright::detail::stencil {

struct batch_axis {
  index_t extent;
  index_t input_stride[max_fields];
  index_t output_stride[max_fields];
};

/// T is the type of the arithmetic.
template <class T>
struct stencil_problem {
  executor where;
  int rank;
  halo reach;
  box region;
  int input_count;
  int output_count;
  std::vector<field<T>> inputs;
  std::vector<strided<T>> outputs;  ///< at least one, which may be unused
  /// The batch's axes are merged where they can be. Kernels take two of them: one for which they go
  /// through whole grids, and one that lies inside the grid's axes, as an image's channels do.
  index_t grids[2] = {1, 1};
  std::vector<batch_axis> further = {};
  /// Weights, differences and formulas take arrays of any type. The pointers then stand for
  /// those types'.
  std::vector<number_type> input_types = {};
  number_type output_type = type_of<T>();
};

template <class T>
using stencil_runner = std::function<void(const stencil_problem<T>&)>;

/// Runs the problem at each position along its further batch axes.
template <class T>
void for_each_launch(const stencil_problem<T>& problem, const stencil_runner<T>& run);

/// The kernel axis that lies along memory.
template <class T>
int contiguous_axis(const stencil_problem<T>& problem);

/// The problem with one kernel axis and the column swapped.
template <class T>
stencil_problem<T> with_swap(stencil_problem<T> problem, int axis);

}  // namespace gridwright::detail::stencil
