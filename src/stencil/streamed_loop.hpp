// A time loop on host arrays that pass through the GPU, with many steps in each trip.
#pragma once

#include "gridwright/detail/time_loop.hpp"

namespace gridwright::detail::stencil {

/// `whole` is the problem of the call's own arrays. It throws if no slab fits under the cap.
template <class T>
int steps_in_a_trip(const loop_call& call, const stencil_problem<T>& whole);

/// Takes one trip, and waits.
template <class T>
void stream_steps(const loop_call& call, step_kernel<T>& kernel, const stencil_problem<T>& whole,
                  const pass_steps& steps);

}  // namespace gridwright::detail::stencil
