#include "gridwright/view.hpp"

#include <algorithm>
#include <ostream>

#include "core/checks.hpp"
#include "core/fail.hpp"

namespace gridwright {

shape::shape(std::span<const index_t> extents) : rank_(static_cast<int>(extents.size())) {
  if (extents.empty() || extents.size() > max_axes) {
    detail::fail("shape", "there are ", extents.size(), " axes, expected 1 to ", max_axes);
  }
  std::ranges::copy(extents, extents_.begin());
  // The bound leaves room to count bytes in 64 bits.
  index_t room = (index_t{1} << 59) - 1;
  for (const index_t extent : extents) {
    if (extent < 0)
      detail::fail("shape", "the extents are ", *this, ", expected no negative extent");
    room /= std::max<index_t>(extent, 1);
  }
  if (room == 0)
    detail::fail("shape", "the extents are ", *this, ", expected fewer than 2^59 elements");
  size_ = 1;
  for (const index_t extent : extents) size_ *= extent;
}

axis_list::axis_list(std::span<const int> axes) : size_(static_cast<int>(axes.size())) {
  if (axes.size() > max_axes) {
    detail::fail("axis_list", "there are ", axes.size(), " axes, expected at most ", max_axes);
  }
  std::ranges::copy(axes, axes_.begin());
}

shape shape::with(int axis, index_t extent) const {
  detail::check_slice(*this, axis, 0, 0);
  auto changed = extents_;
  changed[axis] = extent;
  return shape(std::span(changed).first(rank_));
}

std::ostream& operator<<(std::ostream& stream, const shape& extents) {
  for (int axis = 0; axis < extents.rank(); ++axis) stream << (axis ? ", " : "(") << extents[axis];
  return stream << ')';
}

long_strides detail::listed_strides(const shape& extents, std::span<const index_t> steps) {
  if (std::ssize(steps) < extents.rank() ||
      std::ssize(steps) > std::max(extents.rank(), max_rank)) {
    fail("view", "there are ", steps.size(), " strides, expected one for each axis of ", extents);
  }
  long_strides all{};
  std::ranges::copy(steps, all.begin());
  return all;
}

int detail::check_slice(const shape& extents, int axis, index_t begin, index_t end) {
  axis = checked_axis("slice", axis, extents.rank());
  if (begin < 0 || begin > end || end > extents[axis]) {
    fail("slice", "the range is [", begin, ", ", end, "), expected one within [0, ", extents[axis],
         ")");
  }
  return axis;
}

}  // namespace gridwright
