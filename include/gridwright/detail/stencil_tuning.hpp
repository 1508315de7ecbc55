// The tiles of the GPU's stencil kernel.
#pragma once

#include "gridwright/detail/stencil_field.hpp"

namespace gridwright::detail {

struct tile_policy {
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int threads() const { return across * down; }
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int width() const { return across * columns; }
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int height() const { return down * rows; }

  int across;   ///< threads along a row
  int down;     ///< threads along a column
  int columns;  ///< a thread's outputs per step, along each axis
  int rows;
  int planes;
  int stages;  ///< steps' worth of planes in the ring: one is read while the others arrive
  int march;   ///< the most planes that a block takes; with one stage, one step's
  /// Keeps each thread's column in registers from step to step. Offsets must be constants.
  bool holds_column = false;
};

/// The tiles of one launch.
struct tile_grid {
  [[nodiscard]] GRIDWRIGHT_INLINE unsigned count() const { return tiles[0] * tiles[1] * tiles[2]; }

  box region;
  /// The region's, rounded down to a whole step. The compiler may round each of a step's outputs
  /// differently, so a plane must take the same place in a streamed slab as in the whole array.
  index_t first_plane;
  index_t first_column;  ///< the region's, rounded down so that tiles start on cache lines
  unsigned tiles[3];
  int march;
};

/// The shared memory, in elements, of the rings of the first so many inputs.
template <class Signature>
GRIDWRIGHT_INLINE constexpr int ring_elements(const tile_policy& policy, int inputs) {
  int total = 0;
  for (int input = 0; input < inputs; ++input) {
    const halo reach = Signature::halo_for(input);
    total += (reach.below[0] + reach.above[0] + policy.stages * policy.planes) *
             (reach.below[1] + reach.above[1] + policy.height()) *
             (reach.below[2] + reach.above[2] + policy.width());
  }
  return total;
}

template <class Signature>
constexpr int ring_bytes(const tile_policy& policy) {
  return ring_elements<Signature>(policy, Signature::inputs) *
         static_cast<int>(sizeof(typename Signature::value_type));
}

/// What a launch asks for. A sum's warps meet in it too.
template <class Signature>
constexpr int shared_bytes_for(const tile_policy& policy) {
  return greater(ring_bytes<Signature>(policy), 2048);
}

/// The shared memory that a block may take on an architecture, given as its `__CUDA_ARCH__` (CUDA's
/// programming guide, "Compute Capabilities").
constexpr int shared_budget(int architecture) {
  if (architecture < 800) return 64 * 1024;
  if (architecture == 800 || architecture == 870) return 163 * 1024;
  return (architecture >= 900 && architecture < 1200 ? 227 : 99) * 1024;
}

/// Chosen by sweeps on an H200, over 8192^2 and 512^3 and one cell less a side. Tiles that take no
/// march matched these on aligned rows but lost a fifth on odd ones, and narrow tiles lost as much.
/// Rings that leave under 50 KiB of first-level cache keep too few loads in flight.
template <class Signature>
constexpr tile_policy preferred_policy(bool constant_offsets) {
  constexpr halo reach = halo_of(typename Signature::footprint_type{});
  constexpr int depth = reach.below[0] + reach.above[0];
  constexpr bool narrow = sizeof(typename Signature::value_type) == 4;
  constexpr bool single = Signature::inputs == 1;
  if (Signature::rank == 1) return {256, 1, 8, 1, 1, 1, 1};
  if (Signature::rank == 2) return {128, 1, narrow ? 2 : 1, 1, 8, 2, single ? 16 : 32};
  if (depth <= 2)
    return narrow ? tile_policy{128, 1, 1, 8, 2, 2, 64} : tile_policy{128, 2, 1, 4, 2, 2, 64};
  if (narrow && single) return {64, 4, 1, 4, 2, 2, 256, constant_offsets};
  return {32, 4, 1, 4, 2, 2, 256, constant_offsets};
}

/// Halves the tile until the rings fit, and if it can until two blocks share a processor.
template <class Signature>
constexpr tile_policy fitted_policy(int budget, bool constant_offsets) {
  tile_policy policy = preferred_policy<Signature>(constant_offsets);
  const auto over = [&policy](int bytes) { return ring_bytes<Signature>(policy) > bytes; };
  while (over(budget / 6) && policy.columns > 1) policy.columns /= 2;
  while (over(budget * 9 / 20) && policy.across > 32) policy.across /= 2;
  while (over(budget)) {
    if (policy.planes > 1) {
      policy.planes /= 2;
    } else if (policy.rows > 1) {
      policy.rows /= 2;
    } else if (policy.down > 2) {
      policy.down /= 2;
    } else {
      break;
    }
  }
  if (policy.stages == 1) policy.march = policy.planes;
  return policy;
}

}  // namespace gridwright::detail
