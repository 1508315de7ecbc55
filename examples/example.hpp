// What the examples share: a field from a formula, and a check against one.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <gridwright/buffer.hpp>
#include <numbers>
#include <vector>

namespace gw = gridwright;
using std::numbers::pi;

/// `formula(z, y, x)` at the cell centres of the unit cube, square or line, in C order.
template <class Formula>
std::vector<double> sample(const gw::shape& cells, const Formula& formula) {
  std::vector<double> values(cells.size());
  for (gw::index_t i = 0; i < cells.size(); ++i) {
    double at[3] = {};
    gw::index_t rest = i;
    for (int axis = cells.rank() - 1; axis >= 0; rest /= cells[axis--]) {
      at[axis + 3 - cells.rank()] =
          (static_cast<double>(rest % cells[axis]) + 0.5) / static_cast<double>(cells[axis]);
    }
    values[i] = formula(at[0], at[1], at[2]);
  }
  return values;
}

template <class Formula>
gw::buffer<double> field(const gw::executor& where, const gw::shape& cells,
                         const Formula& formula) {
  return gw::to_buffer(where, gw::view<const double>(sample(cells, formula).data(), cells));
}

/// The formula, but 0 within so many cells of the edges of an n by n grid.
template <class Formula>
auto with_zero_edge(const Formula& formula, int n, gw::index_t rows, gw::index_t columns) {
  return [=](double z, double y, double x) {
    const bool inside = std::min(y, 1 - y) * n > static_cast<double>(rows) &&
                        std::min(x, 1 - x) * n > static_cast<double>(columns);
    return inside ? formula(z, y, x) : 0;
  };
}

inline double zero(double, double, double) { return 0; }

/// Prints the largest error, and says whether it is small enough.
template <class Formula>
bool matches(const char* name, const gw::executor& where, gw::view<const double> result,
             const Formula& formula, double tolerance) {
  const std::vector<double> found = gw::to_vector(where, result);
  const std::vector<double> exact = sample(result.shape(), formula);
  double error = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    error = std::isnan(found[i]) ? INFINITY : std::max(error, std::abs(found[i] - exact[i]));
  }
  std::printf("%s on %s: largest error %.2g\n", name, where.description().c_str(), error);
  return error <= tolerance;
}
