// Stratified random samples.
#pragma once

#include "gridwright/detail/host_device.hpp"

namespace gridwright::detail::algorithms {

/// Scrambles 64 bits, one to one.
GRIDWRIGHT_INLINE std::uint64_t scramble(std::uint64_t bits) {
  for (int round = 0; round < 3; ++round) bits = (bits ^ (bits >> 29)) * 0x9e3779b97f4a7c15;
  return bits ^ (bits >> 32);
}

/// A random position in the `which`-th of so many equal stretches of [0, length). Every position
/// is as likely to be drawn as any other, and no period of the data can line up with the draws.
GRIDWRIGHT_INLINE index_t sample_position(index_t which, index_t samples, index_t length,
                                          std::uint64_t seed) {
  const auto within = static_cast<double>(scramble(scramble(seed + 1) + which) >> 11) * 0x1p-53;
  const double stretch = static_cast<double>(length) / static_cast<double>(samples);
  return min(static_cast<index_t>((static_cast<double>(which) + within) * stretch), length - 1);
}

}  // namespace gridwright::detail::algorithms
