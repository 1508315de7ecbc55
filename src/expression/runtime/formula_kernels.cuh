// What NVRTC compiles around a formula's function object: the stencil kernel's signature and tiles,
// or else a kernel that gathers a cell's inputs straight from memory.
#pragma once

#include "expression/runtime/launch_data.hpp"
#include "gridwright/detail/stencil_kernel.cuh"

namespace gridwright::detail::formulas {

using namespace stencil;

/// As `stencil::signature`, but each `Input<i>` has its own `reach`, its `stored` type and whether
/// it `is_pointwise`. Offsets and positions are in the kernel's axes.
template <class T, int Rank, int Swapped, int Outputs, template <int> class Input, int... Number>
struct formula_signature {
  using value_type = T;
  template <int Which>
  using stored = typename Input<Which>::stored;
  static constexpr bool takes_batch = true;
  static constexpr int swapped = Swapped;
  static constexpr int rank = Rank;
  static constexpr int inputs = sizeof...(Number);
  static constexpr int outputs = Outputs;
  static constexpr int neighbourhoods = (0 + ... + int{!Input<Number>::is_pointwise});
  template <class Function>
  static constexpr bool omits_position = false;
  template <class Function>
  using result = values<T, Outputs>;

  static constexpr bool is_pointwise(int input) {
    constexpr bool flags[] = {Input<Number>::is_pointwise...};
    return flags[input];
  }

  static constexpr halo halo_for(int input) {
    constexpr halo reaches[] = {Input<Number>::reach...};
    return reaches[input];
  }

  static constexpr halo reach() {
    halo all{};
    for (int k = 0; k < 3 * inputs; ++k) {
      all.below[k % 3] = max(all.below[k % 3], halo_for(k / 3).below[k % 3]);
      all.above[k % 3] = max(all.above[k % 3], halo_for(k / 3).above[k % 3]);
    }
    return all;
  }

  GRIDWRIGHT_INLINE static position position_of(index_t plane, index_t row, index_t column) {
    return {plane, row, column};
  }

  template <int Which>
  GRIDWRIGHT_INLINE static ring_cursor<T> argument(const ring_cursor<T>& cursor) {
    return cursor;
  }
};

/// A value in the thread's own column, which it may hold in a register. Other reads go straight to
/// the ring, since hundreds of these would take minutes to compile.
template <class T>
GRIDWRIGHT_INLINE T in_column(const ring_cursor<T>& cursor, const halo& reach, int plane, int row) {
  return neighbourhood<T, 3>(cursor, reach)(plane, row, 0);
}

/// A thread's outputs of one step are unrolled, so a long formula takes fewer of them.
template <class Signature, int Operations>
struct formula_tuning {
  static constexpr tile_policy policy = [] {
    // Holding a column of several fields would spill registers.
    tile_policy fitted =
        fitted_policy<Signature>(shared_budget(__CUDA_ARCH__), Signature::neighbourhoods == 1);
    const auto is_too_long = [&fitted] {
      const int in_column = fitted.items_y * fitted.items_z;
      return in_column * fitted.items_x * Operations > 4096 || in_column * Signature::outputs > 48;
    };
    while (is_too_long() && fitted.items_x > 1) fitted.items_x /= 2;
    while (is_too_long() && fitted.items_z > 1) fitted.items_z /= 2;
    while (is_too_long() && fitted.items_y > 2) fitted.items_y /= 2;
    return fitted;
  }();
  static constexpr int shared_bytes = shared_bytes_for<Signature>(policy);
};

struct gather_cell {
  index_t at[3];
  unsigned grid[2];
};

/// Hides how an offset was made, or the compiler would multiply it out again for every read.
__device__ __forceinline__ index_t settled(index_t offset) {
  asm("mov.b64 %0, %0;" : "+l"(offset));
  return offset;
}

/// What a position along one axis adds to an element's offset. The first has the batch's part.
template <bool MayBeOutside, class T>
__device__ __forceinline__ index_t step_to(const field<T>& input, const gather_cell& cell, int axis,
                                           int offset) {
  index_t at = cell.at[axis] + offset;
  if (MayBeOutside && (at < 0 || at >= input.rule[axis].size)) {
    at = resolve_outside<false>(input.rule[axis], at).source;
  }
  return settled(at * input.stride[axis] + (axis == 0 ? input.of_grid(cell.grid) : 0));
}

template <class T>
__device__ __noinline__ T extend_at(const field<T>& input, index_t plane, index_t row,
                                    index_t column, T value) {
  return input.extend(input.rule[0].resolve(plane), input.rule[1].resolve(row),
                      input.rule[2].resolve(column), value);
}

/// Gives a value the scale and the offset of the walls that it lies beyond, if there are any.
template <class T>
GRIDWRIGHT_INLINE T extended(const field<T>& input, index_t plane, index_t row, index_t column,
                             T value) {
  const auto holds = [&input](int axis, index_t at) {
    return static_cast<std::uint64_t>(at) < static_cast<std::uint64_t>(input.rule[axis].size);
  };
  if (holds(0, plane) & holds(1, row) & holds(2, column)) return value;
  return extend_at(input, plane, row, column, value);
}

template <class T, int Inputs>
struct gather_inputs {
  field<T> fields[Inputs];
  gather_grid grid;
};

template <class Index>
__device__ __forceinline__ gather_cell cell_of(const gather_grid& grid, Index number) {
  const auto take_digit = [&number](index_t base) -> Index {
    if (base == 1) return 0;
    const Index before = number;
    number /= static_cast<Index>(base);
    return before - number * static_cast<Index>(base);
  };
  gather_cell cell;
  cell.grid[1] = take_digit(grid.grids[1]);
  GRIDWRIGHT_UNROLL
  for (int axis = 2; axis >= 0; --axis)
    cell.at[axis] = grid.begin[axis] + take_digit(grid.extent[axis]);
  cell.grid[0] = number;
  return cell;
}

/// A thread takes one cell. Where many arrays are each read once or twice, as a lattice's
/// populations are, staging them would share nothing, and their rings would crowd out the threads.
template <class Signature, class Reads, class Function, class Sink, class Output>
__global__ void __launch_bounds__(gather_threads) gather_kernel(
    const __grid_constant__ gather_inputs<typename Signature::value_type, Signature::inputs> params,
    const __grid_constant__ Function function, const __grid_constant__ Sink sink) {
  using T = typename Signature::value_type;
  const gather_grid& grid = params.grid;
  typename Sink::state state{};
  await_earlier_kernels();
  for (index_t number = index_t{blockIdx.x} * gather_threads + threadIdx.x; number < grid.cells;
       number += index_t{gridDim.x} * gather_threads) {
    const gather_cell cell =
        grid.cells >> 32 == 0 ? cell_of<unsigned>(grid, number) : cell_of<index_t>(grid, number);
    const values<T, Signature::outputs> results = function(
        Reads::fetch(params.fields, grid, cell), position{cell.at[0], cell.at[1], cell.at[2]});
    if constexpr (Sink::one_tile_per_block && Reads::has_like_outputs) {
      const strided<T>& first = sink.outputs[0];
      const index_t offset = cell.at[0] * first.stride[0] + cell.at[1] * first.stride[1] +
                             cell.at[2] * first.stride[2] + first.of_grid(cell.grid);
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Signature::outputs; ++i) {
        static_cast<Output*>(grid.outputs[i])[offset] = narrowed<Output>(results[i]);
      }
      return;
    }
    sink.consume(state, result_block<values<T, Signature::outputs>, 1, 1>{
                            {{results}},
                            {cell.at[0], cell.at[1], cell.at[2]},
                            {cell.grid[0], cell.grid[1]},
                            0,
                            1,
                            1});
    if constexpr (Sink::one_tile_per_block) return;
  }
  sink.template finish<gather_threads>(state);
}

}  // namespace gridwright::detail::formulas
