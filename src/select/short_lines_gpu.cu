// A block runs all the rounds for one target of one line. Once few keys match the prefix, it copies
// them to shared memory and reads the line no more.
#include <bit>

#include "gridwright/detail/reduction.hpp"
#include "select/search.hpp"

namespace gridwright::detail::selection {
namespace {

constexpr int most_digit_bits = 12;
constexpr int kept_per_thread = 2;

template <class Key>
struct line_progress {
  Key prefix;
  unsigned rank;
  unsigned candidates;
  unsigned kept;
  unsigned nans;
};

template <class Key, class Visit>
__device__ __forceinline__ void for_each_key(const key_source<Key>& source, index_t begin,
                                             int length, const Visit& visit) {
  constexpr int pack = key_source<Key>::pack;
  const int step = blockDim.x * pack;
  for (int first = threadIdx.x * pack; first < length; first += 4 * step) {
    Key keys[4 * pack];
    source.load(begin + first, step, begin + length, 0, keys);
#pragma unroll
    for (int i = 0; i < 4 * pack; ++i) {
      if (first + i / pack * step + i % pack < length) visit(keys[i]);
    }
  }
}

template <class Key>
__device__ __forceinline__ Key search_line(const key_source<Key>& source, index_t begin, int length,
                                           const targets& wanted, index_t target, int digit_bits,
                                           index_t* nans) {
  __shared__ line_progress<Key> progress;
  __shared__ unsigned of_warps[warp_size];
  auto* counters = shared_memory<unsigned>();
  Key* kept = reinterpret_cast<Key*>(counters + (1 << digit_bits));
  const int run = (1 << digit_bits) / blockDim.x;

  __syncthreads();
  if (threadIdx.x == 0) progress = {0, 0, static_cast<unsigned>(length), 0, 0};
  Key decided = 0;
  bool reads_kept = false;
  for (int bits = source.order.width; bits > 0;) {
    for (int i = 0; i < run; ++i) counters[i * blockDim.x + threadIdx.x] = 0;
    __syncthreads();
    const bool opening = bits == source.order.width;
    const int shift = max(bits - digit_bits, 0);
    const unsigned digit_mask = (1U << (bits - shift)) - 1;
    const Key prefix = progress.prefix;
    const unsigned candidates = progress.candidates;
    index_t rank = progress.rank;
    const bool is_alone = candidates == 1 && !opening;
    const bool keeps = !reads_kept && candidates <= kept_per_thread * blockDim.x;
    if (is_alone) __syncthreads();
    const auto count = [&](Key key) {
      if ((key & decided) != prefix) return;
      atomicAdd(counters + (static_cast<unsigned>(key >> shift) & digit_mask), 1);
      if (keeps) kept[atomicAdd(&progress.kept, 1)] = key;
      if (is_alone) progress.prefix = key;
      if (opening && wanted.counts_nans && key == last_key<Key>) atomicAdd(&progress.nans, 1);
    };
    if (reads_kept) {
      for (unsigned i = threadIdx.x; i < progress.kept; i += blockDim.x) count(kept[i]);
    } else {
      for_each_key(source, begin, length, count);
    }
    __syncthreads();
    if (is_alone) break;
    if (opening) {
      if (threadIdx.x == 0 && target == 0) *nans = progress.nans;
      rank = wanted.rank(target, length, progress.nans);
      if (rank < 0 || rank >= length) return rank < 0 ? 0 : last_key<Key>;
    }

    const unsigned* own = counters + threadIdx.x * run;
    unsigned total = 0;
    for (int i = 0; i < run; ++i) total += own[i];
    unsigned left = static_cast<unsigned>(rank) - block_scan(total, of_warps).before;
    if (left < total) {
      int digit = 0;
      while (left >= own[digit]) left -= own[digit++];
      progress.prefix = prefix | Key{threadIdx.x * run + digit} << shift;
      progress.rank = left;
      progress.candidates = own[digit];
    }
    __syncthreads();
    reads_kept = reads_kept || keeps;
    decided |= Key{digit_mask} << shift;
    bits = shift;
  }
  return progress.prefix;
}

template <class Key>
__global__ void __launch_bounds__(1024)
    short_lines_kernel(const __grid_constant__ key_source<Key> source, const line_set lines,
                       const __grid_constant__ targets wanted, int digit_bits,
                       const findings<Key> found) {
  await_earlier_kernels();
  for (index_t which = blockIdx.x; which < lines.count * wanted.count; which += gridDim.x) {
    const index_t line = which / wanted.count;
    const Key key = search_line(source, line * lines.length, static_cast<int>(lines.length), wanted,
                                which % wanted.count, digit_bits, found.nans + line);
    if (threadIdx.x == 0) found.keys[which] = key;
  }
}

}  // namespace

template <class Key>
void search_short_lines_on_gpu(call_context& work, const key_source<Key>& source,
                               const line_set& lines, const targets& wanted,
                               const findings<Key>& found) {
  const int threads = threads_covering(lines.length, 16, 1024);
  const int digit_bits = min(std::countr_zero(8U * threads), most_digit_bits);
  const std::size_t bytes =
      (sizeof(unsigned) << digit_bits) + kept_per_thread * threads * sizeof(Key);
  launch(work.where(), short_lines_kernel<Key>,
         block_per_piece(lines.count * wanted.count, threads, bytes), source, lines, wanted,
         digit_bits, found);
}

template void search_short_lines_on_gpu(call_context&, const key_source<std::uint32_t>&,
                                        const line_set&, const targets&,
                                        const findings<std::uint32_t>&);
template void search_short_lines_on_gpu(call_context&, const key_source<std::uint64_t>&,
                                        const line_set&, const targets&,
                                        const findings<std::uint64_t>&);

}  // namespace gridwright::detail::selection
