// A panel is some neighbouring lines that the CPU solves together, one per vector lane. In scratch
// memory its rows are contiguous. This file moves blocks of rows between there and the arrays.
#pragma once

#include <algorithm>
#include <utility>

#include "banded/problem.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::detail::banded {

template <class T>
inline constexpr int per_line = cache_line / sizeof(T);
template <class T>
inline constexpr int most_lanes = 8 * per_line<T>;
template <class T>
inline constexpr int most_block_rows = 8 * per_line<T>;

template <class T>
struct panel {
  index_t first_line;
  line_place place;
  int lanes;
  int block_rows;
  bool streaming;
};

/// Swaps the off-diagonal blocks of side Half in every pair of vectors, and then the smaller ones.
template <int Half, class Vector, int N, int... I>
GRIDWRIGHT_INLINE void transpose_vectors(Vector (&v)[N], std::integer_sequence<int, I...> lanes) {
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < N; ++i) {
    if ((i & Half) != 0) continue;
    const Vector a = v[i];
    const Vector b = v[i + Half];
    v[i] = __builtin_shufflevector(a, b, ((I & Half) != 0 ? N + I - Half : I)...);
    v[i + Half] = __builtin_shufflevector(a, b, ((I & Half) != 0 ? N + I : I + Half)...);
  }
  if constexpr (Half > 1) transpose_vectors<Half / 2>(v, lanes);
}

/// to[j * to_pitch + i] = from[i * from_pitch + j], for i below `rows` and j below `columns`.
template <class Set, class T>
GRIDWRIGHT_INLINE void transpose(const T* from, index_t from_pitch, T* to, index_t to_pitch,
                                 int rows, int columns) {
  constexpr int side = Set::vector_bytes / sizeof(T);
  const int whole_rows = rows / side * side;
  const int whole_columns = columns / side * side;
  for (int i = 0; i < whole_rows; i += side) {
    for (int j = 0; j < whole_columns; j += side) {
      typename vector_of<T, side>::type v[side];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < side; ++k)
        std::memcpy(&v[k], from + (i + k) * from_pitch + j, sizeof v[k]);
      transpose_vectors<side / 2>(v, std::make_integer_sequence<int, side>{});
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < side; ++k) std::memcpy(to + (j + k) * to_pitch + i, &v[k], sizeof v[k]);
    }
  }
  for (int i = whole_columns == columns ? whole_rows : 0; i < rows; ++i) {
    for (int j = i < whole_rows ? whole_columns : 0; j < columns; ++j) {
      to[j * to_pitch + i] = from[i * from_pitch + j];
    }
  }
}

template <class Set, class T>
GRIDWRIGHT_INLINE void gather(const line_array<const T>& array, const panel<T>& lines,
                              index_t first_row, int rows, T* to) {
  const T* from = array.line(lines.place) + first_row * array.along;
  const int lanes = lines.lanes;
  if (array.along == 1) return transpose<Set>(from, array.inner, to, lanes, lanes, rows);
  for (int r = 0; r < rows; ++r, from += array.along, to += lanes) {
    if (array.inner == 1) {
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane) to[lane] = from[lane];
    } else {
      for (int lane = 0; lane < lanes; ++lane) to[lane] = from[lane * array.inner];
    }
  }
}

/// Prefetches the r-th share of the block of rows at `first_row`. A sweep calls it once per row,
/// which spreads the next block's loads over this block's work.
template <class T, class Element>
GRIDWRIGHT_INLINE void prefetch_share(const line_array<Element>& array, const panel<T>& lines,
                                      index_t first_row, int r) {
  const T* from = array.line(lines.place) + first_row * array.along;
  if (array.along == 1) {
    from += r / per_line<T> * per_line<T>;
    for (int lane = r % per_line<T>; lane < lines.lanes; lane += per_line<T>) {
      prefetch(from + lane * array.inner);
    }
  } else if (array.inner == 1) {
    from += r * array.along;
    for (int lane = 0; lane < lines.lanes; lane += per_line<T>) prefetch(from + lane);
    prefetch(from + lines.lanes - 1);
  }
}

/// As `prefetch_share`, for all that `scatter` will touch.
template <class T>
GRIDWRIGHT_INLINE void prefetch_stores(const banded_problem<T>& problem, const panel<T>& lines,
                                       index_t first_row, int r) {
  for (int k = 0; k < problem.addend_count; ++k) {
    prefetch_share(problem.addends[k], lines, first_row, r);
  }
  if (!lines.streaming) prefetch_share(problem.x, lines, first_row, r);
}

/// Stores a run of unknowns with their addends: along a line, or across the panel's lines.
template <class Set, bool Along, class T>
GRIDWRIGHT_INLINE void store_run(const banded_problem<T>& problem, const line_place& place,
                                 index_t row, const T* run, int count, bool streaming) {
  alignas(cache_line) T sums[max(most_lanes<T>, most_block_rows<T>)];
  for (int k = 0; k < problem.addend_count; ++k, run = sums) {
    const line_array<const T>& addend = problem.addends[k];
    const T* from = addend.line(place) + row * addend.along;
    const index_t step = Along ? addend.along : addend.inner;
    const T scale = problem.scales[k];
    if (step == 1) {
#pragma omp simd
      for (int i = 0; i < count; ++i) sums[i] = std::fma(scale, from[i], run[i]);
    } else {
      for (int i = 0; i < count; ++i) sums[i] = std::fma(scale, from[i * step], run[i]);
    }
  }
  T* to = problem.x.line(place) + row * problem.x.along;
  const index_t step = Along ? problem.x.along : problem.x.inner;
  if (step == 1) {
    store_part<Set>(to, run, 0, count, streaming);
  } else {
    for (int i = 0; i < count; ++i) to[i * step] = run[i];
  }
}

/// Stores a block of solved rows in x, with their addends. `spare` is room to transpose a block.
template <class Set, class T>
GRIDWRIGHT_INLINE void scatter(const banded_problem<T>& problem, const panel<T>& lines,
                               index_t first_row, int rows, const T* from, T* spare) {
  const int lanes = lines.lanes;
  if (problem.x.along != 1) {
    for (int r = rows - 1; r >= 0; --r) {
      store_run<Set, false>(problem, lines.place, first_row + r, from + r * lanes, lanes,
                            lines.streaming);
    }
    return;
  }
  transpose<Set>(from, lanes, spare, lines.block_rows, rows, lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    store_run<Set, true>(problem, {lines.place.outer, lines.place.inner + lane}, first_row,
                         spare + lane * lines.block_rows, rows, lines.streaming);
  }
}

/// Substitutes back from the last row to the first, and stores each block as it is finished.
/// `substitute(row)` turns a row of `x` into unknowns; the last K rows already are.
template <class Set, int K, class T, class Substitute>
GRIDWRIGHT_INLINE void finish_panel(const banded_problem<T>& problem, const panel<T>& lines,
                                    const T* x, T* spare, const Substitute& substitute) {
  for (index_t end = problem.length; end > 0;) {
    const index_t first = (end - 1) / lines.block_rows * lines.block_rows;
    const int rows = static_cast<int>(end - first);
    for (int r = rows - 1; r >= 0; --r) {
      if (first > 0) prefetch_stores(problem, lines, first - lines.block_rows, r);
      if (first + r + K < problem.length) substitute(first + r);
    }
    scatter<Set>(problem, lines, first, rows, x + first * lines.lanes, spare);
    end = first;
  }
}

/// Each kernel solves one panel, given its scratch memory.
template <class T>
index_t shared_panel_size(const banded_problem<T>& problem, const panel<T>& lines);
template <class T>
void solve_shared_panel(const banded_problem<T>& problem, const panel<T>& lines, simd_level level,
                        const T* factors, T* scratch);

template <class T>
index_t batch_panel_size(const banded_problem<T>& problem, const panel<T>& lines);

/// Gives the first singular line, or -1.
template <class T>
index_t solve_batch_panel(const banded_problem<T>& problem, const panel<T>& lines, simd_level level,
                          T* scratch);

}  // namespace gridwright::detail::banded
