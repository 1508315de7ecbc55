// The two kinds of system, as the GPU's kernels see them: a shared factor, and a matrix per line.
//
// Each offers the steps of elimination.hpp on a segment in shared memory:
//   sweep       eliminates a segment's inner unknowns, and gives its summary
//   prepare     fetches what a node's merge will need
//   merge       joins two summaries, and gives the record of the node between them
//   close       solves for a whole line's last node, and says whether that was safe
//   recover     gives a node's values from its record and its two neighbours
//   substitute  gives a segment's inner unknowns from its two nodes
#pragma once

#include "banded/shared_factor.hpp"
#include "banded/tiling.hpp"

namespace gridwright::detail {

/// A thread's rows of the right side in shared memory.
template <class T>
struct staged_segment {
  T* rows;
  int line_pitch;   ///< to the thread's next line
  int array_pitch;  ///< to the first diagonal, and from each to the next
  int count;
  index_t first_row;
};

/// The unknowns that a row depends on during substitution: the node before, and the K after it.
template <class T, int K>
struct substitution {
  __device__ __forceinline__ void start(const T* rows, int count) {
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < K; ++c) {
      x[c] = rows[c - K];
      x[K + c] = rows[count - K + c];
    }
  }

  __device__ __forceinline__ T next(const T (&upper)[2 * K], T z) {
    const T found = substitute<K>(upper, z, x, K - 1);
    x[2 * K - 1] = x[K];
    return x[K] = found;
  }

  T x[2 * K];
};

template <class T, int HalfWidth>
struct shared_system {
  using value_type = T;
  static constexpr int K = HalfWidth;
  static constexpr int diagonals = 0;
  static constexpr int lines = lines_per_thread(true);
  static constexpr int blocks_per_processor = sizeof(T) == 4 ? 3 : 2;

  struct summary {
    T g[2 * K];
  };
  struct node {
    T g[K];
  };
  using prepared = shared_node<T, K>;
  static constexpr int batch = shared_row_batch;

  // Factors come from the second-level cache, so a batch of rows is asked for at once.
  __device__ __forceinline__ void sweep(const banded_problem<T>&, const staged_segment<T>& segment,
                                        summary (&sums)[lines]) const {
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < lines * K; ++c) {
      sums[c / K].g[c % K] = 0;
      sums[c / K].g[K + c % K] = segment.rows[c / K * segment.line_pitch + c % K];
    }
    const shared_row<T, K>* factors = table.rows + segment.first_row;
    T* rows = segment.rows;
    for (int left = segment.count - K; left > 0; left -= batch, rows += batch, factors += batch) {
      shared_row<T, K> row[batch];
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < batch; ++i) row[i] = read_wide(factors + i);
      pin_loads();
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < batch; ++i) {
        if (i >= left) break;
        GRIDWRIGHT_UNROLL
        for (int v = 0; v < lines; ++v) {
          T* own = rows + v * segment.line_pitch + i;
          T(&g)[2 * K] = sums[v].g;
          const T eliminated = g[K];
          GRIDWRIGHT_UNROLL
          for (int c = 0; c < 2 * K; ++c) {
            g[c] = fma(-row[i].lower[c], eliminated,
                       c < K           ? g[c]
                       : c + 1 < 2 * K ? g[c + 1]
                                       : own[K]);
          }
          *own = eliminated * row[i].inverse;
        }
      }
    }
  }

  __device__ __forceinline__ prepared prepare(index_t number) const {
    return read_wide(table.nodes + number);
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

  __device__ __forceinline__ void substitute(const staged_segment<T>& segment) const {
    substitution<T, K> back[lines];
    GRIDWRIGHT_UNROLL
    for (int v = 0; v < lines; ++v)
      back[v].start(segment.rows + v * segment.line_pitch, segment.count);
    for (int left = segment.count - K; left > 0; left -= batch) {
      shared_row<T, K> row[batch];
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < batch; ++i)
        row[i] = read_wide(table.rows + segment.first_row + left - 1 - i);
      pin_loads();
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < batch; ++i) {
        if (i >= left) break;
        GRIDWRIGHT_UNROLL
        for (int v = 0; v < lines; ++v) {
          T* own = segment.rows + v * segment.line_pitch + left - 1 - i;
          *own = back[v].next(row[i].upper, *own);
        }
      }
    }
  }

  /// Keeps the compiler from sinking the loads before it down to their uses.
  __device__ __forceinline__ static void pin_loads() { __syncwarp(__activemask()); }

  /// Reads in 16-byte words. Words that go unused are never loaded.
  template <class Record>
  __device__ __forceinline__ static Record read_wide(const Record* from) {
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
  static constexpr int lines = lines_per_thread(false);
  static constexpr int blocks_per_processor = K == 1 || sizeof(T) == 4 ? 3 : 2;

  using summary = dense<T, 2 * K>;
  struct node {
    T row[K][3 * K];
    T z[K];
  };
  struct prepared {};

  /// An eliminated row's factors take the place of its entries. A node's rows stay as they are,
  /// for the next segment to read.
  __device__ __forceinline__ void sweep(const banded_problem<T>& problem,
                                        const staged_segment<T>& segment,
                                        summary (&element)[1]) const {
    const auto read = [&](int i) {
      band_row<T, K> row;
      GRIDWRIGHT_UNROLL
      for (int d = 0; d < diagonals; ++d)
        row.entry[d] = segment.rows[(1 + d) * segment.array_pitch + i];
      row.right = i < 0 ? 0 : segment.rows[i];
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
    element[0] = state.element;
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

  __device__ __forceinline__ void substitute(const staged_segment<T>& segment) const {
    substitution<T, K> back;
    back.start(segment.rows, segment.count);
#pragma unroll 4
    for (int i = segment.count - K - 1; i >= 0; --i) {
      T upper[2 * K];
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < 2 * K; ++c) upper[c] = segment.rows[(1 + c) * segment.array_pitch + i];
      segment.rows[i] = back.next(upper, segment.rows[i]);
    }
  }
};

}  // namespace gridwright::detail
