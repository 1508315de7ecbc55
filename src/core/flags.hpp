// From a vectorised loop's flags to bits that a scalar loop can visit.
#pragma once

#include <cstdint>
#include <cstring>

namespace gridwright::detail {

/// Bit i is byte i, of 64 that are each 0 or 1.
inline std::uint64_t mask_of_flags(const unsigned char* flags) {
  std::uint64_t mask = 0;
  for (int word = 0; word < 8; ++word) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, flags + 8 * word, 8);
    // The product gathers the low bit of each byte in the top byte.
    mask |= (bytes * 0x0102040810204080 >> 56) << (8 * word);
  }
  return mask;
}

}  // namespace gridwright::detail
