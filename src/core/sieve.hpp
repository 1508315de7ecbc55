// Lists, in order, the positions of a sequence that have one of two marks. It reads it twice.
//
// A sieve has:
//   width                                  how many positions it marks at once, at most 32
//   marks(first, end)                      the `mark_bits` of those from `first` that precede `end`
//   place(line, position, second, before, total)
//                                          takes a marked position of a line, which mark it has,
//                                          and how many of each lie before it and in the whole line
#pragma once

#include <bit>

#include "gridwright/detail/fold.hpp"

namespace gridwright::detail {

struct mark_bits {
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

struct mark_counts {
  GRIDWRIGHT_INLINE mark_counts operator+(const mark_counts& other) const {
    return {first + other.first, second + other.second};
  }

  GRIDWRIGHT_INLINE static mark_counts of(const mark_bits& marks) {
    return {count_bits(marks.first), count_bits(marks.second)};
  }

  index_t first;
  index_t second;
};

/// The marks in each piece of each line, in the job's memory.
struct mark_tally {
  line_parts cut;
  mark_counts* counts;
};

template <class Sieve>
GRIDWRIGHT_INLINE void place_marked(const Sieve& sieve, index_t line, index_t first,
                                    const mark_bits& marks, mark_counts& before,
                                    const mark_counts& total) {
  for (unsigned left = marks.first | marks.second; left != 0; left &= left - 1) {
    const int bit = lowest_bit(left);
    const bool second = ((marks.second >> bit) & 1) != 0;
    sieve.place(line, first + bit, second, before, total);
    before = before + mark_counts{second ? 0 : 1, second ? 1 : 0};
  }
}

#ifdef __CUDACC__

template <class Sieve>
__global__ void __launch_bounds__(fold_threads)
    tally_kernel(const __grid_constant__ Sieve sieve, const mark_tally tally) {
  await_earlier_kernels();
  for (index_t which = blockIdx.x; which < tally.cut.pieces(); which += gridDim.x) {
    const auto piece = tally.cut[which];
    mark_counts counts{};
    for (index_t first = piece.begin + threadIdx.x * Sieve::width; first < piece.end;
         first += blockDim.x * Sieve::width) {
      counts = counts + mark_counts::of(sieve.marks(first, piece.end));
    }
    counts = block_merge(counts, add_values{});
    if (threadIdx.x == 0) tally.counts[which] = counts;
  }
}

template <class Sieve>
__global__ void __launch_bounds__(fold_threads)
    place_kernel(const __grid_constant__ Sieve sieve, const mark_tally tally) {
  struct standing {
    mark_counts before, total;
  };
  __shared__ standing at_start;
  __shared__ unsigned of_warps[warp_size];
  await_earlier_kernels();
  const line_parts& cut = tally.cut;
  for (index_t which = blockIdx.x; which < cut.pieces(); which += gridDim.x) {
    const auto piece = cut[which];
    standing mine{};
    for (index_t part = threadIdx.x; part < cut.parts; part += blockDim.x) {
      const mark_counts counts = tally.counts[piece.line * cut.parts + part];
      mine.total = mine.total + counts;
      if (part < piece.part) mine.before = mine.before + counts;
    }
    mine = block_merge(mine, [](const standing& a, const standing& b) {
      return standing{a.before + b.before, a.total + b.total};
    });
    if (threadIdx.x == 0) at_start = mine;
    __syncthreads();
    mine = at_start;
    for (index_t tile = piece.begin; tile < piece.end; tile += blockDim.x * Sieve::width) {
      const index_t first = tile + threadIdx.x * Sieve::width;
      const mark_bits marks = first < piece.end ? sieve.marks(first, piece.end) : mark_bits{};
      // A tile's two counts fit in the halves of one word.
      const auto sums =
          block_scan<unsigned>(count_bits(marks.first) | count_bits(marks.second) << 16, of_warps);
      mark_counts before = mine.before + mark_counts{sums.before & 0xffff, sums.before >> 16};
      place_marked(sieve, piece.line, first - piece.line * cut.length, marks, before, mine.total);
      mine.before = mine.before + mark_counts{sums.total & 0xffff, sums.total >> 16};
    }
    __syncthreads();
  }
}

inline launch_shape sieve_launch(const line_parts& cut) {
  return block_per_piece(cut.pieces(), threads_covering(cut.length, 16, fold_threads));
}

#endif

template <class Sieve>
mark_tally tally_marks(job& work, const line_set& lines, const Sieve& sieve) {
  const int threads = work.threads_for(lines.size());
  const line_parts cut(lines, work.on_gpu() ? 2048 : threads, 4096);
  const mark_tally tally{cut, work.take<mark_counts>(cut.pieces())};
#ifdef __CUDACC__
  if (work.on_gpu()) {
    launch(work.where(), tally_kernel<Sieve>, sieve_launch(cut), sieve, tally);
    return tally;
  }
#endif
  run_tasks(threads, cut.pieces(), [&](index_t which) {
    const auto piece = cut[which];
    mark_counts counts{};
    for (index_t first = piece.begin; first < piece.end; first += Sieve::width) {
      counts = counts + mark_counts::of(sieve.marks(first, piece.end));
    }
    tally.counts[which] = counts;
  });
  return tally;
}

template <class Sieve>
void place_marks(job& work, const mark_tally& tally, const Sieve& sieve) {
  const line_parts& cut = tally.cut;
#ifdef __CUDACC__
  if (work.on_gpu()) {
    return launch(work.where(), place_kernel<Sieve>, sieve_launch(cut), sieve, tally);
  }
#endif
  run_tasks(work.threads_for(cut.size()), cut.pieces(), [&](index_t which) {
    const auto piece = cut[which];
    mark_counts before{}, total{};
    for (index_t part = 0; part < cut.parts; ++part) {
      if (part == piece.part) before = total;
      total = total + tally.counts[piece.line * cut.parts + part];
    }
    for (index_t first = piece.begin; first < piece.end; first += Sieve::width) {
      place_marked(sieve, piece.line, first - piece.line * cut.length,
                   sieve.marks(first, piece.end), before, total);
    }
  });
}

}  // namespace gridwright::detail
