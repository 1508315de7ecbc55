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

#include "banded/problem.hpp"

namespace gridwright::detail::banded {

/// An equation's right side (its load, as in finite elements), and two estimates of its rounding
/// error. Each starts as one rounding in every row. `down` is then eliminated as a right side of
/// the matrix, and `across` as one of its transpose. A pivot no larger than they are is made of
/// earlier roundings, as the last pivot of a singular matrix is.
template <class T>
struct load {
  GRIDWRIGHT_INLINE load operator+(const load& other) const {
    return {right + other.right, down + other.down, across + other.across};
  }

  T right;
  T down;
  T across;
};

/// The small system a x = g. `risk` is the worst ratio so far of an update or a pivot to its limit
/// in `risk_scale`. At 1 or more, the elimination is unsafe without row exchanges.
template <class T, int N>
struct dense {
  T a[N][N];
  load<T> g[N];
  T risk;
};

/// The record of one eliminated unknown: it equals z - sum of row[i] * x[i].
template <class T, int N>
struct pivot {
  T row[N];
  T column[N];
  T inverse;
  T z;
};

/// Whether unknown i is still in the system once p is eliminated. Elimination goes in order from
/// `First`, and keeps the unknowns before that.
template <int First>
GRIDWRIGHT_INLINE constexpr bool remains(int i, int p) {
  return i < First || i > p;
}

/// Along a long segment the coupling to the first node can decay into subnormal numbers, which are
/// slow on a CPU. With `Flush`, it becomes 0 once it is far below rounding.
template <int First, bool Flush = false, class T, int N>
GRIDWRIGHT_INLINE pivot<T, N> eliminate(dense<T, N>& m, int p, const risk_scale<T>& scale) {
  constexpr T negligible = static_cast<T>(sizeof(T) == 8 ? 0x1p-200 : 0x1p-50);
  pivot<T, N> found{};
  found.inverse = reciprocal(m.a[p][p]);
  found.z = m.g[p].right * found.inverse;
  const T down = m.g[p].down * found.inverse;
  T row_size = 1;
  T column_size = larger_size(T{0}, m.a[p][p]);
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < N; ++i) {
    if (!remains<First>(i, p)) continue;
    const T row = m.a[p][i] * found.inverse;
    const T column = m.a[i][p];
    found.row[i] = Flush && i < First && std::fabs(row) < negligible ? 0 : row;
    found.column[i] = Flush && i < First && std::fabs(column) < negligible ? 0 : column;
    row_size = larger_size(row_size, row);
    column_size = larger_size(column_size, column);
  }
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < N; ++i) {
    if (!remains<First>(i, p)) continue;
    GRIDWRIGHT_UNROLL
    for (int j = 0; j < N; ++j) {
      if (remains<First>(j, p)) m.a[i][j] = std::fma(-found.column[i], found.row[j], m.a[i][j]);
    }
    m.g[i] = {std::fma(-found.column[i], found.z, m.g[i].right),
              std::fma(-found.column[i], down, m.g[i].down),
              std::fma(-found.row[i], m.g[p].across, m.g[i].across)};
  }
  const T doubt = larger_size(larger_size(scale.least_pivot, m.g[p].down), m.g[p].across);
  m.risk = larger_size(larger_size(m.risk, row_size * column_size * scale.per_growth),
                       found.inverse * doubt);
  return found;
}

template <int First, class T, int N>
GRIDWRIGHT_INLINE T substitute(const T (&row)[N], T z, const T (&x)[N], int p) {
  // The unknown that was found last comes last, which shortens the chain from one to the next.
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < First; ++i) z = std::fma(-row[i], x[i], z);
  GRIDWRIGHT_UNROLL
  for (int i = N - 1; i >= 0; --i) {
    if (i > p) z = std::fma(-row[i], x[i], z);
  }
  return z;
}

/// A segment's elimination so far. The element's unknowns are the L of the node before (K, or 0
/// for a whole line that is not periodic) and then the K newest.
template <class T, int K, int L = K>
struct sweep {
  /// Takes the scaled rows of the node before, and the segment's first K.
  GRIDWRIGHT_INLINE void start(const band_row<T, K> (&before)[K], const band_row<T, K> (&first)[K],
                               const risk_scale<T>& scale) {
    *this = {};
    GRIDWRIGHT_UNROLL
    for (int r = 0; r < K; ++r) {
      element.g[L + r] = {first[r].right, scale.rounding, scale.rounding};
      GRIDWRIGHT_UNROLL
      for (int column = r - K; column <= r + K; ++column) {
        const T entry = first[r].entry[K + column - r];
        if (column >= K) {
          ahead[r][column - K] = entry;
        } else if (column >= -L) {
          element.a[L + r][L + column] = entry;
        }
        if (L > 0 && column >= 0 && column <= r) {
          element.a[r][L + column] = before[r].entry[2 * K + column - r];
        }
      }
    }
  }

  /// Adds the next scaled row, and eliminates the first of the K newest unknowns.
  template <bool Flush = false>
  GRIDWRIGHT_INLINE pivot<T, L + K + 1> advance(const band_row<T, K>& next,
                                                const risk_scale<T>& scale) {
    constexpr int last = L + K;
    dense<T, last + 1> wide{};
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < last; ++i) {
      GRIDWRIGHT_UNROLL
      for (int j = 0; j < last; ++j) wide.a[i][j] = element.a[i][j];
      wide.g[i] = element.g[i];
    }
    // The last row stands apart, or GCC 13 leaves a loop of one turn for K = 1 and so does not
    // vectorise across the lines.
    GRIDWRIGHT_UNROLL
    for (int r = 0; r + 1 < K; ++r) {
      wide.a[L + r][last] = ahead[r][0];
      wide.a[last][L + r] = next.entry[r];
      GRIDWRIGHT_UNROLL
      for (int c = 0; c <= r; ++c) ahead[r][c] = ahead[r + 1][c + 1];
    }
    wide.a[last - 1][last] = ahead[K - 1][0];
    wide.a[last][last - 1] = next.entry[K - 1];
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < K; ++c) ahead[K - 1][c] = next.entry[K + 1 + c];
    wide.a[last][last] = next.entry[K];
    wide.g[last] = {next.right, scale.rounding, scale.rounding};
    wide.risk = element.risk;
    const auto found = eliminate<L, Flush>(wide, L, scale);
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < last; ++i) {
      GRIDWRIGHT_UNROLL
      for (int j = 0; j < last; ++j) element.a[i][j] = wide.a[i + (i >= L)][j + (j >= L)];
      element.g[i] = wide.g[i + (i >= L)];
    }
    element.risk = wide.risk;
    return found;
  }

  dense<T, L + K> element;
  T ahead[K][K];  ///< the newest rows' entries in columns that have not yet come
};

/// Merges `right` into `left`. The pivots' unknowns are the three nodes, in order.
template <class T, int K>
GRIDWRIGHT_INLINE void merge(dense<T, 2 * K>& left, const dense<T, 2 * K>& right,
                             const risk_scale<T>& scale, pivot<T, 3 * K> (&pivots)[K]) {
  dense<T, 3 * K> both{};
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

/// Eliminates the last node of a whole line's element, and says whether all was safe.
template <class T, int K, int N>
GRIDWRIGHT_INLINE bool close_line(const dense<T, N>& whole, const risk_scale<T>& scale,
                                  pivot<T, K> (&pivots)[K]) {
  dense<T, K> node{};
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < N; ++i) {
    GRIDWRIGHT_UNROLL
    for (int j = 0; j < N; ++j) node.a[i % K][j % K] += whole.a[i][j];
    node.g[i % K] = node.g[i % K] + whole.g[i];
  }
  node.risk = whole.risk;
  GRIDWRIGHT_UNROLL
  for (int p = 0; p < K; ++p) pivots[p] = eliminate<0>(node, p, scale);
  // A NaN anywhere reaches the last pivot.
  return node.risk < 1 && std::fabs(pivots[K - 1].inverse) > 0;
}

/// `close_line`, and the node's values.
template <class T, int K, int N>
GRIDWRIGHT_INLINE bool solve_last_node(const dense<T, N>& whole, const risk_scale<T>& scale,
                                       T (&x)[K]) {
  pivot<T, K> pivots[K];
  const bool safe = close_line(whole, scale, pivots);
  GRIDWRIGHT_UNROLL
  for (int p = K - 1; p >= 0; --p) x[p] = substitute<0>(pivots[p].row, pivots[p].z, x, p);
  return safe;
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
