// The items of a GPU scan, from the input's type to that of the sums.
#pragma once

#include "algorithms/scan.hpp"

namespace gridwright::detail::algorithms {

/// `load(Word{}, bits)` reads the items' bits as unsigned words of the input's size.
template <class Sum, int Count, class Load>
__device__ __forceinline__ void load_as_sums(const number_type& type, Sum (&values)[Count],
                                             const Load& load) {
  constexpr bool is_real = std::floating_point<Sum>;
  if (type.size == 8) {
    std::uint64_t bits[Count];
    load(std::uint64_t{}, bits);
    const auto convert = [&](auto stored) {
#pragma unroll
      for (int i = 0; i < Count; ++i)
        values[i] = static_cast<Sum>(bits_as<decltype(stored)>(bits[i]));
    };
    if constexpr (is_real) {
      if (type.is_floating()) return convert(double{});
      if (type.is_signed_integer()) return convert(std::int64_t{});
    }
    return convert(std::uint64_t{});
  }
  unsigned bits[Count];
  type.size == 4   ? load(std::uint32_t{}, bits)
  : type.size == 2 ? load(std::uint16_t{}, bits)
                   : load(std::uint8_t{}, bits);
  const auto convert = [&](const auto& value_of) {
#pragma unroll
    for (int i = 0; i < Count; ++i) values[i] = static_cast<Sum>(value_of(bits[i]));
  };
  if constexpr (is_real) {
    if (type.kind == number_kind::floating && type.size == 2) {
      return convert([](unsigned each) -> float {
        return bits_as<float16>(static_cast<std::uint16_t>(each));
      });
    }
    if (type.is_floating()) {
      return convert(
          [up = 32 - 8 * type.size](unsigned each) { return __uint_as_float(each << up); });
    }
  }
  if (type.is_signed_integer()) {
    return convert([spare = 32 - 8 * type.size](unsigned each) {
      return static_cast<int>(each << spare) >> spare;
    });
  }
  convert([most = type.is_boolean() ? 1U : ~0U](unsigned each) { return min(each, most); });
}

}  // namespace gridwright::detail::algorithms
