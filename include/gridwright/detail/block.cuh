// Parts of kernels in which a block works together, and a kernel for independent items.
#pragma once

#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/host_device.hpp"

namespace gridwright::detail {

inline constexpr unsigned whole_warp = 0xffffffff;

__device__ __forceinline__ int lane_index() { return threadIdx.x % warp_size; }

/// Lane 0 gets the reduction of the first `lanes` lanes' values, in a fixed order.
template <class T, class Op, class... Lanes>
__device__ __forceinline__ T warp_reduce(T value, const Op& op, Lanes... lanes) {
  // A whole warp works by shuffles, so CUB's storage is empty and need not be shared.
  typename cub::WarpReduce<T>::TempStorage unused;
  return cub::WarpReduce<T>(unused).Reduce(value, op, lanes...);
}

// CUB's block primitives need the block's size at compile time. These kernels choose it from the
// length of a line, so they join the warps' results themselves.

/// Thread 0 gets the reduction of all threads' values, in a fixed order.
template <class T, class Op>
__device__ __forceinline__ T block_reduce(T value, const Op& op) {
  __shared__ alignas(T) unsigned char memory[warp_size * sizeof(T)];
  T* of_warps = reinterpret_cast<T*>(memory);
  const int warps = blockDim.x / warp_size;
  value = warp_reduce(value, op);
  if (warps == 1) return value;
  __syncthreads();
  if (lane_index() == 0) of_warps[threadIdx.x / warp_size] = value;
  __syncthreads();
  if (threadIdx.x >= warp_size) return value;
  return warp_reduce(of_warps[min(lane_index(), warps - 1)], op, warps);
}

struct add_values {
  template <class T>
  GRIDWRIGHT_INLINE T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

/// The sum over this lane and those before it.
template <class T>
__device__ __forceinline__ T warp_inclusive_sum(T value) {
  typename cub::WarpScan<T>::TempStorage unused;
  cub::WarpScan<T>(unused).InclusiveSum(value, value);
  return value;
}

template <class T>
struct block_sums {
  T before;  ///< over the threads before this one
  T total;
};

/// `of_warps` is shared memory for `warp_size` values. Calls may follow one another on it.
template <class T>
__device__ __forceinline__ block_sums<T> block_scan(T value, T* of_warps) {
  const int warp = threadIdx.x / warp_size;
  const int warps = blockDim.x / warp_size;
  const T running = warp_inclusive_sum(value);
  __syncthreads();
  if (lane_index() == warp_size - 1) of_warps[warp] = running;
  __syncthreads();
  const T to_warp = warp_inclusive_sum(lane_index() < warps ? of_warps[lane_index()] : T{});
  const T in_warp = __shfl_up_sync(whole_warp, running, 1);
  const T earlier_warps = __shfl_sync(whole_warp, to_warp, max(warp - 1, 0));
  return {(warp > 0 ? earlier_warps : T{}) + (lane_index() > 0 ? in_warp : T{}),
          __shfl_sync(whole_warp, to_warp, warps - 1)};
}

/// A launch of a block per piece of work. The kernel starts with `await_earlier_kernels`, and
/// loops in steps of the grid.
inline launch_shape block_per_piece(index_t pieces, int threads, std::size_t shared_bytes = 0) {
  return {.blocks = clamp<index_t>(pieces, 1, 1 << 24),
          .threads = threads,
          .shared_bytes = shared_bytes,
          .starts_early = true};
}

inline constexpr int for_each_threads = 256;

template <class Visit>
__global__ void __launch_bounds__(for_each_threads)
    for_each_kernel(const __grid_constant__ Visit visit, index_t count) {
  await_earlier_kernels();
  const index_t step = index_t{gridDim.x} * for_each_threads;
  for (index_t i = index_t{blockIdx.x} * for_each_threads + threadIdx.x; i < count; i += step) {
    visit(i);
  }
}

template <class Visit>
void for_each_on_gpu(const executor& where, index_t count, const Visit& visit) {
  if (count == 0) return;
  const index_t tiles = min<index_t>(ceil_div<index_t>(count, for_each_threads), 1 << 15);
  launch(where, for_each_kernel<Visit>, block_per_piece(tiles, for_each_threads), visit, count);
}

}  // namespace gridwright::detail
