#include "select/vectors.hpp"

#include <array>

#include "algorithms/keys.hpp"
#include "algorithms/sort.hpp"
#include "core/highway.hpp"
#define HWY_TARGET_INCLUDE "select/vectors.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::selection::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using algorithms::last_key;

template <class Key>
using key_lanes = hn::CappedTag<Key, cache_line / sizeof(Key)>;

/// Calls `visit(first, keys, present)` on each vector. `present(mask)` clears the lanes past the
/// end.
template <class Key, class Visit>
HWY_INLINE void for_each_vector(const Key* keys, index_t count, const Visit& visit) {
  const key_lanes<Key> lanes;
  const auto step = static_cast<index_t>(hn::Lanes(lanes));
  index_t i = 0;
  for (; i + step <= count; i += step) {
    visit(i, hn::LoadU(lanes, keys + i), [](auto mask) HWY_ATTR { return mask; });
  }
  if (i == count) return;
  visit(i, hn::LoadU(lanes, keys + i),
        [&](auto mask) HWY_ATTR { return hn::And(mask, hn::FirstN(lanes, count - i)); });
}

#if HWY_TARGET == HWY_AVX2
/// For each mask, the 32-bit words of the lanes that it has, in order.
template <class Key>
alignas(32) constexpr auto packing_table = [] {
  constexpr int words = sizeof(Key) / 4, lanes = 8 / words;
  std::array<std::array<std::int32_t, 8>, 1 << lanes> table{};
  for (int mask = 0; mask < 1 << lanes; ++mask) {
    for (int word = 0, end = 0; word < 8; ++word) {
      if ((mask >> word / words & 1) != 0) table[mask][end++] = word;
    }
  }
  return table;
}();
#endif

/// Stores the wanted lanes, followed by undefined ones, and returns their number. Under GCC, the
/// `Compress` of Highway 1.0 copies its table to the stack on every call, which is ten times
/// slower.
template <class Key, class Vector, class Mask>
HWY_INLINE index_t append(Vector values, Mask wanted, Key* end) {
  const key_lanes<Key> lanes;
#if HWY_TARGET == HWY_AVX3
  const Vector packed{sizeof(Key) == 4
                          ? _mm512_mask_compress_epi32(values.raw, wanted.raw, values.raw)
                          : _mm512_mask_compress_epi64(values.raw, wanted.raw, values.raw)};
#elif HWY_TARGET == HWY_AVX2
  const hn::Repartition<std::int32_t, decltype(lanes)> words;
  std::uint8_t mask[8];
  hn::StoreMaskBits(lanes, wanted, mask);
  const auto order = hn::SetTableIndices(words, packing_table<Key>[mask[0]].data());
  const Vector packed = hn::BitCast(lanes, hn::TableLookupLanes(hn::BitCast(words, values), order));
#else
  const Vector packed = hn::Compress(values, wanted);
#endif
  hn::StoreU(packed, lanes, end);
  return static_cast<index_t>(hn::CountTrue(lanes, wanted));
}

template <class Key>
filter_counts<Key> range_filter(const Key* keys, int count, Key low, Key span, Key* out) {
  const key_lanes<Key> lanes;
  const auto lows = hn::Set(lanes, low), spans = hn::Set(lanes, span);
  const auto one = hn::Set(lanes, 1);
  auto below = hn::Zero(lanes), most = hn::Zero(lanes);
  index_t within = 0;
  for_each_vector(keys, count, [&](index_t, auto each, auto present) HWY_ATTR {
    below = hn::IfThenElse(present(hn::Lt(each, lows)), hn::Add(below, one), below);
    most = hn::IfThenElse(present(hn::Lt(most, each)), each, most);
    within += append(each, present(hn::Not(hn::Lt(spans, hn::Sub(each, lows)))), out + within);
  });
  return {static_cast<int>(hn::GetLane(hn::SumOfLanes(lanes, below))), static_cast<int>(within),
          hn::GetLane(hn::MaxOfLanes(lanes, most))};
}

template <class Key>
index_t keep_at_most(Key bound, const Key* keys, const Key* positions, Key first, index_t count,
                     Key* kept, Key* kept_positions) {
  const key_lanes<Key> lanes;
  const auto bounds = hn::Set(lanes, bound), counting = hn::Iota(lanes, first);
  index_t size = 0;
  for_each_vector(keys, count, [&](index_t i, auto each, auto present) HWY_ATTR {
    const auto wanted = present(hn::Not(hn::Lt(bounds, each)));
    append(positions != nullptr ? hn::LoadU(lanes, positions + i)
                                : hn::Add(counting, hn::Set(lanes, static_cast<Key>(i))),
           wanted, kept_positions + size);
    size += append(each, wanted, kept + size);
  });
  return size;
}

/// A key from a sample, chosen so that the rank most likely falls on its shorter side. Of so few
/// keys that the sample is all of them, it is the one at the rank.
template <class Key>
HWY_INLINE Key choose_pivot(const Key* keys, index_t count, index_t rank) {
  constexpr int samples = 16;
  const key_lanes<Key> lanes;
  HWY_ALIGN Key sample[samples];
  const bool is_whole = count <= samples;
  for (int i = 0; i < samples; ++i) {
    sample[i] = !is_whole   ? keys[(2 * i + 1) * count / (2 * samples)]
                : i < count ? keys[i]
                            : last_key<Key>;
  }
  const index_t centre = rank * samples / count;
  const index_t place = is_whole ? rank : centre + (centre < samples / 2 ? 1 : -1);
  const auto one = hn::Set(lanes, 1), limit = hn::Set(lanes, static_cast<Key>(place + 1));
  auto pivot = hn::Zero(lanes);
  for (std::size_t i = 0; i < samples; i += hn::Lanes(lanes)) {
    const auto each = hn::Load(lanes, sample + i);
    auto lesser = hn::Zero(lanes);
    for (const Key other : sample) {
      lesser = hn::IfThenElse(hn::Lt(hn::Set(lanes, other), each), hn::Add(lesser, one), lesser);
    }
    pivot = hn::Max(pivot, hn::IfThenElseZero(hn::Lt(lesser, limit), each));
  }
  return hn::GetLane(hn::MaxOfLanes(lanes, pivot));
}

template <class Key>
neighbours<Key> quickselect(const Key* keys, index_t count, index_t rank, Key* spare) {
  constexpr int most_steps = 32;
  const key_lanes<Key> lanes;
  Key above = last_key<Key>;  // the least key that was dropped from the top
  for (int step = 0; step < most_steps; ++step) {
    const Key pivot = choose_pivot(keys, count, rank);
    const auto pivots = hn::Set(lanes, pivot);
    index_t lesser = 0, greater = 0, size = 0;
    for_each_vector(keys, count, [&](index_t, auto each, auto present) HWY_ATTR {
      lesser += hn::CountTrue(lanes, present(hn::Lt(each, pivots)));
      greater += hn::CountTrue(lanes, present(hn::Lt(pivots, each)));
    });
    if (rank < lesser) {
      for_each_vector(keys, count, [&](index_t, auto each, auto present) HWY_ATTR {
        size += append(each, present(hn::Lt(each, pivots)), spare + size);
      });
      above = pivot;
    } else if (rank >= count - greater) {
      for_each_vector(keys, count, [&](index_t, auto each, auto present) HWY_ATTR {
        size += append(each, present(hn::Lt(pivots, each)), spare + size);
      });
      rank -= count - greater;
    } else {
      if (rank + 1 < count - greater) return {pivot, pivot};
      auto least = hn::Set(lanes, above);
      for_each_vector(keys, count, [&](index_t, auto each, auto present) HWY_ATTR {
        least = hn::IfThenElse(present(hn::Lt(pivots, each)), hn::Min(least, each), least);
      });
      return {pivot, hn::GetLane(hn::MinOfLanes(lanes, least))};
    }
    keys = spare, count = size;
  }
  // Only data that is built to defeat the samples gets this far.
  algorithms::sort_on_this_thread(spare, count);
  return {spare[rank], rank + 1 < count ? spare[rank + 1] : above};
}

/// The keys' values. A NaN's key gives some NaN.
template <class Key>
HWY_INLINE auto load_values(const algorithms::ordering<Key>& order, const Key* keys) {
  const key_lanes<double> doubles;
  const hn::Rebind<Key, decltype(doubles)> lanes;
  const hn::RebindToSigned<decltype(lanes)> as_signed;
  const auto flipped = hn::Xor(hn::LoadU(lanes, keys), hn::Set(lanes, order.top));
  const auto negative = hn::BitCast(lanes, hn::BroadcastSignBit(hn::BitCast(as_signed, flipped)));
  const auto bits = hn::Xor(flipped, hn::ShiftRight<1>(negative));
  if constexpr (sizeof(Key) == 8) {
    return hn::BitCast(doubles, bits);
  } else {
    if (order.floating)
      return hn::PromoteTo(doubles, hn::BitCast(hn::Rebind<float, decltype(doubles)>(), bits));
    return hn::Add(hn::PromoteTo(doubles, hn::BitCast(as_signed, flipped)),
                   hn::Set(doubles, 0x1p31 - order.sign));
  }
}

template <class Key, class Real>
bool blend_rows(const algorithms::ordering<Key>& given, const Key* lows, const Key* highs,
                int count, double weight, quantile_method method, Real* results) {
  const algorithms::ordering<Key> order = given;
  const key_lanes<double> lanes;
  const hn::Rebind<Real, decltype(lanes)> reals;
  const auto share = hn::Set(lanes, weight < 0.5 ? weight : weight - 1), zero = hn::Zero(lanes);
  auto unusual = hn::FirstN(lanes, 0);
  for (int i = 0; i < count; i += hn::Lanes(lanes)) {
    const auto low = load_values(order, lows + i), high = load_values(order, highs + i);
    const auto value = method == quantile_method::midpoint
                           ? hn::Mul(hn::Add(low, high), hn::Set(lanes, 0.5))
                           : hn::Add(weight < 0.5 ? low : high, hn::Mul(hn::Sub(high, low), share));
    unusual = hn::Or(unusual,
                     hn::AndNot(hn::Eq(hn::Mul(value, zero), zero), hn::FirstN(lanes, count - i)));
    if constexpr (sizeof(Real) == 8) {
      hn::StoreU(hn::Add(value, zero), lanes, results + i);
    } else {
      hn::StoreU(hn::Add(hn::DemoteTo(reals, value), hn::Zero(reals)), reals, results + i);
    }
  }
  return hn::AllFalse(lanes, unusual);
}

}  // namespace gridwright::detail::selection::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridwright::detail::selection {

template <class Key>
filter_counts<Key> range_filter(const Key* keys, int count, Key low, Key span, Key* out) {
  return GRIDWRIGHT_DISPATCH(range_filter<Key>)(keys, count, low, span, out);
}

template <class Key>
index_t keep_at_most(Key bound, const Key* keys, const Key* positions, Key first, index_t count,
                     Key* kept, Key* kept_positions) {
  return GRIDWRIGHT_DISPATCH(keep_at_most<Key>)(bound, keys, positions, first, count, kept,
                                                kept_positions);
}

template <class Key>
neighbours<Key> quickselect(const Key* keys, index_t count, index_t rank, Key* spare) {
  return GRIDWRIGHT_DISPATCH(quickselect<Key>)(keys, count, rank, spare);
}

template <class Key, class Real>
bool blend_rows(const algorithms::ordering<Key>& order, const Key* low, const Key* high, int count,
                double weight, quantile_method method, Real* results) {
  return GRIDWRIGHT_DISPATCH(blend_rows<Key, Real>)(order, low, high, count, weight, method,
                                                    results);
}

using u32 = std::uint32_t;
using u64 = std::uint64_t;
template filter_counts<u32> range_filter(const u32*, int, u32, u32, u32*);
template filter_counts<u64> range_filter(const u64*, int, u64, u64, u64*);
template index_t keep_at_most(u32, const u32*, const u32*, u32, index_t, u32*, u32*);
template index_t keep_at_most(u64, const u64*, const u64*, u64, index_t, u64*, u64*);
template bool blend_rows(const algorithms::ordering<u32>&, const u32*, const u32*, int, double,
                         quantile_method, float*);
template bool blend_rows(const algorithms::ordering<u32>&, const u32*, const u32*, int, double,
                         quantile_method, double*);
template bool blend_rows(const algorithms::ordering<u64>&, const u64*, const u64*, int, double,
                         quantile_method, double*);
template neighbours<u32> quickselect(const u32*, index_t, index_t, u32*);
template neighbours<u64> quickselect(const u64*, index_t, index_t, u64*);

}  // namespace gridwright::detail::selection
#endif
