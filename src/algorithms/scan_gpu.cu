// CUB scans in one pass, but adds in an order that timing decides, so it serves integers alone.
// Other scans take two passes: sum each part of a line, then scan it from the sum of the parts
// before. That is two reads and a write, and the order of addition depends on the shape alone.
#include <cub/device/device_scan.cuh>

#include "algorithms/scan.hpp"
#include "gridwright/detail/reduction.hpp"

namespace gridwright::detail::algorithms {
namespace {

template <class Sum>
struct alignas(16) sum_pack {
  static constexpr int size = 16 / sizeof(Sum);

  Sum each[size];
};

template <class Sum>
__device__ __forceinline__ void store_sum(const flat_numbers& output, index_t offset, Sum value) {
  if constexpr (std::same_as<Sum, std::uint32_t>) {
    output.set_bits_at_offset(offset, value);
  } else if constexpr (std::same_as<Sum, float>) {
    output.set_bits_at_offset(offset, bits_of_real(output.type, value));
  } else {
    static_cast<Sum*>(output.data)[offset] = value;
  }
}

/// The address of a whole pack of Sums, if it can be moved at once.
template <class Sum>
__device__ __forceinline__ sum_pack<Sum>* whole_pack(const flat_numbers& array, index_t first,
                                                     index_t end) {
  Sum* address = static_cast<Sum*>(array.data) + first;
  const bool fits = array.type.size == sizeof(Sum) &&
                    array.type.is_floating() == std::floating_point<Sum> &&
                    array.layout.is_packed() && first + sum_pack<Sum>::size <= end &&
                    reinterpret_cast<std::uintptr_t>(address) % 16 == 0;
  return fits ? reinterpret_cast<sum_pack<Sum>*>(address) : nullptr;
}

/// A warp holds a run of four rows of packs, so that its loads and stores are whole lines.
template <class Sum>
struct scan_tile {
  static constexpr int pack = sum_pack<Sum>::size;
  static constexpr int rows = 4;
  static constexpr int row_length = warp_size * pack;

  __device__ static int length() { return blockDim.x * rows * pack; }

  __device__ scan_tile(const flat_numbers& input, index_t begin, index_t its_end)
      : first(begin + threadIdx.x / warp_size * rows * row_length + lane_index() * pack),
        end(its_end) {
    if (const auto* last = whole_pack<Sum>(input, first + (rows - 1) * row_length, end)) {
#pragma unroll
      for (int row = 0; row < rows; ++row) packs[row] = last[(row + 1 - rows) * warp_size];
      return;
    }
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const index_t start = first + row * row_length;
      flat_cursor at(input.layout, start < end ? start : 0);
      std::uint64_t bits[pack];
#pragma unroll
      for (int i = 0; i < pack; ++i, at.advance(input.layout)) {
        bits[i] = start + i < end ? input.bits_at_offset(at.offset) : 0;
      }
#pragma unroll
      for (int i = 0; i < pack; ++i) packs[row].each[i] = value_of_bits<Sum>(input.type, bits[i]);
    }
  }

  __device__ Sum total_of(int row) const {
    Sum total = packs[row].each[0];
#pragma unroll
    for (int i = 1; i < pack; ++i) total += packs[row].each[i];
    return total;
  }

  __device__ void store(const flat_numbers& output) const {
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const index_t start = first + row * row_length;
      if (auto* whole = whole_pack<Sum>(output, start, end)) {
        *whole = packs[row];
      } else if (start < end) {
        flat_cursor at(output.layout, start);
#pragma unroll
        for (int i = 0; i < pack; ++i, at.advance(output.layout)) {
          if (start + i < end) store_sum(output, at.offset, packs[row].each[i]);
        }
      }
    }
  }

  index_t first;
  index_t end;
  sum_pack<Sum> packs[rows];
};

template <class Sum>
__global__ void __launch_bounds__(reduce_threads)
    part_sums_kernel(const __grid_constant__ flat_numbers input, const line_parts cut, Sum* sums) {
  await_earlier_kernels();
  for (index_t which = blockIdx.x; which < cut.pieces(); which += gridDim.x) {
    const auto piece = cut[which];
    Sum total = 0;
    for (index_t begin = piece.begin; begin < piece.end; begin += scan_tile<Sum>::length()) {
      const scan_tile<Sum> tile(input, begin, piece.end);
      total += (tile.total_of(0) + tile.total_of(1)) + (tile.total_of(2) + tile.total_of(3));
    }
    total = block_reduce(total, add_values{});
    if (threadIdx.x == 0) sums[which] = total;
  }
}

template <class Sum>
__global__ void __launch_bounds__(reduce_threads)
    scan_parts_kernel(const __grid_constant__ scan_task task, const line_parts cut,
                      const Sum* sums) {
  __shared__ Sum of_warps[warp_size];
  await_earlier_kernels();
  // Backwards, as the end of the input is still in the cache.
  for (index_t which = cut.pieces() - 1 - blockIdx.x; which >= 0; which -= gridDim.x) {
    const auto piece = cut[which];
    Sum earlier = 0;
    for (index_t part = threadIdx.x; part < piece.part; part += blockDim.x) {
      earlier += sums[piece.line * cut.parts + part];
    }
    if (piece.part > 0) earlier = block_scan(earlier, of_warps).total;
    Sum carried = 0;
    for (index_t begin = piece.begin; begin < piece.end; begin += scan_tile<Sum>::length()) {
      scan_tile<Sum> tile(task.input, begin, piece.end);
      Sum in_warp[tile.rows];
      Sum warp_total = 0;
#pragma unroll
      for (int row = 0; row < tile.rows; ++row) {
        const Sum running = warp_inclusive_sum(tile.total_of(row));
        const Sum before = __shfl_up_sync(whole_warp, running, 1);
        in_warp[row] = warp_total + (lane_index() > 0 ? before : 0);
        warp_total += __shfl_sync(whole_warp, running, warp_size - 1);
      }
      const auto block = block_scan(lane_index() == warp_size - 1 ? warp_total : 0, of_warps);
#pragma unroll
      for (int row = 0; row < tile.rows; ++row) {
        Sum running = carried + (block.before + in_warp[row]);
#pragma unroll
        for (Sum& value : tile.packs[row].each) {
          const Sum next = running + value;
          value = earlier + (task.inclusive ? next : running);
          running = next;
        }
      }
      carried += block.total;
      tile.store(task.output);
    }
  }
}

/// A thread for each line, for many that are short or lie side by side.
template <class Sum>
struct scan_across_lines {
  __device__ void operator()(index_t line) const {
    constexpr int batch = 16;
    const index_t length = task.lines.length;
    const index_t from = task.input.layout.offset(line * length);
    const index_t to = task.output.layout.offset(line * length);
    Sum running = 0;
    for (index_t first = 0; first < length; first += batch) {
      std::uint64_t bits[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (first + i >= length) break;
        bits[i] = task.input.bits_at_offset(from + (first + i) * task.input.layout.step);
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (first + i >= length) break;
        const Sum next = running + value_of_bits<Sum>(task.input.type, bits[i]);
        store_sum(task.output, to + (first + i) * task.output.layout.step,
                  task.inclusive ? next : running);
        running = next;
      }
    }
  }

  scan_task task;
};

/// CUB's scan takes its count as an int before CUB 2.7, which came with CUDA 12.8. Its tiles must
/// not count past that either.
constexpr index_t longest_cub_scan = CUB_VERSION >= 200700 ? INT64_MAX : INT32_MAX - (1 << 16);

template <class Sum>
void scan_with_cub(call_context& work, const scan_task& task) {
  const device_scope scope(work.where().device());
  const auto* from = static_cast<const Sum*>(task.input.data);
  auto* to = static_cast<Sum*>(task.output.data);
  const index_t count = task.lines.length;
  const stream_t stream = work.where().stream();
  std::size_t bytes = 0;
  const auto run = [&](void* memory) {
    check_cuda(task.inclusive
                   ? cub::DeviceScan::InclusiveSum(memory, bytes, from, to, count, stream)
                   : cub::DeviceScan::ExclusiveSum(memory, bytes, from, to, count, stream),
               "scanning");
  };
  run(nullptr);
  run(work.allocate<char>(bytes));
}

template <class Sum>
void scan_lines(call_context& work, const scan_task& task) {
  const line_set& lines = task.lines;
  const auto is_plain = [](const flat_numbers& array) {
    return array.type.size == sizeof(Sum) && array.layout.is_packed();
  };
  if constexpr (std::integral<Sum>) {
    if (lines.count == 1 && lines.length <= longest_cub_scan && is_plain(task.input) &&
        is_plain(task.output)) {
      return scan_with_cub<Sum>(work, task);
    }
  }
  if (lines.count > 1 &&
      (lines.length < 32 || (task.input.layout.step != 1 && lines.count >= 1024))) {
    return for_each_on_gpu(work.where(), lines.count, scan_across_lines<Sum>{task});
  }
  const line_parts cut(lines, 8192, 16 * reduce_threads);
  const launch_shape size =
      block_per_piece(cut.pieces(), threads_covering(lines.length, 16, reduce_threads));
  Sum* sums = work.allocate<Sum>(cut.parts > 1 ? cut.pieces() : 0);
  if (cut.parts > 1) launch(work.where(), part_sums_kernel<Sum>, size, task.input, cut, sums);
  launch(work.where(), scan_parts_kernel<Sum>, size, task, cut, sums);
}

}  // namespace

void scan_on_gpu(call_context& work, const scan_task& task) {
  with_sum_type(task.output.type, [&](auto sum) { scan_lines<decltype(sum)>(work, task); });
}

}  // namespace gridwright::detail::algorithms
