// Stencils from weights: along x, along y and across both, periodic or not.
#include <gridwright/difference.hpp>
#include <gridwright/stencil.hpp>

#include "example.hpp"

int main() {
  const gw::executor where = gw::executor::best();
  const int n = 256;
  const double k = 2 * pi;
  const auto wave = [=](double, double y, double x) {
    return std::sin(k * x) * std::sin(2 * k * y);
  };
  const gw::buffer<double> u = field(where, {n, n}, wave);
  bool right = true;

  // Eighth-order second derivatives, as one row of weights or one column, and the mixed derivative.
  std::vector<double> second =
      gw::fd_weights(2, std::vector<double>{-4, -3, -2, -1, 0, 1, 2, 3, 4});
  for (double& weight : second) weight *= n * n;
  const double corner = n * n / 4.0;
  const std::vector<double> mixed{corner, 0, -corner, 0, 0, 0, -corner, 0, corner};

  const auto show = [&](const char* name, gw::view<const double> weights, const auto& exact,
                        double tolerance) {
    gw::buffer<double> result(where, {n, n});
    gw::correlate(where, u, weights, result, {.periodic = true});
    right &= matches(name, where, result, exact, tolerance);

    // Without periodicity, the edge of the output keeps what the caller put there.
    result = field(where, {n, n}, zero);
    gw::correlate(where, u, weights, result, {.boundary = gw::boundary::interior()});
    right &=
        matches("  interior only", where, result,
                with_zero_edge(exact, n, weights.extent(0) / 2, weights.extent(1) / 2), tolerance);
  };
  show(
      "d2/dx2", {second.data(), {1, 9}},
      [=](double z, double y, double x) { return -k * k * wave(z, y, x); }, 1e-8);
  show(
      "d2/dy2", {second.data(), {9, 1}},
      [=](double z, double y, double x) { return -4 * k * k * wave(z, y, x); }, 1e-8);
  show(
      "d2/dxdy", {mixed.data(), {3, 3}},
      [=](double, double y, double x) { return 2 * k * k * std::cos(k * x) * std::cos(2 * k * y); },
      0.05);
  return right ? 0 : 1;
}
