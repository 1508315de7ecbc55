// Weights of any footprint on the GPU. The taps are cut into runs whose halos fit in shared memory.
// A block stages its tile for one run after another, and keeps its sums in registers.
#include <cuda_pipeline.h>

#include <algorithm>
#include <limits>

#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/scratch.hpp"
#include "stencil/taps.hpp"

namespace gridwright::detail::stencil {
namespace {

constexpr int threads = 256;
constexpr int outputs_per_thread = 8;
constexpr int tile_bits = 11;
constexpr int most_staged_bytes = 47 * 1024;
static_assert(1 << tile_bits == threads * outputs_per_thread);

/// A tile is 2^bits long on each axis.
struct tile_shape {
  int bits[3];
};

/// Taps [first, last), and the box that they read, from the tile's first output.
struct tap_run {
  [[nodiscard]] GRIDWRIGHT_INLINE index_t cells() const {
    return index_t{extent[0]} * extent[1] * extent[2];
  }

  int first;
  int last;
  int start[3];
  int extent[3];
};

template <class T>
struct alignas(2 * sizeof(T)) staged_tap {
  T weight;
  int cell;
};

template <class T>
struct tiled_taps {
  field<T> input;
  strided<T> output;
  box region;
  halo reach;
  tile_shape tile;
  index_t first_column;
  unsigned tiles[3];
  const tap_run* runs;
  int run_count;
  const staged_tap<T>* taps;
};

/// Stages a cell beyond the array, or beyond all that the region's outputs read.
template <class T>
__device__ __noinline__ void stage_outside(const tiled_taps<T>& params, T* to, index_t plane,
                                           index_t row, index_t column) {
  const auto resolve = [&params](int axis, index_t at) {
    return params.input.rule[axis].resolve(
        clamp(at, params.region.begin[axis] - params.reach.below[axis],
              params.region.end[axis] - 1 + params.reach.above[axis]));
  };
  const ghost<T> z = resolve(0, plane);
  const ghost<T> y = resolve(1, row);
  const ghost<T> x = resolve(2, column);
  const T* from = params.input.at(z.source, y.source, x.source);
  if (z.is_copy() && y.is_copy() && x.is_copy()) {
    __pipeline_memcpy_async(to, from, sizeof(T));
  } else {
    *to = x.after(y)(z(*from));
  }
}

template <class T>
__device__ __forceinline__ void stage_box(const tiled_taps<T>& params, const index_t (&tile)[3],
                                          const tap_run& run) {
  index_t corner[3];
  int inner_first[3];
  unsigned inner_count[3];
  GRIDWRIGHT_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    corner[axis] = tile[axis] + run.start[axis];
    const auto local = [&](index_t at) {
      return static_cast<int>(clamp<index_t>(at - corner[axis], 0, run.extent[axis]));
    };
    inner_first[axis] =
        local(max<index_t>(params.region.begin[axis] - params.reach.below[axis], 0));
    inner_count[axis] = local(min(params.region.end[axis] + params.reach.above[axis],
                                  params.input.rule[axis].size)) -
                        inner_first[axis];
  }
  const strided<const T> from{
      params.input.at(corner[0], corner[1], corner[2]),
      {params.input.stride[0], params.input.stride[1], params.input.stride[2]}};
  // Below 2^16, a quotient is the high word of a product with the rounded-up reciprocal.
  const unsigned per_row = ~0U / run.extent[2] + 1;
  const unsigned per_plane = ~0U / (run.extent[1] * run.extent[2]) + 1;
  const auto cells = static_cast<unsigned>(run.cells());
  for (unsigned cell = threadIdx.x; cell < cells; cell += threads) {
    const unsigned z = __umulhi(cell, per_plane);
    const unsigned line = __umulhi(cell, per_row);
    const unsigned y = line - z * run.extent[1];
    const unsigned x = cell - line * run.extent[2];
    T* to = shared_memory<T>() + cell;
    if (z - inner_first[0] < inner_count[0] && y - inner_first[1] < inner_count[1] &&
        x - inner_first[2] < inner_count[2]) {
      __pipeline_memcpy_async(to, from.at(z, y, x), sizeof(T));
    } else {
      stage_outside(params, to, corner[0] + z, corner[1] + y, corner[2] + x);
    }
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

template <class T>
__global__ void __launch_bounds__(threads, 4)
    taps_kernel(const __grid_constant__ tiled_taps<T> params) {
  const int(&bits)[3] = params.tile.bits;
  const unsigned line = blockIdx.x / params.tiles[2];
  const index_t tile[3] = {
      params.region.begin[0] + (index_t{line / params.tiles[1]} << bits[0]),
      params.region.begin[1] + (index_t{line % params.tiles[1]} << bits[1]),
      params.first_column + (index_t{blockIdx.x % params.tiles[2]} << bits[2])};
  const auto place = [&bits](int k) {
    const int at = k * threads + threadIdx.x;
    return int3{at & ((1 << bits[2]) - 1), (at >> bits[2]) & ((1 << bits[1]) - 1),
                at >> (bits[2] + bits[1])};
  };

  T sums[outputs_per_thread] = {};
  for (int number = 0; number < params.run_count; ++number) {
    const tap_run run = params.runs[number];
    if (number > 0) __syncthreads();
    stage_box(params, tile, run);
    __syncthreads();
    const T* own[outputs_per_thread];
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < outputs_per_thread; ++k) {
      const int3 at = place(k);
      own[k] = shared_memory<T>() + (at.z * run.extent[1] + at.y) * run.extent[2] + at.x;
    }
#pragma unroll 2
    for (int t = run.first; t < run.last; ++t) {
      const staged_tap<T> each = params.taps[t];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < outputs_per_thread; ++k) {
        sums[k] = fma(each.weight, own[k][each.cell], sums[k]);
      }
    }
  }

  GRIDWRIGHT_UNROLL
  for (int k = 0; k < outputs_per_thread; ++k) {
    const int3 at = place(k);
    const index_t z = tile[0] + at.z;
    const index_t y = tile[1] + at.y;
    const index_t x = tile[2] + at.x;
    if (z < params.region.end[0] && y < params.region.end[1] && x >= params.region.begin[2] &&
        x < params.region.end[2]) {
      *params.output.at(z, y, x) = sums[k];
    }
  }
}

template <class T>
std::vector<tap_run> cut_into_runs(const tap_list<T>& taps, const tile_shape& tile) {
  std::vector<tap_run> runs;
  for (int t = 0; t < std::ssize(taps); ++t) {
    tap_run alone{t, t + 1};
    tap_run joined = runs.empty() ? alone : runs.back();
    joined.last = t + 1;
    for (int axis = 0; axis < 3; ++axis) {
      alone.start[axis] = taps[t].offset[axis];
      alone.extent[axis] = 1 << tile.bits[axis];
      const int end = std::max(joined.start[axis] + joined.extent[axis],
                               alone.start[axis] + alone.extent[axis]);
      joined.start[axis] = std::min(joined.start[axis], alone.start[axis]);
      joined.extent[axis] = end - joined.start[axis];
    }
    if (!runs.empty() && joined.cells() * sizeof(T) <= most_staged_bytes) {
      runs.back() = joined;
    } else {
      runs.push_back(alone);
    }
  }
  return runs;
}

index_t tiles_along(index_t extent, int bits) { return ceil_div(extent, index_t{1} << bits); }

/// The tile shape that stages the fewest cells in all. Each staged row counts 64 bytes more, for
/// the cache lines that it only partly uses.
template <class T>
tile_shape choose_tile(const tap_list<T>& taps, const box& region) {
  tile_shape best{};
  double least = std::numeric_limits<double>::infinity();
  for (int x = tile_bits; x >= 2; --x) {
    for (int y = tile_bits - x; y >= 0; --y) {
      const tile_shape tile{{tile_bits - x - y, y, x}};
      double cost = 1 << tile_bits;
      for (const tap_run& run : cut_into_runs(taps, tile)) {
        cost += 1.0 * run.extent[0] * run.extent[1] * (run.extent[2] + 64 / sizeof(T));
      }
      for (int axis = 0; axis < 3; ++axis)
        cost *= tiles_along(region.extent(axis), tile.bits[axis]);
      if (cost < least) std::tie(best, least) = std::pair(tile, cost);
    }
  }
  return best;
}

}  // namespace

template <class T>
stencil_runner<T> any_taps_on_gpu(const executor& where, const tap_list<T>& taps,
                                  const box& region) {
  const tile_shape tile = choose_tile(taps, region);
  const std::vector<tap_run> runs = cut_into_runs(taps, tile);
  std::vector<staged_tap<T>> staged;
  std::size_t bytes = 0;
  for (const tap_run& run : runs) {
    bytes = std::max<std::size_t>(bytes, run.cells() * sizeof(T));
    for (int t = run.first; t < run.last; ++t) {
      int cell = 0;
      for (int axis = 0; axis < 3; ++axis) {
        cell = cell * run.extent[axis] + taps[t].offset[axis] - run.start[axis];
      }
      staged.push_back({taps[t].weight, cell});
    }
  }
  scratch<tap_run> device_runs;
  scratch<staged_tap<T>> device_taps;
  device_runs.assign(where, runs);
  device_taps.assign(where, staged);

  return [=](const stencil_problem<T>& problem) {
    const box& wanted = problem.region;
    const index_t first_column = wanted.begin[2] / warp_size * warp_size;
    const index_t tiles[3] = {tiles_along(wanted.extent(0), tile.bits[0]),
                              tiles_along(wanted.extent(1), tile.bits[1]),
                              tiles_along(wanted.end[2] - first_column, tile.bits[2])};
    const tiled_taps<T> params{problem.inputs[0],
                               problem.outputs[0],
                               wanted,
                               problem.reach,
                               tile,
                               first_column,
                               {unsigned(tiles[0]), unsigned(tiles[1]), unsigned(tiles[2])},
                               device_runs.data(),
                               static_cast<int>(device_runs.size()),
                               device_taps.data()};
    launch(problem.where, taps_kernel<T>, {tiles[0] * tiles[1] * tiles[2], threads, bytes}, params);
  };
}

template stencil_runner<float> any_taps_on_gpu(const executor&, const tap_list<float>&, const box&);
template stencil_runner<double> any_taps_on_gpu(const executor&, const tap_list<double>&,
                                                const box&);

}  // namespace gridwright::detail::stencil
