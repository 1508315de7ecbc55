// What the solvers' variable steps share.
#pragma once

#include <algorithm>

namespace gridwright::detail {

/// From a run's `time`, `last_step` and `next_step`. It is exactly `target - time` if it lands.
template <class Progress>
double step_to_try(const Progress& state, double target) {
  // BDF2 is stable only while each step is below 1 + sqrt(2) times the last.
  const double step =
      state.last_step > 0 ? std::min(state.next_step, 2 * state.last_step) : state.next_step;
  const double left = target - state.time;
  if (left <= step * (1 + 1e-6)) return left;
  return left < 2 * step * (1 - 1e-6) ? left / 2 : step;
}

/// A step over the last, or 0 for the first. It is rounded so that 1 more is exact in T. Otherwise
/// each extrapolation would scale the mass.
template <class T>
double step_ratio(double step, double last_step) {
  return static_cast<double>(static_cast<T>(1 + (last_step > 0 ? step / last_step : 0)) - 1);
}

}  // namespace gridwright::detail
