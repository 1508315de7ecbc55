// The tiles of the GPU's stencil kernel.
#pragma once

#include "gridwright/detail/stencil_problem.hpp"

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

/// The shared memory that a block may take on each of these architectures (CUDA's programming
/// guide, "Compute Capabilities").
template <int... Architecture>
constexpr int shared_budget() {
  int least = 227;
  for (const int each : {Architecture...}) {
    const bool large = each == 900 || (each >= 1000 && each < 1200);
    least = lesser(least, large ? 227 : each == 800 ? 163 : each < 800 ? 64 : 99);
  }
  return least * 1024;
}

template <class Signature>
constexpr tile_policy preferred_policy() {
  constexpr halo reach = halo_of(typename Signature::footprint_type{});
  constexpr int narrow = sizeof(typename Signature::value_type) == 4 ? 2 : 1;
  if (Signature::rank == 1) return {256, 1, 8, 1, 1, 1, 1};
  if (Signature::rank == 2) return {128, 1, narrow, 1, 16, 1, 16};
  if (reach.below[0] + reach.above[0] <= 2) return {64, 4, 1, 4, narrow, 2, 32};
  return {32, 8, 1, 4, Signature::inputs > 1 ? 1 : 2, 2, 256};
}

/// Halves the tile until the rings fit, and if it can until two blocks share a processor.
template <class Signature>
constexpr tile_policy fitted_policy(int budget) {
  tile_policy policy = preferred_policy<Signature>();
  const auto over = [&policy](int bytes) { return ring_bytes<Signature>(policy) > bytes; };
  if (Signature::inputs > 1) {
    while (over(budget / 6) && policy.columns > 1) policy.columns /= 2;
    while (over(budget / 6) && policy.planes > (Signature::rank == 2 ? 8 : 1)) policy.planes /= 2;
  }
  while (over(budget)) {
    if (policy.planes > 1) {
      policy.planes /= 2;
    } else if (policy.columns > 1) {
      policy.columns /= 2;
    } else if (policy.rows > 1) {
      policy.rows /= 2;
    } else if (policy.across > 32) {
      policy.across /= 2;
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
