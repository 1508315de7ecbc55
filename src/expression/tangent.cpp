#include "core/fail.hpp"
#include "expression/derivatives.hpp"
#include "expression/term.hpp"
#include "stencil/scales.hpp"

namespace gridwright::detail::formulas {
namespace {

class tangent_builder {
 public:
  tangent_builder(const graph& source, std::uint64_t moving, int evolving, const boundaries& sides,
                  graph& into)
      : source_(source), into_(into), sides_(sides), evolving_(evolving) {
    into.rank = source.rank;
    into.parameter_count = source.parameter_count;
    // Constants alone have no formula to count their fields.
    into.field_count = source.field_count == 0 ? 0 : source.field_count + evolving;
    for (int i = 0; i < source.field_count; ++i) {
      changes_of_fields_.push_back(i < evolving         ? evolving + i
                                   : has_bit(moving, i) ? into.field_count++
                                                        : -1);
    }
    if (into.field_count > formula::most_fields)
      fail("stencil", "its derivative has more than ", formula::most_fields, " arrays");
  }

  void add(node_id id) {
    const node& own = source_[id];
    node copy = own;
    std::vector<node_id> changes;
    for (node_id& each : copy.operands) {
      if (each == no_node) break;
      changes.push_back(change_[each]);
      each = value_[each];
    }
    if (own.what == operation::bounded) return add_bounded(id);
    if (own.what == operation::field) copy.number = moved(own.number);
    value_[id] = into_.add(copy);
    change_[id] = source_.facts(id).is_condition ? no_node
                  : own.what == operation::field ? extended(raw_change(own))
                  : own.what != operation::shift ? chain_rule(into_, value_[id], changes)
                  : changes[0] == no_node        ? no_node
                                                 : into_.shifted(changes[0], own.shift);
  }

  [[nodiscard]] node_id value(node_id id) const { return value_.at(id); }

  /// It reads wherever the value does, so that on a staggered grid it has the same shape.
  node_id placed_change(node_id id) {
    return into_.apply(operation::select, {into_.truth(true), or_zero(change_[id]), value_[id]});
  }

 private:
  [[nodiscard]] int moved(int field) const { return field < evolving_ ? field : field + evolving_; }
  node_id or_zero(node_id id) { return id == no_node ? into_.constant(0) : id; }

  node_id raw_change(node field) {
    field.number = changes_of_fields_[field.number];
    return field.number < 0 ? no_node : into_.add(field);
  }

  /// The plan's walls hold fixed amounts, whose changes are 0.
  node_id extended(node_id change) {
    if (change == no_node || into_.facts(change).is_flat()) return change;
    wall_set around{.like = -1};
    bool differs = false;
    for (int side = 0; side < 2 * max_rank; ++side) {
      const boundary own = side % 2 == 0 ? sides_.low(side / 2) : sides_.high(side / 2);
      differs = differs || (stencil::has_amount(own) && own.amount != 0);
      around.sides[side / 2][side % 2] = {own.mode,
                                          stencil::has_amount(own) ? or_zero(no_node) : no_node};
    }
    return differs ? into_.bounded(change, around) : change;
  }

  void add_bounded(node_id id) {
    const node_id inside = source_[id].operands[0];
    wall_set around = source_.walls(source_[id].number);
    if (around.like >= 0) around.like = moved(around.like);
    wall_set changed = around;
    bool moves = change_[inside] != no_node;
    for (int side = 0; side < 2 * max_rank; ++side) {
      node_id& amount = around.sides[side / 2][side % 2].amount;
      if (amount == no_node) continue;
      moves = moves || change_[amount] != no_node;
      changed.sides[side / 2][side % 2].amount = or_zero(change_[amount]);
      amount = value_[amount];
    }
    value_[id] = into_.bounded(value_[inside], around);
    const bool is_moving_field =
        source_[inside].what == operation::field && change_[inside] != no_node;
    change_[id] = !moves ? no_node
                         : into_.bounded(is_moving_field ? raw_change(source_[inside])
                                                         : placed_change(inside),
                                         changed);
  }

  const graph& source_;
  graph& into_;
  const boundaries& sides_;
  int evolving_;
  std::vector<int> changes_of_fields_;
  std::map<node_id, node_id> value_;
  std::map<node_id, node_id> change_;
};

}  // namespace

formula_results tangent_of(const formula_results& given, std::uint64_t moving, int evolving,
                           const boundaries& sides) {
  if (2 * given.nodes.size() > stencil::max_fields)
    fail("stencil", "its derivative has more than ", stencil::max_fields, " results");
  formula_results made = given;
  made.source = {};
  tangent_builder builder(given.source, moving, evolving, sides, made.source);
  for (const node_id id : given.source.reachable(given.nodes)) builder.add(id);
  for (node_id& id : made.nodes) id = builder.value(id);
  for (const node_id id : given.nodes) made.nodes.push_back(builder.placed_change(id));
  return made;
}

}  // namespace gridwright::detail::formulas
