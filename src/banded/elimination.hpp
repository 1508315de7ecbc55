// Gaussian elimination without row exchanges, in an order that runs in parallel.
//
// A line is cut into segments. The last K unknowns of each are a node. Eliminating a segment's
// other unknowns leaves an element: a small dense system that links the node before it to its own.
// Two neighbouring elements merge by eliminating the node between them, until one is left whose
// two nodes are the same one; a line that is not periodic simply has no coupling to its first.
//
// This is elimination on a symmetric permutation of the matrix. It is therefore as stable as the
// usual order for positive definite and diagonally dominant matrices, and drops no coupling.
#pragma once

#include <concepts>

#include "banded/problem.hpp"

namespace gridwright::detail::banded {

template <class T>
GRIDWRIGHT_INLINE constexpr T constant(int value) {
  return static_cast<T>(value);
}

/// from - factor * value, with one rounding.
template <std::floating_point T>
GRIDWRIGHT_INLINE T subtract_product(T from, T factor, T value) {
  return std::fma(-factor, value, from);
}

/// Far below the rounding of a scaled row, and far above the subnormal numbers.
template <class T>
inline constexpr T negligible = static_cast<T>(sizeof(T) == 8 ? 0x1p-200 : 0x1p-50);

template <class T>
GRIDWRIGHT_INLINE T flushed(T value) {
  return std::fabs(value) < negligible<T> ? 0 : value;
}

template <class T>
GRIDWRIGHT_INLINE bool is_safe(T risk, T last_inverse) {
  return risk < 1 && std::fabs(last_inverse) > 0;
}

#include "banded/sweep-inl.hpp"

/// Merges `right` into `left`. The pivots' unknowns are the three nodes, in order.
template <class T, int K, class Side>
GRIDWRIGHT_INLINE void merge(dense<T, 2 * K, Side>& left, const dense<T, 2 * K, Side>& right,
                             const risk_scale<T>& scale, pivot<T, 3 * K, Side> (&pivots)[K]) {
  dense<T, 3 * K, Side> both{};
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < 2 * K; ++i) {
    GRIDWRIGHT_UNROLL
    for (int j = 0; j < 2 * K; ++j) {
      both.a[K + i][K + j] = i < K && j < K ? right.a[i][j] + left.a[K + i][K + j] : right.a[i][j];
      if (i < K || j < K) both.a[i][j] = left.a[i][j];
    }
    both.g[K + i] = i < K ? right.g[i] + left.g[K + i] : right.g[i];
    if (i < K) both.g[i] = left.g[i];
  }
  both.risk = larger_size(left.risk, right.risk);
  GRIDWRIGHT_UNROLL
  for (int p = 0; p < K; ++p) pivots[p] = eliminate<K>(both, K + p, scale);
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < 2 * K; ++i) {
    GRIDWRIGHT_UNROLL
    for (int j = 0; j < 2 * K; ++j) left.a[i][j] = both.a[i < K ? i : K + i][j < K ? j : K + j];
    left.g[i] = both.g[i < K ? i : K + i];
  }
  left.risk = both.risk;
}

/// Segments of one length, but for the last, which keeps at least K rows.
struct segmentation {
  [[nodiscard]] GRIDWRIGHT_INLINE index_t begin(index_t segment, int half_width) const {
    return segment >= count ? length : min(segment * rows, length - half_width);
  }

  index_t length;
  index_t rows;
  index_t count;
};

}  // namespace gridwright::detail::banded
