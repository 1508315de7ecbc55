// A 2D step in two passes over memory. The first works out the residual and solves along rows. The
// second ends the solve along columns, and adds the extrapolation.
#pragma once

#include <memory>

#include "cahn_hilliard/fields.hpp"

namespace gridwright::cahn_hilliard::detail {

template <class T>
class fused_step {
 public:
  virtual ~fused_step() = default;

  virtual void factor(const implicit_weights& weights) = 0;

  /// The levels are in C order, and start on cache lines.
  virtual void run(const step_weights& weights, view<const T> c, view<const T> p, view<T> next) = 0;
};

/// These give null for a 2D grid that they do not suit. `like` is one of the levels.
template <class T>
std::unique_ptr<fused_step<T>> fused_step_on_cpu(const executor& where, const settings& given);
template <class T>
std::unique_ptr<fused_step<T>> fused_step_on_gpu(const executor& where, const settings& given,
                                                 view<const T> like);

/// The cell that stands for one at most two beyond either end of an axis.
GRIDWRIGHT_INLINE index_t source_of(index_t at, index_t cells, bool periodic) {
  if (at < 0) return periodic ? at + cells : -1 - at;
  if (at >= cells) return periodic ? at - cells : 2 * cells - 1 - at;
  return at;
}

}  // namespace gridwright::cahn_hilliard::detail
