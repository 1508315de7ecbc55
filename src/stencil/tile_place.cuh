// Where a block's tile lies, and how its threads share it. `tile_plan.hpp` describes the tiles.
#pragma once

#include "gridwright/detail/cuda.cuh"
#include "stencil/tile_plan.hpp"

namespace gridwright::detail::stencil {

/// An entry of a block's table, as a position along one of a tile's axes.
struct table_position {
  __device__ __forceinline__ table_position(const tile_plan& plan, int entry)
      : slot(int{entry >= plan.axes[1].first_position} + int{entry >= plan.axes[2].first_position} +
             int{entry >= plan.axes[3].first_position}),
        axis(plan.axes[slot]),
        own(entry - axis.first_position) {
    unsigned number = axis.tiles_within.quotient(blockIdx.x);
    along = axis.tiles.split(number);
  }

  int slot;
  const tile_axis& axis;
  int own;
  unsigned along;  ///< the tile's number along the axis
};

template <class T>
__device__ __forceinline__ T* in_shared_memory(int bytes) {
  return reinterpret_cast<T*>(shared_memory<char>() + bytes);
}

/// What a ghost does to its source's value.
template <class Real>
struct alignas(2 * sizeof(Real)) ghost_change {
  Real scale;
  Real offset;
};

__device__ __forceinline__ index_t first_output(const tile_axis& axis, unsigned tile) {
  return min(axis.begin + index_t{tile} * axis.extent.value, axis.last_begin);
}

/// Adds the offsets, in bytes, of this block's grid of the batch.
template <class Real>
__device__ __forceinline__ void add_grid(const linear_problem<Real>& problem, const tile_plan& plan,
                                         index_t& input, index_t& output) {
  unsigned number = plan.tiles_in_grid.quotient(blockIdx.x);
#pragma unroll 1
  for (int i = problem.axis_count - 1; number > 0; --i) {
    if ((plan.outer_axes >> i & 1) == 0) continue;
    const linear_axis& axis = problem.axes[i];
    const unsigned at = number % static_cast<unsigned>(axis.end);
    number /= static_cast<unsigned>(axis.end);
    input += at * axis.input_stride * problem.input_type.size;
    output += at * axis.output_stride * problem.output_type.size;
  }
}

/// `threadIdx.x`, read anew. What follows from it is then not kept in registers around a loop.
__device__ __forceinline__ unsigned thread_number() {
  unsigned number;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(number));
  return number;
}

/// A thread's share of a cross-section: some of its cells, in the planes of the thread's group.
struct own_share {
  __device__ __forceinline__ explicit own_share(const cross_section& its_section)
      : section(its_section), group(thread_number()), first_cell(section.cells.split(group)) {}

  [[nodiscard]] __device__ __forceinline__ bool is_empty() const {
    return group >= section.groups.value;
  }

  /// How many of so many planes are this thread's.
  [[nodiscard]] __device__ __forceinline__ int planes_of(int planes) const {
    if (section.groups.value == 1) return planes;
    return section.groups.quotient(planes - group + section.groups.value - 1);
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_cell(const Visit& visit) const {
    if (is_empty()) return;
#pragma unroll 1
    for (unsigned cell = first_cell; cell < section.cells.value; cell += blockDim.x) visit(cell);
  }

  const cross_section& section;
  unsigned group;
  unsigned first_cell;
};

}  // namespace gridwright::detail::stencil
