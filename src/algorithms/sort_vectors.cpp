#include "algorithms/sort_vectors.hpp"

#include "algorithms/sort_network.hpp"
#include "core/highway.hpp"
#define HWY_TARGET_INCLUDE "algorithms/sort_vectors.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::algorithms::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Key>
using key_lanes = hn::CappedTag<Key, cache_line / sizeof(Key)>;

template <class Vector>
HWY_INLINE void order_keys(Vector& a, Vector& b) {
  const Vector lesser = hn::Min(a, b);
  // Only one port takes these minima and maxima, or else they take two instructions each.
  const bool by_bits = HWY_TARGET == HWY_AVX3 || sizeof(hn::TFromV<Vector>) == 8;
  b = by_bits ? hn::Xor(hn::Xor(a, b), lesser) : hn::Max(a, b);
  a = lesser;
}

template <class Vector>
HWY_INLINE void order_records(Vector& a, Vector& b, Vector& of_a, Vector& of_b) {
  // Positions are below 2^31, and AVX2 compares only signed integers.
  const hn::DFromV<Vector> lanes;
  const hn::RebindToSigned<decltype(lanes)> as_signed;
  const auto is_earlier =
      hn::RebindMask(lanes, hn::Lt(hn::BitCast(as_signed, of_b), hn::BitCast(as_signed, of_a)));
  const auto swaps = hn::Or(hn::Lt(b, a), hn::And(hn::Eq(a, b), is_earlier));
  const Vector key = hn::IfThenElse(swaps, b, a), position = hn::IfThenElse(swaps, of_b, of_a);
  b = hn::IfThenElse(swaps, a, b), of_b = hn::IfThenElse(swaps, of_a, of_b);
  a = key, of_a = position;
}

/// Sorts a cache line's worth of columns.
template <int Count, bool HasPositions, class Key>
HWY_NOINLINE HWY_FLATTEN void sort_group(const row_group& group, Key* HWY_RESTRICT keys,
                                         Key* HWY_RESTRICT positions) {
  constexpr std::size_t strip = cache_line / sizeof(Key);
  const key_lanes<Key> lanes;
#pragma GCC unroll 1
  for (std::size_t column = 0; column < strip; column += hn::Lanes(lanes)) {
    hn::Vec<key_lanes<Key>> held[Count], of_held[Count];
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Count; ++i) {
      held[i] = hn::Load(lanes, keys + group.offsets[i] * strip + column);
      if constexpr (HasPositions)
        of_held[i] = hn::Load(lanes, positions + group.offsets[i] * strip + column);
    }
    const auto order = [&](int i, int j) HWY_ATTR {
      if constexpr (HasPositions) {
        order_records(held[i], held[j], of_held[i], of_held[j]);
      } else {
        order_keys(held[i], held[j]);
      }
    };
    if (group.state == row_group::kind::unsorted) {
      odd_even_sort<0, Count / 2, Count>(order);
      odd_even_sort<Count / 2, Count / 2, Count>(order, group.count);
    }
    if (group.state == row_group::kind::bitonic) {
      bitonic_merge<Count>(order);
    } else {
      odd_even_merge<0, Count, Count>(order);
    }
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Count; ++i) {
      hn::Store(held[i], lanes, keys + group.offsets[i] * strip + column);
      if constexpr (HasPositions)
        hn::Store(of_held[i], lanes, positions + group.offsets[i] * strip + column);
    }
  }
}

template <bool HasPositions, class Key>
void sort_groups(std::span<const row_group> network, Key* keys, Key* positions) {
  constexpr int most = HasPositions ? row_group::most_with_positions : row_group::most;
  for (const row_group& group : network) {
    if (group.count > 8) {
      sort_group<most, HasPositions>(group, keys, positions);
    } else if (group.count > 4) {
      sort_group<8, HasPositions>(group, keys, positions);
    } else if (group.count > 2) {
      sort_group<4, HasPositions>(group, keys, positions);
    } else {
      sort_group<2, HasPositions>(group, keys, positions);
    }
  }
}

/// A cache line of columns goes through the whole network at a time.
template <class Key>
void run_network(std::span<const row_group> network, Key* keys, Key* positions, int columns) {
  for (int first = 0; first < columns; first += cache_line / sizeof(Key)) {
    if (positions != nullptr) {
      sort_groups<true>(network, keys + first, positions + first);
    } else {
      sort_groups<false>(network, keys + first, positions);
    }
  }
}

/// An insertion sort that drops what falls off the end. Keys are signed here, since AVX2 compares
/// only those.
template <int Kept, class Key>
void insert_into(Key* keys, Key* positions, index_t pitch, int rows, int columns) {
  const key_lanes<Key> as_stored;
  const hn::RebindToSigned<key_lanes<Key>> lanes;
  using vector = hn::Vec<decltype(lanes)>;
  const auto sign = hn::Set(as_stored, ~(last_key<Key> >> 1));
  for (int column = 0; column < columns; column += static_cast<int>(hn::Lanes(lanes))) {
    vector least[Kept], places[Kept];
    const auto key_at = [&](int row) HWY_ATTR {
      return hn::BitCast(lanes, hn::Xor(hn::Load(as_stored, keys + row * pitch + column), sign));
    };
    const auto insert = [&](int row, int last_slot) HWY_ATTR {
      const vector key = key_at(row), place = hn::Set(lanes, row);
      GRIDWRIGHT_UNROLL
      for (int i = Kept - 1; i >= 0; --i) {
        if (i > last_slot) continue;
        const auto moves = hn::Lt(key, least[i]);
        if (i + 1 < Kept && i < last_slot) {
          least[i + 1] = hn::IfThenElse(moves, least[i], least[i + 1]);
          places[i + 1] = hn::IfThenElse(moves, places[i], places[i + 1]);
        }
        least[i] = hn::IfThenElse(moves, key, least[i]);
        places[i] = hn::IfThenElse(moves, place, places[i]);
      }
    };
    GRIDWRIGHT_UNROLL
    for (int row = 0; row < Kept; ++row) {
      least[row] = key_at(row);
      places[row] = hn::Set(lanes, row);
      insert(row, row);
    }
    for (int row = Kept; row < rows; ++row) insert(row, Kept - 1);
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Kept; ++i) {
      const index_t at = i * pitch + column;
      hn::Store(hn::Xor(hn::BitCast(as_stored, least[i]), sign), as_stored, keys + at);
      hn::Store(hn::BitCast(as_stored, places[i]), as_stored, positions + at);
    }
  }
}

template <class Key, int Most = most_inserted>
void insert_least(Key* keys, Key* positions, index_t pitch, int rows, int columns, int kept) {
  if constexpr (Most > 1) {
    if (kept < Most)
      return insert_least<Key, Most - 1>(keys, positions, pitch, rows, columns, kept);
  }
  insert_into<Most>(keys, positions, pitch, rows, columns);
}

/// By squares whose rows are 16 bytes long. The last in each direction may overlap the one before.
template <class Word>
void transpose(const Word* from, index_t from_pitch, index_t rows, index_t columns, Word* to,
               index_t to_pitch) {
  const hn::CappedTag<Word, 16 / sizeof(Word)> lanes;
  constexpr auto side = static_cast<index_t>(hn::MaxLanes(lanes));
  for (index_t next_row = 0; next_row < rows; next_row += side) {
    const index_t row = min(next_row, rows - side);
    for (index_t next_column = 0; next_column < columns; next_column += side) {
      const index_t column = min(next_column, columns - side);
      hn::Vec<decltype(lanes)> square[side];
      GRIDWRIGHT_UNROLL
      for (index_t i = 0; i < side; ++i)
        square[i] = hn::LoadU(lanes, from + (row + i) * from_pitch + column);
#if HWY_TARGET != HWY_SCALAR
      // Each perfect shuffle turns the bits of an element's index by one place.
      GRIDWRIGHT_UNROLL
      for (index_t turned = 1; turned < side; turned *= 2) {
        hn::Vec<decltype(lanes)> shuffled[side];
        GRIDWRIGHT_UNROLL
        for (index_t i = 0; i < side / 2; ++i) {
          shuffled[2 * i] = hn::InterleaveLower(lanes, square[i], square[i + side / 2]);
          shuffled[2 * i + 1] = hn::InterleaveUpper(lanes, square[i], square[i + side / 2]);
        }
        GRIDWRIGHT_UNROLL
        for (index_t i = 0; i < side; ++i) square[i] = shuffled[i];
      }
#endif
      GRIDWRIGHT_UNROLL
      for (index_t i = 0; i < side; ++i)
        hn::StoreU(square[i], lanes, to + (column + i) * to_pitch + row);
    }
  }
}

template <class Key>
void decode_keys(const ordering<Key>& order, Key* keys, index_t count) {
  const key_lanes<Key> lanes;
  const bool floating = order.floating;
  const auto reverse = hn::Set(lanes, order.reverse);
  const auto sign = hn::Set(lanes, order.by_magnitude && !floating ? 0 : order.sign);
  const auto nan_key = hn::Set(lanes, order.nan_key()), nan = hn::Set(lanes, order.nan_bits());
  for (index_t i = 0; i < count; i += hn::Lanes(lanes)) {
    const auto key = hn::Xor(hn::Load(lanes, keys + i), reverse);
    auto bits = hn::Xor(key, sign);
    if (floating) {
      bits = hn::IfThenElse(hn::Eq(hn::And(key, sign), sign), bits, hn::Not(key));
      bits = hn::IfThenElse(hn::Eq(key, nan_key), nan, bits);
    }
    hn::Store(bits, lanes, keys + i);
  }
}

template <class Key>
void find_buckets(const Key* keys, int count, std::span<const Key> splitters, Key* buckets) {
  const key_lanes<Key> lanes;
  const std::size_t step = hn::Lanes(lanes);
  const auto one = hn::Set(lanes, 1), all = hn::Set(lanes, static_cast<Key>(splitters.size()));
  for (int i = 0; i < count; i += 2 * step) {
    const auto first = hn::LoadU(lanes, keys + i), second = hn::LoadU(lanes, keys + i + step);
    auto of_first = all, of_second = all;
    for (const Key each : splitters) {
      const auto splitter = hn::Set(lanes, each);
      of_first = hn::IfThenElse(hn::Lt(first, splitter), hn::Sub(of_first, one), of_first);
      of_second = hn::IfThenElse(hn::Lt(second, splitter), hn::Sub(of_second, one), of_second);
    }
    hn::StoreU(of_first, lanes, buckets + i);
    hn::StoreU(of_second, lanes, buckets + i + step);
  }
}

}  // namespace gridwright::detail::algorithms::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridwright::detail::algorithms {

template <class Key>
void run_network(std::span<const row_group> network, Key* keys, Key* positions, int columns) {
  GRIDWRIGHT_DISPATCH(run_network<Key>)(network, keys, positions, columns);
}

template <class Key>
void insert_least(Key* keys, Key* positions, index_t pitch, int rows, int columns, int kept) {
  GRIDWRIGHT_DISPATCH(insert_least<Key>)(keys, positions, pitch, rows, columns, kept);
}

template <class Word>
void transpose(const Word* from, index_t from_pitch, index_t rows, index_t columns, Word* to,
               index_t to_pitch) {
  GRIDWRIGHT_DISPATCH(transpose<Word>)(from, from_pitch, rows, columns, to, to_pitch);
}

template <class Key>
void decode_keys(const ordering<Key>& order, Key* keys, index_t count) {
  GRIDWRIGHT_DISPATCH(decode_keys<Key>)(order, keys, count);
}

template <class Key>
void find_buckets(const Key* keys, int count, std::span<const Key> splitters, Key* buckets) {
  GRIDWRIGHT_DISPATCH(find_buckets<Key>)(keys, count, splitters, buckets);
}

using u32 = std::uint32_t;
using u64 = std::uint64_t;
template void run_network(std::span<const row_group>, u32*, u32*, int);
template void run_network(std::span<const row_group>, u64*, u64*, int);
template void insert_least(u32*, u32*, index_t, int, int, int);
template void insert_least(u64*, u64*, index_t, int, int, int);
template void transpose(const std::uint8_t*, index_t, index_t, index_t, std::uint8_t*, index_t);
template void transpose(const std::uint16_t*, index_t, index_t, index_t, std::uint16_t*, index_t);
template void transpose(const u32*, index_t, index_t, index_t, u32*, index_t);
template void transpose(const u64*, index_t, index_t, index_t, u64*, index_t);
template void decode_keys(const ordering<u32>&, u32*, index_t);
template void decode_keys(const ordering<u64>&, u64*, index_t);
template void find_buckets(const u32*, int, std::span<const u32>, u32*);
template void find_buckets(const u64*, int, std::span<const u64>, u64*);

}  // namespace gridwright::detail::algorithms
#endif
