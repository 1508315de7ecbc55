// The CPU's vector loops on chunks of keys.
#include "algorithms/reduce.hpp"
#include "core/highway.hpp"
#define HWY_TARGET_INCLUDE "algorithms/keys.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::algorithms::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// `ordering::encode` on each lane. The tag's lanes are signed.
template <class Tag, class Key>
HWY_INLINE hn::Vec<Tag> encode(Tag tag, const ordering<Key>& order, hn::Vec<Tag> bits) {
  const auto all = [tag](Key value)
                       HWY_ATTR { return hn::Set(tag, static_cast<hn::TFromD<Tag>>(value)); };
  const auto is_negative = hn::Ne(hn::And(bits, all(order.sign)), hn::Zero(tag));
  if (order.floating) {
    const auto size = hn::And(bits, all(order.sign - 1));
    const auto turn = hn::IfThenElseZero(hn::And(is_negative, hn::Gt(size, hn::Zero(tag))),
                                         all(order.by_magnitude ? 0 : order.nan_key()));
    bits = hn::IfThenElse(hn::Gt(size, all(order.infinity_bits())), all(order.sign - 1),
                          hn::Xor(size, turn));
  } else if (order.by_magnitude) {
    return hn::Xor(hn::IfThenElse(is_negative, hn::Sub(all(2 * order.sign), bits), bits),
                   all(order.reverse));
  } else if (order.boolean) {
    bits = hn::Min(bits, all(1));
  }
  return hn::Xor(bits, all(order.sign ^ order.reverse));
}

template <class Word, class Key>
void read_packed(const Word* from, index_t count, const ordering<Key>& given, Key* keys) {
  const hn::ScalableTag<std::make_signed_t<Key>> tag;
  const hn::RebindToUnsigned<decltype(tag)> key_tag;
  const hn::Rebind<Word, decltype(tag)> word_tag;
  const auto lanes = static_cast<index_t>(hn::Lanes(tag));
  const ordering<Key> order = given;
  index_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    prefetch(reinterpret_cast<const char*>(from + i) + 4096);
    const auto words = hn::LoadU(word_tag, from + i);
    if constexpr (sizeof(Word) == sizeof(Key)) {
      hn::StoreU(hn::BitCast(key_tag, encode(tag, order, hn::BitCast(tag, words))), key_tag,
                 keys + i);
    } else {
      hn::StoreU(hn::BitCast(key_tag, encode(tag, order, hn::PromoteTo(tag, words))), key_tag,
                 keys + i);
    }
  }
  for (; i < count; ++i) keys[i] = order.encode(from[i]);
}

template <class Key>
int count_keys(const Key* keys, int count, key_range<Key> range) {
  const hn::ScalableTag<Key> tag;
  const auto lanes = static_cast<int>(hn::Lanes(tag));
  const auto low = hn::Set(tag, range.low), high = hn::Set(tag, range.high);
  auto outside = hn::Zero(tag);
  int i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto key = hn::LoadU(tag, keys + i);
    outside = hn::Sub(outside, hn::VecFromMask(tag, hn::Or(hn::Lt(key, low), hn::Lt(high, key))));
  }
  int found = i - static_cast<int>(hn::GetLane(hn::SumOfLanes(tag, outside)));
  for (; i < count; ++i) found += range.holds(keys[i]) ? 1 : 0;
  return found;
}

template <class Key>
key_range<Key> range_of_keys(const Key* keys, int count) {
  const hn::ScalableTag<Key> tag;
  const auto lanes = static_cast<int>(hn::Lanes(tag));
  auto low = hn::Set(tag, last_key<Key>), high = hn::Zero(tag);
  int i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto key = hn::LoadU(tag, keys + i);
    low = hn::Min(low, key);
    high = hn::Max(high, key);
  }
  key_range<Key> found{hn::GetLane(hn::MinOfLanes(tag, low)),
                       hn::GetLane(hn::MaxOfLanes(tag, high))};
  for (; i < count; ++i) found = {min(found.low, keys[i]), max(found.high, keys[i])};
  return found;
}

}  // namespace gridwright::detail::algorithms::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridwright::detail::algorithms {

template <class Key>
void key_source<Key>::read(index_t first, index_t count, Key* keys) const {
  const index_t step = numbers.layout.step;
  numbers.layout.for_each_run(first, first + count, [&](index_t at, index_t offset, index_t run) {
    Key* to = keys + (at - first);
    with_word(numbers.type.size, [&]<class Word>(Word) {
      if constexpr ((sizeof(Word) == 8) == (sizeof(Key) == 8)) {
        const Word* from = static_cast<const Word*>(numbers.data) + offset;
        if (step == 1) return GRIDWRIGHT_DISPATCH(read_packed<Word, Key>)(from, run, order, to);
        for (index_t i = 0; i < run; ++i) to[i] = from[i * step];
        GRIDWRIGHT_DISPATCH(read_packed<Key, Key>)(to, run, order, to);
      }
    });
  });
}

template <class Key>
int count_in_chunk(const Key* keys, int count, const key_range<Key>& range) {
  return GRIDWRIGHT_DISPATCH(count_keys<Key>)(keys, count, range);
}

template <class Key>
key_range<Key> range_of_chunk(const Key* keys, int count) {
  return GRIDWRIGHT_DISPATCH(range_of_keys<Key>)(keys, count);
}

template void key_source<std::uint32_t>::read(index_t, index_t, std::uint32_t*) const;
template void key_source<std::uint64_t>::read(index_t, index_t, std::uint64_t*) const;
template int count_in_chunk(const std::uint32_t*, int, const key_range<std::uint32_t>&);
template int count_in_chunk(const std::uint64_t*, int, const key_range<std::uint64_t>&);
template key_range<std::uint32_t> range_of_chunk(const std::uint32_t*, int);
template key_range<std::uint64_t> range_of_chunk(const std::uint64_t*, int);

}  // namespace gridwright::detail::algorithms
#endif
