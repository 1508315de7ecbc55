#include "cahn_hilliard/operators.hpp"

#include <algorithm>
#include <cmath>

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
    const T own = potential(c, p, 0, 0);
    T sum = std::fma(history, c.centre() - p.centre(), source);
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < Rank; ++axis) {
      const T around = potential(c, p, axis, -1) + potential(c, p, axis, 1);
      sum = std::fma(diffusion[axis], std::fma(T{-2}, own, around), sum);
    }
    return sum;
  }

  GRIDWRIGHT_INLINE T potential(const field& c, const field& p, int axis, int step) const {
    const T u = extrapolated(c, p, axis, step, 0, 0);
    T sum = u * std::fma(cubic * u, u, linear);
    GRIDWRIGHT_UNROLL
    for (int other = 0; other < Rank; ++other) {
      const T around =
          extrapolated(c, p, axis, step, other, -1) + extrapolated(c, p, axis, step, other, 1);
      sum = std::fma(coupling[other], around, sum);
    }
    return sum;
  }

  /// u, after a step along each of two axes.
  GRIDWRIGHT_INLINE T extrapolated(const field& c, const field& p, int axis, int step, int other,
                                   int other_step) const {
    const auto moved = [&](int along) {
      return (along == axis ? step : 0) + (along == other ? other_step : 0);
    };
    const auto at = [&](const field& each) {
      if constexpr (Rank == 2) {
        return each(moved(0), moved(1));
      } else {
        return each(moved(0), moved(1), moved(2));
      }
    };
    return std::fma(of_current, at(c), std::fma(of_previous, at(p), shift));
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

/// One cell's part of `cell_sums`, in the model's own `units`. The gradient is taken across the
/// cell's far faces.
template <class T, int Rank>
struct measure_function {
  static constexpr bool for_c_order = true;

  GRIDWRIGHT_INLINE values<T, 5> operator()(const neighbourhood<T, Rank>& next, T c, T p) const {
    const T own = next.centre();
    const T product = std::fma(scale, own, -wells[0]) * std::fma(-scale, own, wells[1]);
    T energy = barrier * product * product;
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < Rank; ++axis) {
      const T step = scale * (next.along(axis, 1) - own);
      energy = std::fma(gradient[axis] * step, step, energy);
    }
    const T ripple = std::fma(scale, own, -centre);
    const T change = scale * (own - c);
    const T correction = std::fma(-omega * scale, c - p, change);
    return {{energy, ripple, ripple * ripple, correction * correction, change * change}};
  }

  T scale;
  T wells[2];
  T centre;
  T barrier;
  T omega;
  T gradient[Rank];
};

namespace {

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

template <class T, int Rank>
measure_function<T, Rank> make_measure(const settings& given, const baseline& from) {
  const units unit(given);
  const double unit_stiffness = unit.potential / unit.concentration;
  const auto scaled = [&](double c) { return static_cast<T>(c / unit.concentration); };
  measure_function<T, Rank> function{
      scaled(1),
      {scaled(given.wells[0]), scaled(given.wells[1])},
      scaled(from.centre),
      static_cast<T>(given.barrier * unit.concentration * unit.concentration / unit_stiffness),
      static_cast<T>(from.omega),
      {}};
  for (int axis = 0; axis < Rank; ++axis) {
    const double area = spacing(given, axis) * spacing(given, axis);
    function.gradient[axis] = static_cast<T>(given.kappa / 2 / area / unit_stiffness);
  }
  return function;
}

}  // namespace

template <class T>
struct operators<T>::sums {
  sum_stencil_plan plan;
};

template <class T>
operators<T>::operators(const executor& where, const settings& given)
    : where_(where), settings_(given), sums_(new sums{{where, view<const T>()}}) {}

template <class T>
void operators<T>::residual(const step_weights& weights, view<const T> c, view<const T> p,
                            view<T> r, const boundaries& sides) const {
  if (c.rank() == 2) {
    apply_stencil(where_, reach<2, 2>{}, make_residual<T, 2>(settings_, weights), inputs(c, p), r,
                  {sides});
  } else {
    apply_stencil(where_, reach<2, 2, 2>{}, make_residual<T, 3>(settings_, weights), inputs(c, p),
                  r, {sides});
  }
}

template <class T>
cell_sums operators<T>::add_up(const baseline& from, view<const T> next, view<const T> c,
                               view<const T> p, const boundaries& sides) {
  using ahead = offsets<0, 1>;
  const auto fields = inputs(next, pointwise(c), pointwise(p));
  if (c.rank() == 2) {
    sums_->plan.run(footprint<ahead, ahead>{}, make_measure<T, 2>(settings_, from), fields,
                    {sides});
  } else {
    sums_->plan.run(footprint<ahead, ahead, ahead>{}, make_measure<T, 3>(settings_, from), fields,
                    {sides});
  }
  const std::vector<double> totals = sums_->plan.totals();
  return {totals[0], totals[1], totals[2], totals[3], totals[4]};
}

measures measures_of(const settings& given, const baseline& from, const cell_sums& totals) {
  const units unit(given);
  double volume = 1;
  for (int axis = 0; axis < given.cells.rank(); ++axis) volume *= spacing(given, axis);
  const auto cells = static_cast<double>(given.cells.size());
  const double offset = totals[1] / cells;
  const auto root = [&](double mean_square) { return unit.concentration * std::sqrt(mean_square); };
  return {totals[0] * unit.energy_density() * volume, from.centre + unit.concentration * offset,
          root(std::max(totals[2] / cells - offset * offset, 0.0)), root(totals[3] / cells),
          root(totals[4] / cells)};
}

template class operators<float>;
template class operators<double>;

}  // namespace gridwright::cahn_hilliard::detail
