// One pass that keeps the keys within a bracket, the narrow range that a sample chose (search.hpp).
// Each thread queues such keys in its own column of shared memory, at one predicated store per
// element. A warp empties its queues with one atomic.
#include "select/counting.cuh"
#include "select/search.hpp"

namespace gridwright::detail::selection {
namespace {

constexpr int pass_threads = 256;
constexpr int tiles_per_block = 16;

template <class Key>
struct key_queue {
  static constexpr int depth = 2 * key_source<Key>::items;
  static constexpr int bytes = depth * pass_threads * sizeof(Key);

  __device__ int size() const { return (end - column) / pass_threads; }

  /// Counts the bracket's ends, and keeps the rest if there is room.
  __device__ void drain(const search_task<Key>& task, Key low, Key high) {
    const int queued = size();
    end = column;
    for (int i = 0; i < queued; ++i) {
      const Key key = column[i * pass_threads];
      at_low += key == low;
      at_high += key == high && key != low;
      if (key != low && key != high) *end = key, end += pass_threads;
    }
    const int own = size();
    end = column;
    const int total = __shfl_sync(whole_warp, warp_reduce(own, add_values{}), 0);
    if (total == 0) return;
    index_t place = lane_index() == 0 ? atomic_add(&task.state->counts.inside, total) : 0;
    place = __shfl_sync(whole_warp, place, 0);
    if (place + total > task.capacity) return;
    Key* to = task.kept + place;
    const unsigned earlier_lanes = (1U << lane_index()) - 1;
    for (int i = 0;; ++i) {
      const unsigned lanes = __ballot_sync(whole_warp, i < own);
      if (lanes == 0) break;
      if (i < own) to[__popc(lanes & earlier_lanes)] = column[i * pass_threads];
      to += __popc(lanes);
    }
  }

  Key* column = shared_memory<Key>() + threadIdx.x;
  Key* end = column;
  int at_low = 0;
  int at_high = 0;
};

template <class Key>
__global__ void __launch_bounds__(pass_threads, 4)
    bracket_kernel(const __grid_constant__ search_task<Key> task) {
  constexpr int items = key_source<Key>::items;
  constexpr int step = pass_threads * key_source<Key>::pack;
  await_earlier_kernels();
  const Key low = task.bracket[0], high = task.bracket[1];
  const Key span = high - low;
  const index_t begin = task.begin + index_t{blockIdx.x} * tiles_per_block * 4 * step;
  const index_t end = min(begin + tiles_per_block * 4 * step, task.begin + task.length);
  key_queue<Key> queue;
  int below = 0, nans = 0;
  for (index_t tile = begin; tile < end; tile += 4 * step) {
    Key keys[items];
    // The padding ranks after every element, so it moves no target.
    const int padded = task.source.load(tile + threadIdx.x * key_source<Key>::pack, step, end,
                                        last_key<Key>, keys);
    if (task.wanted.counts_nans) nans += count_nans<Key>(keys, padded, last_key<Key>);
#pragma unroll
    for (const Key key : keys) {
      below += key < low;
      if (key - low <= span) *queue.end = key, queue.end += pass_threads;
    }
    if (__any_sync(whole_warp, queue.size() > queue.depth - items) || tile + 4 * step >= end) {
      queue.drain(task, low, high);
    }
  }
  add_from_warp(&task.state->counts.below, below);
  add_from_warp(&task.state->counts.at_low, queue.at_low);
  add_from_warp(&task.state->counts.at_high, queue.at_high);
  add_from_warp(&task.state->nans, nans);
}

template <class Key>
struct settler {
  __device__ void operator()(index_t) const {
    task.state->settle(task.wanted, task.length, task.source.order.width, task.bracket[0],
                       task.bracket[1], task.capacity, task.found);
  }

  search_task<Key> task;
};

}  // namespace

template <class Key>
void pass_bracket_on_gpu(call_context& work, const search_task<Key>& task) {
  const index_t blocks =
      ceil_div<index_t>(task.length, tiles_per_block * pass_threads * key_source<Key>::items);
  launch(work.where(), bracket_kernel<Key>,
         launch_shape{.blocks = blocks,
                      .threads = pass_threads,
                      .shared_bytes = key_queue<Key>::bytes,
                      .starts_early = true},
         task);
  for_each_on_gpu(work.where(), 1, settler<Key>{task});
}

template void pass_bracket_on_gpu(call_context&, const search_task<std::uint32_t>&);
template void pass_bracket_on_gpu(call_context&, const search_task<std::uint64_t>&);

}  // namespace gridwright::detail::selection
