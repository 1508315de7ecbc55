// Moves a tile between the arrays and shared memory. On the way in it gains its halo, and is
// widened to the type of the arithmetic.
#pragma once

#include <cuda_pipeline.h>

#include "stencil/tile_place.cuh"

namespace gridwright::detail::stencil {

template <class Real>
struct staged_problem {
  linear_problem<Real> problem;
  tile_plan plan;
};

/// Where the staged box starts, from the tile's first output, along each of the grid's axes.
struct box_corner {
  int offset[3];
};

/// Calls `visit(size)` with constant sizes that add up to `count`, the largest first.
template <class Visit>
__device__ __forceinline__ void in_batches(int count, const Visit& visit) {
#pragma unroll 1
  for (int left = count; left >= 8; left -= 8) visit(std::integral_constant<int, 8>{});
  if ((count & 4) != 0) visit(std::integral_constant<int, 4>{});
  if ((count & 2) != 0) visit(std::integral_constant<int, 2>{});
  if ((count & 1) != 0) visit(std::integral_constant<int, 1>{});
}

/// Moves so many fours of values through registers. All loads come before the first store, so the
/// thread waits for memory once. The stores then go backwards from `end`.
template <int Most, class Stored, class Real>
__device__ __forceinline__ void widen_fours(const char*& from, index_t pitch, Real*& end, int step,
                                            int fours) {
  Stored values[4];
#pragma unroll
  for (Stored& value : values) value = next_element<Stored>(from, pitch);
  if constexpr (Most > 1) {
    if (fours > 1) widen_fours<Most - 1, Stored>(from, pitch, end, step, fours - 1);
  }
#pragma unroll
  for (int i = 3; i >= 0; --i) *(end -= step) = widened<Real>(values[i]);
}

/// Stages so many planes of one cell. Those of the arithmetic's type arrive later.
template <class Real>
__device__ __forceinline__ void stage_planes(const number_type& type, const char* from,
                                             index_t pitch, Real* to, int step, int count) {
  with_likely<Real>(type, [&](auto stored) {
    using Stored = decltype(stored);
    if constexpr (std::same_as<Stored, Real>) {
      in_batches(count, [&](auto size) {
#pragma unroll
        for (int i = 0; i < size.value; ++i, to += step) {
          __pipeline_memcpy_async(to, &next_element<Real>(from, pitch), sizeof(Real));
        }
      });
    } else {
      constexpr int most = sizeof(Stored) <= 2 ? 7 : 2;
      const int odd = count % 4;
      Stored first[3] = {};
#pragma unroll
      for (int i = 0; i < 3; ++i) {
        if (i < odd) first[i] = next_element<Stored>(from, pitch);
      }
#pragma unroll 1
      for (int done = odd; done < count;) {
        const int taken = min(count - done, 4 * most);
        Real* end = to + (done += taken) * step;
        widen_fours<most, Stored>(from, pitch, end, step, taken / 4);
      }
#pragma unroll
      for (int i = 0; i < 3; ++i) {
        if (i < odd) to[i * step] = widened<Real>(first[i]);
      }
    }
  });
}

/// A tile's box, which one of a block's two headers describes. Barriers must come between
/// `list_positions`, `start_loads` with its wait, and `change_ghosts`.
template <class Real>
class staged_box {
 public:
  __device__ __forceinline__ staged_box(const staged_problem<Real>& params, int header_place)
      : problem_(params.problem), plan_(params.plan), header_place_(header_place) {}

  /// Applies the boundaries, once for each position along each axis. Gives whether this thread met
  /// a ghost that is no plain copy.
  __device__ __forceinline__ bool list_positions(unsigned tile, const box_corner& corner) const {
    bool changes = false;
#pragma unroll 1
    for (int entry = thread_number(); entry < plan_.positions; entry += blockDim.x) {
      const auto [slot, axis, own, along] = table_position(plan_, tile, entry);
      const int k = axis.grid;
      index_t at = first_output(axis, along), size = INT64_MAX;
      index_t input = 0, output = at * axis.output_stride;
      if (k >= 0) {
        at += k == 0 ? corner.offset[0] : k == 1 ? corner.offset[1] : corner.offset[2];
        size = problem_.rule[k].size;
      }
      if (slot == 0) {
        const int planes = axis.staged.value;
        const auto from = static_cast<int>(clamp<index_t>(-at, 0, planes));
        const int count = static_cast<int>(clamp<index_t>(size - at, from, planes)) - from;
        if (own == 0) header().inside_from = from, header().inside_count = count;
        if (own + count > planes) continue;
        at += own == 0 ? from : own - 1 < from ? own - 1 : own - 1 + count;
        add_grid(problem_, plan_, tile, input, output);
      } else {
        at += own;
      }
      ghost<Real> found{at, 1, 0};
      if (at < 0 || at >= size) found = problem_.rule[k].resolve(at);
      sources()[entry] = input + found.source * axis.input_stride;
      if (!problem_.only_copies) ghosts()[entry] = {found.scale, found.offset};
      changes = changes || !found.is_copy();
      if (own == 0) header().output[slot] = output;
    }
    return changes;
  }

  /// Brings most of the box to the L2 cache.
  __device__ __forceinline__ void prefetch() const {
    const own_share own(plan_.sampled);
    own.for_each_cell([&](unsigned sample) {
      const char* from = static_cast<const char*>(problem_.input) + sources()[0] +
                         own.group * plan_.axes[0].input_stride;
      locate(sample * plan_.cells_per_sample, [&](int, int entry) { from += sources()[entry]; });
#pragma unroll 1
      for (int p = own.group; p < header().inside_count; p += plan_.sampled.groups.value) {
        prefetch_to_l2(&next_element<char>(from, plan_.sampled.pitch));
      }
    });
  }

  /// Ghosts arrive as copies of their sources.
  __device__ __forceinline__ void start_loads() const {
    const tile_axis& axis = plan_.axes[0];
    const int groups = plan_.staged.groups.value;
    const own_share own(plan_.staged);
    const int inside_from = header().inside_from, inside_count = header().inside_count;
    const int inside = own.planes_of(inside_count);
    own.for_each_cell([&](unsigned cell) {
      const char* from = static_cast<const char*>(problem_.input);
      Real* const column = locate(cell, [&](int, int entry) { from += sources()[entry]; });
      // The planes beyond the array follow the others, one at a time.
      int plane = inside_from + own.group, count = inside;
      index_t offset = sources()[0] + own.group * axis.input_stride;
#pragma unroll 1
      for (int next = own.group;; next += groups, count = 1) {
        if (count > 0) {
          stage_planes(problem_.input_type, from + offset, plan_.staged.pitch,
                       column + plane * axis.step, axis.step * groups, count);
        }
        if (next + inside_count >= axis.staged.value) break;
        plane = next < inside_from ? next : next + inside_count;
        offset = sources()[1 + next];
      }
    });
    __pipeline_commit();
  }

  /// Gives the ghosts their scales and offsets.
  __device__ __forceinline__ void change_ghosts() const {
    const tile_axis& axis = plan_.axes[0];
    const int groups = plan_.staged.groups.value;
    const own_share own(plan_.staged);
    const int inside_from = header().inside_from, inside_count = header().inside_count;
    own.for_each_cell([&](unsigned cell) {
      ghost<Real> z{0, 1, 0}, y = z, x = z;
      const auto take = [&](int slot, int entry) {
        const ghost<Real> found{0, ghosts()[entry].scale, ghosts()[entry].offset};
        const int k = plan_.axes[slot].grid;
        z = k == 0 ? found : z, y = k == 1 ? found : y, x = k == 2 ? found : x;
      };
      Real* const column = locate(cell, take);
      const ghost<Real> outer = x.after(y);
      Real* to = column + (inside_from + own.group) * axis.step;
      const int count = own.planes_of(inside_count), step = axis.step * groups;
      if (outer.scale * z.scale == 0) {
        const Real value = outer(z(0));
#pragma unroll 4
        for (int p = 0; p < count; ++p, to += step) *to = value;
      } else if (!outer.is_copy() || !z.is_copy()) {
#pragma unroll 2
        for (int p = 0; p < count; ++p, to += step) *to = outer(z(*to));
      }
#pragma unroll 1
      for (int next = own.group; next + inside_count < axis.staged.value; next += groups) {
        const int plane = next < inside_from ? next : next + inside_count;
        take(0, 1 + next);
        column[plane * axis.step] = x.after(y)(z(column[plane * axis.step]));
      }
    });
  }

  [[nodiscard]] __device__ __forceinline__ char* output() const {
    const index_t(&parts)[tile_axes] = header().output;
    return static_cast<char*>(problem_.output) + parts[0] + parts[1] + parts[2] + parts[3];
  }

  [[nodiscard]] __device__ __forceinline__ tile_header& header() const {
    return *in_shared_memory<tile_header>(header_place_);
  }

 private:
  [[nodiscard]] __device__ __forceinline__ index_t* sources() const {
    return in_shared_memory<index_t>(header_place_ + sizeof(tile_header));
  }

  [[nodiscard]] __device__ __forceinline__ ghost_change<Real>* ghosts() const {
    return in_shared_memory<ghost_change<Real>>(header_place_ + plan_.ghosts);
  }

  /// Calls `visit(slot, entry of the tables)` for each of a cell's axes, and gives its place.
  template <class Visit>
  __device__ __forceinline__ Real* locate(unsigned cell, const Visit& visit) const {
    int place = 0;
#pragma unroll
    for (int slot = tile_axes - 1; slot > 0; --slot) {
      if (slot < plan_.first_used) break;
      const tile_axis& axis = plan_.axes[slot];
      const int at = slot == 1 ? cell : axis.staged.split(cell);
      place += at * axis.step;
      visit(slot, axis.first_position + at);
    }
    return in_shared_memory<Real>(plan_.box) + place;
  }

  const linear_problem<Real>& problem_;
  const tile_plan& plan_;
  int header_place_;
};

/// Writes a block's results, whose first belongs at `output`, in the order of the output's memory.
template <class Real>
__device__ __forceinline__ void store_results(const staged_problem<Real>& params, char* output) {
  const tile_plan& plan = params.plan;
  const tile_axis& axis = plan.axes[0];
  const own_share own(plan.outputs);
  const int step = axis.result_step * plan.outputs.groups.value;
  const int count = own.planes_of(axis.extent.value);
  own.for_each_cell([&](unsigned cell) {
    const Real* from = in_shared_memory<Real>(plan.results) + own.group * axis.result_step;
    char* target = output + own.group * axis.output_stride;
#pragma unroll
    for (int slot = tile_axes - 1; slot > 0; --slot) {
      if (slot < plan.first_used) break;
      const tile_axis& across = plan.output_axes[slot];
      const unsigned at = slot == 1 ? cell : across.extent.split(cell);
      from += at * across.result_step;
      target += at * across.output_stride;
    }
    with_likely<Real>(params.problem.output_type, [&](auto stored) {
      using Stored = decltype(stored);
      const auto store = [&](auto size) {
        Real values[decltype(size)::value];
#pragma unroll
        for (Real& value : values) value = *from, from += step;
#pragma unroll
        for (const Real value : values) {
          next_element<Stored>(target, plan.outputs.pitch) = narrowed<Stored>(value);
        }
      };
      if constexpr (sizeof(Stored) > 2 && !std::same_as<Stored, Real>) {
#pragma unroll 1
        for (int i = 0; i < count; ++i) store(std::integral_constant<int, 1>{});
      } else {
        in_batches(count, store);
      }
    });
  });
}

}  // namespace gridwright::detail::stencil
