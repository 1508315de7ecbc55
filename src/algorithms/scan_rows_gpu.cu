// The scan of many packed lines, in which no warp waits for another.
//
// A warp takes some whole lines as one stretch of memory, and carries a sum along it that starts
// again with each line. Its packs are cut at fixed places of the whole array, so that they are
// aligned whatever the length of a line.
#include "algorithms/early_launch.cuh"
#include "algorithms/scan_items.cuh"
#include "core/divisor.hpp"
#include "gridwright/detail/block.cuh"

namespace gridwright::detail::algorithms {
namespace {

constexpr int stretch_threads = 64;
/// A lane has so many packs in flight.
constexpr int stretch_packs = 4;
/// Fewer warps than this cannot keep memory busy.
constexpr index_t least_stretches = 1024;
/// Of output. Longer stretches of short lines were slower: by a fifth at four times this.
constexpr index_t stretch_bytes = 4096;

struct stretch_scan {
  const char* input;
  void* output;
  number_type input_type;
  index_t size;
  int stretch;
  divisor line;
  unsigned line_starts;  ///< a bit for each multiple of a line's length
  bool is_aligned;
  bool inclusive;
};

template <class T, int Count>
struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) scan_pack {
  T each[Count];
};

/// Scans a pack from each lane. A bit of `starts` is set for each item that begins a line.
template <int Count, class Sum>
__device__ __forceinline__ void scan_packs(Sum* values, unsigned starts, bool inclusive,
                                           Sum& carried) {
  Sum running = 0;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if ((starts >> i & 1) != 0) running = 0;
    const Sum next = running + values[i];
    values[i] = inclusive ? next : running;
    running = next;
  }
  const int lane = lane_index();
  const unsigned lanes = __ballot_sync(whole_warp, starts != 0) << (warp_size - 1 - lane);
  const int since_start = min(__clz(static_cast<int>(lanes)), lane);
#pragma unroll
  for (int apart = 1; apart < warp_size; apart *= 2) {
    const Sum earlier = __shfl_up_sync(whole_warp, running, apart);
    if (apart <= since_start) running += earlier;
  }
  if (lanes == 0) running += carried;
  Sum before = __shfl_up_sync(whole_warp, running, 1);
  if (lane == 0) before = carried;
  carried = __shfl_sync(whole_warp, running, warp_size - 1);
  const unsigned continuing = ~starts & (starts - 1);
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if ((continuing >> i & 1) != 0) values[i] += before;
  }
}

template <class Sum, class Stored>
__global__ void __launch_bounds__(stretch_threads)
    stretch_scan_kernel(const __grid_constant__ stretch_scan scan) {
  constexpr int pack = 16 / sizeof(Stored), row = warp_size * pack, batch = stretch_packs * row;
  const index_t start =
      (index_t{blockIdx.x} * stretch_threads + threadIdx.x) / warp_size * scan.stretch;
  if (start >= scan.size) return;
  // Places count from the start of the stretch's first pack.
  const int begin = static_cast<int>(start % pack);
  const int end = begin + static_cast<int>(min<index_t>(scan.stretch, scan.size - start));
  const char* const input = scan.input + (start - begin) * scan.input_type.size;
  Stored* const output = static_cast<Stored*>(scan.output) + (start - begin);
  const auto is_whole = [&](int at) { return scan.is_aligned && at >= begin && at + pack <= end; };
  await_earlier_kernels();

  Sum carried = 0;
#pragma unroll 1
  for (int first = 0; first < end; first += batch) {
    const int own = first + lane_index() * pack;
    if (const int ahead = first + batch + lane_index() * (batch / warp_size); ahead < end)
      prefetch_to_l2(input + index_t{ahead} * scan.input_type.size);
    Sum values[stretch_packs * pack];
    load_as_sums(scan.input_type, values, [&](auto word, auto& bits) {
      using words = scan_pack<decltype(word), pack>;
      const auto* from = reinterpret_cast<const decltype(word)*>(input) + own;
      words loaded[stretch_packs] = {};
#pragma unroll
      for (int p = 0; p < stretch_packs; ++p) {
        if (is_whole(own + p * row)) loaded[p] = *reinterpret_cast<const words*>(from + p * row);
      }
#pragma unroll
      for (int p = 0; p < stretch_packs; ++p) {
#pragma unroll
        for (int i = 0; i < pack; ++i) bits[p * pack + i] = loaded[p].each[i];
        if (is_whole(own + p * row) || own + p * row >= end) continue;
#pragma unroll
        for (int i = 0; i < pack; ++i) {
          const int at = own + p * row + i;
          if (at >= begin && at < end) bits[p * pack + i] = from[p * row + i];
        }
      }
    });
#pragma unroll
    for (int p = 0; p < stretch_packs; ++p) {
      const int at = own + p * row;
      // A multiple of a line's length keeps the number from being negative.
      unsigned past = at - begin + pack * scan.line.value - 1;
      const unsigned to_start = scan.line.value - 1 - scan.line.split(past);
      const unsigned starts =
          to_start < pack ? scan.line_starts << to_start & ((1U << pack) - 1) : 0;
      scan_packs<pack>(values + p * pack, starts, scan.inclusive, carried);
      scan_pack<Stored, pack> sums;
#pragma unroll
      for (int i = 0; i < pack; ++i) sums.each[i] = static_cast<Stored>(values[p * pack + i]);
      if (is_whole(at)) {
        *reinterpret_cast<uint4*>(output + at) = bits_as<uint4>(sums);
      } else if (at < end) {
#pragma unroll
        for (int i = 0; i < pack; ++i) {
          if (at + i >= begin && at + i < end) output[at + i] = sums.each[i];
        }
      }
    }
  }
}

}  // namespace

bool scan_packed_lines_on_gpu(call_context& work, const scan_task& task) {
  const number_type type = task.output.type;
  constexpr index_t longest = 1 << 26;
  if (task.columns > 1 || !task.input.layout.is_packed() || !task.output.layout.is_packed() ||
      task.rows > longest || (type.size < 4 && !type.is_half())) {
    return false;
  }
  const index_t lines = max<index_t>(stretch_bytes / type.size / task.rows, 1);
  if (task.rows * type.size > stretch_bytes && task.groups < least_stretches) return false;
  const auto addresses = reinterpret_cast<std::uintptr_t>(task.input.data) |
                         reinterpret_cast<std::uintptr_t>(task.output.data);
  stretch_scan scan{static_cast<const char*>(task.input.data),
                    task.output.data,
                    task.input.type,
                    task.groups * task.rows,
                    static_cast<int>(lines * task.rows),
                    divisor(static_cast<unsigned>(task.rows)),
                    0,
                    addresses % 16 == 0,
                    task.inclusive};
  for (index_t at = 0; at < warp_size; at += task.rows) scan.line_starts |= 1U << at;
  const auto kernel = type == type_of<float16>()    ? stretch_scan_kernel<float, float16>
                      : type == type_of<bfloat16>() ? stretch_scan_kernel<float, bfloat16>
                      : type == type_of<float>()    ? stretch_scan_kernel<float, float>
                      : type == type_of<double>()   ? stretch_scan_kernel<double, double>
                      : type.size == 4 ? stretch_scan_kernel<std::uint32_t, std::uint32_t>
                                       : stretch_scan_kernel<std::uint64_t, std::uint64_t>;
  launch(work.where(), kernel,
         early_launch(work, ceil_div(task.groups, lines * (stretch_threads / warp_size)),
                      stretch_threads),
         scan);
  return true;
}

}  // namespace gridwright::detail::algorithms
