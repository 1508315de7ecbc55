// Vector operations that Highway lacks. Include it after <hwy/highway.h>: it is read once for each
// target.
#if defined(GRIDWRIGHT_HIGHWAY_OPS) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDWRIGHT_HIGHWAY_OPS
#undef GRIDWRIGHT_HIGHWAY_OPS
#else
#define GRIDWRIGHT_HIGHWAY_OPS
#endif

#include <hwy/highway.h>

#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::HWY_NAMESPACE {

/// a * b + c with one rounding. Highway's `MulAdd` rounds twice on a target without the
/// instruction.
template <class Vector>
HWY_INLINE Vector fused(Vector a, Vector b, Vector c) {
  namespace hn = hwy::HWY_NAMESPACE;
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, c);
#else
  const hn::DFromV<Vector> lanes;
  hn::TFromV<Vector> parts[3][hn::MaxLanes(lanes)];
  hn::StoreU(a, lanes, parts[0]);
  hn::StoreU(b, lanes, parts[1]);
  hn::StoreU(c, lanes, parts[2]);
  for (std::size_t i = 0; i < hn::Lanes(lanes); ++i) {
    parts[0][i] = std::fma(parts[0][i], parts[1][i], parts[2][i]);
  }
  return hn::LoadU(lanes, parts[0]);
#endif
}

}  // namespace gridwright::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
