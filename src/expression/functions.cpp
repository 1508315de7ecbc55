// NumPy's functions, in terms of the graph's operations.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "expression/term.hpp"

namespace gridwright::detail::formulas {

node_id sum_of(graph& into, node_id left, node_id right) {
  for (const auto& [product, other] : {std::pair(right, left), std::pair(left, right)}) {
    if (const node own = into[product]; own.what == operation::multiply) {
      return into.apply(operation::multiply_add, {own.operands[0], own.operands[1], other});
    }
  }
  return into.apply(operation::add, {left, right});
}

node_id negated(graph& into, node_id value) {
  // A product stays one, so that subtracting it is fused too. The sign changes no other bit.
  const node own = into[value];
  if (own.what != operation::multiply) return into.apply(operation::negative, {value});
  return into.apply(operation::multiply,
                    {into.apply(operation::negative, {own.operands[0]}), own.operands[1]});
}

node_id power_of(graph& into, node_id base, node_id exponent) {
  constexpr double most_multiplied = 64;
  const double times = into[exponent].value();
  if (into[exponent].what != operation::constant || into[base].what == operation::constant ||
      (times != 0.5 && (times != std::trunc(times) || std::abs(times) > most_multiplied))) {
    return into.apply(operation::pow, {base, exponent});
  }
  const auto to_the = [&](double lower) { return power_of(into, base, into.constant(lower)); };
  if (times == 0.5) return into.apply(operation::sqrt, {base});
  if (times < 0) return into.apply(operation::divide, {into.constant(1), to_the(-times)});
  if (times == 0) return into.constant(1);
  if (times == 1) return into.apply(operation::positive, {base});
  if (std::fmod(times, 2) == 1) return into.apply(operation::multiply, {to_the(times - 1), base});
  const node_id root = to_the(times / 2);
  return into.apply(operation::multiply, {root, root});
}

namespace {

// Both give NaN if either value is one.
term least_of(term a, term b) { return ((a < b) | (a != a)).select(a, b); }
term greatest_of(term a, term b) { return ((b < a) | (a != a)).select(a, b); }

/// Whether C's remainder, which has the dividend's sign, must move by the divisor to have its sign.
term has_wrong_sign(term rest, term divisor) {
  const term zero = rest.number(0);
  return (rest != zero) & (rest < zero).with(operation::logical_xor, divisor < zero);
}

term remainder_of(term a, term b) {
  const term rest = a.with(operation::fmod, b);
  return has_wrong_sign(rest, b).select(rest + b, rest.with(operation::copysign, b));
}

/// It goes with the remainder: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10.
term floor_of_quotient(term a, term b) {
  const term rest = a.with(operation::fmod, b);
  const term whole = ((a - rest) / b).with(operation::rint) - has_wrong_sign(rest, b);
  return (b != a.number(0)).select(whole, a / b);
}

struct composed_function {
  std::string_view name;
  int operands;
  term (*make)(term a, term b, term c);
};

template <operation What>
term directly(term a, term b, term c) {
  return {a.owner, a.owner->apply(What, {a.id, b.id, c.id})};
}

constexpr composed_function composed_functions[] = {
    {"positive", 1, directly<operation::positive>},
    {"negative", 1, [](term a, term, term) { return -a; }},
    {"add", 2, [](term a, term b, term) { return a + b; }},
    {"subtract", 2, [](term a, term b, term) { return a - b; }},
    {"multiply", 2, directly<operation::multiply>},
    {"divide", 2, directly<operation::divide>},
    {"remainder", 2, [](term a, term b, term) { return remainder_of(a, b); }},
    {"floor_divide", 2, [](term a, term b, term) { return floor_of_quotient(a, b); }},
    {"power", 2,
     [](term a, term b, term) {
       return term{a.owner, power_of(*a.owner, a.id, b.id)};
     }},
    {"square", 1, [](term a, term, term) { return a * a; }},
    {"reciprocal", 1, [](term a, term, term) { return a.number(1) / a; }},
    {"absolute", 1, directly<operation::fabs>},
    {"sign", 1,
     [](term a, term, term) { return (a != a).select(a, (a.number(0) < a) - (a < a.number(0))); }},
    {"minimum", 2, [](term a, term b, term) { return least_of(a, b); }},
    {"maximum", 2, [](term a, term b, term) { return greatest_of(a, b); }},
    {"clip", 3, [](term a, term b, term c) { return least_of(greatest_of(a, b), c); }},
    {"where", 3, directly<operation::select>},
    {"less", 2, directly<operation::less>},
    {"less_equal", 2, directly<operation::less_equal>},
    {"greater", 2, [](term a, term b, term) { return b < a; }},
    {"greater_equal", 2, [](term a, term b, term) { return b <= a; }},
    {"equal", 2, directly<operation::equal>},
    {"not_equal", 2, directly<operation::not_equal>},
    {"isnan", 1, [](term a, term, term) { return a != a; }},
    {"isfinite", 1,
     [](term a, term, term) { return a.with(operation::fabs) < a.number(HUGE_VAL); }},
    {"logical_not", 1, directly<operation::logical_not>},
    {"logical_and", 2, directly<operation::logical_and>},
    {"logical_or", 2, directly<operation::logical_or>},
    {"logical_xor", 2, directly<operation::logical_xor>}};

const composed_function* composed_function_named(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> other_names[] = {
      {"abs", "absolute"},
      {"min", "minimum"},
      {"max", "maximum"},
      {"mod", "remainder"},
      {"pow", "power"},
      {"invert", "logical_not"},
      {"bitwise_or", "logical_or"},
      {"bitwise_and", "logical_and"},
      {"bitwise_xor", "logical_xor"}};
  for (const auto& [other, own] : other_names) name = name == other ? own : name;
  const auto* found = std::ranges::find(composed_functions, name, &composed_function::name);
  return found == std::end(composed_functions) ? nullptr : found;
}

}  // namespace

bool is_function(std::string_view name) {
  return composed_function_named(name) != nullptr || library_function(name).has_value();
}

node_id call_function(graph& into, std::string_view name, std::span<const node_id> operands) {
  const auto check_count = [&](int expected) {
    if (std::ssize(operands) == expected) return;
    fail<kind_error>("formula", name, " has ", operands.size(), " arguments, expected ", expected);
  };
  if (const composed_function* composed = composed_function_named(name)) {
    check_count(composed->operands);
    const auto operand = [&](int i) {
      return term{&into, i < composed->operands ? operands[i] : no_node};
    };
    return composed->make(operand(0), operand(1), operand(2)).id;
  }
  const std::optional<operation> what = library_function(name);
  if (!what) fail("formula", "there is no function named '", name, "'");
  check_count(traits_of(*what).operands);
  return into.apply(*what, operands);
}

}  // namespace gridwright::detail::formulas
