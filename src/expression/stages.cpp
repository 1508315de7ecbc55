#include "expression/stages.hpp"

#include <set>

#include "core/fail.hpp"

namespace gridwright::detail::formulas {
namespace {

/// In additions. A value is stored if it takes a function as costly as an exponential, if it is
/// long, or if its repeats cost about as much as writing and reading it.
constexpr int costly_function = 20, costly_value = 32, costly_repeats = 128;

bool is_worth_storing(const graph& source, node_id root, int repeats) {
  int cost = 0;
  for (std::set<node_id> waiting{root}; !waiting.empty();) {
    const node_id id = waiting.extract(std::prev(waiting.end())).value();
    const node& own = source[id];
    if (own.what == operation::bounded || source.facts(id).is_uniform()) continue;
    const int its = is_pointwise(own.what) ? traits_of(own.what).cost : 0;
    cost += its;
    if (its >= costly_function || cost >= costly_value || cost * repeats >= costly_repeats)
      return true;
    for (const node_id each : source.below(id)) waiting.insert(each);
  }
  return false;
}

/// Whether the walls give what the plan's own boundaries would.
bool changes_nothing(const graph& source, const node& bounded, const schedule_request& request) {
  const wall_set& around = source.walls(bounded.number);
  bool is_periodic = true;
  const boundaries usual = edges_of(request.options);
  for (int axis = 0; axis < request.rank; ++axis) {
    for (const auto& [own, other] : {std::pair(around.sides[axis][0], usual.low(axis)),
                                     std::pair(around.sides[axis][1], usual.high(axis))}) {
      if (own.mode != other.mode || own.amount != no_node) return false;
      is_periodic = is_periodic && own.mode == boundary::kind::wrap;
    }
  }
  const node_id inside = bounded.operands[0];
  return source[inside].what == operation::field ||
         (is_periodic && !request.is_staggered && !source.facts(inside).knows_position);
}

}  // namespace

std::vector<node_role> choose_roles(const graph& source, const schedule_request& request) {
  struct demand {
    std::set<offset> offsets;
    bool beyond_grid = false;
    bool is_walled = false;  ///< it is stored for that reason anyway
  };
  std::vector<node_role> roles(source.size(), node_role::written_out);
  std::map<node_id, demand> demands;
  for (const node_id each : request.results) demands[each] = {{offset{}}, request.is_staggered};
  std::size_t written = 0;
  // From the results down, so that the first node to be stored takes in the most.
  while (!demands.empty()) {
    auto entry = demands.extract(std::prev(demands.end()));
    const node_id id = entry.key();
    demand& wanted = entry.mapped();
    const node& own = source[id];
    if (source.facts(id).is_uniform()) continue;
    if (source.facts(id).is_flat()) wanted.offsets = {offset{}};
    const auto repeats = static_cast<int>(wanted.offsets.size()) - 1;
    if (own.what == operation::bounded) {
      const bool meets_walls = wanted.beyond_grid || repeats > 0 || !wanted.offsets.contains({});
      if (meets_walls && !changes_nothing(source, own, request)) {
        const node_id inside = own.operands[0];
        if (request.is_wide[inside]) {
          fail("with_boundary", "its expression has a number beyond the range of float32, ",
               "in which it is stored; use float64, or other units");
        }
        roles[id] = node_role::bounded;
        // On a staggered grid it has extents of its own, which its other uses do not share.
        demands[inside].is_walled = !request.is_staggered && is_pointwise(source[inside].what);
        wanted = {{offset{}}, request.is_staggered};
      }
    } else if (wanted.is_walled) {
      roles[id] = node_role::shared;
      wanted = {{offset{}}, wanted.beyond_grid || repeats > 0};
    } else if (repeats > 0 && is_pointwise(own.what) && !source.facts(id).is_condition &&
               !request.is_wide[id] && is_worth_storing(source, id, repeats)) {
      roles[id] = node_role::shared;
      wanted = {{offset{}}, true};
    }
    if ((written += wanted.offsets.size()) > formula::most_operations) {
      fail("formula", "its shifts make more than ", formula::most_operations, " operations");
    }
    for (const node_id each : source.below(id)) {
      demand& lower = demands[each];
      lower.beyond_grid |= wanted.beyond_grid;
      for (const offset& at : wanted.offsets) lower.offsets.insert(at + own.shift);
      if (own.what == operation::bounded && roles[id] != node_role::bounded) break;
    }
  }
  return roles;
}

}  // namespace gridwright::detail::formulas
