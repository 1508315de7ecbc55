// The transpose of broadcasting.
#pragma once

#include "gridwright/detail/argument.hpp"
#include "gridwright/detail/scratch.hpp"

namespace gridwright::detail::formulas {

/// The arrays have one shape. Each element of the target gets the sum, in double and in a fixed
/// order, of the source over the axes on which the target has a stride of 0. With `adds`, it keeps
/// its own value in that sum.
void sum_to_broadcast(const executor& where, const number_view& source, const number_view& target,
                      bool adds, scratch<double>& partial_sums);

}  // namespace gridwright::detail::formulas
