// The explicit parts of a step, as stencil functions.
#pragma once

#include <memory>

#include "gridwright/boundary.hpp"
#include "gridwright/cahn_hilliard.hpp"

namespace gridwright::cahn_hilliard::detail {

/// The coefficients of one step of variable-step BDF2.
struct step_weights {
  double omega;   ///< this step over the last; 0 on the first
  double alpha;   ///< (1 + 2 omega) / (1 + omega)
  double s;       ///< mobility * step / alpha
  double source;  ///< a constant that gives back the mass that rounding has taken
};

struct measures {
  double energy;
  double mean;
  double correction;  ///< the root mean square of the new field less the extrapolated one
  double change;      ///< the root mean square of the new field less the current one
};

/// Over some cells: the energy density, c, and the squares of the correction and the change.
using cell_sums = std::array<double, 4>;

/// From the sums over the whole grid.
measures measures_of(const settings& given, const cell_sums& totals);

inline boundary walls_of(const settings& given) {
  return given.periodic ? boundary::wrap() : boundary::reflect();
}

inline double spacing(const settings& given, int axis) {
  return given.length[axis] / static_cast<double>(given.cells[axis]);
}

/// The distance between the wells.
inline double gap(const settings& given) { return given.wells[1] - given.wells[0]; }

/// S = f'' at a well: the strength of the implicit term that keeps large steps stable.
inline double stiffness(const settings& given) {
  return 2 * given.barrier * gap(given) * gap(given);
}

template <class T>
class operators {
 public:
  operators(const executor& where, const settings& given);

  /// r = -(omega / alpha) (c - p) + s laplacian(f'(e) - kappa laplacian(e)), e = c + omega (c - p).
  /// It reads two fields and writes one.
  void residual(const step_weights& weights, view<const T> c, view<const T> p, view<T> r,
                const boundaries& sides) const;

  /// Reads three fields, and waits.
  cell_sums add_up(double omega, view<const T> next, view<const T> c, view<const T> p,
                   const boundaries& sides);

 private:
  struct sums;

  executor where_;
  settings settings_;
  std::shared_ptr<sums> sums_;
};

}  // namespace gridwright::cahn_hilliard::detail
