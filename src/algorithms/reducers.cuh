// What a GPU thread does with keys, for each kind of reduction.
//
// A slot is small and takes in keys. A `line_total` holds the result of
// any part of a line. `at` counts a slot's rows from the first of its part, and only ever grows.
#pragma once

#include "algorithms/reduce.hpp"

namespace gridwright::detail::algorithms {

template <class Word>
using key_for = std::conditional_t<sizeof(Word) == 8, std::uint64_t, std::uint32_t>;

/// Turns all the elements in a register into keys of their own width.
template <class Word, bool MakesTies>
struct packed_encoder {
  using unit = key_for<Word>;
  static constexpr int bits = 8 * sizeof(Word);
  static constexpr unit ones = ~unit{0} / static_cast<Word>(~Word{0});
  static constexpr unit signs = ones << (bits - 1);

  __device__ explicit packed_encoder(const ordering<std::uint64_t>& its_order)
      : order(its_order),
        flip(order.sign != 0 ? signs : 0),
        float_signs(order.floating ? signs : 0) {}

  template <int Count>
  __device__ void encode(unit (&units)[Count]) const {
    if (MakesTies && (sizeof(Word) == 1 ? order.boolean : order.floating)) {
#pragma unroll
      for (unit& each : units) each = canonical(each);
    }
#pragma unroll
    for (unit& each : units) {
      const unit negative = sizeof(Word) == 1 ? 0 : each & float_signs;
      each ^= (negative - (negative >> (bits - 1))) ^ flip;
    }
  }

  /// As `ordering::canonical`, or 1 for a true boolean. Adding to an element's low bits carries
  /// into its top bit just when they exceed a bound.
  __device__ unit canonical(unit word) const {
    const unit size = word & ~signs;
    if constexpr (sizeof(Word) == 1) {
      return ((size + ~signs) | word) >> 7 & ones;
    } else if constexpr (sizeof(Word) == 2) {
      const unit nan = (size + (~signs - static_cast<unit>(order.half_infinity) * ones)) & signs;
      return size | (word & (size + ~signs) & ~nan & signs) | (nan - (nan >> 15));
    } else {
      return ordering<unit>::canonical(word);
    }
  }

  const ordering<std::uint64_t>& order;
  unit flip;
  unit float_signs;
};

template <reduction_kind Kind, class Key>
struct line_total;

template <class Key>
struct line_total<reduction_kind::count, Key> {
  __device__ static line_total none() { return {0}; }
  __device__ void merge(const line_total& other) { count += other.count; }

  __device__ void store(const reduction_task& task, index_t line) const {
    static_cast<index_t*>(task.counts.data)[task.counts.layout.offset(line)] = count;
  }

  index_t count;
};

template <class Key>
struct alignas(2 * sizeof(Key)) line_total<reduction_kind::extremes, Key> {
  __device__ static line_total none() { return {last_key<Key>, 0}; }

  __device__ void merge(const line_total& other) {
    least = min(least, other.least);
    most = max(most, other.most);
  }

  /// Returns whether the line holds a NaN.
  __device__ bool store(const reduction_task& task, index_t line) const {
    const ordering<std::uint64_t>& order = task.order;
    const auto sign = static_cast<Key>(order.sign);
    Key low = least ^ sign, high = most ^ sign;
    bool has_nan = false;
    if (order.floating) {
      const Key infinity = sizeof(Key) == 4 && order.half_infinity == 0
                               ? ordering<Key>::infinity
                               : static_cast<Key>(order.infinity_bits());
      const auto value = [=](Key bits) {
        return bits < sign ? bits : bits == (sign | (sign - 1)) ? 0 : bits ^ (sign - 1);
      };
      low = value(low), high = value(high);
      has_nan = max<Key>(low & ~sign, high & ~sign) > infinity;
      if (has_nan) low = high = infinity | infinity >> 1;
    } else if (order.boolean) {
      low = min<Key>(low, 1), high = min<Key>(high, 1);
    }
    if (task.minimum) task.minimum.set_bits(line, low);
    if (task.maximum) task.maximum.set_bits(line, high);
    return has_nan;
  }

  Key least, most;
};

template <class Key>
struct line_total<reduction_kind::located_extremes, Key> {
  __device__ static line_total none() { return {last_key<Key>, 0, INT64_MAX, INT64_MAX}; }

  __device__ void merge(const line_total& other) {
    if (other.least < least || (other.least == least && other.least_at < least_at)) {
      least = other.least, least_at = other.least_at;
    }
    if (other.most > most || (other.most == most && other.most_at < most_at)) {
      most = other.most, most_at = other.most_at;
    }
  }

  __device__ void store(const reduction_task& task, index_t line) const {
    const bool has_nan = line_total<reduction_kind::extremes, Key>{least, most}.store(task, line);
    const auto put = [line](const flat_numbers& array, index_t position) {
      if (array) static_cast<index_t*>(array.data)[array.layout.offset(line)] = position;
    };
    put(task.argmin, has_nan ? most_at : least_at);
    put(task.argmax, most_at);
  }

  Key least, most;
  index_t least_at, most_at;
};

/// Each kind of slot has:
///   start(at)                     an empty slot, whose first row will be `at`
///   add(task, key, at)
///   absorb(other, rows)           takes in a slot that is not empty, and lies so many rows later
///   total(first, weight)          its total, if row `at` has the position `first + at * weight`
template <reduction_kind Kind, class Word>
struct reduction_slot;

template <class Word>
struct reduction_slot<reduction_kind::count, Word> {
  using key = key_for<Word>;

  __device__ static reduction_slot start(unsigned) { return {0}; }

  __device__ void add(const reduction_task& task, key met, unsigned) {
    const auto low = static_cast<key>(task.counted.low);
    count += met - low <= static_cast<key>(task.counted.high) - low ? 1 : 0;
  }

  __device__ void absorb(const reduction_slot& other, unsigned) { count += other.count; }
  __device__ line_total<reduction_kind::count, key> total(index_t, index_t) const {
    return {count};
  }

  unsigned count;
};

template <class Word>
struct reduction_slot<reduction_kind::extremes, Word> {
  using key = key_for<Word>;
  using range = line_total<reduction_kind::extremes, key>;

  __device__ static reduction_slot start(unsigned) { return {range::none()}; }
  __device__ void add(const reduction_task&, key met, unsigned) { found.merge({met, met}); }
  __device__ void absorb(const reduction_slot& other, unsigned) { found.merge(other.found); }
  __device__ range total(index_t, index_t) const { return found; }

  range found;
};

/// A narrow key shares a register with its row, so that one comparison orders both.
inline constexpr index_t most_narrow_rows = 1 << 16;

struct narrow_located_slot {
  __device__ void add(const reduction_task&, unsigned met, unsigned at) {
    least = min(least, met * 0x10000 + at);
    most = max(most, met * 0x10000 + (0xffff - at));
  }

  __device__ void absorb(const narrow_located_slot& other, unsigned rows) {
    least = min(least, other.least + rows);
    most = max(most, other.most - rows);
  }

  __device__ line_total<reduction_kind::located_extremes, unsigned> total(index_t first,
                                                                          index_t weight) const {
    return {least >> 16, most >> 16, first + (least & 0xffff) * weight,
            first + (~most & 0xffff) * weight};
  }

  __device__ static narrow_located_slot start(unsigned) { return {~0U, 0}; }

  unsigned least, most;
};

template <class Key>
struct wide_located_slot {
  __device__ static wide_located_slot start(unsigned at) { return {last_key<Key>, 0, at, at}; }

  __device__ void add(const reduction_task&, Key met, unsigned at) {
    if (met < least) least = met, least_at = at;
    if (met > most) most = met, most_at = at;
  }

  __device__ void absorb(const wide_located_slot& other, unsigned rows) {
    if (other.least < least || (other.least == least && other.least_at + rows < least_at)) {
      least = other.least, least_at = other.least_at + rows;
    }
    if (other.most > most || (other.most == most && other.most_at + rows < most_at)) {
      most = other.most, most_at = other.most_at + rows;
    }
  }

  __device__ line_total<reduction_kind::located_extremes, Key> total(index_t first,
                                                                     index_t weight) const {
    return {least, most, first + least_at * weight, first + most_at * weight};
  }

  Key least, most;
  unsigned least_at, most_at;
};

template <reduction_kind Kind, class Word>
using slot_for = std::conditional_t<
    Kind != reduction_kind::located_extremes, reduction_slot<Kind, Word>,
    std::conditional_t<sizeof(Word) <= 2, narrow_located_slot, wide_located_slot<key_for<Word>>>>;

}  // namespace gridwright::detail::algorithms
