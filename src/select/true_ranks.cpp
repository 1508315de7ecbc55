// One pass that places every element among a few sorted keys. Bin 2i counts those between keys
// i - 1 and i, and bin 2i + 1 those equal to key i.
#include <vector>

#include "algorithms/reduce.hpp"
#include "algorithms/sort.hpp"
#include "core/atomic.hpp"
#include "select/results.hpp"

namespace gridwright::detail::selection {

template <class Key>
struct key_bins {
  [[nodiscard]] GRIDWRIGHT_INLINE int bin_of(Key key) const {
    int below = 0;
    for (int left = count; left > 1; left -= left / 2) {
      if (sorted[below + left / 2 - 1] < key) below += left / 2;
    }
    return 2 * below + (sorted[below] < key ? 2 : sorted[below] == key ? 1 : 0);
  }

  [[nodiscard]] GRIDWRIGHT_INLINE int bins() const { return 2 * count + 1; }

  const Key* sorted;
  int count;
};

template <class Key>
struct true_rank_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const int own = among.bin_of(keys[i]);
    index_t below = 0;
    for (int bin = 0; bin < own; ++bin) below += counts[bin];
    ranks.set_bits(i, clamp(wanted.rank(i, 0, 0), below, below + counts[own] - 1));
  }

  const Key* keys;
  key_bins<Key> among;
  const index_t* counts;
  targets wanted;
  flat_numbers ranks;
};

namespace {

template <class Key>
void count_bins_on_cpu(const call_context& work, const key_source<Key>& source,
                       const key_bins<Key>& among, index_t* counts) {
  const index_t length = source.numbers.layout.size;
  parallel_for(work.threads_for(length), length, [&](index_t, index_t begin, index_t end) {
    std::vector<index_t> own(among.bins());
    const auto count_chunk = [&](index_t, const Key* keys, int count) {
      if (among.count > 1) {
        for (int i = 0; i < count; ++i) ++own[among.bin_of(keys[i])];
        return;
      }
      const int equal = count_in_chunk(keys, count, {*among.sorted, *among.sorted});
      own[0] += count_in_chunk(keys, count, {0, *among.sorted}) - equal;
      own[1] += equal;
    };
    source.for_each_chunk(begin, end, count_chunk);
    for (int bin = 0; bin < among.bins(); ++bin) atomic_add(counts + bin, own[bin]);
  });
}

#ifdef __CUDACC__

template <class Key>
__global__ void __launch_bounds__(reduce_threads)
    count_bins_kernel(const __grid_constant__ key_source<Key> source, const line_parts cut,
                      key_bins<Key> among, index_t* counts) {
  constexpr int step = reduce_threads * key_source<Key>::pack;
  Key* sorted = shared_memory<Key>();
  auto* own = reinterpret_cast<unsigned*>(sorted + among.count);
  await_earlier_kernels();
  for (int i = threadIdx.x; i < among.count; i += reduce_threads) sorted[i] = among.sorted[i];
  for (int i = threadIdx.x; i < among.bins(); i += reduce_threads) own[i] = 0;
  __syncthreads();
  among.sorted = sorted;
  const Key only = sorted[0];
  const auto piece = cut[blockIdx.x];
  unsigned below = 0, equal = 0;
  for (index_t first = piece.begin + threadIdx.x * source.pack; first < piece.end;
       first += 4 * step) {
    Key keys[key_source<Key>::items];
    // The padding swells the last key's bin, but no rank is asked for beyond the end.
    source.load(first, step, piece.end, last_key<Key>, keys);
    if (among.count == 1) {
#pragma unroll
      for (const Key key : keys) below += key < only, equal += key == only;
    } else {
#pragma unroll
      for (const Key key : keys) atomicAdd(own + among.bin_of(key), 1);
    }
  }
  below = warp_reduce(below, add_values{});
  equal = warp_reduce(equal, add_values{});
  if (lane_index() == 0) atomicAdd(own, below), atomicAdd(own + 1, equal);
  __syncthreads();
  for (int i = threadIdx.x; i < among.bins(); i += reduce_threads) {
    if (own[i] != 0) atomic_add(counts + i, own[i]);
  }
}

#endif

}  // namespace

template <class Key>
void write_true_ranks(call_context& work, const key_source<Key>& source, const Key* keys,
                      const targets& wanted, const flat_numbers& ranks) {
  key_bins<Key> among{keys, static_cast<int>(wanted.count)};
  if (among.count > 1) {
    Key* sorted = work.allocate<Key>(among.count);
    sort_lines(work, sort_task<Key>{{keys, among.count}, {1, among.count}, {sorted, among.count}});
    among.sorted = sorted;
  }
  auto* counts = work.allocate_zeroed<index_t>(among.bins());
  if (!work.on_gpu()) count_bins_on_cpu(work, source, among, counts);
#ifdef __CUDACC__
  if (work.on_gpu()) {
    const line_parts cut({1, source.numbers.layout.size}, 4096, 16 * reduce_threads);
    const std::size_t bytes = among.count * sizeof(Key) + among.bins() * sizeof(unsigned);
    launch(work.where(), count_bins_kernel<Key>, block_per_piece(cut.parts, reduce_threads, bytes),
           source, cut, among, counts);
  }
#endif
  work.mark("count");
  for_each(work, wanted.count, true_rank_writer<Key>{keys, among, counts, wanted, ranks},
           among.count);
}

template void write_true_ranks(call_context&, const key_source<std::uint32_t>&,
                               const std::uint32_t*, const targets&, const flat_numbers&);
template void write_true_ranks(call_context&, const key_source<std::uint64_t>&,
                               const std::uint64_t*, const targets&, const flat_numbers&);

}  // namespace gridwright::detail::selection
