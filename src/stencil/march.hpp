// How the GPU's kernel for sums of derivatives shares out a problem of any layout.
//
// A thread marches along one axis, and keeps its place on all the others. Threads are numbered in
// memory order through all the axes at once, so no axis need fill a warp or a block.
#pragma once

#include <array>

#include "core/divisor.hpp"
#include "stencil/linear.hpp"

namespace gridwright::detail::stencil {

inline constexpr int march_threads = 256;

/// One of the problem's axes, as a digit of a thread's number. Strides are in bytes.
struct march_digit {
  index_t begin;
  index_t end;
  index_t input_stride;
  index_t output_stride;
  divisor values;
  int reached;  ///< its place among the axes that the stencil reaches along, or -1
};

struct march_plan {
  [[nodiscard]] index_t blocks() const { return ceil_div<index_t>(numbers, 1 << width_bits); }

  const char* input;
  char* output;
  int digit_count;
  march_digit digits[max_axes];
  unsigned numbers;

  /// A block has rows of 2^width_bits threads. If there are several, they are neighbours along this
  /// axis, and find each other's values in the L1 cache.
  int width_bits;
  int stacked_axis;

  int marched_axis;
  /// Between these, no formula along that axis is one-sided or reads a ghost. The digit's first
  /// values cover them, and each later one is a single position outside them.
  index_t middle_begin;
  index_t middle_end;
  unsigned middle_values;
  int steps;
  int ahead;  ///< the steps by which prefetches lead
  /// So many threads take turns at the positions, where the faster axes are too short for a block.
  divisor interleaved;
  /// In bytes, from one of a thread's cells to the next.
  index_t input_pitch;
  index_t output_pitch;
};

/// `place_of` gives `reached` for each of the grid's axes.
template <class Real>
march_plan plan_march(const linear_problem<Real>& problem, const std::array<int, 3>& place_of,
                      int most_steps);

}  // namespace gridwright::detail::stencil
