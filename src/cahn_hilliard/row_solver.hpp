// Solves along rows with an L of constant diagonals, in about the time of a copy.
#pragma once

#include <memory>

#include "cahn_hilliard/fields.hpp"

namespace gridwright::cahn_hilliard::detail {

template <class T>
class row_solver {
 public:
  virtual ~row_solver() = default;

  /// The operator must pass `line_filter::is_stable`.
  virtual void factor(const axis_operator& inverted) = 0;

  /// The array is in C order, and starts on a cache line.
  virtual void solve(view<T> in_place) = 0;
};

/// Gives null for rows that it does not suit.
template <class T>
std::unique_ptr<row_solver<T>> row_solver_on_gpu(const executor& where, const shape& cells,
                                                 bool periodic);

}  // namespace gridwright::cahn_hilliard::detail
