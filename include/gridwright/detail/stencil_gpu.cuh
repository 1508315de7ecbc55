// The GPU's stencil kernel, for weights and users' functions alike.
//
// A block marches a tile from plane to plane. It reads each input once, plus the tile's halo from
// the second-level cache, and writes each output once.
#pragma once

#include <string>
#include <utility>

#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/stencil_ring.cuh"
#include "gridwright/error.hpp"

namespace gridwright::detail {

template <class T, int Inputs>
struct tiled_inputs {
  field<T> fields[Inputs];
  box region;
  /// The region's, rounded down to a whole step. The compiler may round each of a step's outputs
  /// differently, so a plane must take the same place in a streamed slab as in the whole array.
  index_t first_plane;
  index_t first_column;  ///< the region's, rounded down so that tiles start on cache lines
  unsigned tiles[3];
  int march;
};

/// A thread's results of one step in one column, and how many of them lie in the region.
template <class Result, int Planes, int Rows>
struct result_block {
  Result at[Planes][Rows];
  index_t first[3];
  int skipped;
  int planes;
  int rows;
};

/// Writes each result to its output.
template <class T, int Outputs>
struct store_sink {
  static constexpr bool one_tile_per_block = true;

  struct state {};

  template <class Result, int Planes, int Rows>
  __device__ __forceinline__ void take(state&,
                                       const result_block<Result, Planes, Rows>& block) const {
    const auto store = [&](bool whole) {
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Outputs; ++i) {
        const strided<T>& output = outputs[i];
        T* plane = output.at(block.first[0], block.first[1], block.first[2]);
        GRIDWRIGHT_UNROLL
        for (int p = 0; p < Planes; ++p, plane = walk(plane, output.stride[0] * sizeof(T))) {
          T* to = plane;
          GRIDWRIGHT_UNROLL
          for (int j = 0; j < Rows; ++j, to = walk(to, output.stride[1] * sizeof(T))) {
            if (whole || (p >= block.skipped && p < block.planes && j < block.rows))
              *to = static_cast<T>(result_item(block.at[p][j], i));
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
  __device__ __forceinline__ void take(state& own,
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
    add_over_block<Threads>(own, target.parts + blockIdx.x * Outputs);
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
    add_over_block<Threads>(own, target.total);
  }

  template <int Threads>
  __device__ __forceinline__ static void add_over_block(const state& own, double* total) {
    double* by_warp = shared_memory<double>();
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < Outputs; ++i) {
      double sum = own.sums[i];
      for (int lanes = warp_size / 2; lanes > 0; lanes /= 2)
        sum += __shfl_xor_sync(~0U, sum, lanes);
      if (threadIdx.x % warp_size == 0) by_warp[threadIdx.x / warp_size * Outputs + i] = sum;
    }
    __syncthreads();
    if (threadIdx.x >= Outputs) return;
    double sum = 0;
    for (int warp = 0; warp < Threads / warp_size; ++warp) {
      sum += by_warp[warp * Outputs + threadIdx.x];
    }
    total[threadIdx.x] = sum;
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
  const int row = policy.down == 1 ? 0 : threadIdx.x / policy.across * policy.rows;
  const int column = threadIdx.x % policy.across;
  (rings.hold(first_plane / policy.planes, row, column), ...);
  result_block<typename Signature::template result<Function>, policy.planes, policy.rows> block;
  block.first[0] = tile.start[0] + first_plane;
  block.first[1] = Signature::rank < 3 ? 0 : tile.start[1] + row;
  block.skipped = static_cast<int>(greater<index_t>(region.begin[0] - block.first[0], 0));
  block.planes = tile.planes - first_plane;
  block.rows = Signature::rank < 3
                   ? 1
                   : static_cast<int>(lesser<index_t>(region.end[1] - block.first[1], policy.rows));
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < policy.width(); i += policy.across) {
    block.first[2] = tile.start[2] + column + i;
    if (block.first[2] < region.begin[2] || block.first[2] >= region.end[2]) continue;
    GRIDWRIGHT_UNROLL
    for (int p = 0; p < policy.planes; ++p) {
      GRIDWRIGHT_UNROLL
      for (int j = 0; j < policy.rows; ++j) {
        const auto evaluate = [&](const auto&... arguments) {
          if constexpr (Signature::template omits_position<Function>) {
            return function(arguments...);
          } else {
            return function(arguments...,
                            position_of<Signature::rank>(
                                clamped(block.first[0] + p, region.begin[0], region.end[0] - 1),
                                lesser(block.first[1] + j, region.end[1] - 1), block.first[2]));
          }
        };
        block.at[p][j] =
            evaluate(Signature::template argument<Input>(rings.cursor(p, row, j, column + i))...);
      }
    }
    sink.take(state, block);
  }
}

template <class Signature, class Tuning, class Function, class Sink, int... Input>
__device__ __forceinline__ void march_tile(const Function& function, const Sink& sink,
                                           typename Sink::state& state, const box& region,
                                           const tile_place& tile,
                                           ring<Signature, Tuning, Input>... rings) {
  constexpr tile_policy policy = Tuning::policy;
  constexpr int ahead = greater(policy.stages - 1, 1);
  const int steps = policy.stages == 1 ? 1 : ceil_div(tile.planes, policy.planes);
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
    compute_step(function, sink, state, region, tile, step * policy.planes, rings...);
    (rings.advance(), ...);
  }
}

template <class Signature, class Tuning, class Function, class Sink, int... Input>
__global__ void __launch_bounds__(Tuning::policy.across* Tuning::policy.down) stencil_kernel(
    const __grid_constant__ tiled_inputs<typename Signature::value_type, Signature::inputs> job,
    const __grid_constant__ Function function, const __grid_constant__ Sink sink) {
  constexpr tile_policy policy = Tuning::policy;
  typename Sink::state state{};
  for (unsigned number = blockIdx.x;
       Sink::one_tile_per_block || number < job.tiles[0] * job.tiles[1] * job.tiles[2];
       number += gridDim.x) {
    const unsigned line = number / job.tiles[2];
    const unsigned layer = policy.height() == 1 && Signature::rank < 3 ? line : line / job.tiles[1];
    tile_place tile{{job.first_plane + index_t{layer} * job.march,
                     job.region.begin[1] + index_t{line - layer * job.tiles[1]} * policy.height(),
                     job.first_column + index_t{number - line * job.tiles[2]} * policy.width()}};
    tile.planes = static_cast<int>(lesser<index_t>(job.region.end[0] - tile.start[0], job.march));
    march_tile(function, sink, state, job.region, tile,
               ring<Signature, Tuning, Input>(job.fields[Input], job.region, tile)...);
    if constexpr (Sink::one_tile_per_block) break;
    __syncthreads();
  }
  sink.template finish<policy.threads()>(state);
}

template <class Signature, bool ConstantOffsets = false>
struct default_tuning {
  static constexpr tile_policy policy =
      fitted_policy<Signature>(shared_budget<__CUDA_ARCH_LIST__>(), ConstantOffsets);
};

template <class Signature, class Tuning, class Function, class Sink, int... Input>
void launch_tiles(const stencil_problem<typename Signature::value_type>& problem,
                  const Function& function, const Sink& sink,
                  std::integer_sequence<int, Input...>) {
  constexpr tile_policy policy = Tuning::policy;
  constexpr int bytes = greater(ring_bytes<Signature>(policy), 2048);
  const device_limits& limits = limits_of(problem.where.device());
  if (bytes > limits.shared_bytes_per_block) {
    throw argument_error("stencil: the footprint needs " + std::to_string(bytes) +
                         " bytes of shared memory, expected at most this GPU's " +
                         std::to_string(limits.shared_bytes_per_block));
  }
  const box& region = problem.region;
  const index_t first_plane = region.begin[0] / policy.planes * policy.planes;
  const index_t first_column = region.begin[2] / warp_size * warp_size;
  const index_t rows = ceil_div<index_t>(region.extent(1), policy.height());
  const index_t columns = ceil_div<index_t>(region.end[2] - first_column, policy.width());
  // A small grid trades the halo of more, shorter marches for more blocks.
  const index_t wanted =
      limits.processors * lesser(limits.shared_bytes_per_processor / bytes, 8) * 7 / 8;
  int march = policy.march;
  const auto layers = [&] { return ceil_div<index_t>(region.end[0] - first_plane, march); };
  while (march > policy.planes && layers() * rows * columns < wanted) march /= 2;
  const index_t tiles = layers() * rows * columns;
  if (tiles >= index_t{1} << 31) {
    throw argument_error("stencil: the grid makes " + std::to_string(tiles) +
                         " tiles, expected fewer than 2^31: put its longest axis last");
  }
  const tiled_inputs<typename Signature::value_type, Signature::inputs> job{
      {problem.inputs[Input]...},
      region,
      first_plane,
      first_column,
      {unsigned(layers()), unsigned(rows), unsigned(columns)},
      march};
  const index_t blocks =
      Sink::one_tile_per_block ? tiles : lesser<index_t>(tiles, sum_target::most_parts);
  launch(problem.where, stencil_kernel<Signature, Tuning, Function, Sink, Input...>,
         {blocks, policy.threads(), bytes, 1, true}, job, function, sink);
}

template <class Signature, class Tuning = default_tuning<Signature>, class Function>
void store_stencil_on_gpu(const stencil_problem<typename Signature::value_type>& problem,
                          const Function& function) {
  constexpr int outputs = result_count<typename Signature::template result<Function>>;
  store_sink<typename Signature::value_type, outputs> sink{};
  for (int i = 0; i < outputs; ++i) sink.outputs[i] = problem.outputs[i];
  launch_tiles<Signature, Tuning>(problem, function, sink,
                                  std::make_integer_sequence<int, Signature::inputs>{});
}

template <class Signature, class Function>
void sum_stencil_on_gpu(const stencil_problem<typename Signature::value_type>& problem,
                        const Function& function, const sum_target& target) {
  constexpr int outputs = result_count<typename Signature::template result<Function>>;
  launch_tiles<Signature, default_tuning<Signature>>(
      problem, function, sum_sink<typename Signature::value_type, outputs>{target},
      std::make_integer_sequence<int, Signature::inputs>{});
}

}  // namespace gridwright::detail
