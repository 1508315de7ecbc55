// A point between two neighbouring values of a sorted array, without overflow.
#pragma once

#include <cmath>

#include "core/numbers.hpp"
#include "gridwright/select.hpp"

namespace gridwright::detail::selection {

/// A midpoint is the mean. Other points take NumPy's formula where that stays finite, so that the
/// last bit agrees too. The weight is in (0, 1).
GRIDWRIGHT_INLINE double between_reals(double low, double high, double weight,
                                       quantile_method method) {
  // The products are kept apart from the sums, which a GPU's compiler would fuse.
  const auto product = [](double a, double b) {
#ifdef __CUDA_ARCH__
    return __dmul_rn(a, b);
#else
    return a * b;
#endif
  };
  const double gap = high - low;
  const double result = method == quantile_method::midpoint ? product(low + high, 0.5)
                        : weight < 0.5                      ? low + product(gap, weight)
                                                            : high - product(gap, 1 - weight);
  return std::isfinite(result) ? result : product(low, 1 - weight) + product(high, weight);
}

/// For integers that a double cannot hold: exact in 128 bits, but for the weight's last few.
GRIDWRIGHT_INLINE double between_wide_integers(std::uint64_t low, std::uint64_t high, double weight,
                                               bool is_signed) {
  using wide = unsigned __int128;
  const wide scaled =
      (wide{low} << 64) + wide{high - low} * static_cast<std::uint64_t>(weight * 0x1p64);
  const bool negative = is_signed && scaled >> 127 != 0;
  const double magnitude = static_cast<double>(negative ? -scaled : scaled) * 0x1p-64;
  return negative ? -magnitude : magnitude;
}

/// The two values are given as their bits.
GRIDWRIGHT_INLINE double between(const number_type& type, std::uint64_t low, std::uint64_t high,
                                 double weight, quantile_method method) {
  const auto from = value_of_bits<double>(type, low), to = value_of_bits<double>(type, high);
  if (weight == 0 || low == high) return from;
  if (!type.is_floating() && max(std::fabs(from), std::fabs(to)) >= 0x1p52) {
    return between_wide_integers(low, high, weight, type.is_signed_integer());
  }
  return between_reals(from, to, weight, method);
}

/// The bits of a value, rounded to a floating-point type. Any NaN becomes `quiet_NaN()`, and any
/// zero +0, even one that the rounding makes.
GRIDWRIGHT_INLINE std::uint64_t canonical_bits(const number_type& type, double value) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * type.size - 1);
  if (std::isnan(value)) {
    const int fraction_bits = type.size == 8                       ? 52
                              : type.size == 4                     ? 23
                              : type.kind == number_kind::floating ? 10
                                                                   : 7;
    return sign - (std::uint64_t{1} << (fraction_bits - 1));
  }
  const std::uint64_t bits = bits_of_real(type, value);
  return bits == sign ? 0 : bits;
}

}  // namespace gridwright::detail::selection
