#include "gridwright/detail/flat.hpp"

namespace gridwright::detail {

flat_layout::flat_layout(const raw_view& array) : flat_layout(array.extents.size()) {
  if (size == 0) return;
  // The merged axes, fastest first.
  long_strides extents{1, 1}, steps{1};
  int count = 0;
  for (int axis = array.extents.rank() - 1; axis >= 0; --axis) {
    if (array.extents[axis] == 1) continue;
    if (count == 0 || array.steps[axis] != steps[count - 1] * extents[count - 1]) {
      extents[count] = 1;
      steps[count++] = array.steps[axis];
    }
    extents[count - 1] *= array.extents[axis];
  }
  row = extents[0];
  rows = extents[1];
  step = steps[0];
  row_step = steps[1];
  for (int i = 2; i < count - 1; ++i) further[further_axes++] = {extents[i], steps[i]};
  if (count > 2) slowest_step = steps[count - 1];
}

}  // namespace gridwright::detail
