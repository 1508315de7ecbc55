// A sum that one block of a scan hands to later ones.
#pragma once

#include "core/atomic.hpp"
#include "core/numbers.hpp"

namespace gridwright::detail::algorithms {

/// Each word has 32 bits of the sum and a bit that says so, and starts as 0.
template <class Sum>
struct published_sum {
  static constexpr int size = sizeof(Sum) / 4;
  struct halves {
    unsigned each[size];
  };

  __device__ void publish(Sum value) {
    const auto parts = bits_as<halves>(value);
#pragma unroll
    for (int i = 0; i < size; ++i) {
      asm volatile("st.relaxed.gpu.global.b64 [%0], %1;"
                   :
                   : "l"(words + i), "l"(parts.each[i] | std::uint64_t{1} << 32));
    }
  }

  __device__ Sum await() {
    while (true) {
      halves parts;
      std::uint64_t all = ~std::uint64_t{0};
#pragma unroll
      for (int i = 0; i < size; ++i) {
        const std::uint64_t word = atomic_load(words + i);
        parts.each[i] = static_cast<unsigned>(word);
        all &= word;
      }
      if (all >> 32 != 0) return bits_as<Sum>(parts);
      __nanosleep(100);
    }
  }

  std::uint64_t words[size];
};

}  // namespace gridwright::detail::algorithms
