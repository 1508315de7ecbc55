#include "algorithms/reduce_loops.hpp"

#include "core/highway.hpp"
#define HWY_TARGET_INCLUDE "algorithms/reduce_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::algorithms::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Takes numbers of any kind to signed keys and back, without a branch.
template <class Lane>
struct lane_coder {
  using tag = hn::CappedTag<Lane, widest_vector / sizeof(Lane)>;
  using vector = hn::Vec<tag>;
  static constexpr Lane lowest = hwy::LimitsMin<Lane>(), highest = hwy::LimitsMax<Lane>();

  static HWY_INLINE vector all(std::uint64_t bits) {
    return hn::Set(tag(), static_cast<Lane>(bits));
  }

  HWY_INLINE explicit lane_coder(const number_type& type)
      : float_size(all(type.is_floating() ? highest : 0)),
        flip(all(type.has_sign() ? 0 : lowest)),
        infinity(all(infinity_bits(type))),
        minus_zero(all(type.is_floating() ? lowest : 0)),
        greatest(all(type.is_boolean() ? lowest + 1 : highest)) {}

  /// It is its own inverse.
  [[nodiscard]] HWY_INLINE vector raw_key(vector bits) const {
    if constexpr (sizeof(Lane) > 1) {
      bits = hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), float_size));
    }
    return hn::Xor(bits, flip);
  }

  [[nodiscard]] HWY_INLINE auto is_nan(vector bits) const {
    return hn::Gt(hn::And(bits, float_size), infinity);
  }

  [[nodiscard]] HWY_INLINE vector without_minus_zero(vector bits) const {
    return hn::IfThenZeroElse(hn::Eq(bits, minus_zero), bits);
  }

  /// Equal values get one key, and NaNs the greatest.
  [[nodiscard]] HWY_INLINE vector key(vector bits) const {
    if constexpr (sizeof(Lane) == 1) {
      return hn::Min(raw_key(bits), greatest);
    } else {
      return hn::IfThenElse(is_nan(bits), greatest, raw_key(without_minus_zero(bits)));
    }
  }

  vector float_size, flip, infinity, minus_zero, greatest;
};

template <reduction_kind Kind, class Lane>
void sweep_slots(const reduction_task& task, const slot_sweep& given, const slot_arrays& arrays) {
  using coder = lane_coder<Lane>;
  using vector = typename coder::vector;
  constexpr bool counts = Kind == reduction_kind::count;
  constexpr bool locates = Kind == reduction_kind::located_extremes;
  const typename coder::tag tag;
  const auto lanes = static_cast<int>(hn::Lanes(tag));
  const slot_sweep sweep = given;
  const coder keys(task.type);
  const vector low = coder::all(task.counted.low ^ coder::lowest);
  const vector high = coder::all(task.counted.high ^ coder::lowest);
  const vector one = coder::all(1), first_row = coder::all(sweep.first_row);
  auto* const least_of = static_cast<Lane*>(arrays.least);
  auto* const most_of = static_cast<Lane*>(arrays.most);
  auto* const least_row_of = static_cast<Lane*>(arrays.least_row);
  auto* const most_row_of = static_cast<Lane*>(arrays.most_row);

  for (int group = 0; group < sweep.groups; ++group) {
    for (int x = 0; x < sweep.width; x += lanes) {
      const int slot = group * sweep.pitch + x;
      vector least = coder::all(counts ? 0 : coder::highest), most = coder::all(coder::lowest);
      vector row = first_row, least_row = row, most_row = row;
      if (sweep.first_row > 0) {
        least = hn::LoadU(tag, least_of + slot);
        if (!counts) most = hn::LoadU(tag, most_of + slot);
        if (locates) least_row = hn::LoadU(tag, least_row_of + slot);
        if (locates) most_row = hn::LoadU(tag, most_row_of + slot);
      }
      const auto add = [&](const Lane* from, const auto& is_there) HWY_ATTR {
        const vector bits = hn::LoadU(tag, from);
        const vector key = locates ? keys.key(bits) : keys.raw_key(bits);
        if constexpr (counts) {
          const auto is_near = hn::Not(hn::Or(hn::Lt(key, low), hn::Gt(key, high)));
          least = hn::Sub(least, hn::VecFromMask(tag, is_there(is_near)));
        } else if constexpr (locates) {
          const auto is_less = is_there(hn::Lt(key, least)), is_more = is_there(hn::Gt(key, most));
          least = hn::IfThenElse(is_less, key, least);
          most = hn::IfThenElse(is_more, key, most);
          least_row = hn::IfThenElse(is_less, row, least_row);
          most_row = hn::IfThenElse(is_more, row, most_row);
          row = hn::Add(row, one);
        } else {
          least = hn::Min(least, is_there(key, least));
          most = hn::Max(most, is_there(key, most));
        }
      };
      const Lane* from = static_cast<const Lane*>(sweep.data) + group * sweep.group_step + x;
      for (int left = sweep.rows; left > 0; --left, from += sweep.row_step) {
        prefetch(from + sweep.ahead);
        add(from, [](auto found, auto...) HWY_ATTR { return found; });
      }
      if (x < sweep.short_width) {
        const auto within = hn::FirstN(tag, min(sweep.short_width - x, lanes));
        add(from, [within](auto found, auto... otherwise) HWY_ATTR {
          if constexpr (sizeof...(otherwise) == 0) {
            return hn::And(found, within);
          } else {
            return hn::IfThenElse(within, found, otherwise...);
          }
        });
      }
      hn::StoreU(least, tag, least_of + slot);
      if (!counts) hn::StoreU(most, tag, most_of + slot);
      if (locates) hn::StoreU(least_row, tag, least_row_of + slot);
      if (locates) hn::StoreU(most_row, tag, most_row_of + slot);
    }
  }
}

template <class Lane>
void decode_lanes(const number_type& type, Lane* least, Lane* most, int lines) {
  using coder = lane_coder<Lane>;
  const typename coder::tag tag;
  const coder keys(type);
  const auto nan = coder::all(infinity_bits(type) | infinity_bits(type) >> 1);
  for (int i = 0; i < lines; i += static_cast<int>(hn::Lanes(tag))) {
    const auto low = keys.raw_key(hn::Min(hn::LoadU(tag, least + i), keys.greatest));
    const auto high = keys.raw_key(hn::Min(hn::LoadU(tag, most + i), keys.greatest));
    const auto has_nan = hn::Or(keys.is_nan(low), keys.is_nan(high));
    hn::StoreU(hn::IfThenElse(has_nan, nan, keys.without_minus_zero(low)), tag, least + i);
    hn::StoreU(hn::IfThenElse(has_nan, nan, keys.without_minus_zero(high)), tag, most + i);
  }
}

}  // namespace gridwright::detail::algorithms::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridwright::detail::algorithms {

sweep_loop* sweep_loop_for(const reduction_task& task) {
  sweep_loop* loop = nullptr;
  with_reduction(task, [&]<class Kind, class Word>(Kind, Word) {
    loop = GRIDWRIGHT_DISPATCH(sweep_slots<Kind::value, std::make_signed_t<Word>>);
  });
  return loop;
}

void decode_extremes(const reduction_task& task, void* least, void* most, int lines) {
  with_word(task.type.size, [&]<class Word>(Word) {
    using lane = std::make_signed_t<Word>;
    GRIDWRIGHT_DISPATCH(decode_lanes<lane>)
    (task.type, static_cast<lane*>(least), static_cast<lane*>(most), lines);
  });
}

}  // namespace gridwright::detail::algorithms
#endif
