// The elimination along a segment, which elimination.hpp describes.
//
// T is a number, or a vector with a line in each lane. Code for vectors must be compiled once for
// each instruction set, so this file is included inside a namespace, which first defines constant,
// subtract_product, reciprocal, larger_size, flushed and is_safe for its T. `Side` is the type of a
// right side: T, or `complex_value<T>`.

template <class T>
struct complex_value {
  GRIDWRIGHT_INLINE complex_value operator+(const complex_value& other) const {
    return {real + other.real, imag + other.imag};
  }
  GRIDWRIGHT_INLINE complex_value operator*(T factor) const {
    return {real * factor, imag * factor};
  }

  T real;
  T imag;
};

template <class T>
GRIDWRIGHT_INLINE complex_value<T> subtract_product(const complex_value<T>& from, T factor,
                                                    const complex_value<T>& value) {
  return {subtract_product(from.real, factor, value.real),
          subtract_product(from.imag, factor, value.imag)};
}

/// An equation's right side (its load, as in finite elements), and two estimates of its rounding
/// error. Each starts as one rounding in every row. `down` is then eliminated as a right side of
/// the matrix, and `across` as one of its transpose. A pivot no larger than they are is made of
/// earlier roundings, as the last pivot of a singular matrix is.
template <class T, class Side>
struct load {
  GRIDWRIGHT_INLINE load operator+(const load& other) const {
    return {right + other.right, down + other.down, across + other.across};
  }

  Side right;
  T down;
  T across;
};

/// The small system a x = g. `risk` is the worst ratio so far of an update or a pivot to its limit
/// in `risk_scale`. At 1 or more, the elimination is unsafe without row exchanges.
template <class T, int N, class Side = T>
struct dense {
  T a[N][N];
  load<T, Side> g[N];
  T risk;
};

/// The record of one eliminated unknown: it equals z - sum of row[i] * x[i].
template <class T, int N, class Side = T>
struct pivot {
  T row[N];
  T column[N];
  T inverse;
  Side z;
};

/// Whether unknown i is still in the system once p is eliminated. Elimination goes in order from
/// `First`, and keeps the unknowns before that.
template <int First>
GRIDWRIGHT_INLINE constexpr bool remains(int i, int p) {
  return i < First || i > p;
}

/// Along a long segment the coupling to the first node can decay into subnormal numbers, which are
/// slow on a CPU. With `Flush`, it becomes 0 once it is far below rounding.
template <int First, bool Flush = false, class T, int N, class Side>
GRIDWRIGHT_INLINE pivot<T, N, Side> eliminate(dense<T, N, Side>& m, int p,
                                              const risk_scale<T>& scale) {
  pivot<T, N, Side> found{};
  found.inverse = reciprocal(m.a[p][p]);
  found.z = m.g[p].right * found.inverse;
  const T down = m.g[p].down * found.inverse;
  T row_size = constant<T>(1);
  T column_size = larger_size(constant<T>(0), m.a[p][p]);
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < N; ++i) {
    if (!remains<First>(i, p)) continue;
    const T row = m.a[p][i] * found.inverse;
    const T column = m.a[i][p];
    found.row[i] = Flush && i < First ? flushed(row) : row;
    found.column[i] = Flush && i < First ? flushed(column) : column;
    row_size = larger_size(row_size, row);
    column_size = larger_size(column_size, column);
  }
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < N; ++i) {
    if (!remains<First>(i, p)) continue;
    GRIDWRIGHT_UNROLL
    for (int j = 0; j < N; ++j) {
      if (remains<First>(j, p))
        m.a[i][j] = subtract_product(m.a[i][j], found.column[i], found.row[j]);
    }
    m.g[i] = {subtract_product(m.g[i].right, found.column[i], found.z),
              subtract_product(m.g[i].down, found.column[i], down),
              subtract_product(m.g[i].across, found.row[i], m.g[p].across)};
  }
  const T doubt = larger_size(larger_size(scale.least_pivot, m.g[p].down), m.g[p].across);
  m.risk = larger_size(larger_size(m.risk, row_size * column_size * scale.per_growth),
                       found.inverse * doubt);
  return found;
}

template <int First, class T, int N, class Side>
GRIDWRIGHT_INLINE Side substitute(const T (&row)[N], Side z, const Side (&x)[N], int p) {
  // The unknown that was found last comes last, which shortens the chain from one to the next.
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < First; ++i) z = subtract_product(z, row[i], x[i]);
  GRIDWRIGHT_UNROLL
  for (int i = N - 1; i >= 0; --i) {
    if (i > p) z = subtract_product(z, row[i], x[i]);
  }
  return z;
}

/// A segment's elimination so far. The element's unknowns are the L of the node before (K, or 0
/// for a whole line that is not periodic) and then the K newest.
template <class T, int K, int L = K, class Side = T>
struct sweep {
  using row = band_row<T, K, Side>;

  /// Takes the scaled rows of the node before, and the segment's first K.
  GRIDWRIGHT_INLINE void start(const row (&before)[K], const row (&first)[K],
                               const risk_scale<T>& scale) {
    *this = sweep{};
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
  GRIDWRIGHT_INLINE pivot<T, L + K + 1, Side> advance(const row& next, const risk_scale<T>& scale) {
    constexpr int last = L + K;
    dense<T, last + 1, Side> wide{};
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < last; ++i) {
      GRIDWRIGHT_UNROLL
      for (int j = 0; j < last; ++j) wide.a[i][j] = element.a[i][j];
      wide.g[i] = element.g[i];
    }
    GRIDWRIGHT_UNROLL
    for (int r = 0; r < K; ++r) {
      wide.a[L + r][last] = ahead[r][0];
      wide.a[last][L + r] = next.entry[r];
    }
    if constexpr (K == 2) ahead[0][0] = ahead[1][1];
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

  dense<T, L + K, Side> element;
  T ahead[K][K];  ///< the newest rows' entries in columns that have not yet come
};

/// Eliminates the last node of a whole line's element, and says whether all was safe.
template <class T, int K, int N, class Side>
GRIDWRIGHT_INLINE auto close_line(const dense<T, N, Side>& whole, const risk_scale<T>& scale,
                                  pivot<T, K, Side> (&pivots)[K]) {
  dense<T, K, Side> node{};
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < N; ++i) {
    GRIDWRIGHT_UNROLL
    for (int j = 0; j < N; ++j) node.a[i % K][j % K] = node.a[i % K][j % K] + whole.a[i][j];
    node.g[i % K] = node.g[i % K] + whole.g[i];
  }
  node.risk = whole.risk;
  GRIDWRIGHT_UNROLL
  for (int p = 0; p < K; ++p) pivots[p] = eliminate<0>(node, p, scale);
  // A NaN anywhere reaches the last pivot.
  return is_safe(node.risk, pivots[K - 1].inverse);
}

/// `close_line`, and the node's values.
template <class T, int K, int N, class Side>
GRIDWRIGHT_INLINE auto solve_last_node(const dense<T, N, Side>& whole, const risk_scale<T>& scale,
                                       Side (&x)[K]) {
  pivot<T, K, Side> pivots[K];
  const auto safe = close_line(whole, scale, pivots);
  GRIDWRIGHT_UNROLL
  for (int p = K - 1; p >= 0; --p) x[p] = substitute<0>(pivots[p].row, pivots[p].z, x, p);
  return safe;
}
