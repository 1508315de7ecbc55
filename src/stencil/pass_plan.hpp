// What both devices' passes share.
#pragma once

#include <optional>

#include "gridwright/detail/time_loop.hpp"

namespace gridwright::detail::stencil {

/// The pass without its tiles.
template <class T>
pass_grid grid_of_pass(const stencil_problem<T>& problem, const pass_steps& steps);

/// Whether a problem's steps can be fused at all. Its rows must lie along memory, and its inputs
/// must agree on which axes wrap.
template <class T>
bool can_fuse(const stencil_problem<T>& problem);

}  // namespace gridwright::detail::stencil
