// WENO carries Zalesak's slotted disc once round, with third-order Runge-Kutta steps.
#include <gridwright/difference.hpp>
#include <gridwright/stencil_function.hpp>

#include "example.hpp"

int main() {
  const gw::executor where = gw::executor::best();
  const int n = 200;
  const gw::shape cells(n, n);
  const auto disc = [](double, double y, double x) {
    const bool in_slot = std::abs(x - 0.5) < 0.025 && y < 0.85;
    return std::hypot(x - 0.5, y - 0.75) < 0.15 && !in_slot ? 1.0 : 0.0;
  };
  auto phi = field(where, cells, disc);
  auto stage = field(where, cells, disc);
  const auto u = field(where, cells, [](double, double y, double) { return 2 * pi * (0.5 - y); });
  const auto v = field(where, cells, [](double, double, double x) { return 2 * pi * (x - 0.5); });
  gw::buffer<double> rate(where, cells);

  const int steps = 1600;
  double least = 0;
  double most = 1;
  for (int i = 1; i <= steps; ++i) {
    for (const double kept : {0.0, 3.0 / 4, 1.0 / 3}) {
      gw::weno_advection(where, stage, {.x = u, .y = v}, rate, {.spacing = 1.0 / n});
      const auto blend = [=] GRIDWRIGHT_FUNCTION(double start, double last, double slope) {
        return kept * start + (1 - kept) * (last - slope / steps);
      };
      gw::apply_stencil(where, gw::reach<0, 0>{}, blend,
                        gw::inputs(gw::pointwise(phi), gw::pointwise(stage), gw::pointwise(rate)),
                        stage);
    }
    gw::copy(where, stage, phi);
    const auto now = std::ranges::minmax(gw::to_vector(where, phi));
    least = std::min(least, now.min);
    most = std::max(most, now.max);
  }

  const std::vector<double> start = sample(cells, disc);
  const std::vector<double> end = gw::to_vector(where, phi);
  int moved = 0;
  for (std::size_t i = 0; i < end.size(); ++i) moved += std::abs(end[i] - start[i]) < 0.5 ? 0 : 1;
  const double share = moved / static_cast<double>(std::ranges::count(start, 1.0));
  const auto [low, high] = std::ranges::minmax(end);
  std::printf(
      "slotted disc on %s: ends within [%.4f, %.4f], stays within [%.4f, %.4f], %.1f%% astray\n",
      where.description().c_str(), low, high, least, most, 100 * share);
  // A jump spreads over a few cells, and overshoots briefly while it is still one cell sharp.
  return low > -0.01 && high < 1.01 && least > -0.02 && most < 1.02 && share < 0.11 ? 0 : 1;
}
