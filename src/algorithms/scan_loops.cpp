#include "algorithms/scan_loops.hpp"

#include "core/highway.hpp"
#define HWY_TARGET_INCLUDE "algorithms/scan_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::algorithms::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Tag, class Stored>
HWY_INLINE hn::Vec<Tag> load_as_sums(Tag tag, const Stored* from, const number_type& type) {
  using Sum = hn::TFromD<Tag>;
  if constexpr (std::same_as<Stored, Sum>) {
    return hn::LoadU(tag, from);
  } else {
    constexpr bool is_signed = std::is_signed_v<Stored>;
    const hn::Rebind<Stored, Tag> narrow;
    const hn::Rebind<std::conditional_t<is_signed, std::int32_t, std::uint32_t>, Tag> words;
    const hn::Rebind<std::conditional_t<is_signed, std::int64_t, Sum>, Tag> wide;
    auto values = hn::LoadU(narrow, from);
    if constexpr (std::same_as<Stored, std::uint8_t>) {
      values = hn::Min(values, hn::Set(narrow, type.read(Stored{255})));
    }
    if constexpr (sizeof(Stored) == 4) {
      return hn::BitCast(tag, hn::PromoteTo(wide, values));
    } else {
      return hn::BitCast(tag, hn::PromoteTo(wide, hn::PromoteTo(words, values)));
    }
  }
}

/// Takes the columns from `x` on while they fill a vector, and returns the first that is left.
template <bool Stores, bool Carries, class Stored, class Tag, class Sum>
HWY_INLINE int sweep_columns(Tag tag, const scan_sweep<Sum>& sweep, int x) {
  const auto lanes = static_cast<int>(hn::Lanes(tag));
  const index_t from_step = sweep.from.row_step, to_step = sweep.to.row_step;
  for (; x + lanes <= sweep.columns; x += lanes) {
    const auto before = Carries ? hn::LoadU(tag, sweep.before + x) : hn::Zero(tag);
    for (int group = 0; group < sweep.groups; ++group) {
      const Stored* from =
          static_cast<const Stored*>(sweep.from.data) + group * sweep.from.group_step + x;
      Sum* to = Stores ? sweep.to.data + group * sweep.to.group_step + x : nullptr;
      auto running = sweep.running != nullptr ? hn::LoadU(tag, sweep.running + x) : hn::Zero(tag);
      const auto add_rows = [&](int count) HWY_ATTR {
        const auto start = running;
        auto among = hn::Zero(tag);
        GRIDWRIGHT_UNROLL
        for (int row = 0; row < rows_together; ++row, from += from_step) {
          if (row == count) break;
          if (hn::MaxLanes(tag) * sizeof(Sum) > 16) {
            prefetch(from + sweep.rows_ahead * from_step);
            if (Stores) prefetch(to + sweep.rows_ahead * to_step);
          }
          const auto values = load_as_sums(tag, from, sweep.from_type);
          among = row == 0 ? values : hn::Add(among, values);
          auto result = running;
          running = hn::Add(start, among);
          if constexpr (Stores) {
            if (sweep.inclusive) result = running;
            hn::StoreU(Carries ? hn::Add(before, result) : result, tag, to);
            to += to_step;
          }
        }
      };
      int left = sweep.rows;
      for (; left >= rows_together; left -= rows_together) {
        if (hn::MaxLanes(tag) * sizeof(Sum) <= 16) prefetch(from + sweep.rows_ahead * from_step);
        add_rows(rows_together);
      }
      add_rows(left);
      if (sweep.running != nullptr) hn::StoreU(running, tag, sweep.running + x);
    }
  }
  return x;
}

/// Integers add in one cycle and in any order, so a lone column of them needs no fours.
template <bool Stores, bool Inclusive, class Stored, class Sum>
HWY_INLINE void sweep_integers(const scan_sweep<Sum>& sweep, int x) {
  const Sum before = sweep.before != nullptr ? sweep.before[x] : 0;
  const index_t from_step = sweep.from.row_step, to_step = sweep.to.row_step;
  for (int group = 0; group < sweep.groups; ++group) {
    const Stored* from =
        static_cast<const Stored*>(sweep.from.data) + group * sweep.from.group_step + x;
    Sum* to = Stores ? sweep.to.data + group * sweep.to.group_step + x : nullptr;
    Sum running = before + (sweep.running != nullptr ? sweep.running[x] : 0);
    const auto add_row = [&] {
      const Sum earlier = running;
      running += static_cast<Sum>(sweep.from_type.read(*from));
      from += from_step;
      if constexpr (Stores) {
        *to = Inclusive ? running : earlier;
        to += to_step;
      }
    };
    int left = sweep.rows;
    for (constexpr int line = cache_line / 8; left >= line; left -= line) {
      prefetch(from + sweep.rows_ahead * from_step);
      GRIDWRIGHT_UNROLL
      for (int row = 0; row < line; ++row) add_row();
    }
    for (; left > 0; --left) add_row();
    if (sweep.running != nullptr) sweep.running[x] = running - before;
  }
}

template <bool Stores, bool Carries, class Stored, class Sum>
HWY_NOINLINE void sweep_widths(const scan_sweep<Sum>& given) {
  const scan_sweep<Sum> sweep = given;
  int x = 0;
#if HWY_TARGET != HWY_SCALAR
  x = sweep_columns<Stores, Carries, Stored>(hn::ScalableTag<Sum>(), sweep, x);
  x = sweep_columns<Stores, Carries, Stored>(hn::CappedTag<Sum, 16 / sizeof(Sum)>(), sweep, x);
#endif
  if constexpr (std::floating_point<Sum>) {
    sweep_columns<Stores, Carries, Stored>(hn::CappedTag<Sum, 1>(), sweep, x);
  } else {
    for (; x < sweep.columns; ++x) {
      Stores&& sweep.inclusive ? sweep_integers<Stores, true, Stored>(sweep, x)
                               : sweep_integers<Stores, false, Stored>(sweep, x);
    }
  }
}

template <class Sum>
void sweep_any(const scan_sweep<Sum>& sweep) {
  const auto sweep_as = [&sweep]<class Stored>(Stored) {
    if (sweep.to.data == nullptr) return sweep_widths<false, false, Stored>(sweep);
    sweep.before != nullptr ? sweep_widths<true, true, Stored>(sweep)
                            : sweep_widths<true, false, Stored>(sweep);
  };
  if constexpr (std::same_as<Sum, std::uint64_t>) {
    if (sweep.from_type.size < 8) {
      return with_any_type(sweep.from_type, [&]<class T>(T) {
        if constexpr (std::integral<T> && sizeof(T) < 8) sweep_as(T{});
      });
    }
  }
  sweep_as(Sum{});
}

// These two follow the conversions of half.hpp, and return how many elements they took. Highway's
// own lose infinities, or round towards zero, on some targets.

index_t widen_vectors(bool is_brain, const std::uint16_t* from, index_t count, float* to) {
  const hn::ScalableTag<float> reals;
  const hn::RebindToSigned<decltype(reals)> words;
  const hn::Rebind<std::uint16_t, decltype(reals)> halves;
  const auto all = [words](std::int32_t bits) HWY_ATTR { return hn::Set(words, bits); };
  const auto lanes = static_cast<index_t>(hn::Lanes(reals));
  index_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    prefetch(from + i + 2048);
    const auto bits = hn::PromoteTo(words, hn::LoadU(halves, from + i));
    auto wide = hn::ShiftLeft<16>(bits);
    if (!is_brain) {
      const auto size = hn::And(bits, all(0x7fff));
      const auto tiny =
          hn::BitCast(words, hn::Mul(hn::ConvertTo(reals, size), hn::Set(reals, 0x1p-24F)));
      const auto bias = hn::IfThenElse(hn::Lt(size, all(0x7c00)), all(112 << 23), all(224 << 23));
      wide = hn::Or(
          hn::And(wide, all(INT32_MIN)),
          hn::IfThenElse(hn::Lt(size, all(0x400)), tiny, hn::Add(hn::ShiftLeft<13>(size), bias)));
    }
    hn::StoreU(hn::BitCast(reals, wide), reals, to + i);
  }
  return i;
}

index_t round_vectors(bool is_brain, const float* from, index_t count, std::uint16_t* to) {
  const hn::ScalableTag<float> reals;
  const hn::RebindToSigned<decltype(reals)> words;
  const hn::Rebind<std::uint16_t, decltype(reals)> halves;
  const auto all = [words](std::int32_t bits) HWY_ATTR { return hn::Set(words, bits); };
  const auto lanes = static_cast<index_t>(hn::Lanes(reals));
  index_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto bits = hn::BitCast(words, hn::LoadU(reals, from + i));
    const auto size = hn::Min(hn::And(bits, all(INT32_MAX)), all(0x7f800001));
    auto rounded = size;
    if (is_brain) {
      rounded = hn::ShiftRight<16>(
          hn::Add(hn::Add(size, all(0x7fff)), hn::And(hn::ShiftRight<16>(size), all(1))));
    } else {
      const auto tiny =
          hn::Sub(hn::BitCast(words, hn::Add(hn::BitCast(reals, size), hn::Set(reals, 0.5F))),
                  all(126 << 23));
      const auto normal = hn::ShiftRight<13>(hn::Add(hn::Add(size, all(0xfff - (112 << 23))),
                                                     hn::And(hn::ShiftRight<13>(size), all(1))));
      rounded = hn::IfThenElse(hn::Lt(size, all(113 << 23)), tiny, hn::Min(normal, all(0x7c00)));
    }
    rounded = hn::IfThenElse(hn::Gt(size, all(0x7f800000)), all(is_brain ? 0x7fc0 : 0x7e00),
                             hn::Or(rounded, hn::And(hn::ShiftRight<16>(bits), all(0x8000))));
    hn::StoreU(hn::DemoteTo(halves, rounded), halves, to + i);
  }
  return i;
}

}  // namespace gridwright::detail::algorithms::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridwright::detail::algorithms {

template <class Sum>
void sweep_sums(const scan_sweep<Sum>& sweep) {
  GRIDWRIGHT_DISPATCH(sweep_any<Sum>)(sweep);
}

template void sweep_sums(const scan_sweep<float>&);
template void sweep_sums(const scan_sweep<double>&);
template void sweep_sums(const scan_sweep<std::uint32_t>&);
template void sweep_sums(const scan_sweep<std::uint64_t>&);

void widen_halves(const number_type& type, const std::uint16_t* from, index_t count, float* to) {
  const bool is_brain = type.kind == number_kind::brain_floating;
  for (index_t i = GRIDWRIGHT_DISPATCH(widen_vectors)(is_brain, from, count, to); i < count; ++i) {
    to[i] = value_of_bits<float>(type, from[i]);
  }
}

void round_to_halves(const number_type& type, const float* from, index_t count, std::uint16_t* to) {
  const bool is_brain = type.kind == number_kind::brain_floating;
  for (index_t i = GRIDWRIGHT_DISPATCH(round_vectors)(is_brain, from, count, to); i < count; ++i) {
    to[i] = static_cast<std::uint16_t>(bits_of_real(type, from[i]));
  }
}

}  // namespace gridwright::detail::algorithms
#endif
