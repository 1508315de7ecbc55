// What the threads of a linear stencil share on the CPU: its tiling, its loops and its taps.
#pragma once

#include <array>
#include <span>

#include "gridwright/detail/simd.hpp"
#include "stencil/linear.hpp"
#include "stencil/rows_cpu.hpp"
#include "stencil/sums_cpu.hpp"
#include "stencil/taps.hpp"
#include "stencil/tiling_cpu.hpp"

namespace gridwright::detail::stencil {

/// Hands out aligned arrays from a block of scratch memory. Without a block, it only counts bytes.
class scratch_carver {
 public:
  explicit scratch_carver(char* block = nullptr) : block_(block) {}

  template <class T>
  T* take(index_t count) {
    T* taken = block_ == nullptr ? nullptr : reinterpret_cast<T*>(block_ + used_);
    used_ += round_up<index_t>(count * index_t{sizeof(T)}, cache_line);
    return taken;
  }

  [[nodiscard]] index_t used() const { return used_; }

 private:
  char* block_;
  index_t used_ = 0;
};

/// What a stencil reads along one grid axis, in cells.
struct axis_reach {
  int below = 0;
  int above = 0;
  int edge_span = 0;  ///< how far in from an edge a one-sided formula reads
};

using grid_reach = std::array<axis_reach, max_rank>;

template <class Real>
struct tiled_call {
  tiled_call(const linear_problem<Real>& given, const grid_reach& reach);

  /// Turns taps into `row_taps` and `block_taps`, unless the memory only counts.
  void place_taps(std::span<const tap<Real>> taps, scratch_carver& memory);

  /// Finds a staged value, given its offsets by grid axis.
  [[nodiscard]] row_tap<Real> place_tap(const int (&offset)[max_rank], Real weight) const {
    index_t within = 0;
    for (int g = 0; g < max_rank; ++g) within += offset[g] * grid_pitch[g];
    const int ring = tiling.axes[0].grid_axis;
    return {ring < 0 ? 0 : offset[ring], weight, within, nullptr, nullptr};
  }

  /// How many threads are worth waking.
  [[nodiscard]] int threads(index_t taps_per_output) const;

  const linear_problem<Real>& problem;
  sum_loops<Real> sums;
  row_loops<Real> rows;
  cpu_tiling tiling;
  int tile_axis[max_rank] = {};       ///< by grid axis
  index_t grid_pitch[max_rank] = {};  ///< from cell to cell in a staged plane
  std::span<const row_tap<Real>> row_taps;
  std::span<const block_tap<Real>> block_taps;
};

/// A strip, and the tile that it belongs to.
struct strip_place {
  index_t input_offset;  ///< of the tile's position on the outer axes
  index_t output_offset;
  tile_box tile;
  tile_box strip;
  tile_box fresh;  ///< the inputs that no earlier strip of the tile has staged
  bool starts_tile;
};

}  // namespace gridwright::detail::stencil
