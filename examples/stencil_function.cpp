// Stencils from a function: along x, along y and across both, periodic or not.
#include <gridwright/stencil_function.hpp>

#include "example.hpp"

using field_2d = gw::neighbourhood<double, 2>;

int main() {
  const gw::executor where = gw::executor::best();
  const int n = 512;
  const double h = 1.0 / n;
  const double k = 2 * pi;
  const auto u =
      field(where, {n, n}, [=](double, double y, double x) { return std::sin(k * (x + y)); });
  gw::buffer<double> result(where, {n, n});
  bool right = true;

  // The derivatives of u^2 / 2, as in Burgers' equation.
  const auto along_x = [=] GRIDWRIGHT_FUNCTION(const field_2d& v) {
    return (v(0, 1) * v(0, 1) - v(0, -1) * v(0, -1)) / (4 * h);
  };
  const auto along_y = [=] GRIDWRIGHT_FUNCTION(const field_2d& v) {
    return (v(1, 0) * v(1, 0) - v(-1, 0) * v(-1, 0)) / (4 * h);
  };
  const auto slope = [=](double, double y, double x) { return k / 2 * std::sin(2 * k * (x + y)); };
  gw::apply_stencil(where, gw::reach<0, 1>{}, along_x, u, result, {.periodic = true});
  right &= matches("along x", where, result, slope, 1e-3);
  result = field(where, {n, n}, zero);
  gw::apply_stencil(where, gw::reach<1, 0>{}, along_y, u, result,
                    {.boundary = gw::boundary::interior()});
  right &= matches("along y, interior only", where, result, with_zero_edge(slope, n, 1, 0), 1e-3);

  // div(d grad u), with a second field as the coefficient.
  const auto d =
      field(where, {n, n}, [=](double, double, double x) { return 2 + std::cos(k * x); });
  const auto diffusion = [=] GRIDWRIGHT_FUNCTION(const field_2d& v, const field_2d& by) {
    const auto flux = [&](int dy, int dx) {
      return (by(dy, dx) + by(0, 0)) * (v(dy, dx) - v(0, 0));
    };
    return (flux(0, 1) + flux(0, -1) + flux(1, 0) + flux(-1, 0)) / (2 * h * h);
  };
  gw::apply_stencil(where, gw::reach<1, 1>{}, diffusion, gw::inputs(u, d), result,
                    {.periodic = true});
  right &= matches(
      "across both", where, result,
      [=](double, double y, double x) {
        return -k * k *
               (2 * (2 + std::cos(k * x)) * std::sin(k * (x + y)) +
                std::sin(k * x) * std::cos(k * (x + y)));
      },
      1e-2);
  return right ? 0 : 1;
}
