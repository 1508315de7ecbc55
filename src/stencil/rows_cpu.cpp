#include "stencil/rows_cpu.hpp"

#include "core/highway.hpp"
#include "stencil/stored.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stencil/rows_cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::stencil::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Highway's emulated conversions are no faster than plain ones, and some round otherwise.
constexpr bool converts_vectors = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

template <class Stored>
constexpr bool is_half = std::same_as<Stored, float16> || std::same_as<Stored, bfloat16>;

template <class Stored>
constexpr bool widens_vectors = converts_vectors &&
                                (sizeof(Stored) <= 2 || std::floating_point<Stored> ||
                                 std::same_as<Stored, std::int32_t>);

template <class Stored, class Real>
constexpr bool narrows_vectors = converts_vectors &&
                                 (std::floating_point<Stored> ||
                                  (std::integral<Stored> && sizeof(Stored) <= 2) ||
                                  (is_half<Stored> && std::same_as<Real, float>));

/// A vector of floats, doubles or 32-bit integers as another of these.
template <class Tag, class Vector>
HWY_INLINE hn::Vec<Tag> converted(Tag tag, Vector value) {
  using from = hn::TFromV<Vector>;
  using to = hn::TFromD<Tag>;
  if constexpr (std::same_as<from, to>) {
    return value;
  } else if constexpr (sizeof(from) < sizeof(to)) {
    return hn::PromoteTo(tag, value);
  } else if constexpr (sizeof(from) > sizeof(to)) {
    return hn::DemoteTo(tag, value);
  } else {
    return hn::ConvertTo(tag, value);
  }
}

/// As `widened`.
template <class Tag, class Stored>
HWY_INLINE hn::Vec<Tag> load_widened(Tag tag, const Stored* from) {
  const hn::Rebind<std::int32_t, Tag> integers;
  if constexpr (is_half<Stored>) {
    const hn::Rebind<float, Tag> floats;
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, Tag>(), &from->bits);
    if constexpr (std::same_as<Stored, float16>) {
      return converted(tag,
                       hn::PromoteTo(floats, hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), bits)));
    } else {
      return converted(tag, hn::BitCast(floats, hn::ShiftLeft<16>(hn::PromoteTo(integers, bits))));
    }
  } else if constexpr (std::same_as<Stored, stored_flag>) {
    const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, Tag>(), &from->byte);
    return converted(tag, hn::Min(hn::PromoteTo(integers, bytes), hn::Set(integers, 1)));
  } else if constexpr (sizeof(Stored) <= 2) {
    return converted(tag, hn::PromoteTo(integers, hn::LoadU(hn::Rebind<Stored, Tag>(), from)));
  } else {
    return converted(tag, hn::LoadU(hn::Rebind<Stored, Tag>(), from));
  }
}

/// As `narrowed`.
template <class Tag, class Stored>
HWY_INLINE void store_narrowed(hn::Vec<Tag> value, Tag tag, Stored* to) {
  using Real = hn::TFromD<Tag>;
  const hn::Rebind<std::int32_t, Tag> integers;
  if constexpr (is_half<Stored>) {
    const hn::Rebind<std::uint16_t, Tag> halves;
    value = hn::IfThenElse(hn::Eq(value, value), value, hn::Set(tag, not_a_number<Real>()));
    if constexpr (std::same_as<Stored, float16>) {
      const auto rounded = hn::DemoteTo(hn::Rebind<hwy::float16_t, Tag>(), value);
      hn::StoreU(hn::BitCast(halves, rounded), halves, &to->bits);
    } else {
      const hn::Rebind<std::uint32_t, Tag> words;
      const auto bits = hn::BitCast(words, value);
      const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
      const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, odd), hn::Set(words, 0x7fff)));
      hn::StoreU(hn::DemoteTo(halves, hn::BitCast(integers, rounded)), halves, &to->bits);
    }
  } else if constexpr (std::integral<Stored>) {
    using limits = std::numeric_limits<Stored>;
    const hn::Rebind<Stored, Tag> stored;
    value = hn::IfThenElseZero(hn::Eq(value, value), value);
    value = hn::Min(hn::Max(value, hn::Set(tag, limits::min())), hn::Set(tag, limits::max()));
    if constexpr (std::same_as<Real, float>) {
      // The last place of a float near 1.5 * 2^23 is 1, so the sum rounds to a whole number.
      const auto shift = hn::Set(tag, 0x1.8p23F);
      const auto whole =
          hn::Sub(hn::BitCast(integers, hn::Add(value, shift)), hn::BitCast(integers, shift));
      hn::StoreU(hn::DemoteTo(stored, whole), stored, to);
    } else {
      hn::StoreU(hn::DemoteTo(stored, hn::DemoteTo(integers, hn::Round(value))), stored, to);
    }
  } else {
    const hn::Rebind<Stored, Tag> stored;
    hn::StoreU(converted(stored, value), stored, to);
  }
}

/// Covers a row of at least one vector. The first and the last may overlap those between, which are
/// aligned in `row`.
template <class Tag, class Real, class Visit>
HWY_INLINE void for_each_vector(Tag tag, const Real* row, index_t count, const Visit& visit) {
  const auto lanes = static_cast<index_t>(hn::Lanes(tag));
  visit(0);
  index_t at =
      lanes - static_cast<index_t>(reinterpret_cast<std::uintptr_t>(row) / sizeof(Real) % lanes);
  for (; at + 2 * lanes < count; at += 2 * lanes) {
    visit(at);
    visit(at + lanes);
  }
  if (at + lanes < count) visit(at);
  visit(count - lanes);
}

template <class Stored, class Real>
void read_row(const void* input, index_t from_step, Real* to, index_t to_step, index_t count) {
  const auto* from = static_cast<const Stored*>(input);
  if constexpr (widens_vectors<Stored>) {
    const hn::ScalableTag<Real> tag;
    if (from_step == 1 && to_step == 1 && count >= static_cast<index_t>(hn::Lanes(tag))) {
      if constexpr (sizeof(Stored) <= sizeof(Real)) {
        return for_each_vector(tag, to, count, [=](index_t at) HWY_ATTR {
          hn::StoreU(load_widened(tag, from + at), tag, to + at);
        });
      } else {
        const hn::Half<hn::ScalableTag<Real>> half;
        return for_each_vector(half, to, count, [=](index_t at) HWY_ATTR {
          hn::StoreU(load_widened(half, from + at), half, to + at);
        });
      }
    }
  }
  for (index_t at = 0; at < count; ++at) to[at * to_step] = widened<Real>(from[at * from_step]);
}

template <class Stored, class Real>
void write_row(const Real* from, index_t from_step, void* output, index_t to_step, index_t count) {
  auto* to = static_cast<Stored*>(output);
  if constexpr (narrows_vectors<Stored, Real>) {
    using tag_type =
        hn::Rebind<Real, hn::ScalableTag<std::conditional_t<sizeof(Stored) == 8, double, Real>>>;
    const tag_type tag;
    const auto lanes = static_cast<index_t>(hn::Lanes(tag));
    if (to_step == 1 && count >= lanes && from_step * lanes <= INT32_MAX) {
      const hn::RebindToSigned<tag_type> indices;
      alignas(cache_line) hn::TFromD<decltype(indices)> offsets[hn::MaxLanes(tag)] = {};
      for (index_t i = 0; from_step != 1 && i < lanes; ++i) offsets[i] = i * from_step;
      for (index_t next = 0; next < count; next += lanes) {
        const index_t at = min(next, count - lanes);
        store_narrowed(from_step == 1 ? hn::LoadU(tag, from + at)
                                      : hn::GatherIndex(tag, from + at * from_step,
                                                        hn::Load(indices, offsets)),
                       tag, to + at);
      }
      return;
    }
  }
  for (index_t at = 0; at < count; ++at) to[at * to_step] = narrowed<Stored>(from[at * from_step]);
}

/// Moves rows of one to two vectors, or hands shorter ones on to narrower vectors.
template <std::size_t Lanes, class Real>
HWY_INLINE void move_short_rows(const Real* from, index_t from_pitch, Real* to, index_t to_pitch,
                                index_t rows, index_t count) {
  const hn::CappedTag<Real, Lanes> tag;
  const index_t last = count - static_cast<index_t>(hn::Lanes(tag));
  if constexpr (Lanes > 1) {
    if (last < 0) return move_short_rows<Lanes / 2>(from, from_pitch, to, to_pitch, rows, count);
  }
  for (; rows > 0; --rows, from += from_pitch, to += to_pitch) {
    hn::StoreU(hn::LoadU(tag, from), tag, to);
    if (last > 0) hn::StoreU(hn::LoadU(tag, from + last), tag, to + last);
  }
}

template <class Real>
void move_rows(const Real* from, index_t from_pitch, Real* to, index_t to_pitch, index_t rows,
               index_t count) {
  if (count == 0) return;  // A row may be all ghosts.
  const hn::ScalableTag<Real> tag;
  if (count <= 2 * static_cast<index_t>(hn::Lanes(tag))) {
    return move_short_rows<hn::MaxLanes(tag)>(from, from_pitch, to, to_pitch, rows, count);
  }
  for (; rows > 0; --rows, from += from_pitch, to += to_pitch) {
    for_each_vector(tag, to, count, [=](index_t at) HWY_ATTR {
      hn::StoreU(hn::LoadU(tag, from + at), tag, to + at);
    });
  }
}

template <class Real>
void reflect_row(const ghost<Real>& given, Real* row, index_t count) {
  const ghost<Real> image = given;
  const hn::ScalableTag<Real> tag;
  const auto lanes = static_cast<index_t>(hn::Lanes(tag));
  const auto scale = hn::Set(tag, image.scale);
  const auto offset = hn::Set(tag, image.offset);
  index_t at = 0;
  for (; at + lanes <= count; at += lanes) {
    hn::StoreU(image.scale == 0 ? offset : hn::MulAdd(scale, hn::LoadU(tag, row + at), offset), tag,
               row + at);
  }
  for (; at < count; ++at) row[at] = image(row[at]);
}

template <class Real>
row_loops<Real> own_row_loops(const number_type& input, const number_type& output) {
  row_loops<Real> loops{move_rows<Real>, nullptr, nullptr, reflect_row<Real>};
  with_stored(input, [&](auto stored) { loops.read = read_row<decltype(stored), Real>; });
  with_stored(output, [&](auto stored) { loops.write = write_row<decltype(stored), Real>; });
  return loops;
}

}  // namespace gridwright::detail::stencil::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridwright::detail::stencil {

template <class Real>
row_loops<Real> row_loops<Real>::active(const number_type& input, const number_type& output) {
  return GRIDWRIGHT_DISPATCH(own_row_loops<Real>)(input, output);
}

template struct row_loops<float>;
template struct row_loops<double>;

}  // namespace gridwright::detail::stencil
#endif
