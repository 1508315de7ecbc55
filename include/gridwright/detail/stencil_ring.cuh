// A block's ring of staged planes of one input, in shared memory.
//
// Boundaries are applied here and nowhere else, so the function that reads the ring has one body
// for the interior and the edges.
#pragma once

#include <cuda_pipeline.h>

#include "gridwright/detail/device.cuh"
#include "gridwright/detail/stencil_field.hpp"
#include "gridwright/detail/stencil_tuning.hpp"
#include "gridwright/detail/stored.hpp"

namespace gridwright::detail::stencil {

/// The first output of a block's tile, and how many planes it marches through.
struct tile_place {
  index_t start[3];
  unsigned grid[2];
  int planes;
};

/// Kept out of line: few threads take it, and inlined it would be most of the kernel.
template <bool Near, class T>
__device__ __noinline__ ghost<T> resolve_outside(const axis_rule<T>& rule, index_t at) {
  return Near ? rule.resolve_near(at) : rule.resolve(at);
}

template <class Signature, class Tuning, int Input>
class ring {
  using T = typename Signature::value_type;
  using Stored = typename Signature::template stored<Input>;
  static constexpr tile_policy policy = Tuning::policy;
  static constexpr halo reach = Signature::halo_for(Input);
  static constexpr int planes_below = reach.below[0], planes_above = reach.above[0];
  static constexpr int rows_below = reach.below[1], rows_above = reach.above[1];
  static constexpr int columns_below = reach.below[2], columns_above = reach.above[2];
  static constexpr bool flat = Signature::rank < 3;  // Each plane is one row.
  static constexpr int threads = policy.threads();
  static constexpr int step = policy.items_z;
  static constexpr int body_width = policy.width();
  static constexpr int rim_width = columns_below + columns_above;
  static constexpr int width = body_width + rim_width;
  static constexpr int height = policy.height() + rows_below + rows_above;
  static constexpr int depth = planes_below + planes_above;
  static constexpr int slots = depth + policy.stages * step;
  static constexpr int held_rows = policy.holds_column ? policy.items_y : 0;
  static_assert(held_rows == 0 || policy.items_x == 1);
  static constexpr int first_element = ring_elements<Signature>(policy, Input);

  // A staged plane is the body, which is the tile's own columns, and the rim, which is the halo
  // columns to either side. A thread fetches the same cells of every plane. The body's come first,
  // so that a warp reads whole cache lines.
  static constexpr int body_cells = ceil_div(height * body_width, threads);
  static constexpr int cells = body_cells + ceil_div(height * rim_width, threads);
  static_assert(cells <= 64);

 public:
  __device__ __forceinline__ ring(const field<T>& input, const box& region, const tile_place& tile)
      : input_(input), region_(region), tile_(tile) {
    const index_t first_row = tile.start[1] - rows_below;
    const index_t first_column = tile.start[2] - columns_below;
    if ((flat || (first_row >= 0 &&
                  first_row + height <= min(input.rule[1].size, region.end[1] + rows_above))) &&
        first_column >= max<index_t>(region.begin[2] - columns_below, 0) &&
        first_column + width <= min(input.rule[2].size, region.end[2] + columns_above)) {
      const Stored* corner =
          input.template as<const Stored>(0, flat ? 0 : first_row, first_column) +
          input.of_grid(tile.grid);
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < cells; ++k) {
        const cell own = cell_of(k);
        source_[k] = corner + (flat ? 0 : own.row * input.stride[1]) + own.column * input.stride[2];
      }
      return;
    }
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < cells; ++k) {
      const cell own = cell_of(k);
      if (!own.exists) continue;
      const ghost<T> y = flat ? ghost<T>{0, 1, 0} : resolve(input.rule[1], row_of(own));
      const ghost<T> x = resolve(input.rule[2], column_of(own));
      const ghost<T> both = Signature::swapped == 2 ? x.after(y) : y.after(x);
      source_[k] =
          input.template as<const Stored>(0, y.source, x.source) + input.of_grid(tile.grid);
      offsets_[k] = both.offset;
      ghosts_ |= mask_t{!both.is_copy()} << k;
      negated_ |= mask_t{both.scale < 0} << k;
      replaced_ |= mask_t{both.scale == 0} << k;
    }
  }

  /// Starts to fetch the planes that a step adds. The first step's halo comes with `First`.
  template <bool First>
  __device__ __forceinline__ void fetch(int step_number) {
    constexpr int count = First ? depth + step : step;
    const int first = First ? 0 : depth + step_number * step;
    const int first_slot = First ? 0 : write_slot_;
    const index_t plane = tile_.start[0] - planes_below + first;
    if (plane >= max<index_t>(first_plane(), 0) &&
        plane + count <= min(input_.rule[0].size, last_plane() + 1)) {
      const index_t pitch = input_.stride[0] * index_t{sizeof(Stored)};
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < cells; ++k) {
        if (!cell_of(k).exists) continue;
        const Stored* from = walk(source_[k], plane * pitch);
        GRIDWRIGHT_UNROLL
        for (int p = 0; p < count; ++p, from = walk(from, pitch)) {
          stage(place(wrapped(first_slot + p), k), from);
        }
      }
    } else {
#pragma unroll 1
      for (int p = 0; p < count; ++p) {
        const index_t offset =
            resolve(input_.rule[0], plane_of(first + p)).source * input_.stride[0];
        GRIDWRIGHT_UNROLL
        for (int k = 0; k < cells; ++k) {
          if (!cell_of(k).exists) continue;
          stage(place(wrapped(first_slot + p), k), source_[k] + offset);
        }
      }
    }
    write_slot_ = wrapped(first_slot + count);
  }

  /// Gives this thread's ghosts their scale and offset, once a step's planes have arrived.
  __device__ __forceinline__ void finish(int step_number) const {
    if (Signature::is_pointwise(Input) || input_.only_copies) return;
    // Counted from the oldest plane that the step reads.
    const int first = step_number == 0 ? 0 : depth;
    if constexpr (Signature::swapped != 0) adjust_planes(first, step_number * step);
    adjust_cells(first);
    if constexpr (Signature::swapped == 0) adjust_planes(first, step_number * step);
  }

  /// With `holds_column`, a thread keeps the values along z at its own outputs in registers. This
  /// shifts them on by a step, and reads the new planes' from shared memory.
  __device__ __forceinline__ void hold(int step_number, int row, int column) {
    if constexpr (held_rows > 0) {
      const auto read = [&](int k) {
        return cursor(k / held_rows - planes_below, row, k % held_rows, column).plane_at(0)[0];
      };
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < depth * held_rows; ++k) held_[k] = held_[k + step * held_rows];
      if (step_number == 0) {
        GRIDWRIGHT_UNROLL
        for (int k = 0; k < depth * held_rows; ++k) held_[k] = read(k);
      }
      GRIDWRIGHT_UNROLL
      for (int k = depth * held_rows; k < (depth + step) * held_rows; ++k) held_[k] = read(k);
    }
  }

  /// The place of an output: its plane within the step, its thread's first row and its own among
  /// the thread's, and its column within the tile.
  [[nodiscard]] __device__ __forceinline__ ring_cursor<T> cursor(int plane, int row, int own_row,
                                                                 int column) const {
    return {storage() + (row + own_row + rows_below) * width + column + columns_below,
            read_slot_,
            plane + planes_below,
            slots,
            width,
            height * width,
            held_,
            held_rows,
            own_row};
  }

  __device__ __forceinline__ void advance() { read_slot_ = wrapped(read_slot_ + step); }

 private:
  using mask_t = std::conditional_t<(cells > 32), unsigned long long, unsigned>;

  struct cell {
    int row;
    int column;
    bool exists;
  };

  __device__ __forceinline__ static void stage(T* to, const Stored* from) {
    if constexpr (std::is_same_v<Stored, T>) {
      __pipeline_memcpy_async(to, from, sizeof(T));
    } else {
      *to = widened<T>(*from);
    }
  }

  __device__ __forceinline__ void adjust_planes(int first, int oldest) const {
    const index_t lowest = tile_.start[0] - planes_below + oldest;
    if (lowest + first < 0 || lowest + depth + step > input_.rule[0].size) {
#pragma unroll 1
      for (int p = first; p < depth + step; ++p) {
        const ghost<T> z = resolve(input_.rule[0], plane_of(oldest + p));
        GRIDWRIGHT_UNROLL
        for (int k = 0; k < cells; ++k) {
          T* value = place(wrapped(read_slot_ + p), k);
          if (cell_of(k).exists && !z.is_copy()) *value = z(*value);
        }
      }
    }
  }

  __device__ __forceinline__ void adjust_cells(int first) const {
    if (ghosts_ == 0) return;
    // All the reads come first, so that their latencies overlap.
    const auto adjust = [this](int p) {
      T* const plane = storage() + wrapped(read_slot_ + p) * (height * width);
      T values[cells];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < cells; ++k) {
        values[k] =
            ((ghosts_ & ~replaced_) >> k & 1) != 0 ? plane[place(0, k) - storage()] : T{-0.0};
      }
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < cells; ++k) {
        const T value = offsets_[k] + ((negated_ >> k & 1) != 0 ? -values[k] : values[k]);
        if ((ghosts_ >> k & 1) != 0) plane[place(0, k) - storage()] = value;
      }
    };
#pragma unroll 1
    for (int p = first; p < depth; ++p) adjust(p);
#pragma unroll 2
    for (int p = 0; p < step; ++p) adjust(depth + p);
  }

  __device__ __forceinline__ static ghost<T> resolve(const axis_rule<T>& rule, index_t at) {
    constexpr bool near =
        max(max(planes_below, planes_above),
            max(max(rows_below, rows_above), max(columns_below, columns_above))) <= near_lengths;
    return at >= 0 && at < rule.size ? ghost<T>{at, 1, 0} : resolve_outside<near>(rule, at);
  }

  __device__ __forceinline__ static T* storage() { return shared_memory<T>() + first_element; }

  __device__ __forceinline__ static cell cell_of(int k) {
    __builtin_assume(threadIdx.x < threads);
    if (k < body_cells) {
      const unsigned at = k * threads + threadIdx.x;
      return {int(at / body_width), int(columns_below + at % body_width), at < height * body_width};
    }
    constexpr unsigned rim = max(rim_width, 1);
    const unsigned at = (k - body_cells) * threads + threadIdx.x;
    const int side = at % rim;
    return {int(at / rim), side < columns_below ? side : body_width + side, at < height * rim};
  }

  // Cells that no output needs repeat the nearest that one does. A function thus only ever sees
  // values of the field, and a slab is never read beyond its halo.
  [[nodiscard]] __device__ __forceinline__ index_t first_plane() const {
    return region_.begin[0] - planes_below;
  }
  [[nodiscard]] __device__ __forceinline__ index_t last_plane() const {
    return region_.end[0] - 1 + planes_above;
  }
  [[nodiscard]] __device__ __forceinline__ index_t plane_of(int p) const {
    return clamp(tile_.start[0] - planes_below + p, first_plane(), last_plane());
  }
  [[nodiscard]] __device__ __forceinline__ index_t row_of(const cell& own) const {
    return min(tile_.start[1] - rows_below + own.row, region_.end[1] - 1 + rows_above);
  }
  [[nodiscard]] __device__ __forceinline__ index_t column_of(const cell& own) const {
    return clamp(tile_.start[2] - columns_below + own.column, region_.begin[2] - columns_below,
                 region_.end[2] - 1 + columns_above);
  }

  __device__ __forceinline__ static int wrapped(unsigned slot) {
    return static_cast<int>(min(slot, slot - slots));
  }

  __device__ __forceinline__ static T* place(int slot, int k) {
    const cell own = cell_of(k);
    return storage() + slot * (height * width) + own.row * width + own.column;
  }

  const field<T>& input_;
  const box& region_;
  const tile_place& tile_;
  const Stored* source_[cells];
  T held_[max((depth + step) * held_rows, 1)];
  T offsets_[cells];
  mask_t ghosts_ = 0;  // A bit for each cell that is no plain copy, and what its scale is.
  mask_t negated_ = 0;
  mask_t replaced_ = 0;
  int read_slot_ = 0;
  int write_slot_ = 0;
};

}  // namespace gridwright::detail::stencil
