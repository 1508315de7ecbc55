// The D3Q19 differences, summed over nine pairs of opposite directions. `f(z, y, x)` is the field
// at an offset. Grids and lists of sites share these, so they round alike.
#pragma once

#include <cmath>

#include "gridwright/lattice.hpp"
#include "gridwright/neighbourhood.hpp"

namespace gridwright::detail::lattice {

// The lattice is built on the stencils' fields, boundaries and kernel.
using namespace stencil;

/// With d(e) = f(e) - f(-e), a pair gives d(e) to the central gradient, (4 d(e) - d(2e)) / 2 to the
/// biased one and (6 d(e) - d(2e)) / 4 to the mixed one.
template <class T, int Reach>
struct gradient_formula {
  static constexpr int reach = Reach;
  static constexpr int results = 3;

  explicit gradient_formula(const lattice_options& options)
      : near(options.scheme == lattice_scheme::biased ? 4 : 6),
        scale(static_cast<T>(1 / (12 * (Reach == 1 ? 1 : near - 2) * options.spacing))) {}

  template <class Field>
  GRIDWRIGHT_INLINE T pair(const Field& f, int z, int y, int x) const {
    const T step = f(z, y, x) - f(-z, -y, -x);
    if constexpr (Reach == 1) {
      return step;
    } else {
      return std::fma(near, step, f(-2 * z, -2 * y, -2 * x) - f(2 * z, 2 * y, 2 * x));
    }
  }

  /// x, y and z.
  template <class Field>
  GRIDWRIGHT_INLINE values<T, 3> operator()(const Field& f) const {
    const T x_up_y = pair(f, 0, 1, 1), x_down_y = pair(f, 0, -1, 1);
    const T x_up_z = pair(f, 1, 0, 1), x_down_z = pair(f, -1, 0, 1);
    const T y_up_z = pair(f, 1, 1, 0), y_down_z = pair(f, -1, 1, 0);
    const T two = 2;
    return {scale * std::fma(two, pair(f, 0, 0, 1), (x_up_y + x_down_y) + (x_up_z + x_down_z)),
            scale * std::fma(two, pair(f, 0, 1, 0), (x_up_y - x_down_y) + (y_up_z + y_down_z)),
            scale * std::fma(two, pair(f, 1, 0, 0), (x_up_z - x_down_z) + (y_up_z - y_down_z))};
  }

  T near;
  T scale;
};

/// With s(e) = f(e) - 2 f(0) + f(-e), a pair gives s(e) to the Laplacian, which has a reach of 1,
/// and 4 s(e) - s(2e) to LBPM's scalar, which has a reach of 2.
template <class T, int Reach>
struct even_formula {
  static constexpr int reach = Reach;
  static constexpr int results = 1;

  template <class Field>
  GRIDWRIGHT_INLINE T pair(const Field& f, int z, int y, int x) const {
    const T centre = f(0, 0, 0);
    const T bend = (f(z, y, x) - centre) + (f(-z, -y, -x) - centre);
    if constexpr (Reach == 1) {
      return bend;
    } else {
      return std::fma(T{4}, bend,
                      (centre - f(2 * z, 2 * y, 2 * x)) + (centre - f(-2 * z, -2 * y, -2 * x)));
    }
  }

  template <class Field>
  GRIDWRIGHT_INLINE values<T, 1> operator()(const Field& f) const {
    const T axes = pair(f, 0, 0, 1) + pair(f, 0, 1, 0) + pair(f, 1, 0, 0);
    const T diagonals = (pair(f, 0, 1, 1) + pair(f, 0, -1, 1)) +
                        (pair(f, 1, 0, 1) + pair(f, -1, 0, 1)) +
                        (pair(f, 1, 1, 0) + pair(f, -1, 1, 0));
    return {scale * std::fma(T{2}, axes, diagonals)};
  }

  T scale;
};

template <class T>
even_formula<T, 1> laplacian_formula(const lattice_options& options) {
  return {static_cast<T>(1 / (6 * options.spacing * options.spacing))};
}

inline int reach_of(lattice_scheme scheme) { return scheme == lattice_scheme::central ? 1 : 2; }

/// Calls `body(formula)` with the scheme's.
template <class T, class Body>
void with_gradient_formula(const lattice_options& options, const Body& body) {
  if (reach_of(options.scheme) == 1) return body(gradient_formula<T, 1>(options));
  body(gradient_formula<T, 2>(options));
}

}  // namespace gridwright::detail::lattice
