// Common footprints of weights, for the GPU's kernels that are compiled for one footprint.
#pragma once

#include <type_traits>

#include "gridwright/neighbourhood.hpp"

namespace gridwright::detail::stencil {

/// The taps whose offsets are at most Radius on each axis, add up to at most Distance in magnitude,
/// and are non-zero on at most Axes axes.
template <int Rank, int Radius, int Distance, int Axes>
struct tap_shape {
  using footprint_type = std::conditional_t<
      Rank == 1, reach<Radius>,
      std::conditional_t<Rank == 2, reach<Radius, Radius>, reach<Radius, Radius, Radius>>>;

  /// Calls `visit(plane, row, column, number)` on each tap in C order, and gives their count.
  template <class Visit>
  GRIDWRIGHT_INLINE static constexpr int for_each(const Visit& visit) {
    constexpr int planes = Rank > 1 ? Radius : 0, rows = Rank == 3 ? Radius : 0;
    int number = 0;
    GRIDWRIGHT_UNROLL
    for (int z = -planes; z <= planes; ++z) {
      GRIDWRIGHT_UNROLL
      for (int y = -rows; y <= rows; ++y) {
        GRIDWRIGHT_UNROLL
        for (int x = -Radius; x <= Radius; ++x) {
          const int distance = max(z, -z) + max(y, -y) + max(x, -x);
          if (distance <= Distance && (z != 0) + (y != 0) + (x != 0) <= Axes) {
            visit(z, y, x, number++);
          }
        }
      }
    }
    return number;
  }

  struct skip {
    GRIDWRIGHT_INLINE constexpr void operator()(int, int, int, int) const {}
  };

  struct list {
    GRIDWRIGHT_INLINE void operator()(int z, int y, int x, int number) const {
      offsets[number][0] = z;
      offsets[number][1] = y;
      offsets[number][2] = x;
    }

    int (*offsets)[3];
  };

  template <class T>
  GRIDWRIGHT_INLINE static T value_at(const neighbourhood<T, Rank>& u, int z, int y, int x) {
    if constexpr (Rank == 1) {
      return u(x);
    } else if constexpr (Rank == 2) {
      return u(z, x);
    } else {
      return u(z, y, x);
    }
  }
};

}  // namespace gridwright::detail::stencil
