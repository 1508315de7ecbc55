// The scan of one long line, in which a block seldom waits for its neighbours.
//
// The tiles' totals form a fixed tree, as in scan_gpu.cu. But a block adds up one tile, and scans
// another that lies some way behind. So the totals that it needs are there already, and the tile
// that it scans is still in the second-level cache.
#include "algorithms/early_launch.cuh"
#include "algorithms/published_sum.cuh"
#include "algorithms/scan.hpp"
#include "gridwright/detail/block.cuh"

namespace gridwright::detail::algorithms {
namespace {

/// Also the number of a node's children.
constexpr int line_threads = 256;
constexpr int line_blocks_per_sm = 4;
constexpr int line_radix_bits = 8;
constexpr int line_levels = 4;
/// A warp holds so many rows of 16 bytes to a lane, so that it moves whole cache lines.
constexpr int line_rows = 4;
constexpr index_t line_tile_bytes = line_threads * line_rows * 16;
/// A shorter line has too few tiles for the waiting to matter.
constexpr index_t least_line_tiles = 64;

template <class Sum>
struct line_scan {
  const Sum* input;
  Sum* output;
  index_t length;
  unsigned tiles;
  unsigned lead;  ///< in tiles
  bool is_aligned;
  bool inclusive;
  published_sum<Sum>* levels[line_levels];
};

template <class Sum>
struct line_tile {
  static constexpr int pack = 16 / sizeof(Sum);

  struct alignas(16) row {
    Sum each[pack];
  };

  __device__ line_tile(const line_scan<Sum>& scan, unsigned number)
      : first(index_t{number} * (line_tile_bytes / sizeof(Sum)) +
              (threadIdx.x / warp_size * line_rows * warp_size + lane_index()) * pack),
        is_whole(scan.is_aligned && number + 1 < scan.tiles) {}

  /// Elements past the end are 0. After its last use, the cache may drop the tile first.
  template <bool IsLastUse>
  __device__ void load(const line_scan<Sum>& scan) {
#pragma unroll
    for (int r = 0; r < line_rows; ++r) {
      const index_t at = first + r * warp_size * pack;
      if (is_whole) {
        const auto* from = reinterpret_cast<const uint4*>(scan.input + at);
        rows[r] = bits_as<row>(IsLastUse ? __ldcs(from) : __ldcg(from));
        continue;
      }
#pragma unroll
      for (int i = 0; i < pack; ++i)
        rows[r].each[i] = at + i < scan.length ? scan.input[at + i] : 0;
    }
  }

  __device__ void store(const line_scan<Sum>& scan) const {
#pragma unroll
    for (int r = 0; r < line_rows; ++r) {
      const index_t at = first + r * warp_size * pack;
      if (is_whole) {
        __stcs(reinterpret_cast<uint4*>(scan.output + at), bits_as<uint4>(rows[r]));
        continue;
      }
#pragma unroll
      for (int i = 0; i < pack; ++i) {
        if (at + i < scan.length) scan.output[at + i] = rows[r].each[i];
      }
    }
  }

  __device__ Sum total_of(int r) const {
    Sum total = rows[r].each[0];
#pragma unroll
    for (int i = 1; i < pack; ++i) total += rows[r].each[i];
    return total;
  }

  index_t first;
  bool is_whole;
  row rows[line_rows];
};

/// A thread's share of the nodes on one level that come before `node` under its parent.
template <class Sum>
__device__ __forceinline__ Sum earlier_sibling(published_sum<Sum>* level, unsigned node) {
  const unsigned place = node % line_threads;
  return threadIdx.x < place ? level[node - place + threadIdx.x].await() : Sum{};
}

template <class Sum>
__device__ __forceinline__ void scan_tile_behind(const line_scan<Sum>& scan, unsigned number,
                                                 line_tile<Sum>& tile) {
  __shared__ Sum of_warps[2][line_threads / warp_size];
  Sum earlier = 0;
#pragma unroll
  for (int level = line_levels - 1; level >= 0; --level) {
    earlier += earlier_sibling(scan.levels[level], number >> level * line_radix_bits);
  }
  // The output may be the input, so the tile must have been added up before it is written.
  if (threadIdx.x == line_threads - 1) scan.levels[0][number].await();
  earlier = warp_reduce(earlier, add_values{});
  Sum before_row[line_rows], in_warp = 0;
#pragma unroll
  for (int r = 0; r < line_rows; ++r) {
    const Sum running = warp_inclusive_sum(tile.total_of(r));
    const Sum before = __shfl_up_sync(whole_warp, running, 1);
    before_row[r] = in_warp + (lane_index() > 0 ? before : 0);
    in_warp += __shfl_sync(whole_warp, running, warp_size - 1);
  }
  const int warp = threadIdx.x / warp_size;
  if (lane_index() == 0) of_warps[0][warp] = earlier, of_warps[1][warp] = in_warp;
  __syncthreads();
  Sum before_tile = 0, before_warp = 0;
#pragma unroll
  for (int other = 0; other < line_threads / warp_size; ++other) {
    before_tile += of_warps[0][other];
    before_warp += other < warp ? of_warps[1][other] : 0;
  }
#pragma unroll
  for (int r = 0; r < line_rows; ++r) {
    Sum running = before_warp + before_row[r];
#pragma unroll
    for (Sum& value : tile.rows[r].each) {
      const Sum next = running + value;
      value = before_tile + (scan.inclusive ? next : running);
      running = next;
    }
  }
  tile.store(scan);
}

/// Blocks start in order, and each awaits only what earlier ones publish.
template <class Sum>
__global__ void __launch_bounds__(line_threads, line_blocks_per_sm)
    line_scan_kernel(const __grid_constant__ line_scan<Sum> scan) {
  const unsigned number = blockIdx.x;
  const bool adds = number < scan.tiles, scans = number >= scan.lead;
  line_tile<Sum> ahead(scan, number), behind(scan, number - scan.lead);
  await_earlier_kernels();
  if (adds) ahead.template load<false>(scan);
  if (scans) behind.template load<true>(scan);
  Sum total = 0;
  if (adds) {
#pragma unroll
    for (int r = 0; r < line_rows; ++r) total += ahead.total_of(r);
    total = block_reduce(total, add_values{});
    if (threadIdx.x == 0) scan.levels[0][number].publish(total);
  }
  // The last child of a node publishes it.
  for (unsigned level = 1, node = number;
       adds && level < line_levels && (node + 1) % line_threads == 0; ++level) {
    total += block_reduce(earlier_sibling(scan.levels[level - 1], node), add_values{});
    node /= line_threads;
    if (threadIdx.x == 0) scan.levels[level][node].publish(total);
  }
  if (scans) scan_tile_behind(scan, number - scan.lead, behind);
}

template <class Sum>
bool launch_line_scan(call_context& work, const scan_task& task) {
  const index_t tiles = ceil_div<index_t>(task.rows * sizeof(Sum), line_tile_bytes);
  if (tiles < least_line_tiles || task.groups * task.columns > 1) return false;
  for (const scan_array* array : {&task.input, &task.output}) {
    if (!is_stored_as<Sum>(array->type) || !task.has_even_rows || array->row_step != 1)
      return false;
  }
  // As many tiles as the GPU holds at once. On an H200, twice that is as fast. With 0.4 times as
  // many, blocks wait, and with four times the tiles leave the cache; either costs a third more.
  const index_t lead =
      min<index_t>(tiles, line_blocks_per_sm * limits_of(work.where().device()).sm_count);
  const launch_shape size = early_launch(work, tiles + lead, line_threads);
  const auto addresses = reinterpret_cast<std::uintptr_t>(task.input.data) |
                         reinterpret_cast<std::uintptr_t>(task.output.data);
  line_scan<Sum> scan{static_cast<const Sum*>(task.input.data),
                      static_cast<Sum*>(task.output.data),
                      task.rows,
                      static_cast<unsigned>(tiles),
                      static_cast<unsigned>(lead),
                      addresses % 16 == 0,
                      task.inclusive,
                      {work.allocate_zeroed<published_sum<Sum>>(tiles + tiles / 128)}};
  for (int level = 1; level < line_levels; ++level) {
    scan.levels[level] = scan.levels[level - 1] + (tiles >> (level - 1) * line_radix_bits);
  }
  launch(work.where(), line_scan_kernel<Sum>, size, scan);
  return true;
}

}  // namespace

bool scan_long_line_on_gpu(call_context& work, const scan_task& task) {
  bool is_done = false;
  with_sum_type(task.output.type,
                [&](auto sum) { is_done = launch_line_scan<decltype(sum)>(work, task); });
  return is_done;
}

}  // namespace gridwright::detail::algorithms
