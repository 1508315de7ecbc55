// Linear filters as SciPy defines them.
//
// An integer result is truncated, so the last bit of its sum can change it by 1: 255 may blur to
// 254. To agree with SciPy, those sums are in double, in its order, and with no product fused. So
// are a CPU's sums along an axis. Other floats are `correlate`'s, or on a GPU those of a kernel
// that takes two axes at once.
#pragma once

#include "image/window.hpp"

namespace gridwright::detail::image {

/// With a `pairing` of 1 or -1, the taps after the first come in twos: the second is added to the
/// first, or taken from it, before their weight applies.
struct ordered_task : window {
  std::vector<double> weights = {};
  double pairing = 0;
  double divisor = 1;
  bool is_mean = false;  ///< of a line's cells, which a CPU takes from a running sum
};

/// As C's cast, with the value then wrapped into the type. One beyond 64 bits gives 0.
GRIDWRIGHT_INLINE std::uint64_t truncated(double value) {
  if (value >= 0x1p63 && value < 0x1p64) return static_cast<std::uint64_t>(value);
  return static_cast<std::uint64_t>(
      static_cast<index_t>(value >= -0x1p63 && value < 0x1p63 ? value : 0));
}

void filter_on_cpu(const call_context& work, const ordered_task& task);
void filter_on_gpu(call_context& work, const ordered_task& task);

inline constexpr int most_fused_taps = 33;

/// Filters along z or y, and then along x, into float or double. The window has those two sides.
void filter_two_axes(call_context& work, const window& cells, int axis,
                     std::span<const double> across, std::span<const double> along);

}  // namespace gridwright::detail::image
