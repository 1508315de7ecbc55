// The two kinds of system, as the GPU's kernels see them: a shared factor, and a matrix per line.
//
// `Side` is the type of a right side, real or complex.
//
// Each offers the steps of elimination.hpp on a segment in shared memory:
//   stage_factors  starts to copy a tile's shared factors, if any, and says where they will be
//   sweep       eliminates a segment's inner unknowns, and gives its summary
//   prepare     fetches what a node's merge will need
//   merge       joins two summaries, and gives the record of the node between them
//   close       solves for a whole line's last node, and says whether that was safe
//   recover     gives a node's values from its record and its two neighbours
//   substitute  gives a segment's inner unknowns from its two nodes
#pragma once

#include <cuda_pipeline.h>

#include "banded/shared_factor.hpp"

namespace gridwright::detail::banded {

/// A thread's rows in shared memory.
template <class T, class Side>
struct staged_segment {
  /// Row i of the right side.
  __device__ __forceinline__ Side& operator()(int i) const {
    return *static_cast<Side*>(__builtin_assume_aligned(rows + i * row_pitch, sizeof(Side)));
  }

  /// Row i of a diagonal.
  __device__ __forceinline__ T& operator()(int i, int diagonal) const {
    return entries[i * row_pitch + diagonal * diagonal_pitch];
  }

  Side* rows;
  T* entries;
  int row_pitch;
  int diagonal_pitch;
  int count;
  const T* factors;  ///< of its first row, if they are shared
};

/// Calls `use(k, read(k))` for k below `count`, reading a few ahead. The compiler cannot, since it
/// must assume that each store to shared memory changes what comes next.
template <class Read, class Use>
__device__ __forceinline__ void read_ahead(int count, const Read& read, const Use& use) {
  constexpr int batch = 3;
  int k = 0;
#pragma unroll 1
  for (; k + batch <= count; k += batch) {
    decltype(read(0)) rows[batch];
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < batch; ++i) rows[i] = read(k + i);
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < batch; ++i) use(k + i, rows[i]);
  }
#pragma unroll 1
  for (; k < count; ++k) use(k, read(k));
}

/// Turns a segment's z into unknowns. `upper(i, c)` is a row's factor c.
template <int K, class T, class Side, class Upper>
__device__ __forceinline__ void substitute_back(const staged_segment<T, Side>& segment,
                                                const Upper& upper) {
  Side x[2 * K];
  GRIDWRIGHT_UNROLL
  for (int c = 0; c < K; ++c) {
    x[c] = segment(c - K);
    x[K + c] = segment(segment.count - K + c);
  }
  struct inputs {
    T factors[2 * K];
    Side z;
  };
  const auto read = [&](int i) {
    inputs row;
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < 2 * K; ++c) row.factors[c] = upper(i, c);
    row.z = segment(i);
    return row;
  };
  read_ahead(
      segment.count - K, [&](int k) { return read(segment.count - K - 1 - k); },
      [&](int k, const inputs& row) {
        const Side found = substitute<K>(row.factors, row.z, x, K - 1);
        x[2 * K - 1] = x[K];
        segment(segment.count - K - 1 - k) = x[K] = found;
      });
}

template <class T, int HalfWidth, class Side>
struct shared_system {
  using value_type = T;
  using side = Side;
  static constexpr int K = HalfWidth;
  static constexpr int diagonals = 0;
  static constexpr int factors_per_row = sizeof(shared_row<T, K>) / sizeof(T);
  static constexpr int blocks_per_sm = sizeof(Side) == 4 ? 3 : 2;

  struct summary {
    Side g[2 * K];
  };
  struct node {
    Side g[K];
  };
  using prepared = shared_node<T, K>;

  __device__ __forceinline__ const T* stage_factors(T* to, index_t first_row, int rows) const {
    constexpr int word = 16 / sizeof(T);
    const T* from = reinterpret_cast<const T*>(table.rows + first_row);
    const int skipped = reinterpret_cast<std::uintptr_t>(from) % 16 / sizeof(T);
#pragma unroll 2
    for (int at = threadIdx.x * word; at < skipped + rows * factors_per_row;
         at += blockDim.x * word) {
      __pipeline_memcpy_async(to + at, from - skipped + at, 16);
    }
    return to + skipped;
  }

  __device__ __forceinline__ summary sweep(const banded_problem<T>&,
                                           const staged_segment<T, Side>& segment) const {
    const auto* factors = reinterpret_cast<const shared_row<T, K>*>(segment.factors);
    summary sums{};
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < K; ++c) sums.g[K + c] = segment(c);
    struct inputs {
      shared_row<T, K> row;
      Side next;
    };
    read_ahead(
        segment.count - K,
        [&](int i) {
          return inputs{factors[i], segment(i + K)};
        },
        [&](int i, const inputs& given) {
          const Side eliminated = sums.g[K];
          GRIDWRIGHT_UNROLL
          for (int c = 0; c < 2 * K; ++c) {
            const Side before = c < K ? sums.g[c] : c + 1 < 2 * K ? sums.g[c + 1] : given.next;
            sums.g[c] = subtract_product(before, given.row.lower[c], eliminated);
          }
          segment(i) = eliminated * given.row.inverse;
        });
    return sums;
  }

  __device__ __forceinline__ prepared prepare(index_t number) const { return table.nodes[number]; }

  __device__ __forceinline__ node merge(const banded_problem<T>&, const prepared& factors,
                                        summary& left, const summary& right) const {
    Side g[3 * K];
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < K; ++c) {
      g[c] = left.g[c];
      g[K + c] = left.g[K + c] + right.g[c];
      g[2 * K + c] = right.g[K + c];
    }
    node record;
    GRIDWRIGHT_UNROLL
    for (int p = 0; p < K; ++p) {
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < 3 * K; ++i) {
        if (remains<K>(i, K + p))
          g[i] = subtract_product(g[i], factors.pivots[p].lower[i], g[K + p]);
      }
      record.g[p] = g[K + p] * factors.pivots[p].inverse;
    }
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < 2 * K; ++c) left.g[c] = g[c < K ? c : K + c];
    return record;
  }

  __device__ __forceinline__ bool close(const banded_problem<T>&, const prepared& factors,
                                        const summary& whole, Side (&x)[K]) const {
    factors.solve_last_node(whole.g, x);
    return true;
  }

  __device__ __forceinline__ void recover(const prepared& factors, const node& record,
                                          Side (&x)[3 * K]) const {
    GRIDWRIGHT_UNROLL
    for (int p = K - 1; p >= 0; --p) {
      x[K + p] = detail::banded::substitute<K>(factors.pivots[p].upper, record.g[p], x, K + p);
    }
  }

  __device__ __forceinline__ void substitute(const staged_segment<T, Side>& segment) const {
    const auto* factors = reinterpret_cast<const shared_row<T, K>*>(segment.factors);
    substitute_back<K>(segment, [&](int i, int c) { return factors[i].upper[c]; });
  }

  shared_table<T, K> table;
};

template <class T, int HalfWidth, class Side>
struct batch_system {
  using value_type = T;
  using side = Side;
  static constexpr int K = HalfWidth;
  static constexpr int diagonals = 2 * K + 1;
  static constexpr int factors_per_row = 0;
  static constexpr int blocks_per_sm = K == 1 ? (sizeof(Side) > 8 ? 2 : 3) : sizeof(T) == 4 ? 2 : 1;

  using summary = dense<T, 2 * K, Side>;
  struct node {
    T row[K][3 * K];
    Side z[K];
  };
  struct prepared {};

  __device__ __forceinline__ const T* stage_factors(T* to, index_t, int) const { return to; }

  /// An eliminated row's factors take the place of its entries. A node's rows stay as they are,
  /// for the next segment to read.
  __device__ __forceinline__ summary sweep(const banded_problem<T>& problem,
                                           const staged_segment<T, Side>& segment) const {
    const auto read = [&](int i) {
      band_row<T, K, Side> row;
      GRIDWRIGHT_UNROLL
      for (int d = 0; d < diagonals; ++d) row.entry[d] = segment(i, d);
      row.right = i < 0 ? Side{} : segment(i);
      return scaled(row);
    };
    band_row<T, K, Side> before[K];
    band_row<T, K, Side> first[K];
    GRIDWRIGHT_UNROLL
    for (int r = 0; r < K; ++r) {
      before[r] = read(r - K);
      first[r] = read(r);
    }
    detail::banded::sweep<T, K, K, Side> state;
    state.start(before, first, problem.risk);
    read_ahead(
        segment.count - K, [&](int i) { return read(i + K); },
        [&](int i, const band_row<T, K, Side>& next) {
          const auto found = state.advance(next, problem.risk);
          segment(i) = found.z;
          GRIDWRIGHT_UNROLL
          for (int c = 0; c < 2 * K; ++c) segment(i, c) = found.row[c + (c >= K)];
        });
    return state.element;
  }

  __device__ __forceinline__ prepared prepare(index_t) const { return {}; }

  __device__ __forceinline__ node merge(const banded_problem<T>& problem, prepared, summary& left,
                                        const summary& right) const {
    pivot<T, 3 * K, Side> pivots[K];
    detail::banded::merge<T, K>(left, right, problem.risk, pivots);
    node record;
    GRIDWRIGHT_UNROLL
    for (int p = 0; p < K; ++p) {
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < 3 * K; ++i) record.row[p][i] = pivots[p].row[i];
      record.z[p] = pivots[p].z;
    }
    return record;
  }

  __device__ __forceinline__ bool close(const banded_problem<T>& problem, prepared,
                                        const summary& whole, Side (&x)[K]) const {
    return solve_last_node(whole, problem.risk, x);
  }

  __device__ __forceinline__ void recover(prepared, const node& record, Side (&x)[3 * K]) const {
    GRIDWRIGHT_UNROLL
    for (int p = K - 1; p >= 0; --p) {
      x[K + p] = detail::banded::substitute<K>(record.row[p], record.z[p], x, K + p);
    }
  }

  __device__ __forceinline__ void substitute(const staged_segment<T, Side>& segment) const {
    substitute_back<K>(segment, [&](int i, int c) { return segment(i, c); });
  }
};

}  // namespace gridwright::detail::banded
