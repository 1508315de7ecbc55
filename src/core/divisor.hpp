// Division by a number that a launch fixes, as a multiplication and a shift.
#pragma once

#include <bit>
#include <cstdint>

#include "gridwright/view.hpp"

namespace gridwright::detail {

/// Exact for numbers below 2^31 (Granlund and Montgomery, PLDI 1994).
struct divisor {
  divisor() = default;
  /// `by` is at least 1.
  explicit divisor(unsigned by)
      : value(by),
        shift(static_cast<int>(std::bit_width(by - 1))),
        factor(static_cast<unsigned>((std::uint64_t{1} << (31 + shift)) / by + 1)) {}

  [[nodiscard]] GRIDWRIGHT_INLINE unsigned quotient(unsigned number) const {
    return static_cast<unsigned>(std::uint64_t{2 * number} * factor >> 32) >> shift;
  }

  /// Gives the remainder, and leaves the quotient in `number`.
  GRIDWRIGHT_INLINE unsigned split(unsigned& number) const {
    const unsigned whole = number;
    number = quotient(whole);
    return whole - number * value;
  }

  unsigned value;
  int shift;
  unsigned factor;
};

}  // namespace gridwright::detail
