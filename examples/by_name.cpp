// A Laplacian and its transpose, through the interface that bindings are built on.
#include <cstdio>
#include <gridwright/dynamic.hpp>
#include <gridwright/gridwright.hpp>
namespace gw = gridwright;

int main() {
  const auto where = gw::executor::best();
  gw::buffer<double> u(where, {4, 8}), r(where, u.shape());
  gw::fill_sequence(where, u);

  gw::dynamic::plan bend("laplacian", {{"periodic", true}, {"spacing", 0.5}});
  const gw::dynamic::array inputs[] = {u.view()}, outputs[] = {r.view()};
  bend.run(where, inputs, outputs);
  const double corner = gw::to_vector(where, r)[0];

  // A periodic Laplacian is symmetric.
  gw::dynamic::plan("laplacian", {{"periodic", true}, {"spacing", 0.5}, {"transposed", true}})
      .run(where, inputs, outputs);
  std::printf("%g\n", corner);
  return corner == 160 && gw::to_vector(where, r)[0] == corner ? 0 : 1;
}
