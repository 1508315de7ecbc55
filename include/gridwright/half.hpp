// The 16-bit floating-point types, as arrays store them. Arithmetic on them is done in float.
#pragma once

#include <cstdint>
#include <cstring>

#include "gridwright/detail/host_device.hpp"

namespace gridwright {
namespace detail {

template <class To, class From>
GRIDWRIGHT_INLINE To bits_as(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  memcpy(static_cast<void*>(&result), &value, sizeof(To));
  return result;
}

/// Of the two floats around a double, the one whose last bit is set. Rounding that to 16 bits gives
/// what rounding the double would.
GRIDWRIGHT_INLINE float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const auto bits = bits_as<std::uint32_t>(nearest);
  if (!(nearest < value || nearest > value) || bits % 2 == 1) return nearest;
  return bits_as<float>((nearest > value) == (value > 0) ? bits - 1 : bits + 1);
}

}  // namespace detail

/// IEEE 754's binary16, with the bits of CUDA's `__half` and NumPy's `float16`. A conversion to it
/// rounds to the nearest value, and a tie to the even one.
struct float16 {
  float16() = default;
  GRIDWRIGHT_INLINE explicit float16(float value) : bits(bits_of(value)) {}
  GRIDWRIGHT_INLINE explicit float16(double value) : float16(detail::rounded_to_odd(value)) {}
  GRIDWRIGHT_INLINE explicit float16(int value) : float16(static_cast<double>(value)) {}

  GRIDWRIGHT_INLINE operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const std::uint32_t size = bits & 0x7fffU;
    const float magnitude =
        size < 0x400
            ? static_cast<float>(size) * 0x1p-24F
            : detail::bits_as<float>((size << 13) + (size < 0x7c00 ? 112U << 23 : 224U << 23));
    return size == bits ? magnitude : -magnitude;
#endif
  }

  std::uint16_t bits;

 private:
  GRIDWRIGHT_INLINE static std::uint16_t bits_of(float value) {
#ifdef __CUDA_ARCH__
    std::uint16_t rounded;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
    return value == value ? rounded : 0x7e00;
#else
    const auto all = detail::bits_as<std::uint32_t>(value);
    std::uint32_t size = all & 0x7fffffffU;
    if (size > 0x7f800000) return 0x7e00;
    if (size < 113U << 23) {
      // The last place of a float in [1/2, 1) is that of a subnormal float16, so the sum rounds it.
      size = detail::bits_as<std::uint32_t>(detail::bits_as<float>(size) + 0.5F) - (126U << 23);
    } else {
      size = detail::min((size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13, 0x7c00U);
    }
    return static_cast<std::uint16_t>(size | (all >> 16 & 0x8000));
#endif
  }
};

/// The upper half of a float, with the bits of CUDA's `__nv_bfloat16` and PyTorch's `bfloat16`. It
/// rounds as `float16` does.
struct bfloat16 {
  bfloat16() = default;
  GRIDWRIGHT_INLINE explicit bfloat16(float value) : bits(bits_of(value)) {}
  GRIDWRIGHT_INLINE explicit bfloat16(double value) : bfloat16(detail::rounded_to_odd(value)) {}
  GRIDWRIGHT_INLINE explicit bfloat16(int value) : bfloat16(static_cast<double>(value)) {}

  GRIDWRIGHT_INLINE operator float() const {
    return detail::bits_as<float>(std::uint32_t{bits} << 16);
  }

  std::uint16_t bits;

 private:
  GRIDWRIGHT_INLINE static std::uint16_t bits_of(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    std::uint16_t rounded;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
    return value == value ? rounded : 0x7fc0;
#else
    const auto all = detail::bits_as<std::uint32_t>(value);
    if ((all & 0x7fffffffU) > 0x7f800000) return 0x7fc0;
    return static_cast<std::uint16_t>((all + 0x7fff + (all >> 16 & 1)) >> 16);
#endif
  }
};

}  // namespace gridwright
