// du/dt = -d u_xxxx on many rings at once, each with its own d, by Crank-Nicolson steps.
// With A = I + (step / 2) d D^4, a step is u <- 2 inverse(A) u - u.
#include <gridwright/banded.hpp>

#include "example.hpp"

int main() {
  const gw::executor where = gw::executor::best();
  const int n = 256;
  const gw::shape cells(300, n);
  const int steps = 100;
  const double time = 1e-3;
  const auto d = [](double y) { return 0.5 + y; };
  gw::buffer<double> u =
      field(where, cells, [](double, double, double x) { return std::cos(2 * pi * x); });

  // The diagonals of A / 2.
  const auto diagonal = [&](double weight, double identity) {
    return field(where, cells, [&](double, double y, double) {
      return (identity + weight * time / steps / 2 * d(y) * std::pow(n, 4)) / 2;
    });
  };
  const auto far = diagonal(1, 0);
  const auto near = diagonal(-4, 0);
  const auto centre = diagonal(6, 1);
  gw::banded_factor<double> half(where, {far, near, centre, near, far}, u,
                                 {.axis = 1, .periodic = true});
  for (int i = 0; i < steps; ++i) half.solve(u, u, {-1.0, u});
  half.check();

  const auto exact = [&](double, double y, double x) {
    return std::exp(-d(y) * std::pow(2 * pi, 4) * time) * std::cos(2 * pi * x);
  };
  return matches("hyperdiffusion", where, u, exact, 1e-4) ? 0 : 1;
}
