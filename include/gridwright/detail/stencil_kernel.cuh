// The GPU's stencil kernel, for weights and users' functions alike.
//
// A block marches a tile from plane to plane. It reads each input once, plus the tile's halo from
// the second-level cache, and writes each output once.
//
// NVRTC compiles this too, for formulas. Of the standard library, it and its includes may use only
// what src/expression/runtime/nvrtc_prelude.cuh supplies.
#pragma once

#include "gridwright/detail/stencil_ring.cuh"

namespace gridwright::detail::stencil {

template <class T, int Inputs>
struct tiled_inputs {
  field<T> fields[Inputs];
  tile_grid grid;
};

/// A thread's results of one step in one column, and how many of them lie in the region.
template <class Result, int Planes, int Rows>
struct result_block {
  Result at[Planes][Rows];
  index_t first[3];
  unsigned grid[2];
  int skipped;
  int planes;
  int rows;
};

// A sink is what the kernel does with its results. Each thread passes them to `consume`, with a
// `state` of its own, and the whole block calls `finish` after its last tile.

/// Writes each result to its output.
template <class T, int Outputs, class Stored = T>
struct store_sink {
  static constexpr bool one_tile_per_block = true;

  struct state {};

  template <class Result, int Planes, int Rows>
  __device__ __forceinline__ void consume(state&,
                                          const result_block<Result, Planes, Rows>& block) const {
    const auto store = [&](bool whole) {
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Outputs; ++i) {
        const strided<T>& output = outputs[i];
        Stored* plane = output.template as<Stored>(block.first[0], block.first[1], block.first[2]) +
                        output.of_grid(block.grid);
        GRIDWRIGHT_UNROLL
        for (int p = 0; p < Planes; ++p, plane = walk(plane, output.stride[0] * sizeof(Stored))) {
          Stored* to = plane;
          GRIDWRIGHT_UNROLL
          for (int j = 0; j < Rows; ++j, to = walk(to, output.stride[1] * sizeof(Stored))) {
            if (whole || (p >= block.skipped && p < block.planes && j < block.rows))
              *to = narrowed<Stored>(static_cast<T>(result_item(block.at[p][j], i)));
          }
        }
      }
    };
    if (block.skipped == 0 && block.planes >= Planes && block.rows >= Rows) return store(true);
    store(false);
  }

  template <int Threads>
  __device__ __forceinline__ void finish(state&) const {}

  strided<T> outputs[Outputs];
};

/// Adds the results up, in an order that depends on the shape and the GPU alone.
template <class T, int Outputs>
struct sum_sink {
  static constexpr bool one_tile_per_block = false;

  struct state {
    double sums[Outputs];
  };

  template <class Result, int Planes, int Rows>
  __device__ __forceinline__ void consume(state& own,
                                          const result_block<Result, Planes, Rows>& block) const {
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < Planes * Rows; ++k) {
      const bool wanted =
          k / Rows >= block.skipped && k / Rows < block.planes && k % Rows < block.rows;
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Outputs; ++i) {
        own.sums[i] += wanted ? static_cast<T>(result_item(block.at[k / Rows][k % Rows], i)) : 0;
      }
    }
  }

  template <int Threads>
  __device__ __forceinline__ void finish(state& own) const {
    add_over_block<Threads>(own, target.parts + blockIdx.x * Outputs, false);
    __threadfence();
    __syncthreads();
    const bool last = threadIdx.x == 0 && atomicInc(target.arrived, gridDim.x - 1) == gridDim.x - 1;
    if (!__syncthreads_or(last)) return;
    __threadfence();
    own = {};
    for (unsigned part = threadIdx.x; part < gridDim.x; part += Threads) {
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Outputs; ++i) own.sums[i] += __ldcg(target.parts + part * Outputs + i);
    }
    add_over_block<Threads>(own, target.total, target.adds);
  }

  template <int Threads>
  __device__ __forceinline__ static void add_over_block(const state& own, double* total,
                                                        bool adds) {
    double* by_warp = shared_memory<double>();
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Outputs; ++i) {
      double sum = own.sums[i];
      for (int lanes = warp_size / 2; lanes > 0; lanes /= 2)
        sum += __shfl_xor_sync(~0U, sum, lanes);
      if (threadIdx.x % warp_size == 0) by_warp[threadIdx.x / warp_size * Outputs + i] = sum;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < Outputs; i += Threads) {
      double sum = 0;
      for (int warp = 0; warp < Threads / warp_size; ++warp) sum += by_warp[warp * Outputs + i];
      total[i] = adds ? total[i] + sum : sum;
    }
  }

  sum_target target;
};

/// One step's outputs of one thread. The loops unroll, so neighbouring outputs share their reads.
template <class Signature, class Tuning, class Function, class Sink, int... Input>
__device__ __forceinline__ void compute_step(const Function& function, const Sink& sink,
                                             typename Sink::state& state, const box& region,
                                             const tile_place& tile, int first_plane,
                                             ring<Signature, Tuning, Input>&... rings) {
  constexpr tile_policy policy = Tuning::policy;
  const int row = policy.threads_y == 1 ? 0 : threadIdx.x / policy.threads_x * policy.items_y;
  const int column = threadIdx.x % policy.threads_x;
  (rings.hold(first_plane / policy.items_z, row, column), ...);
  result_block<typename Signature::template result<Function>, policy.items_z, policy.items_y> block;
  block.grid[0] = tile.grid[0];
  block.grid[1] = tile.grid[1];
  block.first[0] = tile.start[0] + first_plane;
  block.first[1] = Signature::rank < 3 ? 0 : tile.start[1] + row;
  block.skipped = static_cast<int>(max<index_t>(region.begin[0] - block.first[0], 0));
  block.planes = tile.planes - first_plane;
  block.rows = Signature::rank < 3
                   ? 1
                   : static_cast<int>(min<index_t>(region.end[1] - block.first[1], policy.items_y));
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < policy.width(); i += policy.threads_x) {
    block.first[2] = tile.start[2] + column + i;
    if (block.first[2] < region.begin[2] || block.first[2] >= region.end[2]) continue;
    GRIDWRIGHT_UNROLL
    for (int p = 0; p < policy.items_z; ++p) {
      GRIDWRIGHT_UNROLL
      for (int j = 0; j < policy.items_y; ++j) {
        const auto evaluate = [&](const auto&... arguments) {
          if constexpr (Signature::template omits_position<Function>) {
            return function(arguments...);
          } else {
            return function(arguments...,
                            Signature::position_of(
                                clamp(block.first[0] + p, region.begin[0], region.end[0] - 1),
                                min(block.first[1] + j, region.end[1] - 1), block.first[2]));
          }
        };
        block.at[p][j] =
            evaluate(Signature::template argument<Input>(rings.cursor(p, row, j, column + i))...);
      }
    }
    sink.consume(state, block);
  }
}

template <class Signature, class Tuning, class Function, class Sink, int... Input>
__device__ __forceinline__ void march_tile(const Function& function, const Sink& sink,
                                           typename Sink::state& state, const box& region,
                                           const tile_place& tile,
                                           ring<Signature, Tuning, Input>... rings) {
  constexpr tile_policy policy = Tuning::policy;
  constexpr int ahead = max(policy.stages - 1, 1);
  const int steps = policy.stages == 1 ? 1 : ceil_div(tile.planes, policy.items_z);
  const auto fetch = [&](int step) {
    if (step < steps) (rings.template fetch<false>(step), ...);
    __pipeline_commit();
  };
  await_earlier_kernels();
  (rings.template fetch<true>(0), ...);
  __pipeline_commit();
#pragma unroll 1
  for (int step = 1; step < ahead; ++step) fetch(step);
#pragma unroll(policy.stages == 1 ? 2 : 1)
  for (int step = 0; step < steps; ++step) {
    __pipeline_wait_prior(ahead - 1);
    (rings.finish(step), ...);
    // After this barrier the step's planes are whole, and nobody still reads the last step's.
    __syncthreads();
    if constexpr (policy.stages > 1) fetch(step + ahead);
    compute_step(function, sink, state, region, tile, step * policy.items_z, rings...);
    (rings.advance(), ...);
  }
}

template <class Signature, class Tuning, class Function, class Sink, int... Input>
__global__ void
__launch_bounds__(Tuning::policy.threads_x* Tuning::policy.threads_y) stencil_kernel(
    const __grid_constant__ tiled_inputs<typename Signature::value_type, Signature::inputs> params,
    const __grid_constant__ Function function, const __grid_constant__ Sink sink) {
  constexpr tile_policy policy = Tuning::policy;
  const tile_grid& grid = params.grid;
  typename Sink::state state{};
  for (unsigned number = grid.first_tile + blockIdx.x * grid.direction;
       Sink::one_tile_per_block || number < grid.count(); number += gridDim.x) {
    unsigned in_grid = number, outer = 0, inner = 0;
    if (Signature::takes_batch && grid.grids[0] * grid.grids[1] > 1) {
      const unsigned tiles = grid.tiles[0] * grid.tiles[1] * grid.tiles[2];
      inner = number % grid.grids[1];
      outer = number / grid.grids[1] / tiles;
      in_grid = number / grid.grids[1] % tiles;
    }
    const unsigned line = in_grid / grid.tiles[2];
    const unsigned layer =
        policy.height() == 1 && Signature::rank < 3 ? line : line / grid.tiles[1];
    tile_place tile{{grid.first_plane + index_t{layer} * grid.planes_per_block,
                     grid.region.begin[1] + index_t{line - layer * grid.tiles[1]} * policy.height(),
                     grid.first_column + index_t{in_grid - line * grid.tiles[2]} * policy.width()},
                    {outer, inner}};
    tile.planes =
        static_cast<int>(min<index_t>(grid.region.end[0] - tile.start[0], grid.planes_per_block));
    march_tile(function, sink, state, grid.region, tile,
               ring<Signature, Tuning, Input>(params.fields[Input], grid.region, tile)...);
    if constexpr (Sink::one_tile_per_block) break;
    __syncthreads();
  }
  sink.template finish<policy.threads()>(state);
}

}  // namespace gridwright::detail::stencil
