// Elimination with row exchanges, of one line by one thread: the path for unsafe matrices.
//
// A periodic line is taken in the order 0, n-1, 1, n-2, ..., which turns its corners into a plain
// band of twice the width.
#pragma once

#include <string>

#include "banded/problem.hpp"

// CUDA 12.2's ptxas crashes for Hopper if `solve_work` is inlined. That of 12.4 does not.
#if defined(__CUDA_ARCH__) && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1204
#define GRIDWRIGHT_OLD_NOINLINE __noinline__
#else
#define GRIDWRIGHT_OLD_NOINLINE
#endif

namespace gridwright::detail::banded {

template <class T>
std::string singular_reason(const banded_problem<T>& problem) {
  return problem.may_pivot ? "is singular to working precision, or not finite"
                           : "has a zero or non-finite pivot, and pivoting is off";
}

template <class T, int K, bool Periodic>
class pivoted_line {
  static constexpr int band = Periodic ? 2 * K : K;
  static constexpr int width = 2 * band + 1;
  // A step's record: its row of U, its multipliers, the row it exchanged with, and a row's scale.
  static constexpr int multipliers = width;
  static constexpr int exchange = multipliers + band;
  static constexpr int scale = exchange + 1;

 public:
  static constexpr int fields = scale + 1;

  /// `factors` holds `fields` values per unknown, and `work` one.
  GRIDWRIGHT_INLINE pivoted_line(const banded_problem<T>& problem, spaced<T> factors,
                                 spaced<T> work)
      : problem_(problem), length_(problem.length), factors_(factors), work_(work) {}

  /// False if the matrix is singular to working precision.
  [[nodiscard]] GRIDWRIGHT_FUNCTION bool factor(const line_place& at) const {
    T rows[band + 1][width];
    GRIDWRIGHT_UNROLL
    for (int r = 0; r < band; ++r) load_row(at, r, 0, rows[r]);
    T smallest = 1;
    for (index_t k = 0; k < length_; ++k) {
      load_row(at, k + band, k, rows[band]);
      int best = 0;
      T size = std::fabs(rows[0][0]);
      GRIDWRIGHT_UNROLL
      for (int r = 1; r <= band; ++r) {
        if (std::fabs(rows[r][0]) > size) best = r;
        size = max(size, std::fabs(rows[r][0]));
      }
      if (!(size > 0) || std::isinf(size)) return false;
      smallest = min(smallest, size);
      T chosen[width];
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < width; ++c) {
        chosen[c] = rows[0][c];
        GRIDWRIGHT_UNROLL
        for (int r = 1; r <= band; ++r) swap_if(r == best, chosen[c], rows[r][c]);
        field(k, c) = chosen[c];
      }
      field(k, exchange) = static_cast<T>(best);
      GRIDWRIGHT_UNROLL
      for (int r = 1; r <= band; ++r) {
        const T multiplier = rows[r][0] / chosen[0];
        field(k, multipliers + r - 1) = multiplier;
        GRIDWRIGHT_UNROLL
        for (int c = 1; c < width; ++c) rows[r - 1][c - 1] = rows[r][c] - multiplier * chosen[c];
        rows[r - 1][width - 1] = 0;
      }
    }
    // Rounding leaves a singular matrix a tiny pivot more often than a zero one.
    const T tiny = max(8 * static_cast<T>(length_) * epsilon<T>, std::sqrt(epsilon<T>));
    return smallest > tiny || !amplifies_rounding(at);
  }

  /// Leaves the real or the imaginary part of the solution in `work`.
  GRIDWRIGHT_FUNCTION void solve(const line_place& at, int part) const {
    const T* b = problem_.b.line(at) + part;
    for (index_t k = 0; k < length_; ++k) {
      work_[k] = b[unknown_at(k) * problem_.b.along] * field(k, scale);
    }
    solve_work();
  }

  [[nodiscard]] GRIDWRIGHT_INLINE T solution(index_t i) const { return work_[position_of(i)]; }

  /// Factors if asked to, solves and stores. A singular system gets NaN, and false is returned.
  [[nodiscard]] GRIDWRIGHT_FUNCTION bool run(const line_place& at, bool factored) const {
    const bool solvable = factored || factor(at);
    for (int part = 0; part < problem_.parts; ++part) {
      if (solvable) solve(at, part);
      for (index_t i = 0; i < length_; ++i) {
        problem_.store(at, i, part, solvable ? solution(i) : not_a_number<T>());
      }
    }
    return solvable;
  }

 private:
  GRIDWRIGHT_INLINE static void swap_if(bool wanted, T& a, T& b) {
    const T first = a;
    a = wanted ? b : a;
    b = wanted ? first : b;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE T& field(index_t k, int which) const {
    return factors_[k * fields + which];
  }

  [[nodiscard]] GRIDWRIGHT_INLINE index_t unknown_at(index_t k) const {
    return !Periodic ? k : k % 2 == 0 ? k / 2 : length_ - 1 - k / 2;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE index_t position_of(index_t i) const {
    return !Periodic ? i : 2 * i < length_ ? 2 * i : 2 * (length_ - 1 - i) + 1;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE index_t wrapped(index_t i) const {
    while (Periodic && i < 0) i += length_;
    while (Periodic && i >= length_) i -= length_;
    return i;
  }

  /// The scaled row at position k, from a column on. On a very short periodic line, several
  /// diagonals wrap to the same column, and their entries add up.
  GRIDWRIGHT_INLINE void load_row(const line_place& at, index_t k, index_t first_column,
                                  T (&entries)[width]) const {
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < width; ++c) entries[c] = 0;
    if (k >= length_) return;
    const index_t i = unknown_at(k);
    const band_row<T, K> row = problem_.template row<K>(at, i);
    const T by = row_scale(row);
    field(k, scale) = by;
    GRIDWRIGHT_UNROLL
    for (int d = -K; d <= K; ++d) {
      const auto column = static_cast<int>(position_of(wrapped(i + d)) - first_column);
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < width; ++c) entries[c] += c == column ? row.entry[K + d] * by : 0;
    }
  }

  GRIDWRIGHT_OLD_NOINLINE GRIDWRIGHT_FUNCTION void solve_work() const {
    T y[band + 1];
    GRIDWRIGHT_UNROLL
    for (int r = 0; r < band; ++r) y[r] = r < length_ ? work_[r] : 0;
    for (index_t k = 0; k < length_; ++k) {
      y[band] = k + band < length_ ? work_[k + band] : 0;
      const int best = static_cast<int>(field(k, exchange));
      T chosen = y[0];
      GRIDWRIGHT_UNROLL
      for (int r = 1; r <= band; ++r) swap_if(r == best, chosen, y[r]);
      GRIDWRIGHT_UNROLL
      for (int r = 1; r <= band; ++r) y[r - 1] = y[r] - field(k, multipliers + r - 1) * chosen;
      work_[k] = chosen;
    }
    T x[width] = {};
    for (index_t k = length_ - 1; k >= 0; --k) {
      T sum = work_[k];
      GRIDWRIGHT_UNROLL
      for (int c = width - 1; c >= 1; --c) {
        x[c] = x[c - 1];
        sum -= field(k, c) * x[c];
      }
      work_[k] = x[0] = sum / field(k, 0);
    }
  }

  /// The largest entry of a column of the scaled matrix.
  [[nodiscard]] GRIDWRIGHT_INLINE T column_size(const line_place& at, index_t j) const {
    T largest = 0;
    for (int d = -K; d <= K; ++d) {
      const index_t i = wrapped(j - d);
      if (i < 0 || i >= length_) continue;
      largest =
          max(largest, std::fabs(*problem_.entry(K + d, at, i)) * field(position_of(i), scale));
    }
    return largest;
  }

  /// Two steps of inverse iteration bound the inverse's norm from below, with rows and columns
  /// scaled. True if that puts the condition number at 1 / epsilon or beyond.
  [[nodiscard]] GRIDWRIGHT_FUNCTION bool amplifies_rounding(const line_place& at) const {
    unsigned state = 1;
    for (index_t k = 0; k < length_; ++k) {
      state = state * 1664525U + 1013904223U;
      work_[k] = static_cast<T>(state >> 8) * static_cast<T>(0x1p-23) - 1;
    }
    for (int step = 0; step < 2; ++step) {
      solve_work();
      T largest = 0;
      for (index_t k = 0; k < length_; ++k) {
        work_[k] *= column_size(at, unknown_at(k));
        if (!(std::fabs(work_[k]) * epsilon<T> < static_cast<T>(0.5))) return true;
        largest = max(largest, std::fabs(work_[k]));
      }
      for (index_t k = 0; k < length_; ++k) work_[k] /= largest;
    }
    return false;
  }

  const banded_problem<T>& problem_;
  index_t length_;
  spaced<T> factors_;
  spaced<T> work_;
};

}  // namespace gridwright::detail::banded
