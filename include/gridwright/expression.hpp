// Formulas that are built at run time, from operators or from text. Link `gridwright::expression`.
#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gridwright/boundary.hpp"
#include "gridwright/error.hpp"

namespace gridwright {
namespace detail::formulas {

class graph;

/// A node of a graph, or a constant, which needs none.
struct handle {
  std::shared_ptr<graph> owner;
  int node = -1;
  double value = 0;
  bool is_truth = false;
};

}  // namespace detail::formulas

/// A number or a condition at every cell of a grid. It is a light handle to a part of a `formula`.
///
/// `a * b + c` is a fused multiply-add, rounded once. A condition counts as 0 or 1 in arithmetic. A
/// field may stand for a condition, as a mask: it holds where the field is not 0.
class expression {
 public:
  /// A constant, which fits into any formula.
  template <class Number>
  requires std::is_arithmetic_v<Number> expression(Number value)
      : handle_{nullptr, -1, static_cast<double>(value), std::same_as<Number, bool>} {}

  explicit expression(detail::formulas::handle part) : handle_(std::move(part)) {}

  /// The expression as it is at a neighbour, on the inputs as their boundaries extend them. There
  /// is one offset for each of the grid's axes.
  [[nodiscard]] expression shifted(std::span<const int> offsets) const;

  template <std::convertible_to<int>... Offset>
  expression operator()(Offset... offsets) const {
    return shifted(std::array{static_cast<int>(offsets)...});
  }

  /// Applies a function that is named as in NumPy, such as "tanh", "clip" or "floor_divide".
  static expression call(std::string_view function, const std::vector<expression>& operands);

  /// Whether `call` knows that name.
  static bool has_function(std::string_view function);

#define GRIDWRIGHT_UNARY(spelling, name) \
  friend expression spelling(const expression& a) { return call(#name, {a}); }
#define GRIDWRIGHT_BINARY(spelling, name)                                \
  friend expression spelling(const expression& a, const expression& b) { \
    return call(#name, {a, b});                                          \
  }
  GRIDWRIGHT_UNARY(operator-, negative)
  GRIDWRIGHT_UNARY(operator!, logical_not)
  GRIDWRIGHT_UNARY(abs, absolute)
  GRIDWRIGHT_UNARY(sqrt, sqrt)
  GRIDWRIGHT_UNARY(exp, exp)
  GRIDWRIGHT_UNARY(log, log)
  GRIDWRIGHT_UNARY(sin, sin)
  GRIDWRIGHT_UNARY(cos, cos)
  GRIDWRIGHT_UNARY(tanh, tanh)
  GRIDWRIGHT_BINARY(operator+, add)
  GRIDWRIGHT_BINARY(operator-, subtract)
  GRIDWRIGHT_BINARY(operator*, multiply)
  GRIDWRIGHT_BINARY(operator/, divide)
  GRIDWRIGHT_BINARY(operator%, remainder)
  GRIDWRIGHT_BINARY(operator<, less)
  GRIDWRIGHT_BINARY(operator<=, less_equal)
  GRIDWRIGHT_BINARY(operator>, greater)
  GRIDWRIGHT_BINARY(operator>=, greater_equal)
  GRIDWRIGHT_BINARY(operator==, equal)
  GRIDWRIGHT_BINARY(operator!=, not_equal)
  GRIDWRIGHT_BINARY(operator&&, logical_and)
  GRIDWRIGHT_BINARY(operator||, logical_or)
  GRIDWRIGHT_BINARY(pow, power)
#undef GRIDWRIGHT_UNARY
#undef GRIDWRIGHT_BINARY

  /// Both values are computed.
  friend expression where(const expression& condition, const expression& if_true,
                          const expression& if_false) {
    return call("where", {condition, if_true, if_false});
  }

 private:
  friend struct detail::access;

  [[nodiscard]] const detail::formulas::handle& internals() const { return handle_; }

  detail::formulas::handle handle_;
};

/// The meanings of the names in a formula's text.
using formula_names = std::map<std::string, expression, std::less<>>;

/// The variables of some expressions, and the graph in which they share their common parts. One
/// thread at a time may build on it. A copy is another handle to the same graph.
class formula {
 public:
  static constexpr int most_fields = 64;
  static constexpr int most_operations = 1 << 18;
  /// The most bytes of a text, and how deeply its brackets, signs and powers may nest.
  static constexpr int most_text = 1 << 16;
  static constexpr int most_depth = 200;

  /// The rank is the number of the grid's axes. If it is 0, the first shift settles it.
  explicit formula(int rank = 0);

  /// A new array. A plan takes its inputs in the order in which they were made.
  expression field();

  /// A new number, which may change from run to run.
  expression parameter();

  /// The cell's position along one of the grid's axes. A negative axis counts from the end.
  expression index(int axis);

  /// Reads a formula that is written as in Python, with `^` for `**` too. Besides the names it
  /// knows `pi`. An `argument_error` gives the position of what is wrong.
  expression parse(std::string_view text, const formula_names& names);

  [[nodiscard]] int rank() const;

 private:
  std::shared_ptr<detail::formulas::graph> graph_;
};

/// The value that one wall holds, in place of its `boundary::amount`.
struct wall_value {
  int axis;
  bool is_high;
  /// It is evaluated at the cells that touch the wall. An array in it may cover that face alone.
  expression value;
};

struct wall_options {
  std::vector<wall_value> values = {};
  /// On a staggered grid, the field whose extents the expression has, if its reads leave that open.
  std::optional<expression> like = {};
  /// For `boundary::gradient`, if it is not the plan's.
  std::optional<per_axis<double>> spacing = {};
  /// The axes that wrap round, whatever the sides say of them.
  per_axis<bool> periodic = false;
};

/// A field or an expression with walls of its own: beyond the grid, its own values are extended.
expression with_boundary(const expression& inside, const boundaries& sides,
                         const wall_options& options = {});

/// The partial derivative with respect to a parameter, or to a field at one offset. Conditions and
/// steps count as constant. Throws if the variable lies under a `with_boundary`.
expression differentiate(const expression& value, const expression& variable);

/// The value, in double, of an expression of parameters alone.
double evaluate(const expression& value, std::span<const double> parameters = {});

/// The same expression of other values, which may belong to another formula: one for each of its
/// own formula's fields and parameters. Throws if it has a shift, an index or walls.
expression substitute(const expression& value, const std::vector<expression>& fields,
                      const std::vector<expression>& parameters = {});

/// Whether a field or a parameter is among what an expression is computed from.
bool depends_on(const expression& value, const expression& variable);

/// The value of a constant, and nothing for any other expression.
std::optional<double> constant_of(const expression& value);

/// A formula's compiler is missing, or failed.
class compile_error : public error {
 public:
  using error::error;
};

}  // namespace gridwright
