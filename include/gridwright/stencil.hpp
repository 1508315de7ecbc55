// Stencils given by weights.
#pragma once

#include <cstddef>
#include <memory>

#include "gridwright/boundary.hpp"
#include "gridwright/detail/field_view.hpp"
#include "gridwright/executor.hpp"
#include "gridwright/view.hpp"

namespace gridwright {

struct correlate_options {
  boundaries boundary = {};
  /// Only `boundary::gradient` uses it.
  per_axis<double> spacing = 1.0;
  /// Moves the weights' centre from `extent / 2` to `extent / 2 + origin`, as in SciPy.
  per_axis<int> origin = 0;
  /// Only the streamed call takes it: the most GPU memory, in bytes, that its slabs of the arrays
  /// may fill. 0 allows half of what is free.
  std::size_t memory_cap = 0;
  /// The one to three axes that form the grid, if not all do. Every other axis is a batch. As in
  /// SciPy, the options above count the axes of this list, and the weights keep the array's order.
  axis_list axes = {};
  /// The axes that wrap round, whatever `boundary` says of them.
  per_axis<bool> periodic = false;
};

namespace detail::stencil {

template <class T>
class correlation;

template <class T>
std::shared_ptr<const correlation<T>> make_correlation(const executor& where,
                                                       const field_view& like,
                                                       view<const T> weights,
                                                       const correlate_options& options);
template <class T>
void run_correlation(const correlation<T>& made, const field_view& input, const field_view& output);
template <class T>
void correlate_in_slabs(const executor& where, const field_view& input, view<const T> weights,
                        const field_view& output, const correlate_options& options);

}  // namespace detail::stencil

/// A correlation with its weights analysed once. `run` neither waits for a GPU nor allocates on it.
/// T is the type of the weights and of the arithmetic.
template <class T>
class correlate_plan {
 public:
  /// `like` gives the shape of the arrays and, to an automatic executor, where they live.
  correlate_plan(const executor& where, view<const T> like, view<const T> weights,
                 const correlate_options& options = {})
      : state_(detail::stencil::make_correlation(where, like, weights, options)) {}

  template <detail::stencil::field_array Array>
  correlate_plan(const executor& where, const Array& like, view<const T> weights,
                 const correlate_options& options = {})
      : state_(detail::stencil::make_correlation(where, detail::to_read(like), weights, options)) {}

  void run(view<const T> input, view<T> output) const {
    detail::stencil::run_correlation(*state_, input, output);
  }

  /// The arrays may have any types, as in `correlate`.
  template <detail::stencil::field_array Input, detail::stencil::field_array Output>
  void run(const Input& input, Output&& output) const {
    detail::stencil::run_correlation(*state_, detail::to_read(input), detail::to_write(output));
  }

 private:
  std::shared_ptr<const detail::stencil::correlation<T>> state_;
};

template <class Array, class T = detail::value_of<Array>>
requires std::floating_point<T> correlate_plan(const executor&, const Array&,
                                               view<const detail::value_of<Array>>,
                                               const correlate_options& = {})
->correlate_plan<T>;

template <class Array, class Weights>
requires(!std::same_as<detail::value_of<Array>, detail::value_of<Weights>>)
    correlate_plan(const executor&, const Array&, const Weights&, const correlate_options& = {})
->correlate_plan<detail::value_of<Weights>>;

/// output[i] = sum over k of weights[k] * input[i + k - centre], as `scipy.ndimage.correlate`.
///
/// The weights have as many axes as the grid, and any extents. Zero weights are skipped. The rest
/// are added in C order with fused multiply-adds, so every device and layout gives the same bits.
/// The output must not overlap the input. The call does not wait for a GPU if the weights are in
/// pageable memory.
void correlate(const executor& where, view<const float> input, view<const float> weights,
               view<float> output, const correlate_options& options = {});
void correlate(const executor& where, view<const double> input, view<const double> weights,
               view<double> output, const correlate_options& options = {});

/// The same for arrays of any number types, or for two complex ones. Elements are converted to the
/// weights' type as they are read. Results are rounded to the nearest value of the output's type;
/// an integer saturates, and is 0 for NaN.
template <detail::stencil::field_array Input, detail::stencil::field_array Output>
void correlate(const executor& where, const Input& input, view<const float> weights,
               Output&& output, const correlate_options& options = {}) {
  correlate_plan<float>(where, input, weights, options).run(input, output);
}

template <detail::stencil::field_array Input, detail::stencil::field_array Output>
void correlate(const executor& where, const Input& input, view<const double> weights,
               Output&& output, const correlate_options& options = {}) {
  correlate_plan<double>(where, input, weights, options).run(input, output);
}

/// `correlate` for host arrays, passed through the GPU in slabs, with the same bits.
///
/// It waits. An automatic executor takes a GPU if there is one.
void correlate_streamed(const executor& where, view<const float> input, view<const float> weights,
                        view<float> output, const correlate_options& options = {});
void correlate_streamed(const executor& where, view<const double> input, view<const double> weights,
                        view<double> output, const correlate_options& options = {});

template <detail::stencil::field_array Input, detail::stencil::field_array Output>
void correlate_streamed(const executor& where, const Input& input, view<const float> weights,
                        Output&& output, const correlate_options& options = {}) {
  detail::stencil::correlate_in_slabs(where, detail::to_read(input), weights,
                                      detail::to_write(output), options);
}

template <detail::stencil::field_array Input, detail::stencil::field_array Output>
void correlate_streamed(const executor& where, const Input& input, view<const double> weights,
                        Output&& output, const correlate_options& options = {}) {
  detail::stencil::correlate_in_slabs(where, detail::to_read(input), weights,
                                      detail::to_write(output), options);
}

}  // namespace gridwright
