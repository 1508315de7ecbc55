// The explicit parts of a step, as stencil functions.
#pragma once

#include <cmath>
#include <memory>

#include "gridwright/boundary.hpp"
#include "gridwright/cahn_hilliard.hpp"

namespace gridwright::cahn_hilliard::detail {

/// The coefficients of one step of variable-step BDF2.
struct step_weights {
  friend bool operator==(const step_weights&, const step_weights&) = default;

  double omega;   ///< this step over the last; 0 on the first
  double alpha;   ///< (1 + 2 omega) / (1 + omega)
  double s;       ///< mobility * step / alpha
  double source;  ///< a constant that gives back the mass that rounding has taken
};

struct measures {
  double energy;
  double mean;
  double spread;      ///< the root mean square of the new field less its mean
  double correction;  ///< the root mean square of the new field less the extrapolated one
  double change;      ///< the root mean square of the new field less the current one
};

/// What a new level is compared with.
struct baseline {
  friend bool operator==(const baseline&, const baseline&) = default;

  double omega;  ///< the extrapolation's
  double
      centre;  ///< near the mean, and exact in the fields' type, so that small ripples add up well
};

/// Over some cells: the energy density, c less the centre and its square, and the squares of the
/// correction and the change.
using cell_sums = std::array<double, 5>;

/// From the sums over the whole grid.
measures measures_of(const settings& given, const baseline& from, const cell_sums& totals);

inline boundary walls_of(const settings& given) {
  return given.periodic ? boundary::wrap() : boundary::reflect();
}

inline double spacing(const settings& given, int axis) {
  return given.length[axis] / static_cast<double>(given.cells[axis]);
}

/// The distance between the wells.
inline double gap(const settings& given) { return given.wells[1] - given.wells[0]; }

inline double middle(const settings& given) { return (given.wells[0] + given.wells[1]) / 2; }

/// f''(c).
inline double curvature(const settings& given, double c) {
  return given.barrier * (12 * std::pow(c - middle(given), 2) - gap(given) * gap(given));
}

/// f'' at a well.
inline double stiffness(const settings& given) {
  return 2 * given.barrier * gap(given) * gap(given);
}

/// S, the strength of the implicit term that keeps long steps stable. It must cover f'' where the
/// field settles, which is at the wells, or at the mean if that lies beyond them.
inline double stabiliser(const settings& given, double mean) {
  const bool beyond = mean < given.wells[0] || mean > given.wells[1];
  return beyond ? curvature(given, mean) : stiffness(given);
}

/// A flat interface has the profile tanh(x / l). This is l.
inline double interface_length(const settings& given) {
  return 2 * std::sqrt(given.kappa / stiffness(given));
}

template <class T>
class operators {
 public:
  /// It keeps the sums of so many levels.
  operators(const executor& where, const settings& given, int slots = 1);

  /// r = -(omega / alpha) (c - p) + s laplacian(f'(e) - kappa laplacian(e)), e = c + omega (c - p).
  /// It reads two fields and writes one.
  void residual(const step_weights& weights, view<const T> c, view<const T> p, view<T> r,
                const boundaries& sides) const;

  /// Reads three fields, and waits.
  cell_sums add_up(const baseline& from, view<const T> next, view<const T> c, view<const T> p,
                   const boundaries& sides);

  /// The same in two parts, of which the first does not wait.
  void start_adding(int slot, const baseline& from, view<const T> next, view<const T> c,
                    view<const T> p, const boundaries& sides);
  std::vector<cell_sums> sums_by_slot();

 private:
  struct sums;

  executor where_;
  settings settings_;
  std::shared_ptr<sums> sums_;
};

}  // namespace gridwright::cahn_hilliard::detail
