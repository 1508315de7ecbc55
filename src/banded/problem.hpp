// A checked banded solve, as lines of a batch.
#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include "gridwright/detail/host_device.hpp"

namespace gridwright::detail::banded {

/// A system's place among the two axes that it does not run along.
struct line_place {
  index_t outer;
  index_t inner;
};

template <class T>
struct line_array {
  [[nodiscard]] GRIDWRIGHT_INLINE T* line(const line_place& at) const {
    return data + (at.outer * outer + at.inner * inner);
  }

  T* data;
  index_t along;
  index_t outer;
  index_t inner;
};

/// Values a step apart, such as one thread's share of an interleaved pool.
template <class T, class Index = index_t>
struct spaced {
  GRIDWRIGHT_INLINE T& operator[](Index i) const { return data[i * step]; }

  T* data;
  Index step;
};

/// One equation: its 2K + 1 entries, lowest column first, and its right side.
template <class T, int K>
struct band_row {
  T entry[2 * K + 1];
  T right;
};

/// Zeroes the entries that lie outside a matrix that is not periodic.
template <class T, int K>
GRIDWRIGHT_INLINE void trim(band_row<T, K>& row, index_t i, index_t length) {
  GRIDWRIGHT_UNROLL
  for (int d = -K; d <= K; ++d) {
    if (i + d < 0 || i + d >= length) row.entry[K + d] = 0;
  }
}

/// The larger of a size and a value's magnitude. On a GPU a double's high word is close enough,
/// and integers compare in fewer instructions.
template <class T>
GRIDWRIGHT_INLINE T larger_size(T size, T value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 8) {
    return __hiloint2double(max(__double2hiint(size), __double2hiint(value) & 0x7fffffff), 0);
  }
#endif
  return max(size, std::fabs(value));
}

/// 1 / pivot, to within a rounding. The GPU's exact division branches for tiny and huge numbers,
/// which a safe pivot of a scaled row is not.
template <class T>
GRIDWRIGHT_INLINE T reciprocal(T pivot) {
#ifdef __CUDA_ARCH__
  T guess;
  if constexpr (sizeof(T) == 8) {
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(pivot));
  } else {
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(pivot));
  }
  const T error = std::fma(-pivot, guess, T{1});
  return std::fma(guess, std::fma(error, error, error), guess);
#else
  return 1 / pivot;
#endif
}

/// The power of two that brings a row's largest entry into [1, 2). Scaling by it rounds nothing,
/// and lets one threshold judge the pivots of rows of any size.
template <class T, int K>
GRIDWRIGHT_INLINE T row_scale(const band_row<T, K>& row) {
  constexpr bool wide = sizeof(T) == 8;
  using bits_t = std::conditional_t<wide, std::uint64_t, std::uint32_t>;
  constexpr bits_t unit = bits_t{1} << (wide ? 52 : 23);
  constexpr bits_t exponents = (wide ? 2047 : 255) * unit;
  T largest = 0;
  GRIDWRIGHT_UNROLL
  for (int d = 0; d <= 2 * K; ++d) largest = larger_size(largest, row.entry[d]);
  largest = min(largest, static_cast<T>(wide ? 0x1p1022 : 0x1p126));
  bits_t bits;
  memcpy(&bits, &largest, sizeof bits);
  bits = exponents - unit - (bits & exponents);
  T scale;
  memcpy(&scale, &bits, sizeof bits);
  return scale;
}

template <class T, int K>
GRIDWRIGHT_INLINE band_row<T, K> scaled(const band_row<T, K>& row) {
  const T scale = row_scale(row);
  band_row<T, K> result;
  GRIDWRIGHT_UNROLL
  for (int d = 0; d <= 2 * K; ++d) result.entry[d] = row.entry[d] * scale;
  result.right = row.right * scale;
  return result;
}

template <class T>
inline constexpr T epsilon = static_cast<T>(sizeof(T) == 8 ? 0x1p-52 : 0x1p-23);

/// The limits past which elimination without row exchanges is unsafe, for rows scaled by
/// `row_scale`. No update of an entry may reach 1 / per_growth. No pivot may fall to `least_pivot`,
/// or to the error that has built up in its row from `rounding` in every row (see `load`).
template <class T>
struct risk_scale {
  T per_growth;
  T least_pivot;
  T rounding;
};

template <class T>
struct banded_problem {
  [[nodiscard]] GRIDWRIGHT_INLINE line_place place_of(index_t line) const {
    if (inner_count == lines) return {0, line};
    const index_t outer =
        lines >> 32 == 0 ? unsigned(line) / unsigned(inner_count) : line / inner_count;
    return {outer, line - outer * inner_count};
  }

  /// A row of the matrix, with 0 as its right side.
  template <int K>
  [[nodiscard]] GRIDWRIGHT_INLINE band_row<T, K> row(const line_place& at, index_t i) const {
    band_row<T, K> result{};
    GRIDWRIGHT_UNROLL
    for (int d = 0; d <= 2 * K; ++d)
      result.entry[d] = diagonals[d].line(at)[i * diagonals[d].along];
    if (!periodic) trim(result, i, length);
    return result;
  }

  /// Stores one unknown, plus each addend (an array that the caller wants added) times its scale.
  GRIDWRIGHT_INLINE void store(const line_place& at, index_t i, T value) const {
    for (int k = 0; k < addend_count; ++k) {
      value = std::fma(scales[k], addends[k].line(at)[i * addends[k].along], value);
    }
    x.line(at)[i * x.along] = value;
  }

  index_t length;
  index_t lines;
  index_t inner_count;
  int half_width;  ///< K: 1 for three diagonals, 2 for five
  bool periodic;
  bool may_pivot;
  /// Whether b and the diagonals can be read in aligned 16-byte words, along lines or across them.
  bool words_along;
  bool words_across;
  risk_scale<T> risk;
  line_array<const T> diagonals[5];
  line_array<const T> b;
  line_array<T> x;
  int addend_count;
  T scales[2];
  line_array<const T> addends[2];
};

/// Calls `body(K, periodic)` with both as compile-time constants.
template <class T, class Body>
void with_band_shape(const banded_problem<T>& problem, const Body& body) {
  const auto with_width = [&](auto width) {
    problem.periodic ? body(width, std::true_type{}) : body(width, std::false_type{});
  };
  problem.half_width == 1 ? with_width(std::integral_constant<int, 1>{})
                          : with_width(std::integral_constant<int, 2>{});
}

}  // namespace gridwright::detail::banded
