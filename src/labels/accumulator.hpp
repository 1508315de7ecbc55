// An exact sum of doubles, as a fixed-point number that spans their whole range.
//
// Limb i weighs 2^(32 i - 1120). Each is a 64-bit word that takes 32-bit pieces, so pieces can be
// added in any order, by atomics, with carries put off. Four limbs share a 32-byte sector, and the
// weights put all values from 2^-44 to 2^32 in one.
#pragma once

#include <cmath>

#include "core/numbers.hpp"

namespace gridwright::detail::labels {

inline constexpr int number_limbs = 69;
inline constexpr int unit_limb = 35;
// These three count the values that are not finite.
inline constexpr int plus_infinity_limb = 69;
inline constexpr int minus_infinity_limb = 70;
inline constexpr int nan_limb = 71;
inline constexpr int all_limbs = 72;
inline constexpr int sector_limbs = 4;

/// A cell adds at most six pieces to a limb, so carries may wait for this many cells.
inline constexpr index_t cells_between_carries = 1 << 28;

GRIDWRIGHT_INLINE int exponent_field(double value) {
  return static_cast<int>(bits_as<std::uint64_t>(value) >> 52) & 0x7ff;
}

/// What a double adds to one limb.
struct limb_piece {
  static constexpr int per_value = 3;

  /// `which` counts from the lowest; the amount is 0 beyond the last.
  GRIDWRIGHT_INLINE limb_piece(double value, int which) {
    const auto bits = bits_as<std::uint64_t>(value);
    const int exponent = exponent_field(value);
    const std::uint64_t fraction = bits & ((std::uint64_t{1} << 52) - 1);
    const bool negative = bits >> 63 != 0;
    if (exponent == 0x7ff) {
      limb = fraction != 0 ? nan_limb : negative ? minus_infinity_limb : plus_infinity_limb;
      amount = which == 0 ? 1 : 0;
      return;
    }
    const std::uint64_t mantissa = exponent == 0 ? fraction : fraction | std::uint64_t{1} << 52;
    const int place = max(exponent, 1) + (32 * unit_limb - 1075);
    const int down = 32 * which - place % 32;
    const auto piece = static_cast<std::uint32_t>(down <= 0   ? mantissa << -down
                                                  : down < 64 ? mantissa >> down
                                                              : 0);
    limb = place / 32 + which;
    amount = negative ? -std::int64_t{piece} : std::int64_t{piece};
  }

  int limb;
  std::int64_t amount;
};

struct rounded_sum {
  double real;
  std::int64_t integer;  ///< meant only if all that was added was whole
  bool fits_integer;
};

/// One sum's limbs. Its sectors may lie apart, between those of other sums.
class accumulator {
 public:
  GRIDWRIGHT_INLINE explicit accumulator(std::int64_t* first, index_t sector_step = sector_limbs)
      : first_(first), sector_step_(sector_step) {}

  GRIDWRIGHT_INLINE std::int64_t& operator[](int limb) const {
    return first_[limb / sector_limbs * sector_step_ + limb % sector_limbs];
  }

  /// Leaves every limb but the last in [0, 2^32).
  GRIDWRIGHT_INLINE void carry() const {
    for (int limb = 0; limb + 1 < number_limbs; ++limb) {
      (*this)[limb + 1] += (*this)[limb] >> 32;
      (*this)[limb] &= 0xffffffff;
    }
  }

  /// Rounds to nearest, with ties to even, and leaves every limb zero.
  [[nodiscard]] GRIDWRIGHT_INLINE rounded_sum round_and_clear() const {
    int lowest = all_limbs, end = 0;
    for (int sector = 0; sector < all_limbs; sector += sector_limbs) {
      const std::int64_t* limbs = &(*this)[sector];
      if ((limbs[0] | limbs[1] | limbs[2] | limbs[3]) == 0) continue;
      lowest = min(lowest, sector);
      end = sector + sector_limbs;
    }
    rounded_sum sum = round(lowest, min(end, number_limbs));
    const bool plus = (*this)[plus_infinity_limb] != 0, minus = (*this)[minus_infinity_limb] != 0;
    if (plus || minus) sum.real = plus ? HUGE_VAL : -HUGE_VAL;
    if ((plus && minus) || (*this)[nan_limb] != 0) sum.real = not_a_number<double>();
    for (int limb = lowest; limb < end; ++limb) (*this)[limb] = 0;
    return sum;
  }

 private:
  /// The double nearest to a mantissa whose top bit is set and weighs 2^exponent. Its last bit is a
  /// sticky bit, set if anything lay below it. The rounding is done in integers, so the caller's
  /// floating-point mode cannot affect it.
  GRIDWRIGHT_INLINE static double nearest(std::uint64_t mantissa, int exponent) {
    if (exponent > 1023) return HUGE_VAL;
    // A subnormal sum has too few bits to need rounding.
    if (exponent < -1022) return bits_as<double>(mantissa >> (11 - 1022 - exponent));
    const std::uint64_t kept = mantissa >> 11;
    const bool rounds_up = (mantissa & 0x7ff) + (kept & 1) > 0x400;
    return bits_as<double>((static_cast<std::uint64_t>(exponent + 1022) << 52) + kept +
                           (rounds_up ? 1 : 0));
  }

  /// The limbs outside [lowest, end) are zero.
  [[nodiscard]] GRIDWRIGHT_INLINE rounded_sum round(int lowest, int end) const {
    std::int64_t carried = 0;
    for (int limb = lowest; limb < end; ++limb) carried = (carried + (*this)[limb]) >> 32;
    const bool negative = carried < 0;

    // Walks up the magnitude's 32-bit digits, keeping the top three and whether any lies below.
    std::uint64_t high = 0, last_two = 0, whole = 0;
    std::uint32_t low = 0;
    bool sticky = false, any_dropped = false;
    int top = -1;
    carried = 0;
    for (int limb = lowest; limb < end || carried != 0; ++limb, carried >>= 32) {
      if (limb < end) carried += negative ? -(*this)[limb] : (*this)[limb];
      const std::uint64_t digit = carried & 0xffffffff;
      if (digit != 0) {
        top = limb;
        high = digit << 32 | last_two >> 32;
        low = static_cast<std::uint32_t>(last_two);
        sticky = any_dropped;
      }
      if (limb == unit_limb || limb == unit_limb + 1) whole |= digit << 32 * (limb - unit_limb);
      any_dropped = any_dropped || static_cast<std::uint32_t>(last_two) != 0;
      last_two = digit << 32 | last_two >> 32;
    }
    if (top < 0) return {0, 0, true};

    int shift = 0;
    for (; high >> 63 == 0; ++shift, low <<= 1) high = high << 1 | low >> 31;
    const double size =
        nearest(high | (sticky || low != 0 ? 1 : 0), 32 * (top + 1 - unit_limb) - shift - 1);
    const std::uint64_t most = std::uint64_t{INT64_MAX} + (negative ? 1 : 0);
    return {negative ? -size : size, static_cast<std::int64_t>(negative ? 0 - whole : whole),
            top <= unit_limb + 1 && whole <= most};
  }

  std::int64_t* first_;
  index_t sector_step_;
};

/// A window: adds doubles of like size exactly, in two doubles, at six additions each.
///
/// Adding and then subtracting a splitter, 1.5 * 2^k, rounds a value to a multiple of 2^(k - 52),
/// with no error in what is left. Two such steps take the 80 bits below the anchor, which is the
/// greatest exponent that the window accepts. Each total has 12 spare bits, for `most_values`.
struct sum_window {
  static constexpr int most_values = 4096;
  static constexpr int level_bits = 40;
  /// The anchor is an exponent field. Between these the splitters are normal numbers.
  static constexpr int lowest_anchor = 28;
  static constexpr int highest_anchor = 2033;
  /// From an anchor to the exponent field of its upper splitter.
  static constexpr int splitter_lead = 53 - level_bits;

  GRIDWRIGHT_INLINE static double splitter(int exponent) {
    return bits_as<double>(static_cast<std::uint64_t>(2 * exponent + 1) << 51);
  }

  /// The exponent field, or 0 for a value that no window can take.
  GRIDWRIGHT_INLINE static int size_of(double value) {
    return exponent_field(value) > highest_anchor ? 0 : exponent_field(value);
  }

  /// Whether values whose greatest size is this fit, with bits to spare for the smaller ones.
  [[nodiscard]] GRIDWRIGHT_INLINE bool suits(int size) const {
    return size <= anchor && (size == 0 || max(size, lowest_anchor) > anchor - 14);
  }

  /// An empty window, with room for somewhat greater values.
  GRIDWRIGHT_INLINE static sum_window around(int size) {
    return {clamp(size + 4, lowest_anchor, highest_anchor)};
  }

  /// Returns the part of the value that the window cannot hold.
  GRIDWRIGHT_INLINE double add(double value) {
    const double fitting = exponent_field(value) > anchor ? 0 : value;
    const double coarse = splitter(anchor + splitter_lead);
    const double fine = splitter(anchor + splitter_lead - level_bits);
    const double head = (fitting + coarse) - coarse;
    const double tail = ((fitting - head) + fine) - fine;
    upper += head;
    lower += tail;
    return (value - head) - tail;
  }

  int anchor = lowest_anchor;
  double upper = 0;
  double lower = 0;
};

}  // namespace gridwright::detail::labels
