// A formula's derivatives with respect to its arrays, as other formulas.
#pragma once

#include "expression/layout.hpp"

namespace gridwright::detail::formulas {

/// Forward mode. The results are the formula's own, and then their changes. The fields are the
/// first `evolving` ones, their changes, the other fields, and the changes of those that have a bit
/// in `moving`. So the tangent of a time loop's step is one too. `sides` are the plan's.
formula_results tangent_of(const formula_results& given, std::uint64_t moving, int evolving,
                           const boundaries& sides);

/// What one of an adjoint's fields holds.
struct adjoint_field {
  enum class kind { input, face, zeros, cotangent, sum };

  kind what;
  int number;  ///< of the input, the result or the sum
  shape extents;
  int wall_axis = -1;  ///< of a face, among the grid's
};

/// The cotangent of an array that the formula extends. It is computed at that array's ghosts too,
/// and what they hold is then folded back onto the cells that they came from.
struct adjoint_sum {
  node_id value;
  shape extents;
  boundaries sides;
  int round;   ///< it reads those of earlier rounds
  int source;  ///< the field whose cotangent it is, or -1 for an expression's
};

/// Reverse mode. Each result's cotangent is 0 beyond the grid, a shift sends it the opposite way,
/// and the chain rule reads the fields as their walls extend them.
struct adjoint_formula {
  /// In a time loop's step, the sum of a field that does not evolve adds to what it holds, at its
  /// ghosts too.
  adjoint_formula(const shaped_formula& forward, std::uint64_t wanted, const boundaries& sides,
                  bool is_step);

  graph source;
  std::vector<adjoint_field> fields;
  std::vector<adjoint_sum> sums;
  std::uint64_t running_sums = 0;  ///< a bit for each field that is such a sum
  /// The ghosts that the sums have, by the grid's axes.
  stencil::halo beyond{};
  /// The plan's, for this formula.
  boundaries sides;
};

}  // namespace gridwright::detail::formulas
