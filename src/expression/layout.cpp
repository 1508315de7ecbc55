#include "expression/layout.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "stencil/scales.hpp"

namespace gridwright::detail::formulas {

using stencil::kernel_axis;

namespace {

std::vector<shape> one_for_each_field(graph& source, std::vector<shape> inputs) {
  // Constants alone have no formula to count their fields.
  if (source.field_count == 0)
    source.field_count = min<int>(std::ssize(inputs), formula::most_fields);
  if (std::ssize(inputs) != source.field_count) {
    fail("stencil", "there are ", inputs.size(), " inputs, expected ", source.field_count);
  }
  return inputs;
}

}  // namespace

formula_results::formula_results(const std::vector<expression>& given) {
  if (given.empty() || given.size() > stencil::max_fields) {
    fail("stencil", "there are ", given.size(), " results, expected 1 to ", stencil::max_fields);
  }
  // Threads may make plans of one formula, so its graph is only read.
  const std::shared_ptr<graph> owner = graph_of(given);
  source = *owner;
  for (const expression& each : given) {
    const bool is_constant = !access::internals(each).owner;
    nodes.push_back(source.as_number(node_in(is_constant ? source : *owner, each)));
  }
}

boundaries boundaries_of_flat(const boundaries& usual, int rank) {
  boundaries sides;
  for (int axis = 0; axis < rank; ++axis) {
    const bool wraps = usual.low(axis).mode == boundary::kind::wrap;
    sides = sides.with(axis, wraps ? boundary::wrap() : boundary::reflect());
  }
  return sides;
}

shaped_formula::shaped_formula(formula_results given, std::vector<shape> input_shapes,
                               std::span<const shape> outputs, const axis_list& axes)
    : results(std::move(given)),
      inputs(one_for_each_field(results.source, std::move(input_shapes))),
      uses(results.source, results.nodes),
      shapes(inputs, outputs, uses.only_for_walls, results.source.rank, axes),
      places(results.source, results.nodes, shapes, inputs) {
  uses.as_number |= results.known_numbers;
  const graph& source = results.source;
  for (const node_id id : source.reachable(results.nodes)) {
    if (source[id].what != operation::bounded) continue;
    if (const int named = source.walls(source[id].number).least_rank; named > shapes.grid.size()) {
      fail("with_boundary", "boundary names axis ", named - 1, ", expected 0 to ",
           shapes.grid.size() - 1);
    }
  }
  std::vector<shape> distinct;
  for (std::size_t k = 0; k < results.nodes.size(); ++k) {
    const node_id id = results.nodes[k];
    const shape own =
        outputs.empty() ? places.known_shape_of(id, message("result ", k)) : outputs[k];
    // A gradient may go to faces that no input has. Otherwise a cell too many is a mistake.
    if (!shapes.is_among_inputs(own) && places.shape_of(id) != own) {
      fail("stencil", "output ", k, " has shape ", own, ", expected ",
           places.shape_of(id).value_or(inputs[shapes.lead]));
    }
    result_shapes.push_back(own);
    groups.push_back(static_cast<int>(std::ranges::find(distinct, own) - distinct.begin()));
    if (groups.back() == std::ssize(distinct)) distinct.push_back(own);
  }
}

std::pair<index_t, index_t> shaped_formula::inner_range(std::span<const node_id> roots, int axis,
                                                        index_t size) const {
  index_t first = 0, last = size;
  if (!shapes.is_staggered()) {
    first -= results.lowest_margin[axis];
    last -= results.highest_margin[axis];
  }
  for (const node_id root : roots) {
    first = max(first, places.inner_range(root, axis).first);
    last = min(last, places.inner_range(root, axis).second);
  }
  return {first, last};
}

padded_layout::padded_layout(const shape& extents, const axis_list& grid,
                             const stencil::box& region, const axis_list& order, index_t aligned) {
  for (int place = order.size() - 1; place >= 0; --place) {
    const int axis = order[place];
    index_t begin = 0, end = extents[axis];
    if (const int* own = std::ranges::find(grid, axis); own != grid.end()) {
      const int k = kernel_axis(static_cast<int>(own - grid.begin()), grid.size());
      begin = region.begin[k];
      end = region.end[k];
    }
    if (size == 1 && end - begin > 8 * aligned) {
      begin = -round_up(-begin, aligned);
      end = round_up(end, aligned);
    }
    steps[axis] = size;
    origin -= begin * size;
    size *= end - begin;
  }
}

pass_layout::pass_layout(const shaped_formula& formula, std::vector<pass> scheduled,
                         const boundaries& sides, const axis_list& order, index_t aligned) {
  for (pass& work : scheduled) {
    // The kernels need an input.
    if (work.inputs.empty()) work.inputs.push_back({formula.shapes.lead});
    passes.push_back({std::move(work)});
  }
  find_extents(formula);
  for (int number = static_cast<int>(passes.size()) - 1; number >= 0; --number) {
    find_region(formula, sides, passes[number]);
    check_reach_of_walls(formula, passes[number]);
    check_broadcast_walls(formula, sides, passes[number]);
    note_reads(formula, number);
  }
  assign_buffers(formula.shapes.grid, order, aligned);
}

shape pass_layout::extents_of_array(const shaped_formula& formula, int array) const {
  if (array >= std::ssize(formula.inputs)) return stored.at(array).extents;
  return formula.shapes.extents_of(formula.inputs[array], formula.shapes.greatest);
}

void pass_layout::find_extents(const shaped_formula& formula) {
  // A wall has the extents of its owner, which a pass of the same round may store.
  for (const bool of_walls : {false, true}) {
    for (auto& [work, extents, region] : passes) {
      if ((work.kind == pass_kind::wall) != of_walls) continue;
      extents =
          work.kind == pass_kind::results ? formula.result_shapes[work.targets[0]]
          : work.kind == pass_kind::wall  ? extents_of_array(formula, work.owner)
          : work.kind == pass_kind::shared
              ? formula.shapes.greatest
              : formula.places.known_shape_of(work.owner, "an expression under with_boundary");
      if (work.kind == pass_kind::results) continue;
      for (const int target : work.targets) stored[target] = {work.kind, extents};
    }
  }
}

void pass_layout::find_region(const shaped_formula& formula, const boundaries& sides,
                              placed_pass& now) const {
  const pass& work = now.work;
  const axis_list& grid = formula.shapes.grid;
  now.region = {{0, 0, 0}, {1, 1, 1}};
  for (int axis = 0; axis < grid.size(); ++axis) {
    const int k = kernel_axis(axis, grid.size());
    index_t &begin = now.region.begin[k], &end = now.region.end[k];
    end = now.extents[grid[axis]];
    if (work.kind == pass_kind::shared) {
      for (const int target : work.targets) {
        begin = min(begin, stored.at(target).needed.begin[k]);
        end = max(end, stored.at(target).needed.end[k]);
      }
    } else if (work.kind == pass_kind::wall && axis == work.axis) {
      begin = work.is_high ? end - 1 : 0;
      end = begin + 1;
    } else if (work.kind == pass_kind::results) {
      const auto [first, last] = formula.inner_range(work.roots, axis, end);
      if (sides.low(axis).mode == boundary::kind::interior) begin = first;
      end = max(begin, sides.high(axis).mode == boundary::kind::interior ? last : end);
      begin -= formula.results.beyond.below[axis];
      end += formula.results.beyond.above[axis];
    }
  }
}

void pass_layout::note_reads(const shaped_formula& formula, int number) {
  const placed_pass& now = passes[number];
  const int rank = formula.shapes.grid.size();
  for (const pass_input& input : now.work.inputs) {
    if (input.array < std::ssize(formula.inputs)) continue;
    stored_array& own = stored.at(input.array);
    own.last_reader = max(own.last_reader, number);
    for (int axis = 0; axis < rank && input.walls < 0; ++axis) {
      const int k = kernel_axis(axis, rank);
      own.needed.begin[k] =
          min(own.needed.begin[k], now.region.begin[k] + min(input.lowest[axis], 0));
      own.needed.end[k] = max(own.needed.end[k], now.region.end[k] + max(input.highest[axis], 0));
    }
  }
}

/// A position that crossed two walls of one axis would meet a varying value twice.
void pass_layout::check_reach_of_walls(const shaped_formula& formula,
                                       const placed_pass& now) const {
  const graph& source = formula.results.source;
  const axis_list& grid = formula.shapes.grid;
  const auto varies = [&source](const std::array<wall, 2>& pair) {
    return std::ranges::any_of(pair, [&source](const wall& own) {
      return own.amount != no_node && !source.facts(own.amount).is_uniform();
    });
  };
  for (const pass_input& input : now.work.inputs) {
    if (input.walls < 0 || formula.shapes.least.size() == 0) continue;
    const wall_set& around = source.walls(input.walls);
    for (int axis = 0; axis < grid.size() && std::ranges::any_of(around.sides, varies); ++axis) {
      const auto& [low, high] = around.sides[axis];
      if (low.amount == no_node && high.amount == no_node) continue;
      const int k = kernel_axis(axis, grid.size());
      const index_t size = extents_of_array(formula, input.array)[grid[axis]];
      const index_t reach = max(-now.region.begin[k] - input.lowest[axis],
                                now.region.end[k] + input.highest[axis] - size);
      const bool mirrors =
          low.mode == boundary::kind::mirror || high.mode == boundary::kind::mirror;
      if (reach > size - (mirrors && size > 1 ? 1 : 0)) {
        fail("with_boundary", "the stencil reaches ", reach, " cells beyond axis ", axis,
             ", which has ", size, "; that is too far for walls whose values vary");
      }
    }
  }
}

/// A broadcast array is stretched over the faces, since a result there must find it. So the last
/// cell's neighbour is one of its elements, which is wrong unless the wall only repeats them.
void pass_layout::check_broadcast_walls(const shaped_formula& formula, const boundaries& sides,
                                        const placed_pass& now) {
  const call_shapes& shapes = formula.shapes;
  for (int axis = 0; axis < shapes.grid.size(); ++axis) {
    const int along = shapes.grid[axis];
    const index_t cells = shapes.least[along];
    if (cells == shapes.greatest[along]) continue;
    index_t end =
        now.extents[along] == cells ? now.region.end[kernel_axis(axis, shapes.grid.size())] : 0;
    for (const int target : now.work.targets) {
      if (now.work.kind == pass_kind::shared)
        end = max(end, stored.at(target).end_for_centres[axis]);
    }
    if (end == 0) continue;
    for (const pass_input& input : now.work.inputs) {
      const index_t last = end + input.highest[axis];
      if (input.array >= std::ssize(formula.inputs)) {
        index_t& needed = stored.at(input.array).end_for_centres[axis];
        needed = max(needed, last);
        continue;
      }
      const shape& own = formula.inputs[input.array];
      if (last <= cells || (input.walls < 0 && formula.results.source.is_flat_field(input.array)) ||
          shapes.extents_of(own, shapes.least)[along] ==
              shapes.extents_of(own, shapes.greatest)[along])
        continue;
      const boundary::kind mode =
          input.walls < 0 ? sides.high(axis).mode
                          : formula.results.source.walls(input.walls).sides[axis][1].mode;
      if (!stencil::has_amount({mode})) continue;
      fail("stencil", "input ", input.array, " has shape ", own,
           " and is read beyond the end of axis ", along, ", where its wall could follow ", cells,
           " cells or ", cells + 1, " faces; broadcast it to the extent that is meant");
    }
  }
}

void pass_layout::assign_buffers(const axis_list& grid, const axis_list& order, index_t aligned) {
  std::vector<int> last_readers;
  for (int number = 0; number < std::ssize(passes); ++number) {
    const auto& [work, extents, region] = passes[number];
    if (work.kind == pass_kind::results) continue;
    padded_layout padded(extents, grid, region, order, aligned);
    if (work.kind == pass_kind::wall) {
      const index_t layer = region.begin[kernel_axis(work.axis, grid.size())];
      padded.origin += layer * std::exchange(padded.steps[grid[work.axis]], 0);
    }
    const index_t size = padded.size;
    for (const int target : work.targets) {
      stored_array& own = stored.at(target);
      own.steps = padded.steps;
      own.origin = size == 0 ? 0 : padded.origin;
      // A wall's layer would waste a whole array's buffer.
      const auto suits = [&](std::size_t b) {
        return last_readers[b] < number && size <= 2 * buffer_sizes[b] &&
               buffer_sizes[b] <= 2 * size;
      };
      while (own.buffer < std::ssize(buffer_sizes) && !suits(own.buffer)) ++own.buffer;
      buffer_sizes.resize(max<std::size_t>(buffer_sizes.size(), own.buffer + 1));
      last_readers.resize(buffer_sizes.size());
      buffer_sizes[own.buffer] = max(buffer_sizes[own.buffer], size);
      last_readers[own.buffer] = own.last_reader;
    }
  }
}

}  // namespace gridwright::detail::formulas
