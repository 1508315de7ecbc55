// The GPU's banded kernels. A line that fits in a tile, or in a cluster of them, is read once and
// written once. A longer one is read twice: the first pass summarises each tile, a join solves for
// the nodes between tiles, and the second pass repeats the elimination and substitutes back.
#pragma once

#include "banded/pivoted.hpp"
#include "banded/tile_gpu.cuh"

namespace gridwright::detail::banded {

template <class System>
__global__ void __launch_bounds__(banded_tiling::most_threads, System::blocks_per_sm)
    banded_tile_kernel(const __grid_constant__ banded_params<System> params, banded_pass pass) {
  // The second pass starts with the tiles that the first left in the cache.
  const unsigned block = pass == banded_pass::second ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  banded_tile<System>(params, block).run(pass);
}

/// The same merges as within a tile, over the tiles of a line. A block takes 2^line_bits lines.
template <class System>
__global__ void __launch_bounds__(banded_tiling::most_threads)
    banded_join_kernel(const __grid_constant__ banded_params<System> params, int line_bits) {
  using Side = typename System::side;
  constexpr int K = System::K;
  const index_t lines = params.problem.lines;
  const index_t tiles = params.tiling.tiles_per_line;
  const index_t line = (index_t{blockIdx.x} << line_bits) + (threadIdx.x & ((1 << line_bits) - 1));
  const index_t worker = line < lines ? threadIdx.x >> line_bits : tiles;
  const index_t workers = blockDim.x >> line_bits;
  const auto slot = [&](index_t tile) -> auto& { return params.slots[tile * lines + line]; };
  const auto node = [&](index_t tile) { return params.nodes + (tile * lines + line) * K; };
  const auto prepare = [&](index_t tile) {
    return params.system.prepare(tile << params.tiling.segment_bits);
  };

  index_t half = 1;
  for (; half < tiles; half *= 2) {
    for (index_t j = half * (2 * worker + 1); j < tiles; j += 2 * half * workers) {
      auto left = slot(j - half).summary;
      const auto right = slot(j).summary;
      slot(j).node = params.system.merge(params.problem, prepare(j), left, right);
      slot(j - half).summary = left;
    }
    __syncthreads();
  }
  if (worker == 0) {
    Side x[K] = {};
    params.close(line, prepare(0), slot(0).summary, x);
    for (int c = 0; c < K; ++c) node(0)[c] = x[c];
  }
  for (half /= 2; half > 0; half /= 2) {
    __syncthreads();
    for (index_t j = half * (2 * worker + 1); j < tiles; j += 2 * half * workers) {
      Side x[3 * K];
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) {
        x[c] = node(j - half)[c];
        x[2 * K + c] = node(j + half < tiles ? j + half : 0)[c];
      }
      params.system.recover(prepare(j), slot(j).node, x);
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) node(j)[c] = x[K + c];
    }
  }
}

template <class T>
struct pivoting_params {
  banded_problem<T> problem;
  T* pool;
  index_t workers;
  T* shared_factors;   ///< null if each line has its own matrix
  const bool* unsafe;  ///< null if every line is to be solved
  unsigned long long* singular;
};

template <class T, int K, bool Periodic>
__global__ void banded_pivoting_kernel(const __grid_constant__ pivoting_params<T> params) {
  const index_t worker = index_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (worker >= params.workers) return;
  const bool factored = params.shared_factors != nullptr;
  const spaced<T> work{params.pool + worker, params.workers};
  const spaced<T> factors = factored ? spaced<T>{params.shared_factors, 1}
                                     : spaced<T>{&work[params.problem.length], params.workers};
  const pivoted_line<T, K, Periodic> method(params.problem, factors, work);
  for (index_t line = worker; line < params.problem.lines; line += params.workers) {
    if (params.unsafe != nullptr && !params.unsafe[line]) continue;
    if (!method.run(params.problem.place_of(line), factored)) {
      atomicMin(params.singular,
                static_cast<unsigned long long>(params.problem.numbering.in_c_order(line)));
    }
  }
}

}  // namespace gridwright::detail::banded
