#include "image/loops.hpp"

#include "core/highway.hpp"
#define HWY_TARGET_INCLUDE "image/loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::image::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Real>
bool guess_vectors(const binning<Real>& bins, const Real* values, int count, int* slots) {
  const hn::ScalableTag<Real> tag;
  const hn::Rebind<int, decltype(tag)> whole_tag;
  const auto lanes = static_cast<int>(hn::Lanes(tag));
  const auto low = hn::Set(tag, bins.low), high = hn::Set(tag, bins.high);
  const auto scale = hn::Set(tag, bins.scale), half = hn::Set(tag, 0.5), one = hn::Set(tag, 1);
  const auto sure = hn::Set(tag, Real{0.5} - bins.doubt);
  auto least = hn::Zero(tag);
  int i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto value = hn::LoadU(tag, values + i);
    const auto place = hn::Mul(hn::Sub(value, low), scale), whole = hn::Floor(place);
    const auto is_sure = hn::Lt(hn::Abs(hn::Sub(hn::Sub(place, whole), half)), sure);
    const auto slot =
        hn::IfThenElseZero(hn::And(hn::Ge(value, low), hn::Le(value, high)),
                           hn::IfThenElse(is_sure, hn::Add(whole, one), hn::Neg(one)));
    least = hn::Min(least, slot);
    if constexpr (sizeof(Real) == 4) {
      hn::StoreU(hn::ConvertTo(whole_tag, slot), whole_tag, slots + i);
    } else {
      hn::StoreU(hn::DemoteTo(whole_tag, slot), whole_tag, slots + i);
    }
  }
  for (; i < count; ++i) slots[i] = bins.slot_of(values[i]);
  return !hn::AllFalse(tag, hn::Lt(least, hn::Zero(tag)));
}

/// Eight vectors of sums stay in registers while the taps go by.
template <int Pairing>
void add_vectors(const double* values, std::span<const index_t> taps, const double* weights,
                 int count, double* sums) {
  const hn::ScalableTag<double> tag;
  constexpr index_t lanes = hn::MaxLanes(tag), vectors = 8;
  for (index_t x = 0; x < count; x += vectors * lanes) {
    hn::Vec<decltype(tag)> own[vectors];
    GRIDWRIGHT_UNROLL
    for (index_t k = 0; k < vectors; ++k)
      own[k] = hn::Mul(hn::LoadU(tag, values + taps[0] + x + k * lanes), hn::Set(tag, weights[0]));
    for (std::size_t i = 1; i < taps.size(); i += Pairing != 0 ? 2 : 1) {
      const double *a = values + taps[i] + x, *b = values + taps[Pairing != 0 ? i + 1 : i] + x;
      const auto weight = hn::Set(tag, weights[i]);
      GRIDWRIGHT_UNROLL
      for (index_t k = 0; k < vectors; ++k) {
        auto term = hn::LoadU(tag, a + k * lanes);
        if constexpr (Pairing > 0) term = hn::Add(term, hn::LoadU(tag, b + k * lanes));
        if constexpr (Pairing < 0) term = hn::Sub(term, hn::LoadU(tag, b + k * lanes));
        own[k] = hn::Add(own[k], hn::Mul(term, weight));
      }
    }
    GRIDWRIGHT_UNROLL
    for (index_t k = 0; k < vectors; ++k) hn::StoreU(own[k], tag, sums + x + k * lanes);
  }
}

}  // namespace gridwright::detail::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridwright::detail::image {

template <class Real>
bool guess_slots(const binning<Real>& bins, const Real* values, int count, int* slots) {
  return GRIDWRIGHT_DISPATCH(guess_vectors<Real>)(bins, values, count, slots);
}

template bool guess_slots(const binning<float>&, const float*, int, int*);
template bool guess_slots(const binning<double>&, const double*, int, int*);

void add_taps(const double* values, std::span<const index_t> taps, const double* weights,
              double pairing, int count, double* sums) {
  const auto add = pairing > 0   ? GRIDWRIGHT_DISPATCH(add_vectors<1>)
                   : pairing < 0 ? GRIDWRIGHT_DISPATCH(add_vectors<-1>)
                                 : GRIDWRIGHT_DISPATCH(add_vectors<0>);
  add(values, taps, weights, count, sums);
}

}  // namespace gridwright::detail::image
#endif
