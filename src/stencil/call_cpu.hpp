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

/// The taps as they find their values: in the staged planes, or in the input itself.
template <class Real>
struct tap_frame {
  /// Given its offsets by grid axis.
  [[nodiscard]] row_tap<Real> place(const int (&offset)[max_rank], Real weight) const {
    return {ring_axis < 0 ? 0 : offset[ring_axis], weight,
            offset[0] * cell_pitch[0] + offset[1] * cell_pitch[1] + offset[2] * cell_pitch[2],
            nullptr, nullptr};
  }

  int ring_axis = -1;                 ///< the grid axis that picks the plane
  index_t cell_pitch[max_rank] = {};  ///< by grid axis
  tile_indices pitch{};               ///< by the tile's axes
  std::span<const row_tap<Real>> row_taps;
  std::span<const block_tap<Real>> block_taps;
};

template <class Real>
struct tiled_call {
  tiled_call(const linear_problem<Real>& given, const grid_reach& reach);

  /// Lists the taps in each frame, unless the memory only counts.
  void place_taps(std::span<const tap<Real>> taps, scratch_carver& memory);

  /// How many threads are worth waking.
  [[nodiscard]] int threads(index_t taps_per_output) const;

  const linear_problem<Real>& problem;
  sum_loops<Real> sums;
  row_loops<Real> rows;
  cpu_tiling tiling;
  int tile_axis[max_rank] = {};  ///< by grid axis
  tap_frame<Real> staged;
  tap_frame<Real> in_place;
};

/// A strip, and the tile that it belongs to.
struct strip_place {
  index_t input_offset;  ///< of the tile's position on the outer axes
  index_t output_offset;
  tile_box tile;
  tile_box strip;
  tile_box fresh;  ///< the inputs that no earlier strip of the tile has staged
  /// The part of a line whose outputs read the input in place, where the other axes allow.
  index_t inner_begin;
  index_t inner_end;
  bool starts_tile;
};

}  // namespace gridwright::detail::stencil
