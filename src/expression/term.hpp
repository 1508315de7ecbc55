// Arithmetic on a graph's nodes, for the formulas that the library writes itself.
#pragma once

#include "expression/graph.hpp"

namespace gridwright::detail::formulas {

/// A product that is added is fused here, so that every compiler rounds it alike.
node_id sum_of(graph& into, node_id left, node_id right);
node_id negated(graph& into, node_id value);
/// A small whole power is multiplied out.
node_id power_of(graph& into, node_id base, node_id exponent);

struct term {
  [[nodiscard]] term number(double value) const { return {owner, owner->constant(value)}; }
  [[nodiscard]] term with(operation what) const { return {owner, owner->apply(what, {id})}; }
  [[nodiscard]] term with(operation what, term other) const {
    return {owner, owner->apply(what, {id, other.id})};
  }
  /// It is the condition.
  [[nodiscard]] term select(term if_true, term if_false) const {
    return {owner, owner->apply(operation::select, {id, if_true.id, if_false.id})};
  }

  term operator-() const { return {owner, negated(*owner, id)}; }
  term operator+(term other) const { return {owner, sum_of(*owner, id, other.id)}; }
  term operator-(term other) const { return *this + -other; }
  term operator*(term other) const { return with(operation::multiply, other); }
  term operator/(term other) const { return with(operation::divide, other); }
  term operator<(term other) const { return with(operation::less, other); }
  term operator<=(term other) const { return with(operation::less_equal, other); }
  term operator!=(term other) const { return with(operation::not_equal, other); }
  term operator&(term other) const { return with(operation::logical_and, other); }
  term operator|(term other) const { return with(operation::logical_or, other); }

  graph* owner;
  node_id id;
};

}  // namespace gridwright::detail::formulas
