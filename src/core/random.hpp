// Random bits from a seed and a counter, which are the same in any order and on any device.
#pragma once

#include <cstdint>

#include "gridwright/portable.hpp"

namespace gridwright::detail {

/// SplitMix64's finaliser.
GRIDWRIGHT_INLINE std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

GRIDWRIGHT_INLINE std::uint64_t random_bits(std::uint64_t seed, std::uint64_t counter) {
  return scrambled(scrambled(seed) + (counter + 1) * 0x9e3779b97f4a7c15);
}

}  // namespace gridwright::detail
