// Finite differences: weights, derivatives, the Laplacian, the biharmonic operator and WENO.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "gridwright/boundary.hpp"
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
  boundaries boundary = gridwright::boundary::one_sided();
  double spacing = 1;
  /// In place of a spacing: each value's place along the axis, on the host, rising or falling.
  /// The axis's boundaries must then be `one_sided` or `interior`.
  std::span<const double> coordinates = {};
};

/// As `derivative_options`, for every axis at once.
struct laplacian_options {
  int accuracy = 2;
  boundaries boundary = gridwright::boundary::one_sided();
  per_axis<double> spacing = 1.0;
  std::array<std::span<const double>, max_rank> coordinates = {};
};

namespace detail::stencil {
template <class T>
class difference;
}

/// `derivative` with its weights ready. `run` neither waits for a GPU nor allocates on it.
template <class T>
class derivative_plan {
 public:
  /// `like` gives the shape of the arrays and, to an automatic executor, where they live.
  derivative_plan(const executor& where, view<const T> like,
                  const derivative_options& options = {});

  void run(view<const T> input, view<T> output) const;

 private:
  std::shared_ptr<const detail::stencil::difference<T>> state_;
};

template <class Array>
derivative_plan(const executor&, const Array&, const derivative_options& = {})
    -> derivative_plan<detail::value_of<Array>>;

/// `laplacian` with its weights ready. `run` neither waits for a GPU nor allocates on it.
template <class T>
class laplacian_plan {
 public:
  /// `like` gives the shape of the arrays and, to an automatic executor, where they live.
  laplacian_plan(const executor& where, view<const T> like, const laplacian_options& options = {});

  void run(view<const T> input, view<T> output) const;

 private:
  std::shared_ptr<const detail::stencil::difference<T>> state_;
};

template <class Array>
laplacian_plan(const executor&, const Array&, const laplacian_options& = {})
    -> laplacian_plan<detail::value_of<Array>>;

/// `biharmonic` with its weights ready. `run` neither waits for a GPU nor allocates on it.
template <class T>
class biharmonic_plan {
 public:
  /// `like` gives the shape of the arrays and, to an automatic executor, where they live.
  biharmonic_plan(const executor& where, view<const T> like, const laplacian_options& options = {});

  void run(view<const T> input, view<T> output) const;

 private:
  std::shared_ptr<const detail::stencil::difference<T>> state_;
};

template <class Array>
biharmonic_plan(const executor&, const Array&, const laplacian_options& = {})
    -> biharmonic_plan<detail::value_of<Array>>;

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
