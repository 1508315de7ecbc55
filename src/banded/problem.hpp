// A checked banded solve, as lines of a batch.
#pragma once

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "gridwright/detail/host_device.hpp"
#include "gridwright/view.hpp"

namespace gridwright::detail::banded {

/// A line's place in the batch, whose axes have been merged into three.
struct line_place {
  index_t outer;
  index_t middle;
  index_t inner;
};

/// An array as lines. The strides count real values, and are 0 where the array is broadcast.
template <class T>
struct line_array {
  [[nodiscard]] GRIDWRIGHT_INLINE T* line(const line_place& at) const {
    return data + (at.outer * outer + at.middle * middle + at.inner * inner);
  }

  /// Whether a line's neighbours in memory are other lines' elements, and not its own.
  [[nodiscard]] bool is_interleaved() const {
    return inner != 0 && std::abs(inner) < std::abs(along);
  }

  T* data;
  index_t along;
  index_t outer;
  index_t middle;
  index_t inner;
};

/// Lines are solved in the order of memory, but reported by their number in C order.
struct line_numbering {
  [[nodiscard]] GRIDWRIGHT_INLINE index_t in_c_order(index_t line) const {
    index_t number = 0;
    line += first;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int i = axes - 1; i >= 0; --i) {
      const index_t rest = line / extent[i];
      number += (line - rest * extent[i]) * weight[i];
      line = rest;
    }
    return number;
  }

  index_t first;  ///< the lines that earlier parts of the batch have solved
  int axes;
  index_t extent[max_axes - 1];  ///< slowest first
  index_t weight[max_axes - 1];  ///< each axis's stride in C order
};

/// Values a step apart, such as one thread's share of an interleaved pool.
template <class T, class Index = index_t>
struct spaced {
  GRIDWRIGHT_INLINE T& operator[](Index i) const { return data[i * step]; }

  T* data;
  Index step;
};

/// One equation: its 2K + 1 entries, lowest column first, and its right side.
template <class T, int K, class Side = T>
struct band_row {
  T entry[2 * K + 1];
  Side right;
};

/// Zeroes the entries that lie outside a matrix that is not periodic.
template <class T, int K, class Side>
GRIDWRIGHT_INLINE void trim(band_row<T, K, Side>& row, index_t i, index_t length) {
  GRIDWRIGHT_UNROLL
  for (int d = -K; d <= K; ++d) {
    if (i + d < 0 || i + d >= length) row.entry[K + d] = T{};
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

/// Where a number keeps its exponent, and the largest power of two whose inverse is normal.
template <class T>
struct exponent_format {
  static constexpr bool wide = sizeof(T) == 8;
  using bits = std::conditional_t<wide, std::uint64_t, std::uint32_t>;
  static constexpr bits unit = bits{1} << (wide ? 52 : 23);
  static constexpr bits mask = (wide ? 2047 : 255) * unit;
  static constexpr T largest = static_cast<T>(wide ? 0x1p1022 : 0x1p126);
};

/// The power of two that brings a row's largest entry into [1, 2). Scaling by it rounds nothing,
/// and lets one threshold judge the pivots of rows of any size.
template <class T, int K, class Side>
GRIDWRIGHT_INLINE T row_scale(const band_row<T, K, Side>& row) {
  using format = exponent_format<T>;
  T largest = 0;
  GRIDWRIGHT_UNROLL
  for (int d = 0; d <= 2 * K; ++d) largest = larger_size(largest, row.entry[d]);
  largest = min(largest, T{format::largest});
  typename format::bits bits;
  memcpy(&bits, &largest, sizeof bits);
  bits = format::mask - format::unit - (bits & format::mask);
  T scale;
  memcpy(&scale, &bits, sizeof bits);
  return scale;
}

template <class T, int K, class Side>
GRIDWRIGHT_INLINE band_row<T, K, Side> scaled(const band_row<T, K, Side>& row) {
  const T scale = row_scale(row);
  band_row<T, K, Side> result;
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
    if (inner_count == lines) return {0, 0, line};
    const auto divide = [this](index_t a, index_t b) -> index_t {
      return lines >> 32 == 0 ? unsigned(a) / unsigned(b) : a / b;
    };
    const index_t run = divide(line, inner_count);
    const index_t outer = run < middle_count ? 0 : divide(run, middle_count);
    return {outer, run - outer * middle_count, line - run * inner_count};
  }

  /// Whether no array interleaves its lines.
  [[nodiscard]] bool is_contiguous() const {
    bool found = !b.is_interleaved() && !x.is_interleaved();
    for (const auto& diagonal : diagonals) found = found && !diagonal.is_interleaved();
    return found;
  }

  /// Where diagonal d, counted from the lowest, keeps the entry of row i.
  [[nodiscard]] GRIDWRIGHT_INLINE const T* entry(int d, const line_place& at, index_t i) const {
    if (by_column) {
      i += d - half_width;
      while (i < 0) i += length;
      while (i >= length) i -= length;
    }
    return diagonals[d].line(at) + i * diagonals[d].along;
  }

  /// A row of the matrix, with 0 as its right side.
  template <int K>
  [[nodiscard]] GRIDWRIGHT_INLINE band_row<T, K> row(const line_place& at, index_t i) const {
    band_row<T, K> result{};
    GRIDWRIGHT_UNROLL
    for (int d = 0; d <= 2 * K; ++d) result.entry[d] = *entry(d, at, i);
    if (!periodic) trim(result, i, length);
    return result;
  }

  /// Stores one part of an unknown, plus each addend (an array that the caller wants added) times
  /// its scale.
  GRIDWRIGHT_INLINE void store(const line_place& at, index_t i, int part, T value) const {
    for (int k = 0; k < addend_count; ++k) {
      value = std::fma(scales[k], addends[k].line(at)[i * addends[k].along + part], value);
    }
    x.line(at)[i * x.along + part] = value;
  }

  index_t length;
  index_t lines;
  index_t middle_count;
  index_t inner_count;
  int half_width;  ///< K: 1 for three diagonals, 2 for five
  int parts;       ///< of an element of b, x and the addends: 2 if it is complex, and else 1
  bool periodic;
  bool may_pivot;
  bool by_column;  ///< see `band_indexing`
  risk_scale<T> risk;
  line_array<const T> diagonals[5];
  line_array<const T> b;
  line_array<T> x;
  int addend_count;
  T scales[2];
  line_array<const T> addends[2];
  line_numbering numbering;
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
