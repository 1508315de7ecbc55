#include "algorithms/sort_layout.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/axes.hpp"

namespace gridwright::detail::algorithms {

line_order::line_order(const raw_view& input, const std::optional<int>& axis)
    : axis_(axis), in_memory_(memory_order(input)) {
  if (axis && *axis < 0) axis_ = *axis + input.extents.rank();
}

flat_numbers line_order::arrange(const number_view& array) const {
  if (!axis_) return flat_numbers(array);
  const bool lacks_axis = array.extents.rank() < in_memory_.size();
  std::array<int, max_axes> axes{};
  std::size_t rank = 0;
  for (const int axis : in_memory_) {
    if (axis != *axis_) axes[rank++] = lacks_axis && axis > *axis_ ? axis - 1 : axis;
  }
  if (!lacks_axis) axes[rank++] = *axis_;
  return flat_numbers({with_axes(array, axis_list(std::span(axes).first(rank))), array.kind});
}

flat_numbers line_order::in_any_order(const number_view& input) const {
  return axis_ ? arrange(input) : flat_numbers({with_axes(input, in_memory_), input.kind});
}

strided_lines::strided_lines(const flat_numbers& array, index_t length)
    : starts(array), step(array.layout.step) {
  if (!array) return;
  // The layout's merged axes, fastest first, of which the first loses the lines' length.
  const flat_layout& all = array.layout;
  long_strides extents{all.row / length, all.rows};
  raw_view firsts;
  firsts.steps = {all.step * length, all.row_step};
  index_t slowest = all.size / (all.row * all.rows);
  int rank = 2;
  for (; rank - 2 < all.further_axes; ++rank) {
    extents[rank] = all.further[rank - 2].extent;
    firsts.steps[rank] = all.further[rank - 2].step;
    slowest /= extents[rank];
  }
  extents[rank] = slowest;
  firsts.steps[rank++] = all.slowest_step;
  std::reverse(extents.begin(), extents.begin() + rank);
  std::reverse(firsts.steps.begin(), firsts.steps.begin() + rank);
  firsts.extents = shape(std::span(extents).first(rank));
  starts.layout = flat_layout(firsts);
  side_by_side =
      length == 1 || (starts.layout.size > 1 && std::abs(starts.layout.step) < std::abs(step));
}

}  // namespace gridwright::detail::algorithms
