// A sum of derivatives along the axes, on the GPU: in one pass, edges and all.
//
// It has few taps, so threads read them straight from the array, through the L1 cache. A thread
// finds its own taps once and then marches (march.hpp), so an edge costs what the middle does.
//
// The axes share one tap at the centre. The taps are added in C order, so the middle of an even
// grid gets the bits of a correlation. An axis's last tap comes after all those if the central
// formula has one fewer than the edges'.
#pragma once

#include "stencil/difference.hpp"
#include "stencil/march.cuh"

namespace gridwright::detail::stencil {

/// One of the axes that a derivative is taken along.
template <class Real>
struct summed_axis {
  formula_table<Real> table;
  axis_rule<Real> rule;
  index_t stride;   ///< of the input, in elements
  int byte_stride;  ///< the same for held taps
};

template <class Real>
struct axis_sum {
  march_plan plan;
  number_type input_type;
  number_type output_type;
  int axis_count;
  summed_axis<Real> axes[3];
  int marched;  ///< which of those, or -1
  /// Each formula's taps, of which the last may be absent.
  int taps;
  bool is_even;
  bool overlaps;        ///< as in `axis_sum_on_gpu`
  Real central_weight;  ///< of the centre, in the middle of an even grid
};

/// An axis's formula at one cell. Its taps are counted without the centre.
template <class Real>
struct axis_taps {
  __device__ __forceinline__ axis_taps(const summed_axis<Real>& its_axis, index_t its_position)
      : axis(its_axis),
        position(its_position),
        reads(axis.table.at(position)),
        centre(static_cast<int>(position - reads.first)) {}

  [[nodiscard]] __device__ __forceinline__ bool has(int tap) const { return tap + 1 < reads.count; }
  [[nodiscard]] __device__ __forceinline__ int shift(int tap) const {
    return tap - centre + (tap < centre ? 0 : 1);
  }
  [[nodiscard]] __device__ __forceinline__ const Real* weight(int shift) const {
    return reads.weights + (centre + shift) * axis.table.rows;
  }
  [[nodiscard]] __device__ __forceinline__ bool is_central() const {
    return position >= axis.table.low && position < axis.table.size - axis.table.high;
  }
  [[nodiscard]] __device__ __forceinline__ bool has_ghosts() const {
    return reads.first < 0 || reads.first + reads.count > axis.table.size;
  }

  /// Its source counts positions from the cell.
  [[nodiscard]] __device__ __forceinline__ ghost<Real> value(int shift) const {
    if (!has_ghosts()) return {shift, 1, 0};
    ghost<Real> found = axis.rule.resolve_near(position + shift);
    found.source -= position;
    return found;
  }

  const summed_axis<Real>& axis;
  index_t position;
  formula<Real> reads;
  int centre;
};

/// The weight of the centre, from each axis's. It is absent from an odd derivative's central
/// formula on an even grid.
template <class Real>
struct centre_tap {
  __device__ __forceinline__ void add(int axis, const axis_taps<Real>& taps) {
    parts[axis] = __ldg(taps.weight(0));
    is_central = is_central && taps.is_central();
  }

  [[nodiscard]] __device__ __forceinline__ Real weight(const axis_sum<Real>& sum) const {
    return sum.is_even && is_central ? sum.central_weight : parts[0] + parts[1] + parts[2];
  }

  [[nodiscard]] __device__ __forceinline__ bool is_absent(const axis_sum<Real>& sum) const {
    return sum.is_even && is_central && sum.central_weight == 0;
  }

  Real parts[3] = {};
  bool is_central = true;
};

}  // namespace gridwright::detail::stencil
