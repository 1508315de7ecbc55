#include "stencil/pass_plan.hpp"

#include <cstdlib>

namespace gridwright::detail::stencil {

template <class T>
pass_grid grid_of_pass(const stencil_problem<T>& problem, const pass_steps& steps) {
  pass_grid grid{
      .stored = problem.region,
      .computed = steps.computed,
      .steps = steps.count,
      .first_step = steps.first,
      .grids = {static_cast<unsigned>(problem.grids[0]), static_cast<unsigned>(problem.grids[1])}};
  for (int axis = 0; axis < 3; ++axis) {
    const axis_rule<T>& rule = problem.inputs[0].rule[axis];
    grid.size[axis] = rule.size;
    grid.wraps[axis] = has_edges(problem, axis, true);
    grid.holds_ghosts[axis] = rule.ghosts_present;
    grid.overlap[axis] = steps.count * radius_of(problem.reach, axis);
  }
  return grid;
}

template <class T>
bool can_fuse(const stencil_problem<T>& problem) {
  for (int axis = 0; axis < 3; ++axis) {
    if (has_edges(problem, axis, true) && has_edges(problem, axis, false)) return false;
    // An input with walls of its own, in a call whose sides leave cells out.
    if (has_edges(problem, axis, true) && !problem.inputs[0].rule[axis].ghosts_present &&
        problem.region.extent(axis) < problem.inputs[0].rule[axis].size) {
      return false;
    }
  }
  return problem.output_type == type_of<T>() && std::abs(problem.outputs[0].stride[2]) == 1;
}

template pass_grid grid_of_pass(const stencil_problem<float>&, const pass_steps&);
template pass_grid grid_of_pass(const stencil_problem<double>&, const pass_steps&);
template bool can_fuse(const stencil_problem<float>&);
template bool can_fuse(const stencil_problem<double>&);

}  // namespace gridwright::detail::stencil
