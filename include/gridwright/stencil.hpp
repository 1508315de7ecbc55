// Stencils given by weights.
#pragma once

#include <cstddef>
#include <memory>

#include "gridwright/boundary.hpp"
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
};

/// A correlation with its weights analysed once. `run` neither waits for a GPU nor allocates on it.
template <class T>
class correlate_plan {
 public:
  /// `like` gives the shape of the arrays and, to an automatic executor, where they live.
  correlate_plan(const executor& where, view<const T> like, view<const T> weights,
                 const correlate_options& options = {});

  void run(view<const T> input, view<T> output) const;

 private:
  struct state;
  std::shared_ptr<const state> state_;
};

template <class Array, class T = detail::value_of<Array>>
correlate_plan(const executor&, const Array&, view<const detail::value_of<Array>>,
               const correlate_options& = {}) -> correlate_plan<T>;

/// output[i] = sum over k of weights[k] * input[i + k - centre], as `scipy.ndimage.correlate`.
///
/// The weights have as many axes as the input, and any extents. Zero weights are skipped. The rest
/// are added in C order with fused multiply-adds, so every device gives the same bits. The output
/// must not overlap the input. The call does not wait for a GPU if the weights are in pageable
/// memory.
void correlate(const executor& where, view<const float> input, view<const float> weights,
               view<float> output, const correlate_options& options = {});
void correlate(const executor& where, view<const double> input, view<const double> weights,
               view<double> output, const correlate_options& options = {});

/// `correlate` for host arrays, passed through the GPU in slabs along axis 0, with the same bits.
///
/// It waits. An automatic executor takes a GPU if there is one.
void correlate_streamed(const executor& where, view<const float> input, view<const float> weights,
                        view<float> output, const correlate_options& options = {});
void correlate_streamed(const executor& where, view<const double> input, view<const double> weights,
                        view<double> output, const correlate_options& options = {});

}  // namespace gridwright
