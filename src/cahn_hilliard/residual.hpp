// The right side of a step, cell by cell.
#pragma once

#include <cmath>

#include "cahn_hilliard/operators.hpp"
#include "gridwright/stencil_function.hpp"

namespace gridwright::cahn_hilliard::detail {

/// With u = e - (a + b) / 2 and w = (b - a) / 2, f'(e) = 4 barrier u (u^2 - w^2). Each chemical
/// potential rounds the same way for all the cells that use it, which conserves mass. Both are in
/// the model's own `units`.
template <class T, int Rank>
struct residual_function {
  static constexpr bool for_c_order = true;

  using field = neighbourhood<T, Rank>;

  GRIDWRIGHT_INLINE T operator()(const field& c, const field& p) const {
    return residual(carried(c.centre(), p.centre()), [&](int axis, int step) {
      return potential([&](int other, int other_step) {
        const auto moved = [&](int along) {
          return (along == axis ? step : 0) + (along == other ? other_step : 0);
        };
        if constexpr (Rank == 2) {
          return extrapolated(c(moved(0), moved(1)), p(moved(0), moved(1)));
        } else {
          return extrapolated(c(moved(0), moved(1), moved(2)), p(moved(0), moved(1), moved(2)));
        }
      });
    });
  }

  /// u.
  [[nodiscard]] GRIDWRIGHT_INLINE T extrapolated(T c, T p) const {
    return std::fma(of_current, c, std::fma(of_previous, p, shift));
  }

  /// `u(axis, step)` is a neighbour's, or the cell's own at a step of 0.
  template <class Extrapolated>
  [[nodiscard]] GRIDWRIGHT_INLINE T potential(const Extrapolated& u) const {
    const T own = u(0, 0);
    T sum = own * std::fma(cubic * own, own, linear);
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < Rank; ++axis)
      sum = std::fma(coupling[axis], u(axis, -1) + u(axis, 1), sum);
    return sum;
  }

  /// The part of the residual that a cell's neighbours have no share in.
  [[nodiscard]] GRIDWRIGHT_INLINE T carried(T c, T p) const {
    return std::fma(history, c - p, source);
  }

  /// `mu` is as `u` above.
  template <class Potential>
  [[nodiscard]] GRIDWRIGHT_INLINE T residual(T sum, const Potential& mu) const {
    const T own = mu(0, 0);
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < Rank; ++axis)
      sum = std::fma(diffusion[axis], std::fma(T{-2}, own, mu(axis, -1) + mu(axis, 1)), sum);
    return sum;
  }

  T of_current;
  T of_previous;
  T shift;
  T cubic;
  T linear;
  T history;
  T source;
  T coupling[Rank];
  T diffusion[Rank];
};

/// Powers of two near the model's own scales. In these the kernels' coefficients and squares stay
/// within a float's range, whatever units the user chose, and converting rounds nothing.
struct units {
  explicit units(const settings& given)
      : concentration(std::ldexp(1.0, std::ilogb(gap(given)))),
        potential(std::ldexp(concentration, std::ilogb(stiffness(given)))) {}

  [[nodiscard]] double energy_density() const { return concentration * potential; }

  double concentration;
  double potential;
};

template <class T, int Rank>
residual_function<T, Rank> make_residual(const settings& given, const step_weights& weights) {
  const units unit(given);
  const double unit_stiffness = unit.potential / unit.concentration;
  residual_function<T, Rank> function{};
  double linear = -stiffness(given) / 2 / unit_stiffness;
  for (int axis = 0; axis < Rank; ++axis) {
    const double area = spacing(given, axis) * spacing(given, axis);
    function.coupling[axis] = static_cast<T>(-given.kappa / area / unit_stiffness);
    function.diffusion[axis] = static_cast<T>(weights.s / area * unit.potential);
    linear -= 2.0 * function.coupling[axis];
  }
  function.of_current = static_cast<T>((1 + weights.omega) / unit.concentration);
  function.of_previous = static_cast<T>(-weights.omega / unit.concentration);
  function.shift = static_cast<T>(-middle(given) / unit.concentration);
  function.cubic =
      static_cast<T>(4 * given.barrier * unit.concentration * unit.concentration / unit_stiffness);
  function.linear = static_cast<T>(linear);
  function.source = static_cast<T>(weights.source);
  function.history = static_cast<T>(-weights.omega / weights.alpha);
  return function;
}

}  // namespace gridwright::cahn_hilliard::detail
