// The README's example. first.py is its twin, and both print 262144.
#include <cstdio>
#include <gridwright/gridwright.hpp>
namespace gw = gridwright;

int main() {
  const auto where = gw::executor::best();
  gw::buffer<double> u(where, {512, 512}), r(where, u.shape());
  gw::fill_sequence(where, u);
  gw::laplacian(where, u, r, {.periodic = true});
  std::printf("%g\n", gw::quantile(where, r, 0.999));
}
