#include "cahn_hilliard/operators.hpp"

#include <algorithm>
#include <cmath>

#include "cahn_hilliard/residual.hpp"
#include "gridwright/stencil_function.hpp"

namespace gridwright::cahn_hilliard::detail {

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
operators<T>::operators(const executor& where, const settings& given, int slots)
    : where_(where), settings_(given), sums_(new sums{{where, view<const T>(), slots}}) {}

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
  start_adding(0, from, next, c, p, sides);
  return sums_by_slot()[0];
}

template <class T>
void operators<T>::start_adding(int slot, const baseline& from, view<const T> next, view<const T> c,
                                view<const T> p, const boundaries& sides) {
  using ahead = offsets<0, 1>;
  sums_->plan.use_slot(slot);
  const auto fields = inputs(next, pointwise(c), pointwise(p));
  if (c.rank() == 2) {
    sums_->plan.run(footprint<ahead, ahead>{}, make_measure<T, 2>(settings_, from), fields,
                    {sides});
  } else {
    sums_->plan.run(footprint<ahead, ahead, ahead>{}, make_measure<T, 3>(settings_, from), fields,
                    {sides});
  }
}

template <class T>
std::vector<cell_sums> operators<T>::sums_by_slot() {
  std::vector<cell_sums> found;
  for (const std::vector<double>& totals : sums_->plan.totals_by_slot())
    std::ranges::copy(totals, found.emplace_back().begin());
  return found;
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
