#include "expression/operations.hpp"

#include <cmath>
#include <iterator>

namespace gridwright::detail::formulas {
namespace {

#define GRIDWRIGHT_VALUE(formula) [](const double* x) -> double { return formula; }
#define GRIDWRIGHT_FUNCTION_1(name, in_c, cost) \
  {#name, #in_c "($)", 1, 0, false, cost, GRIDWRIGHT_VALUE(std::in_c(x[0]))},
#define GRIDWRIGHT_FUNCTION_2(name, in_c, cost) \
  {#name, #in_c "($, $)", 2, 0, false, cost, GRIDWRIGHT_VALUE(std::in_c(x[0], x[1]))},
#define GRIDWRIGHT_TRAITS(name, in_c, operands, cost) \
  GRIDWRIGHT_FUNCTION_##operands(name, in_c, cost)

/// In the order of the enumeration.
constexpr operation_traits pointwise_traits[] = {
    {"as_number", "$ ? number(1) : number(0)", 1, 1, false, 1, GRIDWRIGHT_VALUE(x[0])},
    {"as_mask", "$ != 0", 1, 0, true, 1, GRIDWRIGHT_VALUE(x[0] != 0)},
    {"positive", "$", 1, 0, false, 0, GRIDWRIGHT_VALUE(x[0])},
    {"negative", "-$", 1, 0, false, 0, GRIDWRIGHT_VALUE(-x[0])},
    {"add", "$ + $", 2, 0, false, 1, GRIDWRIGHT_VALUE(x[0] + x[1])},
    {"multiply", "$ * $", 2, 0, false, 1, GRIDWRIGHT_VALUE(x[0] * x[1])},
    {"multiply_add", "fma($, $, $)", 3, 0, false, 1, GRIDWRIGHT_VALUE(std::fma(x[0], x[1], x[2]))},
    {"divide", "$ / $", 2, 0, false, 4, GRIDWRIGHT_VALUE(x[0] / x[1])},
    {"less", "$ < $", 2, 0, true, 1, GRIDWRIGHT_VALUE(x[0] < x[1])},
    {"less_equal", "$ <= $", 2, 0, true, 1, GRIDWRIGHT_VALUE(x[0] <= x[1])},
    {"equal", "$ == $", 2, 0, true, 1, GRIDWRIGHT_VALUE(x[0] == x[1])},
    {"not_equal", "$ != $", 2, 0, true, 1, GRIDWRIGHT_VALUE(x[0] != x[1])},
    {"logical_not", "!$", 1, 1, true, 1, GRIDWRIGHT_VALUE(x[0] == 0)},
    {"logical_and", "$ & $", 2, 2, true, 1, GRIDWRIGHT_VALUE(x[0] != 0 && x[1] != 0)},
    {"logical_or", "$ | $", 2, 2, true, 1, GRIDWRIGHT_VALUE(x[0] != 0 || x[1] != 0)},
    {"logical_xor", "$ ^ $", 2, 2, true, 1, GRIDWRIGHT_VALUE(x[0] != x[1])},
    {"select", "$ ? $ : $", 3, 1, false, 1, GRIDWRIGHT_VALUE(x[0] != 0 ? x[1] : x[2])},
    GRIDWRIGHT_LIBRARY_FUNCTIONS(GRIDWRIGHT_TRAITS)};

constexpr int first_pointwise = static_cast<int>(operation::as_number);
static_assert(first_pointwise + std::ssize(pointwise_traits) ==
              static_cast<int>(operation::pow) + 1);

}  // namespace

const operation_traits& traits_of(operation what) {
  return pointwise_traits[static_cast<int>(what) - first_pointwise];
}

std::optional<operation> library_function(std::string_view name) {
  for (int i = static_cast<int>(operation::fabs); i <= static_cast<int>(operation::pow); ++i) {
    const operation_traits& traits = traits_of(static_cast<operation>(i));
    if (name == traits.name || name == traits.code.substr(0, traits.code.find('('))) {
      return static_cast<operation>(i);
    }
  }
  return std::nullopt;
}

}  // namespace gridwright::detail::formulas
