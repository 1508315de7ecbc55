// A thread's loops that move some cells of a tile, through so many planes, between an array and
// shared memory. The planes lie a `pitch` of bytes apart in the array, and a `step` apart in shared
// memory. Loads of the arithmetic's own type are asynchronous.
#pragma once

#include <cuda_pipeline.h>

#include "stencil/elements.cuh"
#include "stencil/tile_place.cuh"

namespace gridwright::detail::stencil {

struct single_cell {};

/// One to `row_cells` cells of a row, a warp's width apart.
struct row_piece {
  [[nodiscard]] __device__ __forceinline__ bool has(int k) const { return k * warp_size < left; }

  int left;  ///< in the row, from the first on
  int gap;   ///< between them in shared memory
};

/// Calls `visit(size)` with constant sizes that add up to `count`, the largest first.
template <class Visit>
__device__ __forceinline__ void in_batches(int count, const Visit& visit) {
#pragma unroll 1
  for (int left = count; left >= 8; left -= 8) visit(std::integral_constant<int, 8>{});
  if ((count & 4) != 0) visit(std::integral_constant<int, 4>{});
  if ((count & 2) != 0) visit(std::integral_constant<int, 2>{});
  if ((count & 1) != 0) visit(std::integral_constant<int, 1>{});
}

/// A loaded value. One of under 32 bits has a register to itself, since packing them takes work.
template <class Stored>
class held_value {
  using bits =
      std::conditional_t<std::integral<Stored>, Stored,
                         std::conditional_t<sizeof(Stored) == 1, std::uint8_t, std::uint16_t>>;
  static constexpr bool is_narrow = sizeof(Stored) <= 2;

 public:
  __device__ __forceinline__ void load(const Stored& from) {
    if constexpr (is_narrow) {
      value_ = reinterpret_cast<const bits&>(from);
      asm volatile("" : "+r"(value_));
    } else {
      value_ = from;
    }
  }

  template <class Real>
  [[nodiscard]] __device__ __forceinline__ Real as() const {
    if constexpr (is_narrow && !std::integral<Stored>) {
      return widened<Real>(bits_as<Stored>(static_cast<bits>(value_)));
    } else {
      return static_cast<Real>(value_);
    }
  }

 private:
  std::conditional_t<is_narrow, int, Stored> value_ = 0;
};

/// So many fours of narrow values fit in a thread's registers.
inline constexpr int most_fours = 7;

/// Calls `load(four values)` so many times, and then `store` on them in the opposite order. The
/// thread thus waits for memory once.
template <int Most, class Stored, class Load, class Store>
__device__ __forceinline__ void through_registers(int fours, const Load& load, const Store& store) {
  held_value<Stored> values[4];
  load(values);
  if constexpr (Most > 1) {
    if (fours > 1) through_registers<Most - 1, Stored>(fours - 1, load, store);
  }
  store(values);
}

template <class Real>
__device__ __forceinline__ void load_planes(single_cell, const number_type& type, const char* from,
                                            index_t pitch, Real* to, int step, int count) {
  with_likely<Real>(type, [&](auto stored) {
    using Stored = decltype(stored);
    if constexpr (std::same_as<Stored, Real>) {
      in_batches(count, [&](auto size) {
#pragma unroll
        for (int i = 0; i < size.value; ++i, to += step) {
          __pipeline_memcpy_async(to, &next_element<Real>(from, pitch), sizeof(Real));
        }
      });
    } else {
      constexpr int most = sizeof(Stored) <= 2 ? most_fours - 1 : 2;
      const int odd = count % 4;
      held_value<Stored> first[3];
#pragma unroll
      for (int i = 0; i < 3; ++i) {
        if (i < odd) first[i].load(next_element<Stored>(from, pitch));
      }
#pragma unroll 1
      for (int done = odd; done < count;) {
        const int taken = min(count - done, 4 * most);
        Real* end = to + (done += taken) * step;
        through_registers<most, Stored>(
            taken / 4,
            [&](held_value<Stored>(&values)[4]) {
#pragma unroll
              for (auto& value : values) value.load(next_element<Stored>(from, pitch));
            },
            [&](const held_value<Stored>(&values)[4]) {
#pragma unroll
              for (int i = 3; i >= 0; --i) *(end -= step) = values[i].template as<Real>();
            });
      }
#pragma unroll
      for (int i = 0; i < 3; ++i) {
        if (i < odd) to[i * step] = first[i].template as<Real>();
      }
    }
  });
}

template <class Real>
__device__ __forceinline__ void load_planes(const row_piece& piece, const number_type& type,
                                            const char* from, index_t pitch, Real* to, int step,
                                            int count) {
  static_assert(row_cells == 4);
  with_likely<Real>(type, [&](auto stored) {
    using Stored = decltype(stored);
    if constexpr (std::same_as<Stored, Real>) {
#pragma unroll 2
      for (int p = 0; p < count; ++p, to += step) {
        const Real* row = &next_element<Real>(from, pitch);
#pragma unroll
        for (int k = 0; k < row_cells; ++k) {
          if (k == 0 || piece.has(k)) {
            __pipeline_memcpy_async(to + k * piece.gap, row + k * warp_size, sizeof(Real));
          }
        }
      }
    } else if constexpr (sizeof(Stored) <= 2) {
      // Each lane fetches one of the planes that must wait for registers.
      if (const int p = most_fours + threadIdx.x % warp_size; p < count) {
#pragma unroll
        for (int k = 0; k < row_cells; ++k) {
          if (piece.has(k)) prefetch_to_l2(from + p * pitch + k * warp_size * sizeof(Stored));
        }
      }
#pragma unroll 1
      for (int done = 0; done < count;) {
        const int taken = min(count - done, most_fours);
        Real* end = to + (done += taken) * step;
        through_registers<most_fours, Stored>(
            taken,
            [&](held_value<Stored>(&values)[4]) {
              const Stored* row = &next_element<Stored>(from, pitch);
#pragma unroll
              for (int k = 0; k < row_cells; ++k) {
                if (k == 0 || piece.has(k)) values[k].load(row[k * warp_size]);
              }
            },
            [&](const held_value<Stored>(&values)[4]) {
              end -= step;
#pragma unroll
              for (int k = 0; k < row_cells; ++k) {
                if (k == 0 || piece.has(k)) end[k * piece.gap] = values[k].template as<Real>();
              }
            });
      }
    }
  });
}

template <class Real>
__device__ __forceinline__ void store_planes(single_cell, const number_type& type, const Real* from,
                                             int step, char* to, index_t pitch, int count) {
  with_likely<Real>(type, [&](auto stored) {
    using Stored = decltype(stored);
    const auto store = [&](auto size) {
      Real values[decltype(size)::value];
#pragma unroll
      for (Real& value : values) value = *from, from += step;
#pragma unroll
      for (const Real value : values) next_element<Stored>(to, pitch) = narrowed<Stored>(value);
    };
    if constexpr (std::same_as<Stored, Real> || (half_number<Stored> && sizeof(Real) == 4)) {
      in_batches(count, store);
    } else {
#pragma unroll 1
      for (int i = 0; i < count; ++i) store(std::integral_constant<int, 1>{});
    }
  });
}

template <class Real>
__device__ __forceinline__ void store_planes(const row_piece& piece, const number_type& type,
                                             const Real* from, int step, char* to, index_t pitch,
                                             int count) {
  int places[row_cells];
#pragma unroll
  for (int k = 0; k < row_cells; ++k) places[k] = piece.has(k) ? k * piece.gap : 0;
  with_likely<Real>(type, [&](auto stored) {
    using Stored = decltype(stored);
    if constexpr (std::same_as<Stored, Real> || sizeof(Stored) <= 2) {
      constexpr int at_once = std::integral<Stored> ? 1 : 2;
#pragma unroll at_once
      for (int p = 0; p < count; ++p, from += step) {
        Stored* row = &next_element<Stored>(to, pitch);
        Real values[row_cells];
#pragma unroll
        for (int k = 0; k < row_cells; ++k) values[k] = from[places[k]];
#pragma unroll
        for (int k = 0; k < row_cells; ++k) {
          if (k == 0 || piece.has(k)) row[k * warp_size] = narrowed<Stored>(values[k]);
        }
      }
    }
  });
}

}  // namespace gridwright::detail::stencil
