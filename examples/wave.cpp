// A standing wave in a square, driven at its own frequency, as one time loop.
#include <gridwright/iterate.hpp>

#include "example.hpp"

int main() {
  const gw::executor where = gw::executor::best();
  const int n = 200, steps = 1000;
  const double dt = 0.5 / n, omega = std::sqrt(2) * pi, courant = 0.25;
  const auto mode = [](double, double y, double x) { return std::sin(pi * y) * std::sin(pi * x); };
  gw::buffer<double> now = field(where, {n, n}, zero), before = field(where, {n, n}, zero);
  const gw::buffer<double> force = field(where, {n, n}, mode);

  const auto step = [=] GRIDWRIGHT_FUNCTION(const gw::neighbourhood<double, 2>& u, double older,
                                            double f, gw::step_number k) {
    const double bend = u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1) - 4 * u(0, 0);
    const double drive = dt * dt * f * std::sin(omega * dt * static_cast<double>(k.value));
    return gw::values<double, 2>{{2 * u(0, 0) - older + courant * bend + drive, u(0, 0)}};
  };
  gw::iterate_stencil(where, gw::star_reach<1, 1>{}, step,
                      gw::inputs(now, gw::pointwise(before), gw::pointwise(force)),
                      gw::outputs(now, before), steps, {.boundary = gw::boundary::value(0)});

  const double phase = omega * dt * steps;
  const double amplitude = (std::sin(phase) - phase * std::cos(phase)) / (2 * omega * omega);
  const auto exact = [&](double z, double y, double x) { return amplitude * mode(z, y, x); };
  return matches("wave", where, now, exact, 1e-4) ? 0 : 1;
}
