// The heat equation in a cube, held at 0 on two faces and insulated on the rest.
#include <gridwright/iterate.hpp>

#include "example.hpp"

int main() {
  const gw::executor where = gw::executor::best();
  const int n = 48;
  const auto mode = [](double z, double y, double x) {
    return std::sin(pi * z) * std::cos(pi * y) * std::cos(pi * x);
  };
  gw::buffer<double> now = field(where, {n, n, n}, mode);
  const auto walls = gw::boundaries(gw::boundary::reflect()).with(0, gw::boundary::value(0));

  const double ratio = 0.125;  // the time step over the spacing squared
  const auto step = [=] GRIDWRIGHT_FUNCTION(const gw::neighbourhood<double, 3>& u) {
    const double around =
        u(-1, 0, 0) + u(1, 0, 0) + u(0, -1, 0) + u(0, 1, 0) + u(0, 0, -1) + u(0, 0, 1);
    return u(0, 0, 0) + ratio * (around - 6 * u(0, 0, 0));
  };
  const int steps = 400;
  gw::iterate_stencil(where, gw::star_reach<1, 1, 1>{}, step, now, now, steps, {.boundary = walls});

  const double decay = std::exp(-3 * pi * pi * steps * ratio / (n * n));
  const auto exact = [&](double z, double y, double x) { return decay * mode(z, y, x); };
  return matches("heat", where, now, exact, 3e-4) ? 0 : 1;
}
