#include "expression/statements.hpp"

#include <algorithm>
#include <cmath>

namespace gridwright::detail::formulas {
namespace {

std::string literal(double value) {
  if (std::isnan(value)) return "__builtin_nan(\"\")";
  return std::isinf(value) ? code(value < 0 ? "-" : "", "__builtin_huge_val()") : code(value);
}

}  // namespace

offset kernel_request::in_kernel_axes(const offset& by) const {
  offset moved{};
  for (int axis = 0; axis < rank; ++axis) {
    moved[stencil::swapped_axis(stencil::kernel_axis(axis, rank), swapped)] = by[axis];
  }
  return moved;
}

stencil::halo kernel_request::reach_of(const pass_input& input) const {
  const offset low = in_kernel_axes(input.lowest), high = in_kernel_axes(input.highest);
  return {{-low[0], -low[1], -low[2]}, {high[0], high[1], high[2]}};
}

int operations_of(const pass& work) {
  int cost = 1;
  for (const node_id id : work.code.reachable(work.values))
    cost += is_pointwise(work.code[id].what) ? traits_of(work.code[id].what).cost : 0;
  return cost;
}

statement_writer::statement_writer(const kernel_request& request)
    : request_(request),
      nodes_(request.work.code),
      is_wide_(wide_nodes(nodes_, request.in_float, request.wide_parameters)) {}

bool statement_writer::has_wide_values() const { return std::ranges::count(is_wide_, true) > 0; }

std::string statement_writer::statements(
    const std::function<std::string(int, const offset&)>& read,
    const std::function<std::string(int, const std::string&)>& index) const {
  std::string text;
  for (const node_id id : nodes_.reachable(request_.work.values)) {
    const node& own = nodes_[id];
    std::string value;
    if (own.what == operation::constant) continue;
    if (own.what == operation::truth) {
      value = own.value() != 0 ? "number(0) == number(0)" : "number(0) != number(0)";
    } else if (own.what == operation::parameter &&
               std::ranges::count(request_.counting_parameters, own.number) > 0) {
      value = code(is_wide_[id] ? "" : "T", "(slots[", own.number, "].wide + double(step.value))");
    } else if (own.what == operation::parameter) {
      const bool is_narrow = request_.in_float && !is_wide_[id];
      value = code(is_wide_[id] ? "double" : "number", "(slots[", own.number,
                   is_narrow ? "].narrow)" : "].wide)");
    } else if (own.what == operation::field) {
      value = read(own.number, request_.in_kernel_axes(own.shift));
    } else if (own.what == operation::index && request_.work.origins[own.number].axis < 0) {
      value = code("number(*reinterpret_cast<const T*>(slots[",
                   request_.wide_parameters.size() + own.number, "].index))");
    } else if (own.what == operation::index) {
      const int axis = stencil::kernel_axis(request_.work.origins[own.number].axis, request_.rank);
      value = index(stencil::swapped_axis(axis, request_.swapped),
                    code("slots[", request_.wide_parameters.size() + own.number, "].index"));
    } else {
      value = applied(own);
    }
    text += code("    const auto v", id, " = ", value, ";\n");
  }
  return text;
}

std::string statement_writer::result(std::size_t which) const {
  return operand(request_.work.values[which], false);
}

std::string statement_writer::applied(const node& own) const {
  const bool in_double = std::ranges::any_of(
      own.operands, [this](node_id each) { return each != no_node && is_wide_[each]; });
  std::string text;
  const node_id* next = own.operands.data();
  for (const char c : traits_of(own.what).code) {
    c == '$' ? text += operand(*next++, in_double) : text += c;
  }
  return text;
}

std::string statement_writer::operand(node_id id, bool in_double) const {
  const char* cast = in_double ? "double(" : "number(";
  if (nodes_[id].what == operation::constant) return code(cast, literal(nodes_[id].value()), ")");
  if (nodes_.facts(id).is_condition || is_wide_[id] == in_double) return code("v", id);
  return code(cast, "v", id, ")");
}

}  // namespace gridwright::detail::formulas
