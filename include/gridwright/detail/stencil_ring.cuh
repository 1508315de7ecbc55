// A block's ring of staged planes of one input, in shared memory.
//
// Boundaries are applied here and nowhere else, so the function that reads the ring has one body
// for the interior and the edges.
#pragma once

#include <cuda_pipeline.h>

#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/stencil_problem.hpp"
#include "gridwright/detail/stencil_tuning.hpp"

namespace gridwright::detail {

/// The first output of a block's tile, and how many planes it marches through.
struct tile_place {
  index_t start[3];
  int planes;
};

/// Kept out of line: few threads take it, and inlined it would be most of the kernel.
template <class T>
__device__ __noinline__ index_t ghost_source(const axis_rule<T>& rule, index_t at) {
  return rule.resolve(at).source;
}

template <class T>
__device__ __forceinline__ index_t source_of(const axis_rule<T>& rule, index_t at) {
  return at >= 0 && at < rule.size ? at : ghost_source(rule, at);
}

template <class Signature, class Tuning, int Input>
class ring {
  using T = typename Signature::value_type;
  static constexpr tile_policy policy = Tuning::policy;
  static constexpr halo reach = Signature::halo_for(Input);
  static constexpr int planes_below = reach.below[0], planes_above = reach.above[0];
  static constexpr int rows_below = reach.below[1], rows_above = reach.above[1];
  static constexpr int columns_below = reach.below[2], columns_above = reach.above[2];
  static constexpr int threads = policy.threads();
  static constexpr int step = policy.planes;
  static constexpr int body_width = policy.width();
  static constexpr int rim_width = columns_below + columns_above;
  static constexpr int width = body_width + rim_width;
  static constexpr int height = policy.height() + rows_below + rows_above;
  static constexpr int depth = planes_below + planes_above;
  static constexpr int slots = depth + policy.stages * step;
  static constexpr int first_element = ring_elements<Signature>(policy, Input);

  // A thread fetches the same cells of every plane. The body's come first, so that a warp reads
  // whole cache lines, and then those of the columns to either side.
  static constexpr int body_cells = ceil_div(height * body_width, threads);
  static constexpr int cells = body_cells + ceil_div(height * rim_width, threads);
  static_assert(cells <= 64);

 public:
  __device__ __forceinline__ ring(const field<T>& input, const box& region, const tile_place& tile)
      : input_(input), region_(region), tile_(tile) {
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < cells; ++k) {
      const cell own = cell_of(k);
      const index_t row = row_of(own);
      const index_t column = column_of(own);
      source_[k] = input.at(0, source_of(input.rule[1], row), source_of(input.rule[2], column));
      const bool outside =
          row < 0 || row >= input.rule[1].size || column < 0 || column >= input.rule[2].size;
      if (own.exists && outside) ghosts_ |= mask_t{1} << k;
    }
  }

  /// Starts to fetch the planes that a step adds. The first step's halo comes with `First`.
  template <bool First>
  __device__ __forceinline__ void fetch(int step_number) {
    constexpr int count = First ? depth + step : step;
    const int first = First ? 0 : depth + step_number * step;
    const index_t plane = tile_.start[0] - planes_below + first;
    if (plane >= 0 && plane + count <= lesser(input_.rule[0].size, last_plane() + 1)) {
      index_t offset = plane * input_.stride[0];
      GRIDWRIGHT_UNROLL
      for (int p = 0; p < count; ++p, offset += input_.stride[0]) fetch_plane(offset);
    } else {
#pragma unroll 1
      for (int p = 0; p < count; ++p) {
        fetch_plane(source_of(input_.rule[0], plane_of(first + p)) * input_.stride[0]);
      }
    }
  }

  /// Gives this thread's ghosts their scale and offset, once a step's planes have arrived.
  __device__ __forceinline__ void finish(int step_number) const {
    if (Signature::is_pointwise(Input) || input_.only_copies) return;
    const int first = step_number == 0 ? 0 : depth + step_number * step;
    const int last = depth + (step_number + 1) * step;
    const bool ghost_planes = plane_of(first) < 0 || plane_of(last - 1) >= input_.rule[0].size;
    for (mask_t left = ghost_planes ? all_cells : ghosts_; left != 0; left &= left - 1) {
      const cell own = cell_of(__ffsll(left) - 1);
      if (!own.exists) continue;
      const ghost<T> y = input_.rule[1].resolve(row_of(own));
      const ghost<T> x = input_.rule[2].resolve(column_of(own));
#pragma unroll 1
      for (int p = first; p < last; ++p) {
        T& value = storage()[p % slots * (height * width) + own.row * width + own.column];
        value = x(y(ghost_planes ? input_.rule[0].resolve(plane_of(p))(value) : value));
      }
    }
  }

  /// The place of an output: its plane within the step, and its row and column within the tile.
  [[nodiscard]] __device__ __forceinline__ ring_cursor<T> cursor(int plane, int row,
                                                                 int column) const {
    return {storage() + (row + rows_below) * width + column + columns_below,
            depth == 0 && policy.stages == 1 ? 0 : read_slot_,
            plane + planes_below,
            slots,
            width,
            height * width};
  }

  __device__ __forceinline__ void advance() {
    read_slot_ += step;
    if (read_slot_ >= slots) read_slot_ -= slots;
  }

 private:
  using mask_t = std::conditional_t<(cells > 32), unsigned long long, unsigned>;
  static constexpr mask_t all_cells = ~mask_t{0} >> (8 * sizeof(mask_t) - cells);

  struct cell {
    int row;
    int column;
    bool exists;
  };

  __device__ __forceinline__ static T* storage() { return shared_memory<T>() + first_element; }

  __device__ __forceinline__ static cell cell_of(int k) {
    __builtin_assume(threadIdx.x < threads);
    if (k < body_cells) {
      const unsigned at = k * threads + threadIdx.x;
      return {int(at / body_width), int(columns_below + at % body_width), at < height * body_width};
    }
    constexpr unsigned rim = greater(rim_width, 1);
    const unsigned at = (k - body_cells) * threads + threadIdx.x;
    const int side = at % rim;
    return {int(at / rim), side < columns_below ? side : body_width + side, at < height * rim};
  }

  // Cells that no output needs repeat the nearest that one does. A function thus only ever sees
  // values of the field, and a slab is never read beyond its halo.
  [[nodiscard]] __device__ __forceinline__ index_t last_plane() const {
    return region_.end[0] - 1 + planes_above;
  }
  [[nodiscard]] __device__ __forceinline__ index_t plane_of(int p) const {
    return lesser(tile_.start[0] - planes_below + p, last_plane());
  }
  [[nodiscard]] __device__ __forceinline__ index_t row_of(const cell& own) const {
    return lesser(tile_.start[1] - rows_below + own.row, region_.end[1] - 1 + rows_above);
  }
  [[nodiscard]] __device__ __forceinline__ index_t column_of(const cell& own) const {
    return clamped(tile_.start[2] - columns_below + own.column, region_.begin[2] - columns_below,
                   region_.end[2] - 1 + columns_above);
  }

  __device__ __forceinline__ void fetch_plane(index_t offset) {
    T* plane = storage() + write_slot_ * (height * width);
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < cells; ++k) {
      const cell own = cell_of(k);
      if (own.exists) {
        __pipeline_memcpy_async(plane + own.row * width + own.column, source_[k] + offset,
                                sizeof(T));
      }
    }
    write_slot_ = write_slot_ + 1 == slots ? 0 : write_slot_ + 1;
  }

  const field<T>& input_;
  const box& region_;
  const tile_place& tile_;
  const T* source_[cells];
  mask_t ghosts_ = 0;
  int read_slot_ = 0;
  int write_slot_ = 0;
};

}  // namespace gridwright::detail
