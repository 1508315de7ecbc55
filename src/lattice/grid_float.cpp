#include "lattice/grid.hpp"

namespace gridwright {

void lattice_gradient(const executor& where, view<const float> phi,
                      const vector_view<float>& gradient, const lattice_options& options) {
  detail::lattice::gradient_on_grid(where, phi, gradient, options);
}

void lattice_laplacian(const executor& where, view<const float> phi, view<float> laplacian,
                       const lattice_options& options) {
  detail::lattice::laplacian_on_grid(where, phi, laplacian, options);
}

}  // namespace gridwright
