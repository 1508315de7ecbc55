// Heat conduction in a square held at 0, by alternating-direction implicit (Douglas) steps:
//   (I - r/2 Dx)(I - r/2 Dy) change = r (Dx + Dy) u,   r = step / spacing^2
#include <gridwright/banded.hpp>
#include <gridwright/stencil.hpp>

#include "example.hpp"

int main() {
  const gw::executor where = gw::executor::best();
  const int n = 256;
  const int steps = 100;
  const double time = 0.05;
  const double r = time / steps * n * n;  // 33, where an explicit step could take 0.25
  const auto mode = [](double, double y, double x) {
    return std::sin(pi * y) * std::sin(2 * pi * x);
  };
  gw::buffer<double> u = field(where, {n, n}, mode);
  gw::buffer<double> change(where, u.shape());

  const std::vector<double> five_points{0, r, 0, r, -4 * r, r, 0, r, 0};
  const gw::correlate_plan<double> laplacian(where, u, {five_points.data(), {3, 3}},
                                             {.boundary = gw::boundary::value(0)});
  const std::vector<double> side(n, -r / 2);
  std::vector<double> centre(n, 1 + r);
  centre.front() = centre.back() = 1 + 1.5 * r;  // Beyond a wall at 0 lies minus the last value.
  gw::banded_factor<double> along_x(where, {side, centre, side}, u, {.axis = 1});
  gw::banded_factor<double> along_y(where, {side, centre, side}, u, {.axis = 0});

  for (int i = 0; i < steps; ++i) {
    laplacian.run(u, change);
    along_x.solve(change, change);
    along_y.solve(change, u, {1.0, u});
  }

  const auto exact = [&](double z, double y, double x) {
    return std::exp(-5 * pi * pi * time) * mode(z, y, x);
  };
  return matches("ADI", where, u, exact, 2e-5) ? 0 : 1;
}
