// The public handles, on the graph.
#include <algorithm>

#include "core/fail.hpp"
#include "expression/graph.hpp"
#include "stencil/prepare.hpp"
#include "stencil/scales.hpp"

namespace gridwright {
namespace detail::formulas {

std::shared_ptr<graph> graph_of(std::span<const expression> parts) {
  for (const expression& part : parts) {
    if (const handle& own = access::internals(part); own.owner) return own.owner;
  }
  return std::make_shared<graph>();
}

node_id node_in(graph& owner, const expression& part) {
  const handle& own = access::internals(part);
  if (!own.owner) return own.is_truth ? owner.truth(own.value != 0) : owner.constant(own.value);
  if (own.owner.get() != &owner) fail("formula", "an expression belongs to another formula");
  return own.node;
}

namespace {

expression handle_of(const std::shared_ptr<graph>& owner, node_id id) {
  const node& own = (*owner)[id];
  if (own.what > operation::truth) return expression(handle{owner, id});
  return expression(handle{nullptr, no_node, own.value(), own.what == operation::truth});
}

wall_set walls_of(graph& owner, const boundaries& given, const wall_options& options) {
  constexpr const char* name = "with_boundary";
  const boundaries sides = given.with_periodic(options.periodic);
  const auto [least_rank, flags] = access::internals(sides);
  // The grid's rank may not be settled yet.
  stencil::check_boundaries(name, sides, flags > 1 ? flags : max_rank, false);
  wall_set around{.like = -1, .least_rank = std::max(least_rank, flags > 1 ? flags : 0)};
  for (int axis = 0; axis < max_rank; ++axis) {
    for (const int side : {0, 1}) {
      const boundary own = side == 0 ? sides.low(axis) : sides.high(axis);
      if (own.mode == boundary::kind::interior) {
        fail(name, "boundary is interior on axis ", axis, ", expected one that gives values");
      }
      around.sides[axis][side] = {own.mode,
                                  stencil::has_amount(own) ? owner.constant(own.amount) : no_node};
    }
  }
  for (const auto& [axis, is_high, value] : options.values) {
    node_id* amount = axis < 0 || axis >= max_rank ? nullptr : &around.sides[axis][is_high].amount;
    if (amount == nullptr || *amount == no_node) {
      fail(name, "a value is given for a wall of axis ", axis,
           ", expected one whose boundary is constant, value or gradient");
    }
    *amount = owner.as_number(node_in(owner, value));
    around.least_rank = max(around.least_rank, axis + 1);
  }
  if (const auto& spacing = options.spacing) {
    const int count = spacing->count() == 1 ? max_rank : spacing->count();
    stencil::check_spacing(name, *spacing, count);
    for (int axis = 0; axis < count; ++axis) around.spacing[axis] = (*spacing)[axis];
  }
  if (options.like) {
    around.like = owner.field_under(node_in(owner, *options.like));
    if (around.like < 0) fail<kind_error>(name, "like is no field, expected one");
  }
  return around;
}

}  // namespace
}  // namespace detail::formulas

using detail::formulas::graph_of;
using detail::formulas::handle_of;
using detail::formulas::node_id;
using detail::formulas::operation;

expression expression::shifted(std::span<const int> offsets) const {
  const auto owner = graph_of({this, 1});
  return handle_of(owner, owner->shifted(node_in(*owner, *this), offsets));
}

expression expression::call(std::string_view function, const std::vector<expression>& operands) {
  const auto owner = graph_of(operands);
  std::vector<node_id> nodes;
  nodes.reserve(operands.size());
  for (const expression& each : operands) nodes.push_back(node_in(*owner, each));
  return handle_of(owner, call_function(*owner, function, nodes));
}

bool expression::has_function(std::string_view function) {
  return detail::formulas::is_function(function);
}

formula::formula(int rank) : graph_(std::make_shared<detail::formulas::graph>()) {
  if (rank < 0 || rank > max_rank) detail::fail("formula", "rank is ", rank, ", expected 0 to 3");
  graph_->rank = rank;
}

expression formula::field() {
  if (graph_->field_count == most_fields) {
    detail::fail("formula", "it has more than ", most_fields, " fields");
  }
  return handle_of(graph_,
                   graph_->add({.what = operation::field, .number = graph_->field_count++}));
}

expression formula::parameter() {
  return handle_of(
      graph_, graph_->add({.what = operation::parameter, .number = graph_->parameter_count++}));
}

expression formula::index(int axis) {
  return handle_of(graph_, graph_->add({.what = operation::index, .number = axis}));
}

expression formula::parse(std::string_view text, const formula_names& names) {
  detail::formulas::node_names nodes;
  for (const auto& [name, meaning] : names) nodes.emplace(name, node_in(*graph_, meaning));
  return handle_of(graph_, parse_text(*graph_, text, nodes));
}

int formula::rank() const { return graph_->rank; }

expression with_boundary(const expression& inside, const boundaries& sides,
                         const wall_options& options) {
  std::vector<expression> parts{inside};
  for (const wall_value& each : options.values) parts.push_back(each.value);
  if (options.like) parts.push_back(*options.like);
  if (std::ranges::none_of(parts, [](const expression& each) {
        return detail::access::internals(each).owner != nullptr;
      })) {
    detail::fail("with_boundary", "the expression is a constant, expected like to name a field");
  }
  const auto owner = graph_of(parts);
  const node_id id = node_in(*owner, inside);
  return handle_of(owner, owner->bounded(id, detail::formulas::walls_of(*owner, sides, options)));
}

expression differentiate(const expression& value, const expression& variable) {
  const auto owner = graph_of(std::array{variable, value});
  const node_id id = node_in(*owner, value);
  return handle_of(owner, derivative_of(*owner, id, node_in(*owner, variable)));
}

expression substitute(const expression& value, const std::vector<expression>& fields,
                      const std::vector<expression>& parameters) {
  const detail::formulas::handle& root = detail::access::internals(value);
  if (!root.owner) return value;
  const detail::formulas::graph& source = *root.owner;
  if (std::ssize(fields) != source.field_count ||
      std::ssize(parameters) != source.parameter_count) {
    detail::fail("substitute", "there are ", fields.size(), " fields and ", parameters.size(),
                 " parameters, expected ", source.field_count, " and ", source.parameter_count);
  }
  std::vector<expression> all = fields;
  all.insert(all.end(), parameters.begin(), parameters.end());
  const auto owner = graph_of(all);
  std::map<node_id, node_id> made{{detail::formulas::no_node, detail::formulas::no_node}};
  for (const node_id id : source.reachable({&root.node, 1})) {
    const detail::formulas::node own = source[id];
    const auto [a, b, c] = own.operands;
    if (own.what <= operation::truth) {
      made[id] = owner->add(own);
    } else if (own.what == operation::field || own.what == operation::parameter) {
      made[id] = node_in(*owner, (own.what == operation::field ? fields : parameters)[own.number]);
    } else if (is_pointwise(own.what)) {
      made[id] = owner->apply(own.what, {made[a], made[b], made[c]});
    } else {
      detail::fail("substitute", "the expression has a shift, an index or walls, ",
                   "expected one of the values at a single cell");
    }
  }
  return handle_of(owner, made[root.node]);
}

bool depends_on(const expression& value, const expression& variable) {
  const auto owner = graph_of(std::array{variable, value});
  const node_id id = node_in(*owner, value);
  return std::ranges::binary_search(owner->reachable({&id, 1}), node_in(*owner, variable));
}

std::optional<double> constant_of(const expression& value) {
  const detail::formulas::handle& own = detail::access::internals(value);
  return own.owner ? std::nullopt : std::optional(own.value);
}

double evaluate(const expression& value, std::span<const double> parameters) {
  const auto owner = graph_of({&value, 1});
  const node_id id = node_in(*owner, value);
  if (!owner->facts(id).is_uniform()) {
    detail::fail("evaluate", "the expression varies over a grid, expected one of parameters alone");
  }
  if (owner->parameter_count > std::ssize(parameters)) {
    detail::fail("evaluate", "there are ", parameters.size(), " parameters, expected ",
                 owner->parameter_count);
  }
  return owner->value_of(id, parameters);
}

}  // namespace gridwright
