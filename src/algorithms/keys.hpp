// Numbers as unsigned keys whose order is the library's. Kernels that compare work on these, so
// they are compiled for two widths and not for twelve types.
#pragma once

#include "core/numbers.hpp"

namespace gridwright::detail::algorithms {

/// Calls `body(Key{})`: 64 bits for a 64-bit type, and 32 for any other.
template <class Body>
decltype(auto) with_key(const number_type& type, const Body& body) {
  return type.size == 8 ? body(std::uint64_t{}) : body(std::uint32_t{});
}

template <class Key>
inline constexpr Key last_key = ~Key{0};

/// Both zeros get one key, and every NaN gets the last of its type's width.
template <class Key>
struct ordering {
  using real = std::conditional_t<sizeof(Key) == 8, double, float>;
  static constexpr int key_bits = 8 * sizeof(Key);
  static constexpr Key top = Key{1} << (key_bits - 1);
  static constexpr Key infinity = static_cast<Key>(sizeof(Key) == 8 ? 0x7ffULL << 52 : 0xffU << 23);
  static constexpr Key quiet_nan = infinity | infinity >> 1;

  /// The identity.
  ordering() = default;

  explicit ordering(const number_type& type, bool magnitudes = false, bool descending = false)
      : floating(type.is_floating()),
        by_magnitude(magnitudes && type.has_sign()),
        boolean(type.is_boolean()),
        width(8 * type.size),
        sign(type.has_sign() ? Key{1} << (width - 1) : 0),
        reverse(descending ? last_key<Key> >> (key_bits - width) : 0),
        half_infinity(type.is_half() ? static_cast<Key>(detail::infinity_bits(type)) : 0) {}

  /// The key of NaN, in an ascending order of a floating type.
  [[nodiscard]] GRIDWRIGHT_INLINE Key nan_key() const {
    return last_key<Key> >> (key_bits - width);
  }

  /// The bits of a floating type's positive infinity.
  [[nodiscard]] GRIDWRIGHT_INLINE Key infinity_bits() const {
    return half_infinity != 0 ? half_infinity : infinity;
  }

  /// The bits of the NaN that the library returns in a floating type.
  [[nodiscard]] GRIDWRIGHT_INLINE Key nan_bits() const {
    return infinity_bits() | infinity_bits() >> 1;
  }

  [[nodiscard]] bool is_identity() const { return sign == 0 && reverse == 0; }

  /// +0 for either zero, and all bits but the sign for any NaN.
  GRIDWRIGHT_INLINE static Key canonical(Key bits) {
#ifdef __CUDA_ARCH__
    // A GPU's float addition gives just that NaN.
    if constexpr (sizeof(Key) == 4) return __float_as_uint(__fadd_rn(__uint_as_float(bits), 0));
#endif
    using signed_key = std::make_signed_t<Key>;
    const auto magnitude = static_cast<signed_key>(bits & ~top);
    return magnitude > static_cast<signed_key>(infinity) ? ~top : magnitude == 0 ? 0 : bits;
  }

  /// Calls `body(f)` with the function from bits to keys, so that a loop chooses it once.
  template <class Body>
  GRIDWRIGHT_INLINE void with_encoder(const Body& body) const {
    const Key flip = sign ^ reverse;
    if constexpr (sizeof(Key) == 4) {
      if (half_infinity != 0) {
        return body([flip, most = half_infinity, kept = by_magnitude ? 0 : sign](Key bits) {
          const Key size = bits & 0x7fff;
          const Key below_zero = size != 0 && (bits & kept) != 0 ? 0xffff : 0;
          return (size > most ? 0x7fff : size ^ below_zero) ^ flip;
        });
      }
    }
    if (floating && by_magnitude) {
      body([=](Key bits) { return (canonical(bits) & ~top) ^ flip; });
    } else if (floating) {
      body([=](Key bits) {
        bits = canonical(bits);
        const auto negative = static_cast<std::make_signed_t<Key>>(bits) >> (key_bits - 1);
        return bits ^ (static_cast<Key>(negative) & ~top) ^ flip;
      });
    } else if (by_magnitude) {
      body([half = sign, turn = reverse](Key bits) {
        return ((bits & half) != 0 ? 2 * half - bits : bits) ^ turn;
      });
    } else if constexpr (sizeof(Key) == 4) {
      body([flip, most = boolean ? 1 : last_key<Key>](Key bits) { return min(bits, most) ^ flip; });
    } else {
      body([=](Key bits) { return bits ^ flip; });
    }
  }

  [[nodiscard]] GRIDWRIGHT_INLINE Key encode(Key bits) const {
    with_encoder([&](auto to_key) { bits = to_key(bits); });
    return bits;
  }

  /// The bits of the value, or of its magnitude.
  [[nodiscard]] GRIDWRIGHT_INLINE Key decode(Key key) const {
    key ^= reverse;
    if (!floating) return by_magnitude ? key : key ^ sign;
    return key >= nan_key() ? nan_bits() : key ^ ((key & sign) != 0 ? sign : nan_key());
  }

  bool floating = false;
  bool by_magnitude = false;
  bool boolean = false;
  int width = key_bits;  ///< keys have no higher bit
  Key sign = 0;
  Key reverse = 0;
  Key half_infinity = 0;  ///< 0 unless the type is float16 or bfloat16
};

/// How many keys a CPU loop takes at a time, into a buffer that stays in the first-level cache.
inline constexpr int key_chunk = 512;

template <class Key>
struct key_source {
  /// A GPU thread loads four packs of 16 bytes at a time.
  static constexpr int pack = 16 / sizeof(Key);
  static constexpr int items = 4 * pack;

  key_source() = default;
  key_source(const flat_numbers& array, const ordering<Key>& its_order)
      : numbers(array), order(its_order) {}
  explicit key_source(const flat_numbers& array) : key_source(array, ordering<Key>(array.type)) {}

  /// Values that are keys already.
  key_source(const Key* keys, index_t count) : numbers(keys, count) {}

  GRIDWRIGHT_INLINE Key operator[](index_t position) const {
    return order.encode(numbers.bits<Key>(position));
  }

  /// On the CPU, with its widest vectors.
  void read(index_t first, index_t count, Key* keys) const;

  /// Calls `visit(first position, keys, count)` on the CPU for each chunk of [begin, end).
  template <class Visit>
  void for_each_chunk(index_t begin, index_t end, const Visit& visit) const {
    alignas(64) Key keys[key_chunk];
    for (index_t first = begin; first < end; first += key_chunk) {
      const int count = static_cast<int>(min<index_t>(key_chunk, end - first));
      read(first, count, keys);
      visit(first, keys, count);
    }
  }

  /// Four packs, `step` positions apart, which is a multiple of `pack`. Positions from `end` on
  /// give `padding`. Returns how many did.
  GRIDWRIGHT_INLINE int load(index_t first, int step, index_t end, Key padding,
                             Key (&keys)[items]) const {
    const bool whole = first + 3 * step + pack <= end;
    if (!whole || !load_aligned(first, step, keys)) load_anyhow(first, step, end, keys);
    order.with_encoder([&](auto to_key) {
      GRIDWRIGHT_UNROLL
      for (Key& key : keys) key = to_key(key);
    });
    if (whole) return 0;
    const int left = static_cast<int>(max<index_t>(end - first, 0));
    int missing = 0;
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items; ++i) {
      if (i / pack * step + i % pack >= left) keys[i] = padding, ++missing;
    }
    return missing;
  }

  flat_numbers numbers;
  ordering<Key> order;

 private:
  template <class Word>
  GRIDWRIGHT_INLINE bool load_words(index_t first, int step, Key (&keys)[items]) const {
    struct alignas(pack * sizeof(Word)) words {
      Word each[pack];
    };
    const Word* from = static_cast<const Word*>(numbers.data) + first;
    if (reinterpret_cast<std::uintptr_t>(from) % sizeof(words) != 0) return false;
    GRIDWRIGHT_UNROLL
    for (int p = 0; p < 4; ++p) {
      const words loaded = *reinterpret_cast<const words*>(from + p * step);
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < pack; ++i) keys[p * pack + i] = loaded.each[i];
    }
    return true;
  }

  GRIDWRIGHT_INLINE bool load_aligned(index_t first, int step, Key (&keys)[items]) const {
    if (!numbers.layout.is_packed()) return false;
    if (numbers.type.size == sizeof(Key)) return load_words<Key>(first, step, keys);
    if constexpr (sizeof(Key) == 4) {
      return numbers.type.size == 1 ? load_words<std::uint8_t>(first, step, keys)
                                    : load_words<std::uint16_t>(first, step, keys);
    }
    return false;
  }

  /// Any layout, with a division for each pack and none for each element.
  GRIDWRIGHT_INLINE void load_anyhow(index_t first, int step, index_t end,
                                     Key (&keys)[items]) const {
    GRIDWRIGHT_UNROLL
    for (int p = 0; p < 4; ++p) {
      const index_t start = first + p * step;
      flat_cursor at(numbers.layout, start < end ? start : 0);
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < pack; ++i, at.advance(numbers.layout)) {
        keys[p * pack + i] = start + i < end ? numbers.bits_at_offset<Key>(at.offset) : 0;
      }
    }
  }
};

}  // namespace gridwright::detail::algorithms
