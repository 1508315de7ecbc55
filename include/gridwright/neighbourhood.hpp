// What a user's stencil function receives and returns.
#pragma once

#include <cstddef>

#include "gridwright/detail/host_device.hpp"

namespace gridwright {

/// The offsets from First to Last along one axis. They must include 0.
template <int First, int Last>
struct offsets {
  static_assert(First <= 0 && Last >= 0, "gridwright::offsets must include 0");
  static constexpr int below = -First;
  static constexpr int above = Last;
};

/// The box that a function reads: one `offsets` per axis, slowest first.
template <class... Axes>
struct footprint {
  static constexpr int rank = sizeof...(Axes);
  static_assert(rank >= 1 && rank <= 3, "a gridwright::footprint has one to three axes");
};

/// A symmetric footprint: `reach<1, 1>` is 3 by 3.
template <int... Radius>
using reach = footprint<offsets<-Radius, Radius>...>;

/// A footprint of which the function reads only cells that are offset along one axis at most, as a
/// Laplacian does. `iterate_stencil` can then fuse more steps.
template <int... Radius>
struct star_reach : reach<Radius...> {};

/// The indices of the output being computed. Axes that the array lacks are 0.
struct position {
  index_t z;
  index_t y;
  index_t x;
};

/// Which step of `iterate_stencil` is being taken.
struct step_number {
  index_t value;
};

/// The results of a function with several outputs.
template <class T, int N>
struct values {
  GRIDWRIGHT_INLINE constexpr T& operator[](int i) { return item[i]; }
  GRIDWRIGHT_INLINE constexpr const T& operator[](int i) const { return item[i]; }

  T item[N];
};

template <class T, class... Rest>
GRIDWRIGHT_FUNCTION values(T, Rest...)->values<T, 1 + sizeof...(Rest)>;

namespace detail::stencil {

/// How far a footprint reaches along the kernels' axes (plane, row, column). An array's last axis
/// is the column and its first, if it has several, the plane: kernels march from plane to plane.
struct halo {
  int below[3];
  int above[3];
};

GRIDWRIGHT_INLINE constexpr int kernel_axis(int axis, int rank) {
  return axis == rank - 1 ? 2 : axis;
}

template <class... Axes>
GRIDWRIGHT_INLINE constexpr halo halo_of(footprint<Axes...>) {
  halo result{};
  int axis = 0;
  ((result.below[kernel_axis(axis, sizeof...(Axes))] = Axes::below,
    result.above[kernel_axis(axis, sizeof...(Axes))] = Axes::above, ++axis),
   ...);
  return result;
}

/// Kernels run along their last axis, the column. If another lies along memory, the two are
/// swapped.
GRIDWRIGHT_INLINE constexpr int swapped_axis(int axis, int swapped) {
  return axis == 2 ? swapped : axis == swapped ? 2 : axis;
}

GRIDWRIGHT_INLINE constexpr halo swapped_halo(const halo& reach, int swapped) {
  halo result{};
  for (int axis = 0; axis < 3; ++axis) {
    result.below[axis] = reach.below[swapped_axis(axis, swapped)];
    result.above[axis] = reach.above[swapped_axis(axis, swapped)];
  }
  return result;
}

/// A place in a ring of staged planes, whose halos are already filled.
template <class T>
struct ring_cursor {
  [[nodiscard]] GRIDWRIGHT_INLINE const T* plane_at(int offset) const {
    // Wrapping by a minimum leaves no branch to keep a row loop from being vectorised.
    const auto slot = static_cast<unsigned>(first_slot + (plane + offset));
    return centre + static_cast<int>(min(slot, slot - slots)) * plane_pitch;
  }

  const T* centre;  ///< this row and column, in slot 0
  int first_slot;   ///< where the oldest plane in use lies
  int plane;        ///< how many planes after it the centre is
  int slots;
  std::ptrdiff_t row_pitch;
  std::ptrdiff_t plane_pitch;

  // A GPU thread may hold its own rows of this column in registers, for every plane in use.
  const T* held = nullptr;
  int held_rows = 0;
  int held_row = 0;  ///< which of them is the centre's
};

}  // namespace detail::stencil

/// A field around one point. `u(dy, dx)` is the value at those offsets, one per axis, with the
/// boundary applied. An offset outside the footprint reads NaN.
template <class T, int Rank>
class neighbourhood {
 public:
  GRIDWRIGHT_INLINE neighbourhood(const detail::stencil::ring_cursor<T>& cursor,
                                  const detail::stencil::halo& limits, int swapped = 2)
      : cursor_(cursor), limits_(limits), swapped_(swapped) {}

  GRIDWRIGHT_INLINE T operator()(int dx) const requires(Rank == 1) { return at(0, 0, dx); }
  GRIDWRIGHT_INLINE T operator()(int dy, int dx) const requires(Rank == 2) { return at(dy, 0, dx); }
  GRIDWRIGHT_INLINE T operator()(int dz, int dy, int dx) const requires(Rank == 3) {
    return at(dz, dy, dx);
  }

  /// The value at an offset along one axis.
  [[nodiscard]] GRIDWRIGHT_INLINE T along(int axis, int offset) const {
    const int moved = detail::stencil::kernel_axis(axis, Rank);
    return at(moved == 0 ? offset : 0, moved == 1 ? offset : 0, moved == 2 ? offset : 0);
  }

  [[nodiscard]] GRIDWRIGHT_INLINE T centre() const { return at(0, 0, 0); }

 private:
  // The swap and the test cost nothing when the offsets are constants, or loop counters that
  // unroll.
  [[nodiscard]] GRIDWRIGHT_INLINE T at(int z, int y, int x) const {
    const int plane = swapped_ == 0 ? x : z;
    const int row = swapped_ == 1 ? x : y;
    const int column = swapped_ == 0 ? z : swapped_ == 1 ? y : x;
    if (plane < -limits_.below[0] || plane > limits_.above[0] || row < -limits_.below[1] ||
        row > limits_.above[1] || column < -limits_.below[2] || column > limits_.above[2]) {
      return detail::not_a_number<T>();
    }
#ifdef __CUDA_ARCH__
    if (column == 0 && cursor_.held_row + row >= 0 && cursor_.held_row + row < cursor_.held_rows) {
      return cursor_.held[(cursor_.plane + plane) * cursor_.held_rows + cursor_.held_row + row];
    }
#endif
    return cursor_.plane_at(plane)[row * cursor_.row_pitch + column];
  }

  detail::stencil::ring_cursor<T> cursor_;
  detail::stencil::halo limits_;
  int swapped_;
};

}  // namespace gridwright
