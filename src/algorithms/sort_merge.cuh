// A pass of a merge sort over many lines: it joins each pair of neighbouring sorted runs. The
// output is cut into chunks, and a search along each cut's merge path says where its two inputs
// start.
#pragma once

#include "algorithms/sort_access.cuh"
#include "algorithms/sort_layout.hpp"
#include "gridwright/detail/block.cuh"
#include "gridwright/detail/call_context.hpp"

namespace gridwright::detail::algorithms {

inline constexpr int merge_threads = 256;

template <class Key, bool HasPositions>
inline constexpr int merge_items = sizeof(Key) == 4 && !HasPositions ? 16 : 8;

/// Where sorted lines go. Either array may be left out.
template <class Key>
struct sorted_lines {
  strided_lines keys;
  ordering<Key> decoder;
  strided_lines indices;
  index_t kept;
};

/// Packed lines, each a series of sorted runs. Positions and lengths are below 2^31.
template <class Key>
struct merge_pass {
  /// Where the pair of runs that a chunk belongs to lies in its line.
  struct pair {
    unsigned begin;
    unsigned first_length;
    unsigned second_length;
  };

  [[nodiscard]] __device__ pair pair_of(unsigned position) const {
    const unsigned begin = position & ~(2 * run - 1), first_length = min(run, length - begin);
    return {begin, first_length, min(run, length - begin - first_length)};
  }

  const Key* keys;
  const unsigned* positions;
  unsigned length;
  unsigned run;     ///< a power of two, and at least half a chunk
  unsigned chunk;   ///< a power of two
  unsigned chunks;  ///< in each line
  index_t all_chunks;
  unsigned* cuts;  ///< for each chunk, how many keys of the first run come before it
};

/// Eight lanes share each search, which then waits for memory a third as often.
inline constexpr int lanes_per_cut = 8;

template <class Key>
__global__ void __launch_bounds__(merge_threads)
    find_cuts_kernel(const __grid_constant__ merge_pass<Key> pass) {
  await_earlier_kernels();
  const index_t which = (index_t{blockIdx.x} * merge_threads + threadIdx.x) / lanes_per_cut;
  if (which >= pass.all_chunks) return;
  const index_t line = which / pass.chunks;
  const auto position = static_cast<unsigned>(which - line * pass.chunks) * pass.chunk;
  const auto pair = pass.pair_of(position);
  const Key* first = pass.keys + line * pass.length + pair.begin;
  const Key* second = first + pair.first_length;
  const unsigned before = position - pair.begin, lane = threadIdx.x % lanes_per_cut;
  const unsigned team = ((1U << lanes_per_cut) - 1) << (lane_index() - lane);
  unsigned low = before - min(before, pair.second_length), high = min(before, pair.first_length);
  while (low < high) {
    const unsigned stride = ceil_div<unsigned>(high - low, lanes_per_cut);
    const unsigned tried = low + lane * stride;
    const bool comes_before = tried < high && first[tried] <= second[before - 1 - tried];
    const unsigned passed = __popc(__ballot_sync(team, comes_before) & team);
    high = min(high, low + passed * stride);
    if (passed > 0) low += (passed - 1) * stride + 1;
  }
  if (lane == 0) pass.cuts[which] = low;
}

template <class Key, bool HasPositions>
__global__ void __launch_bounds__(merge_threads)
    merge_kernel(const __grid_constant__ merge_pass<Key> pass,
                 const __grid_constant__ sorted_lines<Key> output) {
  constexpr int items = merge_items<Key, HasPositions>, chunk = items * merge_threads;
  // The merged keys have gaps, which spread the threads' runs over the banks.
  constexpr int gap_every = 128 / sizeof(Key), room = chunk + chunk / gap_every;
  __shared__ Key keys[room];
  __shared__ unsigned positions[HasPositions ? room : 1];
  await_earlier_kernels();
  const index_t line = blockIdx.x / pass.chunks;
  const unsigned position = blockIdx.x % pass.chunks * chunk;
  if (position >= output.kept) return;
  const auto pair = pass.pair_of(position);
  const unsigned before = position - pair.begin, cut = pass.cuts[blockIdx.x];
  const unsigned left = pair.first_length + pair.second_length - before;
  const int count = min<unsigned>(left, chunk);
  const int from_first = (left > chunk ? pass.cuts[blockIdx.x + 1] : pair.first_length) - cut;
  const index_t start = line * pass.length + pair.begin;

  Key own[items];
  unsigned own_positions[items];
#pragma unroll
  for (int k = 0; k < items; ++k) {
    const int i = min<int>(k * merge_threads + threadIdx.x, count - 1);
    const unsigned at = i + (i < from_first ? cut : pair.first_length + before - cut - from_first);
    own[k] = (pass.keys + start)[at];
    if (HasPositions) own_positions[k] = (pass.positions + start)[at];
  }
#pragma unroll
  for (int k = 0; k < items; ++k) {
    keys[k * merge_threads + threadIdx.x] = own[k];
    if (HasPositions) positions[k * merge_threads + threadIdx.x] = own_positions[k];
  }
  __syncthreads();

  const int merged = min<int>(threadIdx.x * items, count);
  int a = max(merged - (count - from_first), 0);
  for (int high = min(merged, from_first); a < high;) {
    const int middle = (a + high) / 2;
    const bool comes_before = keys[middle] <= keys[from_first + merged - 1 - middle];
    a = comes_before ? middle + 1 : a;
    high = comes_before ? high : middle;
  }
  int b = from_first + merged - a;
  Key of_a = keys[a], of_b = keys[b];
#pragma unroll
  for (int k = 0; k < items; ++k) {
    const bool takes_a = a < from_first && (b >= count || of_a <= of_b);
    const int taken = takes_a ? a++ : b++;
    own[k] = takes_a ? of_a : of_b;
    if (HasPositions) own_positions[k] = positions[taken];
    (takes_a ? of_a : of_b) = keys[taken + 1];
  }
  __syncthreads();
  const auto slot = [](unsigned i) { return i + i / gap_every; };
#pragma unroll
  for (int k = 0; k < items; ++k) {
    keys[slot(threadIdx.x * items) + k] = own[k];
    if (HasPositions) positions[slot(threadIdx.x * items) + k] = own_positions[k];
  }
  __syncthreads();

  const int left_over =
      static_cast<int>(min<index_t>(count, output.kept - position)) - static_cast<int>(threadIdx.x);
  const auto write = [&](const strided_lines& array, const auto& bits) {
    const index_t step = array.step_bytes();
    store_bits(bits, ceil_div(left_over, merge_threads), array.starts.type.size,
               array.start(line) + (position + threadIdx.x) * step, merge_threads * step);
  };
#pragma unroll
  for (int k = 0; k < items; ++k) {
    own[k] = keys[slot(k * merge_threads) + slot(threadIdx.x)];
    if (HasPositions) own_positions[k] = positions[slot(k * merge_threads) + slot(threadIdx.x)];
  }
  decode_keys(output.decoder, own);
  if (output.keys) write(output.keys, own);
  if (HasPositions) write(output.indices, own_positions);
}

template <bool HasPositions, class Key>
void merge_runs(call_context& work, const Key* keys, const unsigned* positions,
                const line_set& lines, index_t run, const sorted_lines<Key>& output) {
  constexpr unsigned chunk = merge_items<Key, HasPositions> * merge_threads;
  const call_context::scope temporary(work);
  const auto chunks = ceil_div<index_t>(lines.length, chunk);
  const merge_pass<Key> pass{keys,
                             positions,
                             static_cast<unsigned>(lines.length),
                             static_cast<unsigned>(run),
                             chunk,
                             static_cast<unsigned>(chunks),
                             chunks * lines.count,
                             work.allocate<unsigned>(chunks * lines.count)};
  launch_shape size = block_per_piece(1, merge_threads);
  size.blocks = ceil_div<index_t>(pass.all_chunks * lanes_per_cut, merge_threads);
  launch(work.where(), find_cuts_kernel<Key>, size, pass);
  size.blocks = pass.all_chunks;
  launch(work.where(), merge_kernel<Key, HasPositions>, size, pass, output);
}

}  // namespace gridwright::detail::algorithms
