// Banded solves along an axis of a split grid. Ranks exchange only the values at their blocks'
// ends.
#pragma once

#include "gridwright/banded.hpp"
#include "gridwright/mpi/split.hpp"

namespace gridwright::detail::distributed {
template <class T>
class split_solver;
}

namespace gridwright::mpi {

/// As `gridwright::banded_factor`, with each rank giving its own rows: diagonals as long as its
/// block, or of the block's shape. `like` has that shape, without padding.
///
/// Along the axis, a block needs at least one cell for three diagonals, and two for five. Pivoting
/// never exchanges rows between blocks, so each block's own matrix must be non-singular, as it is
/// if the whole is diagonally dominant or positive definite.
template <class T>
class banded_factor {
 public:
  banded_factor(const executor& where, const split& grid, const bands<T>& matrix,
                view<const T> like, const banded_options& options = {});
  banded_factor(banded_factor&&) noexcept;
  banded_factor& operator=(banded_factor&&) noexcept;
  ~banded_factor();

  /// Takes new values of the matrix. It waits, and like the constructor throws `singular_error` for
  /// a singular system.
  void refactor(const bands<T>& matrix);

  /// x = inverse(A) b + the addends. If the axis is split among ranks, it waits for the stream
  /// before each of its two exchanges.
  void solve(view<const T> b, view<T> x, const addends<T>& plus = {});

 private:
  std::unique_ptr<detail::distributed::split_solver<T>> solver_;
};

template <class Array>
banded_factor(const executor&, const split&, const bands<detail::value_of<Array>>&, const Array&,
              const banded_options& = {}) -> banded_factor<detail::value_of<Array>>;

}  // namespace gridwright::mpi
