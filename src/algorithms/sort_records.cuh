// What a GPU's tile orders: a key, with its position where that is wanted. No two records of a line
// then tie, so the sort is stable.
//
// A format has:
//   record, key_type
//   own                  the most records in a thread's registers: a power of two, plus one
//   has_positions, and takes_positions if they may be any number below 2^31
//   make, key, position
//   less(a, b)
//   order(a, b), which leaves the lesser in `a`, and exchange(a, b, less(b, a)), which does too
//   last(), which sorts after every other record, and is_last(r)
#pragma once

#include "core/numbers.hpp"

namespace gridwright::detail::algorithms {

__device__ __forceinline__ void exchange_words(unsigned& a, unsigned& b, bool swaps) {
  const unsigned first = swaps ? b : a;
  b = swaps ? a : b;
  a = first;
}

/// One word, with the position in the lowest bits.
template <class Key, class Word, int PositionBits>
struct word_records {
  using record = Word;
  using key_type = Key;
  static constexpr int own = sizeof(Word) == 4 ? 33 : 17;
  static constexpr bool has_positions = PositionBits > 0;
  static constexpr bool takes_positions = PositionBits == 32;
  static constexpr int bits = min<int>(8 * sizeof(Key) + PositionBits, 8 * sizeof(Word));

  __device__ static Word make(Key key, unsigned position) {
    return Word{key} << PositionBits | (has_positions ? position : 0);
  }

  __device__ static Key key(Word each) { return static_cast<Key>(each >> PositionBits); }

  __device__ static unsigned position(Word each) {
    return static_cast<unsigned>(each & ((Word{1} << PositionBits) - 1));
  }

  __device__ static Word last() { return ~Word{0} >> (8 * sizeof(Word) - bits); }

  __device__ static bool is_last(Word each) {
    return has_positions ? static_cast<unsigned>(each) == ~0U : each == last();
  }

  __device__ static bool less(Word a, Word b) { return a < b; }

  __device__ static void order(Word& a, Word& b) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
    // Below 2^52 a word is also a subnormal double, and their sums are exact. These GPUs add
    // doubles as fast as integers, and on other units: four operations replace six.
    if constexpr (sizeof(Word) == 8 && bits <= 52) {
      const double x = __longlong_as_double(a), y = __longlong_as_double(b);
      const double twice_the_excess = (x - y) + fabs(x - y);
      a = __double_as_longlong(fma(twice_the_excess, -0.5, x));
      b = __double_as_longlong(fma(twice_the_excess, 0.5, y));
      return;
    }
#endif
    exchange(a, b, b < a);
  }

  __device__ static void exchange(Word& a, Word& b, bool swaps) {
    if constexpr (sizeof(Word) == 4) {
      const Word lesser = min(a, b);
      b = max(a, b);
      a = lesser;
    } else {
      // Whole selections would become a minimum and a maximum, which compare twice.
      uint2 x = bits_as<uint2>(a), y = bits_as<uint2>(b);
      exchange_words(x.x, y.x, swaps);
      exchange_words(x.y, y.y, swaps);
      a = bits_as<Word>(x), b = bits_as<Word>(y);
    }
  }
};

template <class Key>
using bare_keys = word_records<Key, Key, 0>;

/// A 64-bit key and a position, in three words.
struct wide_records {
  struct record {
    unsigned position;
    unsigned low;
    unsigned high;
  };

  using key_type = std::uint64_t;
  static constexpr int own = 9;
  static constexpr bool has_positions = true;
  static constexpr bool takes_positions = true;

  __device__ static record make(key_type key, unsigned position) {
    return {position, static_cast<unsigned>(key), static_cast<unsigned>(key >> 32)};
  }

  __device__ static key_type key(const record& each) {
    return key_type{each.high} << 32 | each.low;
  }

  __device__ static unsigned position(const record& each) { return each.position; }

  __device__ static record last() { return {~0U, ~0U, ~0U}; }

  __device__ static bool is_last(const record& each) { return each.position == ~0U; }

  __device__ static bool less(const record& a, const record& b) {
    const auto lower = [](const record& each) { return key_type{each.low} << 32 | each.position; };
    return (a.high < b.high) | ((a.high == b.high) & (lower(a) < lower(b)));
  }

  __device__ static void order(record& a, record& b) { exchange(a, b, less(b, a)); }

  __device__ static void exchange(record& a, record& b, bool swaps) {
    exchange_words(a.position, b.position, swaps);
    exchange_words(a.low, b.low, swaps);
    exchange_words(a.high, b.high, swaps);
  }
};

}  // namespace gridwright::detail::algorithms
