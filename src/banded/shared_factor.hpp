// The factors of a matrix that all lines share: the record of one elimination, made on the host.
#pragma once

#include <vector>

#include "banded/elimination.hpp"

namespace gridwright::detail::banded {

/// The factors of one unknown, whose right side is g. The forward sweep does g[i] -= lower[i] * g,
/// and back substitution gives x = g * inverse - sum of upper[i] * x[i].
template <class T, int N>
struct shared_pivot {
  T lower[N];
  T upper[N];
  T inverse;
};

/// A row's other unknowns are the node before its segment, and then the K that follow it.
template <class T, int K>
using shared_row = shared_pivot<T, 2 * K>;

/// Node j lies before segment j. Node 0, which is also the line's last, uses the first K places.
template <class T, int K>
struct shared_node {
  /// The last node's values, from the right sides of the whole line's element.
  template <class Side>
  GRIDWRIGHT_INLINE void solve_last_node(const Side (&g)[2 * K], Side (&x)[K]) const {
    GRIDWRIGHT_UNROLL
    for (int p = 0; p < K; ++p) x[p] = g[p] + g[K + p];
    if constexpr (K == 2) {
      x[1] = subtract_product(x[1], pivots[0].lower[1], x[0]) * pivots[1].inverse;
      x[0] = subtract_product(x[0] * pivots[0].inverse, pivots[0].upper[1], x[1]);
    } else {
      x[0] = x[0] * pivots[0].inverse;
    }
  }

  shared_pivot<T, 3 * K> pivots[K];
};

/// The factors in one block: a node per segment, and then a row per unknown.
template <class T, int K>
struct shared_table {
  GRIDWRIGHT_INLINE shared_table(const void* block, const segmentation& segments)
      : nodes(static_cast<const shared_node<T, K>*>(block)),
        rows(reinterpret_cast<const shared_row<T, K>*>(nodes + segments.count)) {}

  const shared_node<T, K>* nodes;
  const shared_row<T, K>* rows;
};

/// A shared matrix's factors on the host, by whichever method was safe.
template <class T>
struct shared_factor {
  bool pivoted = false;
  index_t coupled_rows = 0;  ///< no later row is coupled to the node before its segment
  std::vector<T> block;
};

/// Factors the matrix of the problem's line 0, whose diagonals are on the host. Throws if singular.
template <class T>
void factor_shared(const banded_problem<T>& problem, const segmentation& segments,
                   shared_factor<T>& factor);

}  // namespace gridwright::detail::banded
