#include "lattice/grid.hpp"

namespace gridwright {

void lattice_gradient(const executor& where, view<const double> phi,
                      const vector_view<double>& gradient, const lattice_options& options) {
  detail::lattice::gradient_on_grid(where, phi, gradient, options);
}

void lattice_laplacian(const executor& where, view<const double> phi, view<double> laplacian,
                       const lattice_options& options) {
  detail::lattice::laplacian_on_grid(where, phi, laplacian, options);
}

}  // namespace gridwright
