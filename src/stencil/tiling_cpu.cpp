#include "stencil/tiling_cpu.hpp"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "core/host.hpp"
#include "gridwright/detail/simd.hpp"
#include "stencil/cpu_tuning.hpp"
#include "stencil/sums_cpu.hpp"

namespace gridwright::detail::stencil {
namespace {

using namespace cpu_tuning;

bool reads_along(const tiled_axis& axis) { return axis.grid_axis >= 0; }

/// The length of each of the fewest equal parts that are no longer than `most`.
index_t even_share(index_t extent, index_t most) {
  return extent <= most ? extent : ceil_div(extent, ceil_div(extent, most));
}

/// Drops idle axes, merges batch axes where one stride serves both, and takes a short last batch
/// axis into the cells of the axis before it.
void simplify(tiling_request& request, cpu_tiling& tiling) {
  int count = 0;
  for (int a = 0; a < request.axis_count; ++a) {
    const tiled_axis next = request.axes[a];
    if (!reads_along(next) && next.extent() == 1) {
      if (next.begin != 0) tiling.outer[tiling.outer_count++] = next;
      continue;
    }
    request.axes[count++] = next;
  }
  const auto continues = [](const tiled_axis& slow, const tiled_axis& fast) {
    return !reads_along(fast) && fast.begin == 0 &&
           slow.input_stride == fast.end * fast.input_stride &&
           slow.output_stride == fast.end * fast.output_stride;
  };
  for (int a = count - 2; a >= 0; --a) {
    tiled_axis& slow = request.axes[a];
    const tiled_axis& fast = request.axes[a + 1];
    const bool is_cell = a + 2 == count && fast.end * request.real_size <= longest_cell_bytes;
    if (!continues(slow, fast) || (reads_along(slow) && !is_cell)) continue;
    for (index_t* length :
         {&slow.begin, &slow.end, &slow.size, &slow.below, &slow.above, &slow.edge_span}) {
      *length *= fast.end;
    }
    if (reads_along(slow)) slow.cell = fast.end;
    slow.input_stride = fast.input_stride;
    slow.output_stride = fast.output_stride;
    std::copy(request.axes + a + 2, request.axes + count--, request.axes + a + 1);
  }
  if (count == 0) request.axes[count++] = {};
  request.axis_count = count;
}

/// Lines that would leave many lanes idle are summed end to end, halos and all. This gives the
/// slowest axis that takes part.
int first_flat_axis(std::span<const tiled_axis> axes, index_t lanes) {
  int first = static_cast<int>(axes.size()) - 1;
  for (index_t pitch = 1; first > 0 && std::ssize(axes) - first < 3; --first) {
    const index_t used = (axes[first].extent() - 1) * pitch + 1;
    pitch *= axes[first].most_read(axes[first].extent());
    if (used >= lanes && 4 * round_up(used, lanes) <= 5 * pitch) break;
  }
  return first;
}

/// Rows that lie a power of two apart would compete for the same sets of the cache.
index_t odd_lines(index_t elements, index_t real_size) {
  const index_t line = cache_line / real_size;
  return (ceil_div(elements, line) | 1) * line;
}

bool fits_cache(const tiling_request& request) {
  index_t bytes = request.real_size;
  for (int a = 0; a < request.axis_count; ++a) bytes *= request.axes[a].extent();
  return bytes < least_prefetched_bytes;
}

/// The roles of a request's axes, by their places in it. -1 stands for none.
struct axis_roles {
  explicit axis_roles(const tiling_request& request) : line(request.axis_count - 1) {
    const std::span axes(request.axes, request.axis_count);
    stored = line;
    for (int a = 0; a < line; ++a) {
      if (axes[a].extent() == 1) continue;
      if (std::abs(axes[a].output_stride) < std::abs(axes[stored].output_stride)) stored = a;
    }
    flat = first_flat_axis(axes, request.lanes);
    int found = 0;
    for (int a = flat - 1; a >= 0; --a) {
      if (!reads_along(axes[a])) continue;
      ring = a;
      ++found;
    }
    index_t plane_bytes = request.real_size;
    for (int a = ring + 1; a <= line && plane_bytes < least_ring_plane_bytes; ++a) {
      plane_bytes *= axes[a].extent();
    }
    if (found < 2 || plane_bytes < least_ring_plane_bytes || is_transposed()) ring = -1;
    for (int a = line - 1; a > ring; --a) {
      if (reads_along(axes[a])) tall = a;
    }
  }

  [[nodiscard]] bool is_transposed() const { return stored != line; }

  int line;
  int stored;  ///< the output's fastest
  int flat;
  int ring = -1;
  int tall = -1;  ///< the slowest in a plane that has a halo, if that is not the line
};

/// Sets the tile's extent and the pitch of each axis of a plane, from the line outwards, and gives
/// the plane's size. An axis that a tile need not span keeps a pitch of 0.
index_t size_plane(tiling_request& request, const axis_roles& roles, index_t scale) {
  const index_t real = request.real_size;
  const index_t slots = roles.ring < 0 ? 1 : request.axes[roles.ring].most_read(1);
  const index_t room =
      static_cast<index_t>(second_level_cache_bytes()) / cache_share / slots / real;

  tiled_axis& line = request.axes[roles.line];
  index_t longest = (roles.ring >= 0   ? ring_line_bytes
                     : roles.tall >= 0 ? line_bytes
                                       : strip_bytes) /
                    real;
  if (roles.is_transposed()) {
    const index_t across = min(request.axes[roles.stored].extent(), transposed_side);
    longest = max(transposed_side, roles.tall >= 0 ? 0 : longest / across);
  }
  longest = max(longest + longest / 4, 4 * line.halo());
  line.tile = min(round_up(even_share(line.extent(), longest), cache_line / real), line.extent());
  line.pitch = 1;

  index_t size = line.most_read(line.tile);
  int batch_axes = 0;
  for (int a = roles.line - 1; a > roles.ring; --a) {
    tiled_axis& axis = request.axes[a];
    const index_t pitch = a < roles.flat ? odd_lines(size, real) : size;
    index_t most = 1;
    if (a == roles.tall) {
      const index_t wanted =
          roles.ring >= 0 ? room / pitch
                          : max(scale * block_bytes / real / pitch, block_halos * axis.halo());
      most = max(min(wanted, room / pitch - axis.halo()), max<index_t>(axis.halo(), block_rows));
    } else if (reads_along(axis)) {
      most = max(line_bytes / real / pitch, 4 * axis.halo());
    } else {
      const bool within_rows = roles.tall >= 0 && a > roles.tall;
      most = batch_axes > 1 ? 1
                            : (within_rows ? strip_bytes / block_rows : strip_bytes) / real / pitch;
    }
    if (a == roles.stored)
      most = max(most, clamp(room / pitch, cache_line / real, transposed_side));
    if (!reads_along(axis) && most <= 1) continue;
    batch_axes += int{!reads_along(axis)};
    axis.tile = even_share(axis.extent(), most);
    if (reads_along(axis))
      axis.tile = min<index_t>(round_up<index_t>(axis.tile, block_rows), axis.extent());
    axis.pitch = pitch;
    size = pitch * axis.most_read(axis.tile);
  }
  return size;
}

/// The bytes of a strip that are next to each other in the output.
index_t output_run_bytes(const cpu_tiling& tiling, index_t output_size) {
  index_t run = 1;
  for (int k = tiling.line(); k >= 0; --k) {
    const int a = tiling.output_order[k];
    const index_t extent = a == 0 ? 1 : a == 1 ? tiling.strip : tiling.axes[a].tile;
    if (extent == 1) continue;
    if (tiling.axes[a].output_stride != run) break;
    run *= extent;
  }
  return run * output_size;
}

}  // namespace

cpu_tiling::cpu_tiling(tiling_request request) {
  simplify(request, *this);
  const axis_roles roles(request);
  const index_t real = request.real_size;
  const bool is_cached = fits_cache(request);
  const index_t scale = is_cached ? scale_in_cache : 1;
  const index_t plane = size_plane(request, roles, scale);

  has_ring = roles.ring >= 0;
  axis_count = 1;
  int flat_axes = 0;
  for (int a = 0; a <= roles.line; ++a) {
    const tiled_axis& axis = request.axes[a];
    outputs *= axis.extent();
    if (a == roles.ring) {
      axes[0] = axis;
      axes[0].tile = axis.extent();
    } else if (axis.pitch == 0) {
      outer[outer_count++] = axis;
    } else {
      if (a == roles.line && axis_count == 1) ++axis_count;
      if (a < roles.flat && reads_along(axis) && axis.tile >= block_rows && block_axis < 0) {
        block_axis = axis_count;
      }
      flat_axes += int{a >= roles.flat};
      axes[axis_count++] = axis;
    }
  }
  first_flat = axis_count - flat_axes;
  slots = axes[0].most_read(1);
  margin = round_up(axes[line()].below, cache_line / real) - axes[line()].below;
  axes[0].pitch = odd_lines(margin + plane, real);

  step = block_axis == 1 ? block_rows : 1;
  strip = axes[1].tile;
  if (axes[1].pitch > 0 && !roles.is_transposed()) {
    const index_t most = max<index_t>(scale * strip_bytes / real / axes[1].pitch, 1);
    strip = min(strip, round_up(even_share(strip, most), step));
  }
  if (has_ring) step = 1;
  staged_rows_axis = 1;
  for (int a = 2; a < line(); ++a) {
    if (axes[a].tile >= (staged_rows_axis == 1 ? strip : axes[staged_rows_axis].tile)) {
      staged_rows_axis = a;
    }
  }

  // An insertion sort keeps the order of equal strides, and leaves axes of one cell in front.
  const auto rank = [this](int a) {
    return a == 0 || axes[a].tile == 1 ? INT64_MAX : std::abs(axes[a].output_stride);
  };
  for (int a = 0; a < axis_count; ++a) {
    int k = a;
    for (; k > 0 && rank(output_order[k - 1]) < rank(a); --k) output_order[k] = output_order[k - 1];
    output_order[k] = a;
  }
  streams = outputs * request.output_size >= streaming_bytes &&
            output_run_bytes(*this, request.output_size) >= least_streamed_run_bytes;
  if (request.converts_output || flat_axes > 1 || axes[line()].output_stride != 1) {
    results = result_path::padded;
  }

  const index_t least_vectors =
      is_cached ? least_vectors_in_place_in_cache : least_vectors_in_place;
  reads_in_place = !request.converts_input && flat_axes == 1 && axes[line()].input_stride == 1 &&
                   axes[line()].tile >= least_vectors * request.lanes;

  steps = steps_per_tile = ceil_div(axes[lead()].extent(), step);
  for (int a = 0; a < axis_count; ++a) {
    if (a != lead()) steps *= ceil_div(axes[a].extent(), axes[a].tile);
  }
  for (int a = 0; a < outer_count; ++a) steps *= outer[a].extent();
}

}  // namespace gridwright::detail::stencil
