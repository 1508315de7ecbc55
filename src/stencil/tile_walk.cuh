// A block's walk through its tiles: it stages each with its halo, widened to the type of the
// arithmetic, and knows where each output goes. `tile_plan.hpp` describes the tiles.
#pragma once

#include <cuda_pipeline.h>

#include "gridwright/detail/cuda.cuh"
#include "stencil/tile_plan.hpp"

namespace gridwright::detail::stencil {

template <class Real>
struct tiled_problem {
  linear_problem<Real> problem;
  tile_plan plan;
};

/// A cell of the cross-section in eight bytes: its byte offset in the array, its place in shared
/// memory, and for a staged one, how its ghosts change its value.
struct cell_entry {
  enum class kind { copied, constant, shifted, negated, corner };

  cell_entry() = default;
  __device__ cell_entry(index_t offset, int place, kind what = kind::copied)
      : bits(offset * (1 << 19) + (static_cast<int>(what) << 16) + place) {}

  [[nodiscard]] __device__ __forceinline__ index_t offset() const { return bits >> 19; }
  [[nodiscard]] __device__ __forceinline__ int place() const {
    return static_cast<int>(bits) & 0xffff;
  }
  [[nodiscard]] __device__ __forceinline__ kind what() const {
    return kind(static_cast<int>(bits) >> 16 & 7);
  }

  index_t bits;
};

/// Where the staged box starts, from the tile's first output, along each of the grid's axes.
struct box_corner {
  int offset[3];
};

template <class Real>
__device__ __forceinline__ bool is_real(const number_type& type) {
  return type.kind == number_kind::floating && type.size == sizeof(Real);
}

template <class T>
__device__ __forceinline__ T* in_shared_memory(int bytes) {
  return reinterpret_cast<T*>(shared_memory<char>() + bytes);
}

template <class Real>
__device__ __noinline__ ghost<Real> resolve_beyond(const axis_rule<Real>& rule, index_t at) {
  return rule.resolve(at);
}

/// A thread's share of a cross-section: some of its cells, in the planes of the thread's group.
struct own_share {
  __device__ __forceinline__ explicit own_share(const cross_section& its_section)
      : section(its_section), group(section.by_cells.quotient(threadIdx.x)) {}

  /// How many of so many planes are this thread's.
  [[nodiscard]] __device__ __forceinline__ int planes_of(int planes) const {
    return section.by_groups.quotient(planes - group + section.groups - 1);
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_cell(const Visit& visit) const {
    if (group >= section.groups) return;
#pragma unroll 1
    for (int cell = threadIdx.x - group * section.cells; cell < section.cells; cell += tile_threads)
      visit(cell);
  }

  const cross_section& section;
  int group;
};

/// Calls `visit(size)` with constant sizes that add up to `count`, the largest first.
template <int Most, class Visit>
__device__ __forceinline__ void in_batches(int count, const Visit& visit) {
#pragma unroll 1
  for (int left = count; left >= Most; left -= Most) visit(std::integral_constant<int, Most>{});
  if (count % Most == 0) return;
  if (Most > 4 && (count & 4) != 0) visit(std::integral_constant<int, 4>{});
  if ((count & 2) != 0) visit(std::integral_constant<int, 2>{});
  if ((count & 1) != 0) visit(std::integral_constant<int, 1>{});
}

template <class Real>
class tile_walk {
 public:
  /// A barrier must follow.
  __device__ __forceinline__ explicit tile_walk(const tiled_problem<Real>& params)
      : params_(params), plan_(params.plan) {
    if (threadIdx.x < tile_axes) {
      const tile_axis& axis = plan_.axes[threadIdx.x];
      const index_t block = blockIdx.x / axis.blocks_within % axis.blocks;
      header().origin[threadIdx.x] = threadIdx.x == 0
                                         ? block * plan_.steps_per_block
                                         : min(axis.begin + block * axis.extent, axis.last_begin);
    } else if (threadIdx.x == warp_size) {
      index_t input = 0, output = 0;
      unsigned number = blockIdx.x / plan_.blocks_in_grid;
      for (int i = params.problem.axis_count - 1; number > 0; --i) {
        if ((plan_.outer_axes >> i & 1) == 0) continue;
        const linear_axis& axis = params.problem.axes[i];
        const unsigned at = number % static_cast<unsigned>(axis.end);
        number /= static_cast<unsigned>(axis.end);
        input += at * axis.input_stride;
        output += at * axis.output_stride;
      }
      header().input_grid = input;
      header().output_grid = output;
    }
  }

  __device__ __forceinline__ static tile_header& header() { return *shared_memory<tile_header>(); }

  [[nodiscard]] __device__ __forceinline__ int steps() const {
    return static_cast<int>(min<index_t>(plan_.steps - header().origin[0], plan_.steps_per_block));
  }

  /// The first output of one of this block's steps, along the walk axis.
  [[nodiscard]] __device__ __forceinline__ index_t start_of(int step) const {
    const tile_axis& axis = plan_.axes[0];
    return min(axis.begin + (header().origin[0] + step) * axis.extent, axis.last_begin);
  }

  /// Lists the outputs of the cross-section, in the output's memory order. Their places are in the
  /// box of results, or else in the staged one.
  __device__ __forceinline__ void list_targets(bool in_results) const {
    for (int cell = threadIdx.x; cell < plan_.outputs.cells; cell += tile_threads) {
      index_t offset = header().output_grid;
      int place = 0;
      for_output_axes(cell, [&](int slot, int at) {
        const tile_axis& axis = plan_.axes[slot];
        offset += (header().origin[slot] + at) * axis.output_stride;
        place += at * (in_results ? axis.result_step : axis.step);
      });
      targets()[cell] = {offset * params_.problem.output_type.size, place};
    }
  }

  /// Calls `visit(slot, position in the tile)` for each axis of the cross-section.
  template <class Visit>
  __device__ __forceinline__ void for_output_axes(int cell, const Visit& visit) const {
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      const int slot = plan_.output_order[i];
      const int rest = i == 0 ? 0 : plan_.axes[slot].by_extent.quotient(cell);
      visit(slot, cell - rest * plan_.axes[slot].extent);
      cell = rest;
    }
  }

  __device__ __forceinline__ void list_sources(const box_corner& corner) const {
    using kind = cell_entry::kind;
    for (int cell = threadIdx.x; cell < plan_.staged.cells; cell += tile_threads) {
      const located found = locate(params_, corner, cell, nullptr);
      const auto& [z, y, x] = found.ghosts;
      const int changed = int{!z.is_copy()} + int{!y.is_copy()} + int{!x.is_copy()};
      const Real scale = z.scale * y.scale * x.scale;
      sources()[cell] = {found.offset * params_.problem.input_type.size, found.place,
                         changed == 0  ? kind::copied
                         : scale == 0  ? kind::constant
                         : changed > 1 ? kind::corner
                         : scale > 0   ? kind::shifted
                                       : kind::negated};
      if (changed > 0) in_shared_memory<Real>(plan_.ghost_table)[cell] = x.after(y)(z(0));
    }
  }

  /// Starts to stage the box of a step. With `follows`, the box holds that of the step before.
  __device__ __forceinline__ void stage(const box_corner& corner, int step, bool follows) const {
    const tile_axis& axis = plan_.axes[0];
    const index_t start = start_of(step);
    const int kept = follows && plan_.keeps_halo && start == start_of(step - 1) + axis.extent
                         ? axis.staged - axis.extent
                         : 0;
    index_t first = start;
    int inside_from = kept, inside_to = axis.staged;
    if (axis.grid >= 0) {
      first += axis.grid == 0   ? corner.offset[0]
               : axis.grid == 1 ? corner.offset[1]
                                : corner.offset[2];
      inside_from = static_cast<int>(clamp<index_t>(-first, kept, axis.staged));
      inside_to = static_cast<int>(
          clamp<index_t>(params_.problem.rule[axis.grid].size - first, inside_from, axis.staged));
    }
    if (kept > 0) move_halo(kept);
    const int item = params_.problem.input_type.size;
    const char* input = static_cast<const char*>(params_.problem.input) +
                        (first + inside_from) * axis.input_stride * item;
    stage_inside(input, inside_from, inside_to - inside_from);
    if (plan_.prefetches && step + 1 < steps() && inside_to == axis.staged &&
        (axis.grid < 0 ||
         first + axis.staged + axis.extent <= params_.problem.rule[axis.grid].size)) {
      prefetch(input + (inside_to - inside_from) * axis.input_stride * item);
    }
    if (inside_from > kept || inside_to < axis.staged || !params_.problem.only_copies) {
      stage_rest(params_, corner, first, kept, inside_from, inside_to);
    }
    __pipeline_commit();
  }

  /// The address of a plane of a step's outputs, to which each target's offset is added.
  [[nodiscard]] __device__ __forceinline__ char* output_plane(int step, int plane) const {
    return walk(
        static_cast<char*>(params_.problem.output),
        (start_of(step) + plane) * plan_.axes[0].output_stride * params_.problem.output_type.size);
  }

  [[nodiscard]] __device__ __forceinline__ cell_entry* targets() const {
    return in_shared_memory<cell_entry>(plan_.target_table);
  }

 private:
  struct located {
    index_t offset;
    int place;
    ghost<Real> ghosts[3];  ///< by the grid's axes
  };

  [[nodiscard]] __device__ __forceinline__ cell_entry* sources() const {
    return in_shared_memory<cell_entry>(plan_.source_table);
  }

  /// A staged cell of the cross-section, and if `plane` is given, at that place on the walk axis.
  __device__ __forceinline__ static located locate(const tiled_problem<Real>& params,
                                                   const box_corner& corner, int cell,
                                                   const index_t* plane) {
    located found{header().input_grid, 0, {{0, 1, 0}, {0, 1, 0}, {0, 1, 0}}};
#pragma unroll
    for (int slot = tile_axes - 1; slot >= (plane == nullptr ? 1 : 0); --slot) {
      const tile_axis& axis = params.plan.axes[slot];
      const int rest = axis.by_staged.quotient(cell);
      const int own = slot == 0 ? 0 : cell - rest * axis.staged;
      cell = rest;
      found.place += own * axis.step;
      index_t at = slot == 0 ? *plane : header().origin[slot] + own;
      if (axis.grid >= 0) {
        if (slot > 0)
          at += axis.grid == 0   ? corner.offset[0]
                : axis.grid == 1 ? corner.offset[1]
                                 : corner.offset[2];
        const axis_rule<Real>& rule = params.problem.rule[axis.grid];
        if (at < 0 || at >= rule.size) {
          const ghost<Real> beyond = resolve_beyond(rule, at);
          at = beyond.source;
#pragma unroll
          for (int k = 0; k < 3; ++k) {
            found.ghosts[k].scale = k == axis.grid ? beyond.scale : found.ghosts[k].scale;
            found.ghosts[k].offset = k == axis.grid ? beyond.offset : found.ghosts[k].offset;
          }
        }
      }
      found.offset += at * axis.input_stride;
    }
    return found;
  }

  /// A thread moves the cells that it stages, so no barrier need come between.
  __device__ __forceinline__ void move_halo(int planes) const {
    const int step = plan_.axes[0].step;
    const int distance = plan_.axes[0].extent * step;
    own_share(plan_.staged).for_each_cell([&](int cell) {
      Real* to = in_shared_memory<Real>(plan_.box) + sources()[cell].place();
#pragma unroll 2
      for (int p = 0; p < planes; ++p, to += step) *to = to[distance];
    });
  }

  /// So many planes that lie within the array.
  __device__ __forceinline__ void stage_inside(const char* input, int first_plane,
                                               int planes) const {
    const tile_axis& axis = plan_.axes[0];
    const own_share own(plan_.staged);
    const index_t pitch = axis.input_stride * params_.problem.input_type.size;
    const index_t stride = pitch * plan_.staged.groups;
    const int step = axis.step * plan_.staged.groups;
    const int count = own.planes_of(planes);
    const char* const own_input = walk(input, own.group * pitch);
    Real* const box = in_shared_memory<Real>(plan_.box) + (first_plane + own.group) * axis.step;
    const auto for_copied_cells = [&](const auto& visit) {
      own.for_each_cell([&](int cell) {
        const cell_entry entry = sources()[cell];
        if (entry.what() == cell_entry::kind::copied)
          visit(walk(own_input, entry.offset()), box + entry.place());
      });
    };
    if (is_real<Real>(params_.problem.input_type)) {
      return for_copied_cells([&](const char* from, Real* to) {
        in_batches<8>(count, [&](auto size) {
#pragma unroll
          for (int i = 0; i < decltype(size)::value; ++i, from = walk(from, stride), to += step) {
            __pipeline_memcpy_async(to, from, sizeof(Real));
          }
        });
      });
    }
    with_stored(params_.problem.input_type, [&](auto stored) {
      using Stored = decltype(stored);
      for_copied_cells([&](const char* from, Real* to) {
        in_batches<sizeof(Stored) <= 2 ? 8 : 4>(count, [&](auto size) {
          Stored values[decltype(size)::value];
#pragma unroll
          for (Stored& value : values)
            value = *reinterpret_cast<const Stored*>(from), from = walk(from, stride);
#pragma unroll
          for (const Stored value : values) *to = widened<Real>(value), to += step;
        });
      });
    });
  }

  /// Brings the next step's planes to the L2 cache. The lanes that share a sector each take
  /// another.
  __device__ __forceinline__ void prefetch(const char* input) const {
    const tile_axis& axis = plan_.axes[0];
    const own_share own(plan_.staged);
    const index_t pitch = axis.input_stride * params_.problem.input_type.size;
    const int sharing = plan_.prefetches * plan_.staged.groups;
    own.for_each_cell([&](int cell) {
      const char* from = walk(input, sources()[cell].offset());
#pragma unroll 1
      for (int p = own.group + (cell & (plan_.prefetches - 1)) * plan_.staged.groups;
           p < axis.extent; p += sharing) {
        asm volatile("prefetch.global.L2 [%0];" ::"l"(from + p * pitch));
      }
    });
  }

  /// The cells whose ghosts change their value, and the planes beyond the array.
  __device__ __noinline__ static void stage_rest(const tiled_problem<Real>& params,
                                                 box_corner corner, index_t first, int kept,
                                                 int inside_from, int inside_to) {
    using kind = cell_entry::kind;
    const tile_plan& plan = params.plan;
    const tile_axis& axis = plan.axes[0];
    const linear_problem<Real>& problem = params.problem;
    const int groups = plan.staged.groups;
    const own_share own(plan.staged);
    const int group = own.group;
    own.for_each_cell([&](int cell) {
      const cell_entry entry = in_shared_memory<cell_entry>(plan.source_table)[cell];
      Real* const column = in_shared_memory<Real>(plan.box) + entry.place();
      const auto stage_slowly = [&](int from, int until) {
#pragma unroll 1
        for (int p = from + group; p < until; p += groups) {
          const index_t plane = first + p;
          const located found = locate(params, corner, cell, &plane);
          const auto& [z, y, x] = found.ghosts;
          Real* const to = column + p * axis.step;
          if (z.is_copy() && y.is_copy() && x.is_copy() && is_real<Real>(problem.input_type)) {
            __pipeline_memcpy_async(to, static_cast<const Real*>(problem.input) + found.offset,
                                    sizeof(Real));
          } else {
            *to = x.after(y)(
                z(z.scale * y.scale * x.scale == 0
                      ? 0
                      : load_stored<Real>(problem.input, problem.input_type, found.offset)));
          }
        }
      };
      const bool is_corner = entry.what() == kind::corner;
#pragma unroll 1
      for (int side = 0; side < 2; ++side) {
        stage_slowly(side == 0 ? kept : inside_to, side == 1   ? axis.staged
                                                   : is_corner ? inside_to
                                                               : inside_from);
      }
      if (entry.what() == kind::copied || is_corner) return;
      const Real offset = in_shared_memory<Real>(plan.ghost_table)[cell];
      if (entry.what() == kind::constant) {
        for (int p = inside_from + group; p < inside_to; p += groups)
          column[p * axis.step] = offset;
        return;
      }
      constexpr int batch = 4;
#pragma unroll 1
      for (int p = inside_from + group; p < inside_to; p += batch * groups) {
        Real values[batch];
        with_stored(problem.input_type, [&](auto stored) {
          const auto* from = reinterpret_cast<const decltype(stored)*>(
              static_cast<const char*>(problem.input) + entry.offset());
#pragma unroll
          for (int i = 0; i < batch; ++i) {
            values[i] = widened<Real>(
                from[(first + min(p + i * groups, inside_to - 1)) * axis.input_stride]);
          }
        });
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          if (p + i * groups >= inside_to) break;
          column[(p + i * groups) * axis.step] =
              offset + (entry.what() == kind::negated ? -values[i] : values[i]);
        }
      }
    });
  }

  const tiled_problem<Real>& params_;
  const tile_plan& plan_;
};

template <class Real, class... Parameters, class... Arguments>
void launch_walks(void (*kernel)(tiled_problem<Real>, Parameters...),
                  const tiled_problem<Real>& params, const Arguments&... arguments) {
  launch(params.problem.where, kernel,
         launch_shape{.blocks = params.plan.blocks,
                      .threads = tile_threads,
                      .shared_bytes = std::size_t(params.plan.shared_bytes),
                      .starts_early = true},
         params, arguments...);
}

}  // namespace gridwright::detail::stencil
