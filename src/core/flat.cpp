#include "gridwright/detail/flat.hpp"

#include "core/copy.hpp"

namespace gridwright::detail {

flat_layout::flat_layout(const raw_view& array) : flat_layout(array.extents.size()) {
  if (size == 0) return;
  const copy_loops loops(array, array);
  row = loops.count[2];
  rows = loops.count[1];
  step = loops.source_step[2] / array.item_size;
  row_step = loops.source_step[1] / array.item_size;
  plane_step = loops.source_step[0] / array.item_size;
}

}  // namespace gridwright::detail
