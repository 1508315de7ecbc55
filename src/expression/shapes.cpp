#include "expression/shapes.hpp"

#include <algorithm>
#include <numeric>

#include "stencil/prepare.hpp"

namespace gridwright::detail::formulas {
namespace {

constexpr const char* name = "stencil";

/// Along one of `rank` axes, of which the array has the last.
index_t extent_along(const shape& own, int axis, int rank) {
  const int place = axis - (rank - own.rank());
  return place < 0 ? 1 : own[place];
}

shape shape_of(const long_strides& extents, int rank) {
  return shape(std::span(extents).first(rank));
}

/// The array's axes are the last of the target's, leaving out `skipped`.
number_view spread(number_view array, const shape& target, int skipped) {
  long_strides steps{};
  for (int axis = target.rank() - 1, own = array.extents.rank() - 1; own >= 0; --axis) {
    if (axis == skipped) continue;
    steps[axis] = array.extents[own] > 1 ? array.steps[own] : 0;
    --own;
  }
  array.extents = target;
  array.steps = steps;
  return array;
}

}  // namespace

field_uses::field_uses(const graph& source, std::span<const node_id> results) {
  enum : unsigned { number = 1, mask = 2, moved = 4, in_cells = 8, in_wall = 16 };
  std::vector<unsigned> uses(source.size());
  for (const node_id each : results) uses[each] = number | in_cells;
  std::vector<node_id> all = source.reachable(results);
  std::ranges::reverse(all);
  for (const node_id id : all) {
    const node& own = source[id];
    unsigned handed = uses[id] | (own.what == operation::shift ? moved : 0U);
    if (is_pointwise(own.what)) {
      handed = (handed & ~(number | mask)) | (own.what == operation::as_mask ? mask : number);
    }
    const std::vector<node_id> lower = source.below(id);
    for (std::size_t i = 0; i < lower.size(); ++i) {
      uses[lower[i]] |= own.what == operation::bounded && i > 0 ? number | in_wall : handed;
    }
    if (own.what != operation::field) continue;
    const auto bit_if = [&](bool holds) { return std::uint64_t{holds} << own.number; };
    as_number |= bit_if((uses[id] & number) != 0);
    as_mask |= bit_if((uses[id] & mask) != 0);
    shifted |= bit_if((uses[id] & moved) != 0);
    only_for_walls |= bit_if((uses[id] & in_cells) == 0);
  }
}

call_shapes::call_shapes(std::span<const shape> inputs, std::span<const shape> outputs,
                         std::uint64_t only_for_walls, int rank, const axis_list& axes)
    : only_for_walls_(only_for_walls) {
  int count = 0;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (has_bit(only_for_walls, i)) continue;
    count = max(count, inputs[i].rank());
    if (lead < 0 || inputs[i].size() > inputs[lead].size()) lead = i;
  }
  if (lead < 0) fail(name, "no input covers the grid, expected at least one");
  long_strides low{}, high{};
  std::fill_n(low.begin(), count, 1);
  high = low;
  std::array<int, max_axes> all{};
  std::iota(all.begin(), all.end(), 0);
  const int grid_rank = rank > 0 ? rank : min(count, max_rank);
  if (grid_rank > count) {
    fail(name, "input has shape ", inputs[lead], ", expected at least the stencil's ", rank,
         " axes");
  }
  grid = axes.empty() ? axis_list(std::span(all).first(count).last(grid_rank))
                      : stencil::grid_axes(name, shape_of(low, count), axes);
  if (rank > 0 && grid.size() != rank) {
    fail(name, "axes names ", grid.size(), " axes, expected the stencil's ", rank);
  }

  const auto take_in = [&](const char* kind, std::size_t number, const shape& own, bool is_input) {
    bool fits = is_input || own.rank() == count;
    long_strides new_low = low, new_high = high;
    for (int axis = 0; axis < count && fits; ++axis) {
      const index_t extent = extent_along(own, axis, count);
      if (extent == 1 && is_input) continue;
      const bool is_first = is_input && high[axis] == 1;
      new_low[axis] = is_first ? extent : min(low[axis], extent);
      new_high[axis] = is_first ? extent : max(high[axis], extent);
      const bool may_differ = std::ranges::count(grid, axis) > 0 && new_low[axis] > 0;
      fits = new_high[axis] - new_low[axis] <= (may_differ ? 1 : 0);
    }
    if (!fits) {
      fail(name, kind, " ", number, " has shape ", own, ", expected ", shape_of(high, count),
           is_input ? ", one that broadcasts with it," : "",
           " or one cell more or less along an axis of the grid");
    }
    low = new_low;
    high = new_high;
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!has_bit(only_for_walls, i)) take_in("input", i, inputs[i], true);
  }
  // An array that spans every axis of the grid is a field, even if only walls read it.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto spans = [&](int axis) { return inputs[i][axis] > 1 && high[axis] > 1; };
    if (!has_bit(only_for_walls, i) || inputs[i].rank() != count ||
        !std::ranges::all_of(grid, spans))
      continue;
    only_for_walls_ &= ~(std::uint64_t{1} << i);
    take_in("input", i, inputs[i], true);
  }
  least_input_ = low;
  greatest_input_ = high;
  for (std::size_t i = 0; i < outputs.size(); ++i) take_in("output", i, outputs[i], false);
  least = shape_of(low, count);
  greatest = shape_of(high, count);
}

shape call_shapes::extents_of(const shape& input, const shape& filler) const {
  long_strides extents{};
  for (int axis = 0; axis < filler.rank(); ++axis) {
    const index_t own = extent_along(input, axis, filler.rank());
    extents[axis] = own == 1 ? filler[axis] : own;
  }
  return shape_of(extents, filler.rank());
}

number_view call_shapes::broadcast(const number_view& input) const {
  return input.extents == greatest ? input : spread(input, extents_of(input.extents, greatest), -1);
}

number_view call_shapes::on_face(const number_view& input, int number, int grid_axis,
                                 const shape& extents) const {
  if (!has_bit(only_for_walls_, number)) return broadcast(input);
  const shape& own = input.extents;
  const int rank = extents.rank(), across = grid[grid_axis];
  const auto reading = [&](int skipped) -> std::optional<number_view> {
    if (own.rank() > rank - (skipped < 0 ? 0 : 1)) return std::nullopt;
    for (int axis = rank - 1, place = own.rank() - 1; place >= 0; --axis) {
      if (axis == skipped) continue;
      const bool may_span = axis != across || own.rank() == rank;
      if (own[place] != 1 && !(may_span && own[place] == extents[axis])) return std::nullopt;
      --place;
    }
    return spread(input, extents, skipped);
  };
  const std::optional<number_view> with_axis = reading(-1), without = reading(across);
  if (with_axis && without && with_axis->steps != without->steps) {
    fail(name, "input ", number, " has shape ", own, ", which fits a wall across axis ", across,
         " in two ways, expected all ", rank, " axes");
  }
  if (with_axis) return *with_axis;
  if (without) return *without;
  fail(name, "input ", number, " has shape ", own, ", expected that of a wall across axis ", across,
       ": ", extents.with(across, 1), ", with that axis or without");
}

bool call_shapes::is_among_inputs(const shape& extents) const {
  for (int axis = 0; axis < extents.rank(); ++axis) {
    if (extents[axis] < least_input_[axis] || extents[axis] > greatest_input_[axis]) return false;
  }
  return true;
}

}  // namespace gridwright::detail::formulas
