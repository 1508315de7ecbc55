// The operations that a graph's nodes have. Other functions are composed of these.
#pragma once

#include <optional>
#include <string_view>

namespace gridwright::detail::formulas {

// X(NumPy's name, C's, operands, cost). A cost counts additions.
#define GRIDWRIGHT_LIBRARY_FUNCTIONS(X) \
  X(fabs, fabs, 1, 1)                   \
  X(floor, floor, 1, 1)                 \
  X(ceil, ceil, 1, 1)                   \
  X(trunc, trunc, 1, 1)                 \
  X(rint, rint, 1, 1)                   \
  X(sqrt, sqrt, 1, 4)                   \
  X(cbrt, cbrt, 1, 20)                  \
  X(exp, exp, 1, 20)                    \
  X(exp2, exp2, 1, 20)                  \
  X(expm1, expm1, 1, 20)                \
  X(log, log, 1, 20)                    \
  X(log1p, log1p, 1, 20)                \
  X(log2, log2, 1, 20)                  \
  X(log10, log10, 1, 20)                \
  X(sin, sin, 1, 20)                    \
  X(cos, cos, 1, 20)                    \
  X(tan, tan, 1, 20)                    \
  X(arcsin, asin, 1, 20)                \
  X(arccos, acos, 1, 20)                \
  X(arctan, atan, 1, 20)                \
  X(sinh, sinh, 1, 20)                  \
  X(cosh, cosh, 1, 20)                  \
  X(tanh, tanh, 1, 20)                  \
  X(arcsinh, asinh, 1, 20)              \
  X(arccosh, acosh, 1, 20)              \
  X(arctanh, atanh, 1, 20)              \
  X(erf, erf, 1, 20)                    \
  X(erfc, erfc, 1, 20)                  \
  X(copysign, copysign, 2, 1)           \
  X(arctan2, atan2, 2, 20)              \
  X(hypot, hypot, 2, 20)                \
  X(fmod, fmod, 2, 20)                  \
  X(pow, pow, 2, 40)

enum class operation {
  constant,
  truth,  ///< a constant condition
  parameter,
  field,
  index,
  shift,
  bounded,  ///< its operand, with walls of its own
  // From here on, a node depends on its operands' values at the cell alone.
  as_number,
  as_mask,
  positive,
  negative,
  add,
  multiply,
  multiply_add,
  divide,
  less,
  less_equal,
  equal,
  not_equal,
  logical_not,
  logical_and,
  logical_or,
  logical_xor,
  select,
#define GRIDWRIGHT_ENUMERATOR(name, in_c, operands, cost) name,
  GRIDWRIGHT_LIBRARY_FUNCTIONS(GRIDWRIGHT_ENUMERATOR)
#undef GRIDWRIGHT_ENUMERATOR
};

struct operation_traits {
  std::string_view name;
  /// In C++, with $ for each operand in turn.
  std::string_view code;
  int operands;
  /// So many of the first operands are conditions.
  int conditions;
  bool gives_condition;
  int cost;
  /// A condition is 0 or 1.
  double (*value)(const double* operands);
};

inline bool is_pointwise(operation what) { return what >= operation::as_number; }

/// The operation must be pointwise.
const operation_traits& traits_of(operation what);

/// A library function, by NumPy's name or C's.
std::optional<operation> library_function(std::string_view name);

}  // namespace gridwright::detail::formulas
