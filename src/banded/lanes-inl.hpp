// The elimination's arithmetic on vectors. Each lane rounds as elimination.hpp's numbers do.
// panel_cpu.cpp includes this once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::banded::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using detail::HWY_NAMESPACE::fused;

template <class T>
using lanes_of = hn::ScalableTag<T>;
template <class T>
using vector = hn::Vec<lanes_of<T>>;
template <class T>
inline constexpr int lane_count = hn::MaxLanes(lanes_of<T>());

template <class T>
GRIDWRIGHT_INLINE vector<T> splat(T value) {
  return hn::Set(lanes_of<T>(), value);
}

template <class T>
GRIDWRIGHT_INLINE vector<T> read(const T* from) {
  return hn::LoadU(lanes_of<T>(), from);
}

template <class T>
GRIDWRIGHT_INLINE void write(T* to, vector<T> values) {
  hn::StoreU(values, lanes_of<T>(), to);
}

template <class V>
GRIDWRIGHT_INLINE V constant(int value) {
  return splat(static_cast<hn::TFromV<V>>(value));
}

template <class V>
GRIDWRIGHT_INLINE V subtract_product(V from, V factor, V value) {
#if HWY_NATIVE_FMA
  return hn::NegMulAdd(factor, value, from);
#else
  return fused(hn::Neg(factor), value, from);
#endif
}

template <class V>
GRIDWRIGHT_INLINE V reciprocal(V pivot) {
  return constant<V>(1) / pivot;
}

/// In this order a value that is NaN leaves the size as it is.
template <class V>
GRIDWRIGHT_INLINE V larger_size(V size, V value) {
  return hn::Max(hn::Abs(value), size);
}

template <class V>
GRIDWRIGHT_INLINE V flushed(V value) {
  return hn::IfThenZeroElse(hn::Abs(value) < splat(negligible<hn::TFromV<V>>), value);
}

/// 1 in the lanes that are safe, and else 0.
template <class V>
GRIDWRIGHT_INLINE V is_safe(V risk, V last_inverse) {
  const V one = constant<V>(1);
  return hn::IfThenElseZero(hn::And(risk<one, hn::Abs(last_inverse)> constant<V>(0)), one);
}

#include "banded/sweep-inl.hpp"

/// As `scaled`.
template <class V, int K, class Side>
GRIDWRIGHT_INLINE void scale_row(band_row<V, K, Side>& row) {
  using T = hn::TFromV<V>;
  using format = exponent_format<T>;
  const hn::RebindToUnsigned<lanes_of<T>> bits;
  V largest = constant<V>(0);
  GRIDWRIGHT_UNROLL
  for (int d = 0; d <= 2 * K; ++d) largest = larger_size(largest, row.entry[d]);
  largest = hn::Min(largest, splat(format::largest));
  const auto exponent = hn::And(hn::BitCast(bits, largest), hn::Set(bits, format::mask));
  const V scale = hn::BitCast(lanes_of<T>(), hn::Set(bits, format::mask - format::unit) - exponent);
  GRIDWRIGHT_UNROLL
  for (int d = 0; d <= 2 * K; ++d) row.entry[d] = row.entry[d] * scale;
  row.right = row.right * scale;
}

}  // namespace gridwright::detail::banded::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
