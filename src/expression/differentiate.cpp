// Forward differentiation. A derivative that is 0 by its form has no node, so it costs nothing and
// never multiplies an infinity.
#include <algorithm>
#include <numbers>

#include "core/fail.hpp"
#include "expression/term.hpp"

namespace gridwright::detail::formulas {
namespace {

using op = operation;

/// The slope of y = what(a, b) along one operand, or nothing where it is 0 almost everywhere.
std::optional<term> slope_of(op what, int operand, term y, term a, term b) {
  const term one = y.number(1);
  const bool is_first = operand == 0;
  const auto root = [](term x) { return x.with(op::sqrt); };
  const auto bell = [&] {
    return y.number(2 * std::numbers::inv_sqrtpi) * (-(a * a)).with(op::exp);
  };
  // clang-format off
  switch (what) {
    case op::positive: case op::add: return one;
    case op::negative: return -one;
    case op::multiply: return is_first ? b : a;
    case op::multiply_add: return operand == 2 ? one : is_first ? b : a;
    case op::divide: return is_first ? one / b : -y / b;
    case op::fabs: return (y.number(0) < a) - (a < y.number(0));
    case op::sqrt: return y.number(0.5) / y;
    case op::cbrt: return one / (y.number(3) * y * y);
    case op::exp: return y;
    case op::exp2: return y.number(std::numbers::ln2) * y;
    case op::expm1: return a.with(op::exp);
    case op::log: return one / a;
    case op::log1p: return one / (one + a);
    case op::log2: return y.number(std::numbers::log2e) / a;
    case op::log10: return y.number(std::numbers::log10e) / a;
    case op::sin: return a.with(op::cos);
    case op::cos: return -a.with(op::sin);
    case op::tan: return one + y * y;
    case op::arcsin: return one / root(one - a * a);
    case op::arccos: return -one / root(one - a * a);
    case op::arctan: return one / (one + a * a);
    case op::sinh: return a.with(op::cosh);
    case op::cosh: return a.with(op::sinh);
    case op::tanh: return one - y * y;
    case op::arcsinh: return one / a.with(op::hypot, one);
    case op::arccosh: return one / (root(a - one) * root(a + one));
    case op::arctanh: return one / (one - a * a);
    case op::erf: return bell();
    case op::erfc: return -bell();
    case op::arctan2: return (is_first ? b : -a) / (a * a + b * b);
    case op::hypot: return (is_first ? a : b) / y;
    case op::fmod: return is_first ? one : ((y - a) / b).with(op::rint);
    case op::copysign:
      if (!is_first) return std::nullopt;
      return one.with(op::copysign, a) * one.with(op::copysign, b);
    case op::pow:
      if (is_first) return b * term{y.owner, power_of(*y.owner, a.id, (b - one).id)};
      return (y != y.number(0)).select(y * a.with(op::log), y);
    default: return std::nullopt;
  }
  // clang-format on
}

/// Whether the node multiplies one operand by its own logarithm, which is this operand.
bool is_entropy(const graph& source, const node& own, int operand) {
  return (own.what == op::multiply || own.what == op::multiply_add) && operand < 2 &&
         source[own.operands[operand]].what == op::log &&
         source[own.operands[operand]].operands[0] == own.operands[1 - operand];
}

/// The chain rule at one node, given its operands' derivatives.
node_id chained(graph& into, const placed_node& at, std::span<const node_id> changes) {
  const node own = into[at.first];
  if (own.what == op::shift) return changes[0];
  if (std::ranges::count(changes, no_node) == std::ssize(changes)) return no_node;
  const auto here = [&](node_id id) {
    return term{&into, id == no_node ? id : into.shifted(id, at.second)};
  };
  const term y = here(at.first);
  if (own.what == op::select) {
    const auto change = [&](int i) {
      return changes[i] == no_node ? y.number(0) : term{&into, changes[i]};
    };
    return here(own.operands[0]).select(change(1), change(2)).id;
  }
  const node_id one = into.constant(1);
  node_id total = no_node;
  for (int i = 0; i < std::ssize(changes); ++i) {
    if (changes[i] == no_node) continue;
    const auto slope = slope_of(own.what, i, y, here(own.operands[0]), here(own.operands[1]));
    if (!slope) continue;
    const bool cancels = is_entropy(into, own, i) && changes[1 - i] != no_node;
    const node_id part = cancels             ? changes[1 - i]  // a times da / a
                         : slope->id == one  ? changes[i]
                         : changes[i] == one ? slope->id
                                             : into.apply(op::multiply, {slope->id, changes[i]});
    total = total == no_node ? part : sum_of(into, total, part);
  }
  return total;
}

}  // namespace

node_id chain_rule(graph& into, node_id id, std::span<const node_id> changes) {
  return chained(into, {id, {}}, changes);
}

node_id derivative_of(graph& into, node_id value, node_id variable) {
  const node named = into[variable];
  const placed_node target{named.what == op::shift ? named.operands[0] : variable, named.shift};
  if (into.field_under(target.first) < 0 && into[target.first].what != op::parameter) {
    fail("differentiate", "the variable is a constant or a compound expression, ",
         "expected a parameter, or a field at some offset");
  }
  std::map<placed_node, node_id> made;
  const node_id found = rebuild(
      into, made, {value, {}}, [&](const placed_node& at) { return placed_operands(into, at); },
      [&](const placed_node& at, std::span<const node_id> changes) {
        if (made.size() >= formula::most_operations) {
          fail("differentiate", "the shifts make more than ", made.size(), " operations");
        }
        if (at == target) return into.constant(1);
        if (into[at.first].what == op::bounded &&
            std::ranges::binary_search(into.reachable({&at.first, 1}), target.first)) {
          fail("differentiate", "the variable lies under with_boundary, ",
               "where the derivative differs near the walls");
        }
        return chained(into, at, changes);
      });
  return found == no_node ? into.constant(0) : found;
}

}  // namespace gridwright::detail::formulas
