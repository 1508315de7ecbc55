// Copies a tile's inputs into scratch memory as `Real`, with their ghosts. The copy costs a pass
// through the cache. In return lines are aligned and contiguous, edges need no loop of their own,
// and strides of 2^k cause no conflicts in the cache.
#pragma once

#include "stencil/call_cpu.hpp"

namespace gridwright::detail::stencil {

template <class Real>
class tile_stager {
 public:
  tile_stager(const tiled_call<Real>& call, scratch_carver& memory);

  /// Stages what a strip needs and the strips before it did not.
  void stage(const strip_place& place);

  /// The planes around the strip's own, by their offsets along the ring axis.
  [[nodiscard]] const Real* const* planes() const { return planes_ + ring_reach_; }

  /// The position of a plane's first element.
  [[nodiscard]] const tile_indices& origin() const { return origin_; }

 private:
  struct line_ghost {
    index_t at;
    ghost<Real> image;  ///< its source counts elements, not cells
  };

  /// Positions along a line.
  struct line_part {
    [[nodiscard]] bool holds(index_t at) const { return at >= begin && at < end; }

    index_t begin = 0;
    index_t end = 0;
  };

  void start_tile(const strip_place& place);
  void turn_ring(index_t plane);
  void stage_along(int level, index_t from, Real* to, bool whole);
  void stage_lines(index_t from, Real* to, index_t lines, bool whole);
  void read_lines(index_t from, Real* to, index_t lines, const line_part& part) const;
  void reflect_line(Real* line) const;
  [[nodiscard]] const void* input_at(index_t offset) const;

  const tiled_call<Real>& call_;
  const cpu_tiling& tiling_;
  const tiled_axis& line_;
  const tiled_axis& rows_;  ///< the axis of the innermost loop over lines
  index_t ring_reach_;
  Real* ring_;
  const Real** planes_;
  line_ghost* line_ghosts_;
  index_t line_ghost_count_ = 0;
  int order_[most_tile_axes] = {};  ///< the axes of the loops over lines, outermost first
  tile_indices origin_{};
  const tile_box* fresh_ = nullptr;
  line_part staged_;
  line_part inside_;   ///< the part of that in the array
  line_part ends_[2];  ///< those of it that are read by the outputs beside the inner part
  ghost<Real> images_[max_rank];  ///< of the lines being staged, by grid axis
};

}  // namespace gridwright::detail::stencil
