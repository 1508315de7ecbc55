// Views with their axes in another order. None of these copies an element, or checks its arguments.
#pragma once

#include <span>

#include "gridwright/view.hpp"

namespace gridwright::detail {

/// An array's axes as they lie in memory, slowest first. Those of one element, or of a stride of 0,
/// come first.
axis_list memory_order(const raw_view& array);

/// Axis i of the result is `axes[i]` of the array. Any other axis is taken at position 0.
raw_view with_axes(const raw_view& array, const axis_list& axes);

/// An array of the same shape and at the same address, without gaps. `order` lists its axes,
/// slowest first.
raw_view packed_in_order(raw_view array, const axis_list& order);

/// The part with positions in [begin, end) along one axis.
raw_view slice_of(raw_view array, int axis, index_t begin, index_t end);

/// Gives arrays of one shape as few axes as they can have: those of the first one's memory order,
/// with neighbours merged where one stride serves both in every array.
void merge_axes_in_memory_order(std::span<raw_view> arrays);

}  // namespace gridwright::detail
