// What both devices' passes share.
#pragma once

#include <algorithm>

#include <optional>

#include "gridwright/detail/time_loop.hpp"

namespace gridwright::detail::stencil {

/// An input that is not read along an axis has no say in it.
template <class T>
bool has_edges(const stencil_problem<T>& problem, int axis, bool periodic) {
  return std::ranges::any_of(problem.inputs, [&](const field<T>& input) {
    return radius_of(input.reach, axis) > 0 &&
           (input.rule[axis].low_mode == boundary_kind::wrap) == periodic;
  });
}

/// The pass without its tiles.
template <class T>
pass_grid grid_of_pass(const stencil_problem<T>& problem, const pass_steps& steps);

/// Whether a problem's steps can be fused at all. Its rows must lie along memory, and its inputs
/// must agree on which axes wrap.
template <class T>
bool can_fuse(const stencil_problem<T>& problem);

}  // namespace gridwright::detail::stencil
