// Finite differences: weights, derivatives, the Laplacian, the biharmonic operator and WENO.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "gridwright/boundary.hpp"
#include "gridwright/detail/field_view.hpp"
#include "gridwright/executor.hpp"
#include "gridwright/view.hpp"

namespace gridwright {

/// The weights w for which the sum of w[k] f(offsets[k]) is the derivative of that order at 0, for
/// every polynomial of a degree below the number of offsets. The offsets must differ; at most 128.
std::vector<double> fd_weights(int order, std::span<const double> offsets);

struct derivative_options {
  /// A negative axis counts from the end.
  int axis = 0;
  int order = 1;
  /// The power of the spacing that the error falls with. An odd one is rounded up.
  int accuracy = 2;
  /// Only the derivative's own axis matters. In an array of more than three, it counts as axis 0.
  boundaries boundary = gridwright::boundary::one_sided();
  double spacing = 1;
  /// In place of a spacing: each value's place along the axis, on the host, rising or falling.
  /// The axis's boundaries must then be `one_sided` or `interior`.
  std::span<const double> coordinates = {};
  /// Whether the axis wraps round, whatever `boundary` says of it.
  bool periodic = false;
};

/// As `derivative_options`, for every axis at once.
struct laplacian_options {
  int accuracy = 2;
  boundaries boundary = gridwright::boundary::one_sided();
  per_axis<double> spacing = 1.0;
  std::array<std::span<const double>, max_rank> coordinates = {};
  /// The one to three axes that form the grid, if not all do. Every other axis is a batch. The
  /// options above count the axes of this list.
  axis_list axes = {};
  /// The axes that wrap round, whatever `boundary` says of them.
  per_axis<bool> periodic = false;
};

namespace detail::stencil {

class difference;
enum class arithmetic { in_float, in_double };

template <class T>
inline constexpr arithmetic arithmetic_in =
    std::same_as<T, float> ? arithmetic::in_float : arithmetic::in_double;

std::shared_ptr<const difference> make_derivative(const executor& where, const field_view& like,
                                                  arithmetic type,
                                                  const derivative_options& options);
std::shared_ptr<const difference> make_laplacian(const executor& where, const field_view& like,
                                                 arithmetic type, const laplacian_options& options);
std::shared_ptr<const difference> make_biharmonic(const executor& where, const field_view& like,
                                                  arithmetic type,
                                                  const laplacian_options& options);
void run_difference(const difference& made, const field_view& input, const field_view& output);

/// What the three plans share.
template <class T, class Options, auto Make>
class difference_plan {
  static_assert(std::same_as<T, float> || std::same_as<T, double>,
                "gridwright: a plan's arithmetic is in float or double");

 public:
  /// `like` gives the shape of the arrays and, to an automatic executor, where they live.
  difference_plan(const executor& where, view<const T> like, const Options& options = {})
      : state_(Make(where, like, arithmetic_in<T>, options)) {}

  template <field_array Array>
  difference_plan(const executor& where, const Array& like, const Options& options = {})
      : state_(Make(where, to_read(like), arithmetic_in<T>, options)) {}

  void run(view<const T> input, view<T> output) const { run_difference(*state_, input, output); }

  /// The arrays may have any types, as in `correlate`.
  template <field_array Input, field_array Output>
  void run(const Input& input, Output&& output) const {
    run_difference(*state_, to_read(input), to_write(output));
  }

 private:
  std::shared_ptr<const difference> state_;
};

}  // namespace detail::stencil

/// `derivative` with its weights ready, for arithmetic in T. It is made from `(where, like,
/// options)`, and its `run(input, output)` neither waits for a GPU nor allocates on it.
template <class T>
class derivative_plan : public detail::stencil::difference_plan<T, derivative_options,
                                                                detail::stencil::make_derivative> {
 public:
  using derivative_plan::difference_plan::difference_plan;
};

template <class Array>
derivative_plan(const executor&, const Array&, const derivative_options& = {})
    -> derivative_plan<detail::stencil::arithmetic_for<detail::value_of<Array>>>;

/// `laplacian` with its weights ready, for arithmetic in T. It is made from `(where, like,
/// options)`, and its `run(input, output)` neither waits for a GPU nor allocates on it.
template <class T>
class laplacian_plan : public detail::stencil::difference_plan<T, laplacian_options,
                                                               detail::stencil::make_laplacian> {
 public:
  using laplacian_plan::difference_plan::difference_plan;
};

template <class Array>
laplacian_plan(const executor&, const Array&, const laplacian_options& = {})
    -> laplacian_plan<detail::stencil::arithmetic_for<detail::value_of<Array>>>;

/// `biharmonic` with its weights ready, for arithmetic in T. It is made from `(where, like,
/// options)`, and its `run(input, output)` neither waits for a GPU nor allocates on it.
template <class T>
class biharmonic_plan : public detail::stencil::difference_plan<T, laplacian_options,
                                                                detail::stencil::make_biharmonic> {
 public:
  using biharmonic_plan::difference_plan::difference_plan;
};

template <class Array>
biharmonic_plan(const executor&, const Array&, const laplacian_options& = {})
    -> biharmonic_plan<detail::stencil::arithmetic_for<detail::value_of<Array>>>;

// In all of these the output must not overlap an input, and the call does not wait for a GPU.

/// A derivative along one axis, by central differences away from one-sided edges.
void derivative(const executor& where, view<const float> input, view<float> output,
                const derivative_options& options = {});
void derivative(const executor& where, view<const double> input, view<double> output,
                const derivative_options& options = {});

/// The sum of the second derivatives.
void laplacian(const executor& where, view<const float> input, view<float> output,
               const laplacian_options& options = {});
void laplacian(const executor& where, view<const double> input, view<double> output,
               const laplacian_options& options = {});

/// The Laplacian squared: the fourth derivatives, and twice each product of two second ones.
void biharmonic(const executor& where, view<const float> input, view<float> output,
                const laplacian_options& options = {});
void biharmonic(const executor& where, view<const double> input, view<double> output,
                const laplacian_options& options = {});

// The same for arrays of any number types, or for two complex ones, rounded as in `correlate`. The
// arithmetic is in float if that holds every value of both types, and otherwise in double.

template <detail::stencil::field_array Input, detail::stencil::field_array Output>
void derivative(const executor& where, const Input& input, Output&& output,
                const derivative_options& options = {}) {
  using real = detail::stencil::arithmetic_for<detail::value_of<Input>, detail::value_of<Output>>;
  derivative_plan<real>(where, input, options).run(input, output);
}

template <detail::stencil::field_array Input, detail::stencil::field_array Output>
void laplacian(const executor& where, const Input& input, Output&& output,
               const laplacian_options& options = {}) {
  using real = detail::stencil::arithmetic_for<detail::value_of<Input>, detail::value_of<Output>>;
  laplacian_plan<real>(where, input, options).run(input, output);
}

template <detail::stencil::field_array Input, detail::stencil::field_array Output>
void biharmonic(const executor& where, const Input& input, Output&& output,
                const laplacian_options& options = {}) {
  using real = detail::stencil::arithmetic_for<detail::value_of<Input>, detail::value_of<Output>>;
  biharmonic_plan<real>(where, input, options).run(input, output);
}

/// output = velocity . grad(phi), by fifth-order upwind WENO. It reads three values to each side.
void weno_advection(const executor& where, view<const float> phi,
                    const vector_view<const float>& velocity, view<float> output,
                    const stencil_options& options = {});
void weno_advection(const executor& where, view<const double> phi,
                    const vector_view<const double>& velocity, view<double> output,
                    const stencil_options& options = {});

/// `weno_advection` for host arrays, as `correlate_streamed` is to `correlate`. It waits.
void weno_advection_streamed(const executor& where, view<const float> phi,
                             const vector_view<const float>& velocity, view<float> output,
                             const stencil_options& options = {});
void weno_advection_streamed(const executor& where, view<const double> phi,
                             const vector_view<const double>& velocity, view<double> output,
                             const stencil_options& options = {});

}  // namespace gridwright
