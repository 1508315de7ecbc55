// The CPU's loops that a compiler does not vectorise well by itself.
#pragma once

#include "image/histogram.hpp"

namespace gridwright::detail::image {

/// `binning::guess` of each value. Gives whether some slot is -1.
template <class Real>
bool guess_slots(const binning<Real>& bins, const Real* values, int count, int* slots);

/// `add_taps` runs on to a multiple of this.
inline constexpr int tap_group = 64;

/// For each x, the weighted sum of `values[taps[i] + x]`, with `ordered_task`'s pairing.
void add_taps(const double* values, std::span<const index_t> taps, const double* weights,
              double pairing, int count, double* sums);

}  // namespace gridwright::detail::image
