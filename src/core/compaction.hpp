// Stream compaction: lists, in order, the positions of a sequence that a selector flags. There are
// two kinds of flag, counted apart. One pass counts them, and a second scatters the positions.
//
// A selector has:
//   width                  how many positions it flags at once, at most 32
//   select(first, end)     the `flag_bits` of those from `first` on that precede `end`
//   scatter(line, position, is_second, before, total)
//                          writes out a flagged position of a line. It is told the flag's kind, and
//                          how many of each kind lie before it and in the whole line.
#pragma once

#include <bit>

#include "gridwright/detail/reduction.hpp"

namespace gridwright::detail {

struct flag_bits {
  unsigned first;
  unsigned second;
};

GRIDWRIGHT_INLINE int count_bits(unsigned bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return std::popcount(bits);
#endif
}

GRIDWRIGHT_INLINE int lowest_bit(unsigned bits) {
#ifdef __CUDA_ARCH__
  return __ffs(bits) - 1;
#else
  return std::countr_zero(bits);
#endif
}

struct flag_counts {
  GRIDWRIGHT_INLINE flag_counts operator+(const flag_counts& other) const {
    return {first + other.first, second + other.second};
  }

  GRIDWRIGHT_INLINE static flag_counts of(const flag_bits& flags) {
    return {count_bits(flags.first), count_bits(flags.second)};
  }

  index_t first;
  index_t second;
};

/// The flags in each piece of each line, in the call's memory.
struct piece_counts {
  line_parts cut;
  flag_counts* counts;
};

template <class Selector>
GRIDWRIGHT_INLINE void scatter_flagged(const Selector& selector, index_t line, index_t first,
                                       const flag_bits& flags, flag_counts& before,
                                       const flag_counts& total) {
  for (unsigned left = flags.first | flags.second; left != 0; left &= left - 1) {
    const int bit = lowest_bit(left);
    const bool second = ((flags.second >> bit) & 1) != 0;
    selector.scatter(line, first + bit, second, before, total);
    before = before + flag_counts{second ? 0 : 1, second ? 1 : 0};
  }
}

#ifdef __CUDACC__

template <class Selector>
__global__ void __launch_bounds__(reduce_threads)
    count_kernel(const __grid_constant__ Selector selector, const piece_counts counted) {
  await_earlier_kernels();
  for (index_t which = blockIdx.x; which < counted.cut.pieces(); which += gridDim.x) {
    const auto piece = counted.cut[which];
    flag_counts counts{};
    for (index_t first = piece.begin + threadIdx.x * Selector::width; first < piece.end;
         first += blockDim.x * Selector::width) {
      counts = counts + flag_counts::of(selector.select(first, piece.end));
    }
    counts = block_reduce(counts, add_values{});
    if (threadIdx.x == 0) counted.counts[which] = counts;
  }
}

template <class Selector>
__global__ void __launch_bounds__(reduce_threads)
    scatter_kernel(const __grid_constant__ Selector selector, const piece_counts counted) {
  struct standing {
    flag_counts before, total;
  };
  __shared__ standing at_start;
  __shared__ unsigned of_warps[warp_size];
  await_earlier_kernels();
  const line_parts& cut = counted.cut;
  for (index_t which = blockIdx.x; which < cut.pieces(); which += gridDim.x) {
    const auto piece = cut[which];
    standing mine{};
    for (index_t part = threadIdx.x; part < cut.parts; part += blockDim.x) {
      const flag_counts counts = counted.counts[piece.line * cut.parts + part];
      mine.total = mine.total + counts;
      if (part < piece.part) mine.before = mine.before + counts;
    }
    mine = block_reduce(mine, [](const standing& a, const standing& b) {
      return standing{a.before + b.before, a.total + b.total};
    });
    if (threadIdx.x == 0) at_start = mine;
    __syncthreads();
    mine = at_start;
    for (index_t tile = piece.begin; tile < piece.end; tile += blockDim.x * Selector::width) {
      const index_t first = tile + threadIdx.x * Selector::width;
      const flag_bits flags = first < piece.end ? selector.select(first, piece.end) : flag_bits{};
      // A tile's two counts fit in the halves of one word.
      const auto sums =
          block_scan<unsigned>(count_bits(flags.first) | count_bits(flags.second) << 16, of_warps);
      flag_counts before = mine.before + flag_counts{sums.before & 0xffff, sums.before >> 16};
      scatter_flagged(selector, piece.line, first - piece.line * cut.length, flags, before,
                      mine.total);
      mine.before = mine.before + flag_counts{sums.total & 0xffff, sums.total >> 16};
    }
    __syncthreads();
  }
}

inline launch_shape compaction_launch(const line_parts& cut) {
  return block_per_piece(cut.pieces(), threads_covering(cut.length, 16, reduce_threads));
}

#endif

/// Calls `body(which)` for each piece, on the CPU's threads.
template <class Body>
void for_each_piece(const call_context& work, const line_parts& cut, const Body& body) {
  const auto threads = clamp<index_t>(cut.pieces(), 1, work.threads_for(cut.size()));
  parallel_for(static_cast<int>(threads), cut.pieces(), [&](int, index_t first, index_t last) {
    for (index_t which = first; which < last; ++which) body(which);
  });
}

template <class Selector>
piece_counts count_selected(call_context& work, const line_set& lines, const Selector& selector) {
  const int threads = work.threads_for(lines.size());
  const line_parts cut(lines, work.on_gpu() ? 2048 : threads, 4096);
  const piece_counts counted{cut, work.allocate<flag_counts>(cut.pieces())};
#ifdef __CUDACC__
  if (work.on_gpu()) {
    launch(work.where(), count_kernel<Selector>, compaction_launch(cut), selector, counted);
    return counted;
  }
#endif
  for_each_piece(work, cut, [&](index_t which) {
    const auto piece = cut[which];
    flag_counts counts{};
    for (index_t first = piece.begin; first < piece.end; first += Selector::width) {
      counts = counts + flag_counts::of(selector.select(first, piece.end));
    }
    counted.counts[which] = counts;
  });
  return counted;
}

template <class Selector>
void scatter_selected(call_context& work, const piece_counts& counted, const Selector& selector) {
  const line_parts& cut = counted.cut;
#ifdef __CUDACC__
  if (work.on_gpu()) {
    return launch(work.where(), scatter_kernel<Selector>, compaction_launch(cut), selector,
                  counted);
  }
#endif
  for_each_piece(work, cut, [&](index_t which) {
    const auto piece = cut[which];
    flag_counts before{}, total{};
    for (index_t part = 0; part < cut.parts; ++part) {
      if (part == piece.part) before = total;
      total = total + counted.counts[piece.line * cut.parts + part];
    }
    for (index_t first = piece.begin; first < piece.end; first += Selector::width) {
      scatter_flagged(selector, piece.line, first - piece.line * cut.length,
                      selector.select(first, piece.end), before, total);
    }
  });
}

}  // namespace gridwright::detail
