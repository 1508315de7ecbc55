// A sixth-order compact first derivative along each axis of a periodic cube:
//   f'[i-1] / 3 + f'[i] + f'[i+1] / 3 = (7/9) (f[i+1] - f[i-1]) / h + (f[i+2] - f[i-2]) / (36 h)
#include <gridwright/banded.hpp>
#include <gridwright/stencil.hpp>

#include "example.hpp"

int main() {
  const gw::executor where = gw::executor::best();
  bool right = true;
  for (const int n : {16, 32}) {
    const auto f = field(where, {n, n, n}, [](double z, double y, double x) {
      return std::sin(2 * pi * (x + y + z));
    });
    const auto exact = [](double z, double y, double x) {
      return 2 * pi * std::cos(2 * pi * (x + y + z));
    };
    const std::vector<double> weights{-n / 36.0, -7.0 * n / 9, 0, 7.0 * n / 9, n / 36.0};
    const std::vector<double> third(n, 1.0 / 3);
    const std::vector<double> one(n, 1.0);
    gw::buffer<double> slope(where, f.shape());
    for (int axis = 0; axis < 3; ++axis) {
      gw::correlate(where, f, {weights.data(), gw::shape(1, 1, 1).with(axis, 5)}, slope,
                    {.periodic = true});
      gw::solve_banded(where, {third, one, third}, slope, slope, {.axis = axis, .periodic = true});
      // The scheme's leading error is k (k h)^6 / 2100.
      right &= matches("compact derivative", where, slope, exact,
                       2 * pi * std::pow(2 * pi / n, 6) / 2000);
    }
  }
  return right ? 0 : 1;
}
