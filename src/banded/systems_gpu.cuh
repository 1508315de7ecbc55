// The two kinds of system, as the GPU's kernels see them: a shared factor, and a matrix per line.
//
// Each offers the steps of elimination.hpp on a segment in shared memory:
//   sweep       eliminates a segment's inner unknowns, and gives its summary
//   prepare     fetches what a node's merge will need
//   merge       joins two summaries, and gives the record of the node between them
//   close       solves for a whole line's last node, and says whether that was safe
//   recover     gives a node's values from its record and its two neighbours
//   upper_of    gives a row's factors for the substitution back through a segment
#pragma once

#include "banded/shared_factor.hpp"

namespace gridwright::detail {

/// A thread's rows in shared memory. The right side comes first, and any diagonals after it.
template <class T>
struct staged_segment {
  T* rows;
  int array_pitch;
  int count;
  index_t first_row;
};

template <class T, int HalfWidth>
struct shared_system {
  using value_type = T;
  static constexpr int K = HalfWidth;
  static constexpr int diagonals = 0;
  static constexpr int blocks_per_processor = 3;

  struct summary {
    T g[2 * K];
  };
  struct node {
    T g[K];
  };
  using prepared = shared_node<T, K>;

  __device__ __forceinline__ summary sweep(const banded_problem<T>&,
                                           const staged_segment<T>& segment) const {
    const shared_row<T, K>* factors = table.rows + segment.first_row;
    summary sums{};
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < K; ++c) sums.g[K + c] = segment.rows[c];
#pragma unroll 4
    for (int i = 0; i < segment.count - K; ++i) {
      const shared_row<T, K> row = read_only(factors + i);
      const T own = sums.g[K];
      segment.rows[i] = own * row.inverse;
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < 2 * K; ++c) {
        const T before = c < K ? sums.g[c] : c + 1 < 2 * K ? sums.g[c + 1] : segment.rows[i + K];
        sums.g[c] = fma(-row.lower[c], own, before);
      }
    }
    return sums;
  }

  __device__ __forceinline__ prepared prepare(index_t number) const {
    return read_only(table.nodes + number);
  }

  __device__ __forceinline__ node merge(const banded_problem<T>&, const prepared& factors,
                                        summary& left, const summary& right) const {
    T g[3 * K];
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
        if (remains<K>(i, K + p)) g[i] = fma(-factors.pivots[p].lower[i], g[K + p], g[i]);
      }
      record.g[p] = g[K + p] * factors.pivots[p].inverse;
    }
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < 2 * K; ++c) left.g[c] = g[c < K ? c : K + c];
    return record;
  }

  __device__ __forceinline__ bool close(const banded_problem<T>&, const summary& whole,
                                        T (&x)[K]) const {
    table.solve_last_node(whole.g, x);
    return true;
  }

  __device__ __forceinline__ void recover(const prepared& factors, const node& record,
                                          T (&x)[3 * K]) const {
    GRIDWRIGHT_UNROLL
    for (int p = K - 1; p >= 0; --p) {
      x[K + p] = detail::substitute<K>(factors.pivots[p].upper, record.g[p], x, K + p);
    }
  }

  __device__ __forceinline__ void upper_of(const staged_segment<T>& segment, int i,
                                           T (&upper)[2 * K]) const {
    const shared_row<T, K> row = read_only(table.rows + segment.first_row + i);
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < 2 * K; ++c) upper[c] = row.upper[c];
  }

  /// Reads in wide words through the read-only cache. Words that go unused are never loaded.
  template <class Record>
  __device__ __forceinline__ static Record read_only(const Record* from) {
    using word = std::conditional_t<sizeof(T) == 8, double2, float4>;
    word words[sizeof(Record) / sizeof(word)];
    GRIDWRIGHT_UNROLL
    for (unsigned i = 0; i < sizeof(Record) / sizeof(word); ++i) {
      words[i] = reinterpret_cast<const word*>(__builtin_assume_aligned(from, 16))[i];
    }
    Record record;
    memcpy(&record, words, sizeof record);
    return record;
  }

  shared_table<T, K> table;
};

template <class T, int HalfWidth>
struct batch_system {
  using value_type = T;
  static constexpr int K = HalfWidth;
  static constexpr int diagonals = 2 * K + 1;
  static constexpr int blocks_per_processor = K == 1 || sizeof(T) == 4 ? 3 : 2;

  using summary = dense<T, 2 * K>;
  struct node {
    T row[K][3 * K];
    T z[K];
  };
  struct prepared {};

  /// An eliminated row's factors take the place of its entries. A node's rows stay as they are,
  /// for the next segment to read.
  __device__ __forceinline__ summary sweep(const banded_problem<T>& problem,
                                           const staged_segment<T>& segment) const {
    const bool near_end =
        !problem.periodic &&
        (segment.first_row < 2 * K || segment.first_row + segment.count + K > problem.length);
    const auto read = [&](int i) {
      band_row<T, K> row;
      GRIDWRIGHT_UNROLL
      for (int d = 0; d < diagonals; ++d)
        row.entry[d] = segment.rows[(1 + d) * segment.array_pitch + i];
      row.right = i < 0 ? 0 : segment.rows[i];
      const index_t at = segment.first_row + i;
      if (near_end) trim(row, at < 0 ? at + problem.length : at, problem.length);
      return scaled(row);
    };
    band_row<T, K> before[K];
    band_row<T, K> first[K];
    GRIDWRIGHT_UNROLL
    for (int r = 0; r < K; ++r) {
      before[r] = read(r - K);
      first[r] = read(r);
    }
    detail::sweep<T, K> state;
    state.start(before, first);
#pragma unroll 2
    for (int i = 0; i < segment.count - K; ++i) {
      const auto found = state.advance(read(i + K), problem.risk);
      segment.rows[i] = found.z;
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < 2 * K; ++c) {
        segment.rows[(1 + c) * segment.array_pitch + i] = found.row[c + (c >= K)];
      }
    }
    return state.element;
  }

  __device__ __forceinline__ prepared prepare(index_t) const { return {}; }

  __device__ __forceinline__ node merge(const banded_problem<T>& problem, prepared, summary& left,
                                        const summary& right) const {
    pivot<T, 3 * K> pivots[K];
    detail::merge<T, K>(left, right, problem.risk, pivots);
    node record;
    GRIDWRIGHT_UNROLL
    for (int p = 0; p < K; ++p) {
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < 3 * K; ++i) record.row[p][i] = pivots[p].row[i];
      record.z[p] = pivots[p].z;
    }
    return record;
  }

  __device__ __forceinline__ bool close(const banded_problem<T>& problem, const summary& whole,
                                        T (&x)[K]) const {
    return solve_last_node(whole, problem.risk, x);
  }

  __device__ __forceinline__ void recover(prepared, const node& record, T (&x)[3 * K]) const {
    GRIDWRIGHT_UNROLL
    for (int p = K - 1; p >= 0; --p) {
      x[K + p] = detail::substitute<K>(record.row[p], record.z[p], x, K + p);
    }
  }

  __device__ __forceinline__ void upper_of(const staged_segment<T>& segment, int i,
                                           T (&upper)[2 * K]) const {
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < 2 * K; ++c) upper[c] = segment.rows[(1 + c) * segment.array_pitch + i];
  }
};

}  // namespace gridwright::detail
