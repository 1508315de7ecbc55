#include "expression/staggering.hpp"

#include "core/fail.hpp"

namespace gridwright::detail::formulas {

void staggering::interval::take_in(const interval& other, int shift) {
  if (other.is_empty) return;
  lowest = is_empty ? other.lowest + shift : min(lowest, other.lowest + shift);
  highest = is_empty ? other.highest + shift : max(highest, other.highest + shift);
  is_empty = false;
}

staggering::staggering(const graph& source, std::span<const node_id> roots,
                       const call_shapes& shapes, std::span<const shape> inputs)
    : grid_(shapes.grid), least_(shapes.least), greatest_(shapes.greatest), nodes_(source.size()) {
  for (const node_id id : source.reachable(roots)) {
    const node& own = source[id];
    if (source.facts(id).is_flat()) continue;
    for (int axis = 0; axis < grid_.size(); ++axis) {
      const auto lies_on_faces = [&](int field, const shape& filler) {
        return shapes.extents_of(inputs[field], filler)[grid_[axis]] > least_[grid_[axis]];
      };
      positions& here = nodes_[id][axis];
      for (const node_id each : own.operands) {
        if (each == no_node) break;
        const positions& lower = nodes_[each][axis];
        here.read.take_in(lower.read, 2 * own.shift[axis]);
        here.placed.take_in(lower.placed, 2 * own.shift[axis]);
        here.has_faces |= lower.has_faces;
        here.has_centres |= lower.has_centres;
      }
      if (own.what == operation::field) {
        const bool on_faces = lies_on_faces(own.number, greatest_);
        here.read.take_in({false}, on_faces ? 0 : 1);
        if (on_faces == lies_on_faces(own.number, least_)) place(here, on_faces);
      } else if (own.what == operation::bounded &&
                 source[own.operands[0]].what != operation::field) {
        const int like = source.walls(own.number).like;
        const auto on_faces = like < 0 ? is_on_faces(here) : lies_on_faces(like, least_);
        if (on_faces) place(here, *on_faces && greatest_[grid_[axis]] > least_[grid_[axis]]);
      }
    }
  }
}

void staggering::place(positions& own, bool on_faces) {
  own = {own.read, {false, on_faces ? 0 : 1, on_faces ? 0 : 1}, on_faces, !on_faces};
}

std::optional<bool> staggering::is_on_faces(const positions& own) {
  const int twice_middle = own.placed.lowest + own.placed.highest;
  if (own.placed.is_empty) return false;
  if (twice_middle == 0 || twice_middle == 2) return twice_middle == 0;
  return own.has_faces && own.has_centres ? std::nullopt : std::optional(own.has_faces);
}

std::optional<shape> staggering::shape_of(node_id id) const {
  shape found = least_;
  for (int axis = 0; axis < grid_.size(); ++axis) {
    const std::optional<bool> on_faces = is_on_faces(nodes_[id][axis]);
    if (!on_faces) return std::nullopt;
    if (*on_faces) found = found.with(grid_[axis], greatest_[grid_[axis]]);
  }
  return found;
}

shape staggering::known_shape_of(node_id id, std::string_view what) const {
  if (const std::optional<shape> found = shape_of(id)) return *found;
  fail("stencil", what, " mixes arrays whose shapes lie between ", least_, " and ", greatest_,
       ", and is centred on neither a cell nor a face; if that is meant, give its shape by an ",
       "output or by with_boundary's like");
}

std::pair<index_t, index_t> staggering::inner_range(node_id id, int axis) const {
  const interval& read = nodes_[id][axis].read;
  const index_t cells = least_[grid_[axis]];
  if (read.is_empty) return {0, cells + 1};
  // The grid spans the positions from 0 to twice its cells. A shift to the right rounds down.
  return {-(read.lowest >> 1), ((2 * cells - read.highest) >> 1) + 1};
}

}  // namespace gridwright::detail::formulas
