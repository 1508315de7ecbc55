#include "core/axes.hpp"

#include <algorithm>
#include <cstdlib>

namespace gridwright::detail {

axis_list memory_order(const raw_view& array) {
  const auto step = [&array](int axis) {
    const bool stands_still = array.extents[axis] == 1 || array.steps[axis] == 0;
    return stands_still ? INT64_MAX : std::abs(array.steps[axis]);
  };
  std::array<int, max_axes> order{};
  for (int axis = 0; axis < array.extents.rank(); ++axis) {
    int at = axis;
    for (; at > 0 && step(order[at - 1]) < step(axis); --at) order[at] = order[at - 1];
    order[at] = axis;
  }
  return axis_list(std::span(order).first(array.extents.rank()));
}

raw_view with_axes(const raw_view& array, const axis_list& axes) {
  raw_view turned = array;
  std::array<index_t, max_axes> extents{1};
  turned.steps = {};
  for (int i = 0; i < axes.size(); ++i) {
    extents[i] = array.extents[axes[i]];
    turned.steps[i] = array.steps[axes[i]];
  }
  turned.extents = shape(std::span(extents).first(std::max(axes.size(), 1)));
  return turned;
}

raw_view packed_in_order(raw_view array, const axis_list& order) {
  index_t step = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    array.steps[order[i]] = step;
    step *= array.extents[order[i]];
  }
  return array;
}

raw_view slice_of(raw_view array, int axis, index_t begin, index_t end) {
  array.data = static_cast<char*>(array.data) + begin * array.steps[axis] * array.item_size;
  array.extents = array.extents.with(axis, end - begin);
  return array;
}

void merge_axes_in_memory_order(std::span<raw_view> arrays) {
  const axis_list order = memory_order(arrays[0]);
  std::array<index_t, max_axes> extents{1};
  std::array<int, max_axes> innermost{};  // Of each run of merged axes.
  int count = 0;
  for (const int axis : order) {
    const index_t extent = arrays[0].extents[axis];
    if (extent == 1) continue;
    const bool joins = count > 0 && std::ranges::all_of(arrays, [&](const raw_view& array) {
                         return array.steps[innermost[count - 1]] == array.steps[axis] * extent;
                       });
    if (!joins) extents[count++] = 1;
    extents[count - 1] *= extent;
    innermost[count - 1] = axis;
  }
  const auto merged = shape(std::span(extents).first(std::max(count, 1)));
  for (raw_view& array : arrays) {
    long_strides steps{1};
    for (int i = 0; i < count; ++i) steps[i] = array.steps[innermost[i]];
    array.extents = merged;
    array.steps = steps;
  }
}

}  // namespace gridwright::detail
