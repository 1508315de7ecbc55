#include "expression/graph.hpp"

#include <algorithm>
#include <set>

#include "core/fail.hpp"

namespace gridwright::detail::formulas {

std::vector<node_id> graph::below(node_id id) const {
  const node& own = nodes_[id];
  std::vector<node_id> found(own.operands.begin(), own.operands.end());
  if (own.what == operation::bounded) {
    for (const auto& [low, high] : walls_[own.number].sides) {
      found.insert(found.end(), {low.amount, high.amount});
    }
  }
  std::erase(found, no_node);
  return found;
}

std::vector<node_id> graph::reachable(std::span<const node_id> roots) const {
  std::vector<node_id> found;
  for (std::set<node_id> waiting(roots.begin(), roots.end()); !waiting.empty();) {
    found.push_back(waiting.extract(std::prev(waiting.end())).value());
    for (const node_id each : below(found.back())) waiting.insert(each);
  }
  std::ranges::reverse(found);
  return found;
}

node_id graph::add(const node& made) {
  if (const auto found = numbers_.find(made); found != numbers_.end()) return found->second;
  if (size() == formula::most_operations) {
    fail("formula", "it has more than ", formula::most_operations, " operations");
  }
  const node_id id = size();
  nodes_.push_back(made);
  facts_.push_back(facts_of(id));
  numbers_.emplace(made, id);
  return id;
}

node_facts graph::facts_of(node_id id) const {
  const node& own = nodes_[id];
  node_facts found;
  for (const node_id each : below(id)) {
    const node_facts& lower = facts_[each];
    found.fields |= lower.fields;
    found.reads_cells |= lower.reads_cells;
    found.knows_position |= lower.knows_position;
    found.depth = std::max(found.depth, lower.depth + 1);
  }
  if (own.what == operation::field) {
    found.fields = std::uint64_t{1} << own.number;
    found.reads_cells = own.bits == 0;
  }
  if (own.what == operation::index) found.knows_position = true;
  if (own.what == operation::bounded) {
    const wall_set& around = walls_[own.number];
    for (int axis = 0; axis < (rank > 0 ? rank : max_rank); ++axis) {
      found.knows_position |= around.sides[axis][0].mode != boundary::kind::wrap;
    }
  }
  found.is_condition = is_pointwise(own.what)         ? traits_of(own.what).gives_condition
                       : own.what == operation::shift ? facts_[own.operands[0]].is_condition
                                                      : own.what == operation::truth;
  return found;
}

node_id graph::constant(double value) {
  return add({.what = operation::constant, .bits = std::bit_cast<std::uint64_t>(value)});
}

node_id graph::truth(bool value) {
  return add({.what = operation::truth, .bits = std::bit_cast<std::uint64_t>(value ? 1.0 : 0.0)});
}

node_id graph::apply(operation what, std::span<const node_id> operands) {
  const operation_traits& traits = traits_of(what);
  node made{what};
  double values[3] = {};
  bool is_constant = true;
  for (int i = 0; i < traits.operands; ++i) {
    made.operands[i] = i < traits.conditions ? as_condition(operands[i]) : as_number(operands[i]);
    values[i] = nodes_[made.operands[i]].value();
    is_constant = is_constant && nodes_[made.operands[i]].what <= operation::truth;
  }
  if (!is_constant) return add(made);
  const double value = traits.value(values);
  return traits.gives_condition ? truth(value != 0) : constant(value);
}

node_id graph::as_number(node_id id) {
  return facts_[id].is_condition ? apply(operation::as_number, {id}) : id;
}

node_id graph::as_condition(node_id id) {
  if (facts_[id].is_condition) return id;
  if (field_under(id) < 0) {
    fail<kind_error>("formula", "a number is used as a condition, ",
                     "expected a comparison such as u > 0, or a mask");
  }
  return apply(operation::as_mask, {id});
}

node_id graph::shifted(node_id id, const offset& by) {
  if (facts_[id].is_flat()) return id;
  const node own = nodes_[id];
  const bool is_shift = own.what == operation::shift;
  const node made{.what = operation::shift,
                  .operands = {is_shift ? own.operands[0] : id, no_node, no_node},
                  .shift = own.shift + by};
  return made.shift == offset{} ? made.operands[0] : add(made);
}

node_id graph::shifted(node_id id, std::span<const int> by) {
  const int count = static_cast<int>(by.size());
  if (rank > 0 ? count != rank : count < 1 || count > max_rank) {
    fail("formula", "a shift has a length of ", count, ", expected ",
         rank > 0 ? message(rank, " offsets") : "1 to 3 offsets");
  }
  offset whole{};
  std::ranges::copy(by, whole.begin());
  for (const int each : by) {
    if (each < -most_offset(count) || each > most_offset(count)) {
      fail("formula", "a shift has the offset ", each, ", expected offsets of at most ",
           most_offset(count));
    }
  }
  rank = count;
  return shifted(id, whole);
}

node_id graph::bounded(node_id id, const wall_set& around) {
  const auto number = static_cast<int>(std::ranges::find(walls_, around) - walls_.begin());
  if (number == std::ssize(walls_)) walls_.push_back(around);
  const node_id made = add({operation::bounded, {as_number(id), no_node, no_node}, number});
  return facts_[id].is_condition ? apply(operation::not_equal, {made, constant(0)}) : made;
}

int graph::field_under(node_id id) const {
  while (nodes_[id].what == operation::shift || nodes_[id].what == operation::bounded) {
    id = nodes_[id].operands[0];
  }
  return nodes_[id].what == operation::field ? nodes_[id].number : -1;
}

double graph::value_of(node_id id, std::span<const double> parameters) const {
  if (nodes_[id].what == operation::constant) return nodes_[id].value();
  std::map<node_id, double> values{{no_node, 0}};
  for (const node_id each : reachable({&id, 1})) {
    const node& own = nodes_[each];
    const double operands[] = {values[own.operands[0]], values[own.operands[1]],
                               values[own.operands[2]]};
    values[each] = is_pointwise(own.what)             ? traits_of(own.what).value(operands)
                   : own.what == operation::parameter ? parameters[own.number]
                   : own.what == operation::bounded   ? operands[0]
                                                      : own.value();
  }
  return values[id];
}

std::vector<placed_node> placed_operands(const graph& source, const placed_node& at) {
  const node& own = source[at.first];
  std::vector<placed_node> found;
  for (const node_id each : own.operands) {
    if (each == no_node || own.what == operation::bounded) break;
    found.emplace_back(each, source.facts(each).is_flat() ? offset{} : at.second + own.shift);
  }
  return found;
}

}  // namespace gridwright::detail::formulas
