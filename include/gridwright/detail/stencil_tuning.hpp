// The tiles of the GPU's stencil kernel.
#pragma once

#include "gridwright/detail/stencil_field.hpp"

namespace gridwright::detail::stencil {

/// A block computes a tile of width() by height() outputs in each plane, and steps through planes.
/// x runs along a row, y from row to row, and z from plane to plane.
struct tile_policy {
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int threads() const { return threads_x * threads_y; }
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int width() const { return threads_x * items_x; }
  [[nodiscard]] GRIDWRIGHT_INLINE constexpr int height() const { return threads_y * items_y; }

  int threads_x;
  int threads_y = 1;
  /// A thread's outputs in each step.
  int items_x = 1;
  int items_y = 1;
  int items_z = 1;
  /// The depth of the pipeline: one step's planes are read while those of the next arrive.
  int stages = 2;
  /// The most planes that a block takes. With one stage, that is one step's.
  int planes_per_block;
  /// Keeps each thread's column in registers from step to step. Offsets must be constants.
  bool holds_column = false;
};

/// The tiles of one launch.
struct tile_grid {
  [[nodiscard]] GRIDWRIGHT_INLINE unsigned count() const {
    return grids[0] * tiles[0] * tiles[1] * tiles[2] * grids[1];
  }

  /// Gives the first block the last tile. Each block must take just one.
  GRIDWRIGHT_INLINE void reverse() { first_tile = count() - 1, direction = -1; }

  box region;
  /// The region's, rounded down to a whole step. The compiler may round each of a step's outputs
  /// differently, so a plane must take the same place in a streamed slab as in the whole array.
  index_t first_plane;
  index_t first_column;  ///< the region's, rounded down so that tiles start on cache lines
  unsigned tiles[3];
  int planes_per_block;
  unsigned grids[2];  ///< of the batch: blocks count through the first slowest, the second fastest
  /// Block b takes tile `first_tile + b * direction`. With a flag in place of these two, the
  /// compiler keeps a tile's place in each thread's registers, and the 27-point kernel spills.
  unsigned first_tile = 0;
  int direction = 1;
};

/// The shared memory, in elements, of the rings of the first so many inputs.
template <class Signature>
GRIDWRIGHT_INLINE constexpr int ring_elements(const tile_policy& policy, int inputs) {
  int total = 0;
  for (int input = 0; input < inputs; ++input) {
    const halo reach = Signature::halo_for(input);
    total += (reach.below[0] + reach.above[0] + policy.stages * policy.items_z) *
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

/// A sum reduces the totals of up to eight warps in shared memory.
inline constexpr int sum_bytes = 8 * max_fields * sizeof(double);

/// The shared memory that a launch asks for.
template <class Signature>
constexpr int shared_bytes_for(const tile_policy& policy) {
  return max(ring_bytes<Signature>(policy), sum_bytes);
}

/// The shared memory that a block may take on an architecture, given as its `__CUDA_ARCH__` (CUDA's
/// programming guide, "Compute Capabilities").
constexpr int shared_budget(int architecture) {
  if (architecture < 800) return 64 * 1024;
  if (architecture == 800 || architecture == 870) return 163 * 1024;
  return (architecture >= 900 && architecture < 1200 ? 227 : 99) * 1024;
}

/// The fastest tiles found on an H200, on 8192^2 and 512^3 and on grids one cell smaller a side.
/// Three things keep them at these sizes:
/// - When rows do not start on cache lines, a narrow tile wastes much of each line that it loads,
///   and so does a block that takes only one step. Either costs a fifth of the speed.
/// - Shared memory is taken from the L1 cache, which needs 50 KiB to keep enough loads in flight.
/// - A deep halo is loaded again by each block along z, so such blocks take more planes.
template <class Signature>
constexpr tile_policy preferred_policy(bool constant_offsets) {
  constexpr halo reach = Signature::reach();
  constexpr bool is_deep = reach.below[0] + reach.above[0] > 2;
  constexpr bool is_float = sizeof(typename Signature::value_type) == 4;
  constexpr bool has_one_input = Signature::inputs == 1;
  if (Signature::rank == 1) {
    return {.threads_x = 256, .items_x = 8, .stages = 1, .planes_per_block = 1};
  }
  if (Signature::rank == 2) {
    return {.threads_x = 128,
            .items_x = is_float ? 2 : 1,
            .items_z = 8,
            .planes_per_block = has_one_input ? 16 : 32};
  }
  if (!is_deep) {
    return {.threads_x = 128,
            .threads_y = is_float ? 1 : 2,
            .items_y = is_float ? 8 : 4,
            .items_z = 2,
            .planes_per_block = 64};
  }
  return {.threads_x = is_float && has_one_input ? 64 : 32,
          .threads_y = 4,
          .items_y = 4,
          .items_z = 2,
          .planes_per_block = 256,
          .holds_column = constant_offsets};
}

/// Halves the tile until the rings fit, and if it can until two blocks share an SM.
template <class Signature>
constexpr tile_policy fitted_policy(int budget, bool constant_offsets) {
  tile_policy policy = preferred_policy<Signature>(constant_offsets);
  const auto over = [&policy](int bytes) { return ring_bytes<Signature>(policy) > bytes; };
  while (over(budget / 6) && policy.items_x > 1) policy.items_x /= 2;
  while (over(budget * 9 / 20) && policy.threads_x > 32) policy.threads_x /= 2;
  while (over(budget)) {
    if (policy.items_z > 1) {
      policy.items_z /= 2;
    } else if (policy.items_y > 1) {
      policy.items_y /= 2;
    } else if (policy.threads_y > 2) {
      policy.threads_y /= 2;
    } else {
      break;
    }
  }
  if (policy.stages == 1) policy.planes_per_block = policy.items_z;
  return policy;
}

}  // namespace gridwright::detail::stencil
