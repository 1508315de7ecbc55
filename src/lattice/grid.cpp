// Differences over a whole grid are stencil functions.
#include "gridwright/stencil_function.hpp"
#include "lattice/arguments.hpp"
#include "lattice/formulas.hpp"

namespace gridwright::detail::lattice {

template <class T, class Formula>
void apply_on_grid(const char* operation, const executor& where, const Formula& formula,
                   view<const T> phi, const lattice_outputs<T>& outputs,
                   const lattice_options& options) {
  if (options.axes.empty()) check_three_axes(operation, {"phi", phi});
  outputs.check(operation, phi, phi.shape());
  check_scale(operation, formula.scale, options);
  using footprint = reach<Formula::reach, Formula::reach, Formula::reach>;
  const bound_stencil<footprint, Formula, view<const T>> stencil(operation, formula, phi);
  const stencil_options edges{edges_of(options), options.spacing, 0, options.axes};
  const std::vector<number_view> targets(outputs.views.begin(), outputs.views.end());
  stencil.run(prepare_stencil(stencil.call(where, targets, edges)));
}

template <class T>
void gradient_on_grid(const executor& where, view<const T> phi, const vector_view<T>& gradient,
                      const lattice_options& options) {
  with_gradient_formula<T>(options, [&](const auto& formula) {
    apply_on_grid<T>("lattice_gradient", where, formula, phi, gradient, options);
  });
}

template <class T>
void laplacian_on_grid(const executor& where, view<const T> phi, view<T> laplacian,
                       const lattice_options& options) {
  apply_on_grid<T>("lattice_laplacian", where, laplacian_formula<T>(options), phi, laplacian,
                   options);
}

}  // namespace gridwright::detail::lattice

namespace gridwright {

void lattice_gradient(const executor& where, view<const float> phi,
                      const vector_view<float>& gradient, const lattice_options& options) {
  detail::lattice::gradient_on_grid(where, phi, gradient, options);
}

void lattice_laplacian(const executor& where, view<const float> phi, view<float> laplacian,
                       const lattice_options& options) {
  detail::lattice::laplacian_on_grid(where, phi, laplacian, options);
}

void lattice_gradient(const executor& where, view<const double> phi,
                      const vector_view<double>& gradient, const lattice_options& options) {
  detail::lattice::gradient_on_grid(where, phi, gradient, options);
}

void lattice_laplacian(const executor& where, view<const double> phi, view<double> laplacian,
                       const lattice_options& options) {
  detail::lattice::laplacian_on_grid(where, phi, laplacian, options);
}

}  // namespace gridwright
