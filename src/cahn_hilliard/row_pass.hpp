// A 2D step's residual and its solve along rows, in one pass over memory.
#pragma once

#include <memory>

#include "cahn_hilliard/fields.hpp"

namespace gridwright::cahn_hilliard::detail {

template <class T>
class row_pass {
 public:
  virtual ~row_pass() = default;

  virtual void factor(const implicit_weights& weights) = 0;

  /// The levels are in C order, and start on cache lines.
  virtual void run(const step_weights& weights, view<const T> c, view<const T> p, view<T> next) = 0;
};

/// Null for a grid that it does not suit.
template <class T>
std::unique_ptr<row_pass<T>> row_pass_for(const executor& where, const settings& given);

template <class T>
std::unique_ptr<row_pass<T>> row_pass_on_gpu(const executor& where, const settings& given);

/// The row that stands for one at most two beyond either end.
GRIDWRIGHT_INLINE index_t source_row(index_t row, index_t rows, bool periodic) {
  if (row < 0) return periodic ? row + rows : -1 - row;
  if (row >= rows) return periodic ? row - rows : 2 * rows - 1 - row;
  return row;
}

}  // namespace gridwright::cahn_hilliard::detail
