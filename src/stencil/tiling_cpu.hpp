// How the CPU cuts a linear stencil's outputs into tiles, whatever their axes and layout.
//
// A tile is a box of outputs, whose inputs are staged with their halo. Its axes are, in the order
// of the input's memory:
//
//   0     the ring axis, along which the tile marches through a ring of staged planes
//   1     the strip axis: a plane is staged, summed and stored a few rows at a time
//   ...   any others
//   last  the line, along which vectors lie
//
// Either of the first two may be a stand-in of one cell.
#pragma once

#include <array>

#include "gridwright/detail/argument.hpp"
#include "gridwright/neighbourhood.hpp"
#include "gridwright/view.hpp"

namespace gridwright::detail::stencil {

inline constexpr int most_tile_axes = 8;

using tile_indices = std::array<index_t, most_tile_axes>;

struct tile_box {
  [[nodiscard]] index_t extent(int axis) const { return end[axis] - begin[axis]; }

  tile_indices begin;
  tile_indices end;
};

/// Positions and lengths count elements. A cell is one element, but on a line that takes in a short
/// batch axis, such as an image's channels.
struct tiled_axis {
  [[nodiscard]] index_t extent() const { return end - begin; }
  [[nodiscard]] index_t halo() const { return below + above; }

  /// The range of inputs that a range of outputs reads.
  [[nodiscard]] index_t first_read(index_t from) const {
    return edge_span > 0 ? min(from - below, size - edge_span) : from - below;
  }
  [[nodiscard]] index_t last_read(index_t until) const {
    return edge_span > 0 ? max(until + above, edge_span) : until + above;
  }

  /// The outputs that read no ghosts, and take no one-sided formula.
  [[nodiscard]] index_t inner_begin() const { return below; }
  [[nodiscard]] index_t inner_end() const { return grid_axis < 0 ? end : size - above; }

  /// The longest range that so many outputs read.
  [[nodiscard]] index_t most_read(index_t outputs) const {
    return max(outputs + halo(), edge_span + max(below, above));
  }

  index_t begin = 0;
  index_t end = 1;
  index_t input_stride = 0;
  index_t output_stride = 0;
  int grid_axis = -1;  ///< -1 if nothing is read along it
  index_t size = 0;    ///< of the input
  index_t below = 0;
  index_t above = 0;
  index_t edge_span = 0;  ///< how far in from an edge a one-sided formula reads
  index_t cell = 1;
  index_t tile = 1;
  index_t pitch = 0;  ///< in a staged plane
};

/// What the choice of tiles depends on.
struct tiling_request {
  int axis_count;
  tiled_axis axes[max_axes];  ///< slowest first
  int lanes;
  int real_size;
  int output_size;
  bool converts_input;
  bool converts_output;
};

/// Where a strip's sums go from the registers.
enum class result_path {
  direct,  ///< to their destination
  padded,  ///< to rows with the staged pitches, from which they are converted and moved
};

struct cpu_tiling {
  explicit cpu_tiling(tiling_request request);

  [[nodiscard]] int line() const { return axis_count - 1; }

  /// Threads share out the work in steps along the lead axis, of one tile after another.
  [[nodiscard]] int lead() const { return has_ring ? 0 : 1; }

  int axis_count = 0;
  tiled_axis axes[most_tile_axes];
  int outer_count = 0;
  tiled_axis outer[max_axes];  ///< batch axes, of which a tile has one position
  bool has_ring = false;
  index_t slots = 1;         ///< the ring's planes
  index_t margin = 0;        ///< the elements before a plane's first, which align its first output
  index_t strip = 1;         ///< a strip's extent along axis 1
  int first_flat = 0;        ///< the axes from this one on are summed as one line, halos and all
  int block_axis = -1;       ///< rows along this axis share their loads, if there is one
  int staged_rows_axis = 0;  ///< the axis of the innermost loop over lines
  std::array<int, most_tile_axes> output_order{};  ///< the axes, slowest in the output first
  /// Outputs that need no ghosts may read the input itself, and then only the rest is staged.
  bool reads_in_place = false;
  result_path results = result_path::direct;
  bool streams = false;  ///< a strip's destination is a packed buffer, which is streamed out
  index_t step = 1;      ///< along the lead axis
  index_t steps_per_tile = 1;
  index_t steps = 1;
  index_t outputs = 1;
};

}  // namespace gridwright::detail::stencil
