#include "image/window.hpp"

#include "core/checks.hpp"
#include "stencil/prepare.hpp"

namespace gridwright::detail::image {

window::window(const char* its_operation, const number_view& from, const number_view& to,
               const boundaries& its_sides, bool may_be_in_place)
    : operation(its_operation),
      axes(from.extents.rank()),
      sides(its_sides),
      input(operation, from),
      output(operation, to) {
  check_shape(operation, {"output", to}, from.extents);
  check_writable(operation, {"output", to});
  if (!may_be_in_place) check_apart(operation, {"output", to}, {"input", from});
  using kind = boundary::kind;
  for (int axis = 0; axis < axes; ++axis) {
    for (const boundary side : {sides.low(axis), sides.high(axis)}) {
      if (side.mode > kind::constant)
        fail(operation, "expected the boundaries reflect, wrap, nearest, mirror or constant");
      if (side.mode != kind::constant) continue;
      if (constant && bits_as<std::uint64_t>(*constant) != bits_as<std::uint64_t>(side.amount))
        fail(operation, "the sides hold different constants, expected one");
      constant = side.amount;
    }
  }
  stencil::check_boundaries(operation, sides, axes, false);
}

void window::set_side(int axis, index_t length, int origin) {
  if (length < 1 || length > most_taps)
    fail(operation, "the filter has ", length, " cells along an axis, expected from 1 to ",
         most_taps);
  const index_t before = length / 2 + origin;
  if (before < 0 || before >= length)
    fail(operation, "an origin is ", origin, ", expected one within the ", length, " cells");
  box[3 - axes + axis] = static_cast<int>(length);
  below[3 - axes + axis] = static_cast<int>(before);
}

std::vector<index_t> window::offsets(int axis) const {
  if (axis < 3 - axes) return {0};
  const auto rule = stencil::rule_of<double>(sides, axis - 3 + axes, input.extents[axis], 1);
  std::vector<index_t> found;
  for (int i = 0; i < input.extents[axis] + box[axis] - 1; ++i) {
    const auto ghost = rule.resolve(i - below[axis]);
    found.push_back(ghost.scale == 0 ? constant_offset : ghost.source * input.steps[axis]);
  }
  return found;
}

}  // namespace gridwright::detail::image
