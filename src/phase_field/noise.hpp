// Thermal noise, as a forcing that is constant over a step.
//
// A conserved field has a random flux across each face that can be crossed, and any other a random
// rate in each cell. Their variance is 2 kT M / (cell volume * step). A number depends on the seed,
// the step, the field and the face or the cell alone. A step that left the formulas' domain is
// tried again with other numbers, which keeps the fields within it.
#pragma once

#include "phase_field/stepper.hpp"

namespace gridwright::phase_field::detail {

template <class T>
class thermal_noise {
 public:
  explicit thermal_noise(levels<T>& arrays) : arrays_(arrays), mobilities_(plan_mobilities()) {}

  /// Fills a level's own cells. It overwrites the next level.
  void force(const progress& state, const step_request& request, level<T>& forcing);

 private:
  /// They are -1 outside the mask.
  formula_plan<T> plan_mobilities() {
    equations grid = arrays_.new_equations();
    const expressions u = grid.level();
    expressions results;
    for (int i = 0; i < std::ssize(u); ++i)
      results.push_back(grid.as_result(grid.inside(grid.mobility(i, u), -1)));
    return arrays_.plan(results, {&arrays_.current});
  }

  levels<T>& arrays_;
  formula_plan<T> mobilities_;
};

}  // namespace gridwright::phase_field::detail
