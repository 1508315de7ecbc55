// A round of the radix select (search.hpp) as one kernel. Each block builds a histogram of the next
// digit in shared memory, and the last block to finish picks each target's digit. The host queues
// as many rounds as the worst data needs, and those not needed return at once.
#include "select/counting.cuh"
#include "select/search.hpp"

namespace gridwright::detail::selection {
namespace {

constexpr int round_threads = 1024;

/// The start of a block's shared memory, which the histogram follows. `pick` reuses the histogram's
/// room for a prefix sum: the total of the counters before each thread's run of them.
template <class Key>
struct alignas(16) round_memory {
  slot_table<Key> table;
  short slot[most_targets];
  index_t of_warps[warp_size];
  bool is_last;
};

template <class Key>
class round_on_gpu {
 public:
  __device__ round_on_gpu(const search_task<Key>& task, const key_window<Key>& window, bool opening)
      : task_(task),
        state_(*task.state),
        window_(window),
        digit_bits_(window.digit_bits(task.digits)),
        shift_(window.bits - digit_bits_),
        counter_count_(task.digits.counters(window.begun)),
        opening_(opening) {}

  __device__ void prepare() {
    for (int i = threadIdx.x; i < counter_count_; i += round_threads) counters_[i] = 0;
    if (window_.begun) {
      slot_table<Key>& table = shared_.table;
      for (int i = threadIdx.x; i < table.size; i += round_threads) table.first[i] = table.none;
      if (threadIdx.x < task_.wanted.count) {
        table.prefix[threadIdx.x] = state_.prefix[threadIdx.x];
        shared_.slot[threadIdx.x] = state_.slot[threadIdx.x];
      }
      __syncthreads();
      for (int t = 0; threadIdx.x == 0 && t < task_.wanted.count; ++t) {
        if (shared_.slot[t] == t) table.insert(t);
      }
    }
    __syncthreads();
  }

  __device__ void count(const key_source<Key>& source, index_t begin, index_t end) {
    constexpr int step = round_threads * key_source<Key>::pack;
    index_t nans = 0;
    for (index_t first = begin + index_t{blockIdx.x} * 4 * step + threadIdx.x * source.pack;
         first < end; first += index_t{gridDim.x} * 4 * step) {
      Key keys[key_source<Key>::items];
      // The padding ranks after every element, so it moves no target.
      const int padded = source.load(first, step, end, last_key<Key>, keys);
      if (opening_ && task_.wanted.counts_nans)
        nans += count_nans<Key>(keys, padded, task_.wanted.nan_key);
      if (!window_.begun) {
        count_all(keys);
      } else if (task_.wanted.count <= 2) {
        count_by_comparing(keys);
      } else {
        count_by_table(keys);
      }
    }
    add_from_warp(&state_.nans, static_cast<int>(nans));
  }

  /// Adds the block's counts to the grid's, and says whether it was the last.
  __device__ bool publish() {
    __syncthreads();
    for (int i = threadIdx.x; i < counter_count_; i += round_threads) {
      if (counters_[i] != 0) atomic_add(task_.counters + i, counters_[i]);
    }
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
      shared_.is_last = atomicInc(&state_.finished_blocks, gridDim.x - 1) == gridDim.x - 1;
      __threadfence();
    }
    __syncthreads();
    return shared_.is_last;
  }

  __device__ void pick() {
    const int run = counter_count_ / round_threads;
    index_t own = 0;
#pragma unroll 8
    for (int i = 0; i < run; ++i) own += __ldcg(task_.counters + threadIdx.x * run + i);
    auto* starts = reinterpret_cast<index_t*>(counters_);
    starts[threadIdx.x] = block_scan(own, shared_.of_warps).before;
    __syncthreads();
    const int t = threadIdx.x;
    const bool is_target = t < task_.wanted.count;
    if (is_target) pick_digit(t, starts, run);
    __syncthreads();
    if (is_target && shared_.slot[t] != state_.solved) {
      const Key* prefix = shared_.table.prefix;
      short slot = 0;
      while (shared_.slot[slot] == state_.solved || prefix[slot] != prefix[t]) ++slot;
      state_.slot[t] = slot;
    }
    for (int i = threadIdx.x; i < counter_count_; i += round_threads) task_.counters[i] = 0;
    if (t == 0) state_.window = {window_.low, shift_, true, window_.reads_kept};
  }

 private:
  using key_list = Key[key_source<Key>::items];

  __device__ unsigned digit_of(Key distance) const {
    return static_cast<unsigned>(distance >> shift_) & ((1U << digit_bits_) - 1);
  }

  __device__ void count_all(const key_list& keys) {
#pragma unroll
    for (const Key key : keys) {
      const Key digit = (key - window_.low) >> shift_;
      if (digit < Key{1} << digit_bits_) atomicAdd(counters_ + digit, 1);
    }
  }

  /// A solved target's counters, and those of a repeated prefix, are never read.
  __device__ void count_by_comparing(const key_list& keys) {
    const int last = static_cast<int>(task_.wanted.count) - 1;
    const Key second = shared_.table.prefix[last];
    const Key first = shared_.slot[0] == 0 ? shared_.table.prefix[0] : second;
    unsigned* of_second = counters_ + (last << task_.digits.later);
    unsigned* of_first = shared_.slot[0] == 0 ? counters_ : of_second;
#pragma unroll
    for (const Key key : keys) {
      const Key distance = key - window_.low;
      const Key prefix = distance >> window_.bits;
      if (prefix == first || prefix == second) {
        atomicAdd((prefix == first ? of_first : of_second) + digit_of(distance), 1);
      }
    }
  }

  __device__ void count_by_table(const key_list& keys) {
    const slot_table<Key>& table = shared_.table;
    unsigned heads[key_source<Key>::items];
#pragma unroll
    for (int i = 0; i < key_source<Key>::items; ++i) {
      heads[i] = table.first[table.hash((keys[i] - window_.low) >> window_.bits)];
    }
#pragma unroll
    for (int i = 0; i < key_source<Key>::items; ++i) {
      const Key distance = keys[i] - window_.low;
      const unsigned slot = table.find(distance >> window_.bits, heads[i]);
      if (slot == table.none) continue;
      atomicAdd(counters_ + (slot << task_.digits.later) + digit_of(distance), 1);
    }
  }

  __device__ void pick_digit(int t, const index_t* starts, int run) {
    if (opening_) {
      const index_t nans = __ldcg(&state_.nans);
      if (t == 0) *task_.found.nans = nans;
      state_.aim(t, task_.wanted.rank(t, task_.whole_length, nans), task_.whole_length,
                 task_.found.keys);
    }
    shared_.slot[t] = state_.slot[t];
    if (state_.slot[t] == state_.solved) return;
    const int base = state_.slot[t] << task_.digits.later;
    const index_t wanted = starts[base / run] + state_.rank[t];
    int found = 0;
    for (int apart = round_threads / 2; apart > 0; apart /= 2) {
      if (starts[found + apart] <= wanted) found += apart;
    }
    // The counters that end at or before the rank come first, so no load need wait for another.
    int counter = found * run;
    index_t passed = starts[found], reached = passed;
#pragma unroll 8
    for (int i = 0; i < run; ++i) {
      reached += __ldcg(task_.counters + found * run + i);
      if (reached <= wanted) passed = reached, ++counter;
    }
    const Key prefix = state_.prefix[t] << digit_bits_ | (counter - base);
    state_.rank[t] = wanted - passed;
    state_.prefix[t] = shared_.table.prefix[t] = prefix;
    task_.found.keys[t] = window_.low + prefix;
  }

  const search_task<Key>& task_;
  search<Key>& state_;
  const key_window<Key> window_;
  const int digit_bits_;
  const int shift_;
  const int counter_count_;
  const bool opening_;
  round_memory<Key>& shared_ = *shared_memory<round_memory<Key>>();
  unsigned* const counters_ = reinterpret_cast<unsigned*>(&shared_ + 1);
};

/// What a launch does. Processes that share a line launch `count` and `pick` separately, and add up
/// their counters in between.
enum class round_steps { both, count, pick };

/// The line's keys and the kept ones, so that the kernel can choose without copying either.
template <class Key>
struct round_sources {
  key_source<Key> each[2];
};

template <class Key>
__global__ void __launch_bounds__(round_threads, 1)
    round_kernel(const __grid_constant__ search_task<Key> task,
                 const __grid_constant__ round_sources<Key> sources, bool opening,
                 round_steps steps) {
  await_earlier_kernels();
  const auto window =
      opening ? key_window<Key>::whole(task.source.order.width) : task.state->window;
  if (window.bits == 0) return;
  round_on_gpu<Key> round(task, window, opening);
  if (steps == round_steps::pick) return round.pick();
  round.prepare();
  const index_t begin = window.reads_kept ? 0 : task.begin;
  const index_t length = window.reads_kept ? task.state->counts.inside : task.length;
  round.count(sources.each[window.reads_kept ? 1 : 0], begin, begin + length);
  if (round.publish() && steps == round_steps::both) round.pick();
}

}  // namespace

int counter_bits_on_gpu(int device) {
  const std::size_t room =
      limits_of(device).shared_bytes_per_block - sizeof(round_memory<std::uint64_t>);
  return std::bit_width(room / sizeof(unsigned)) - 1;
}

template <class Key>
void run_rounds_on_gpu(call_context& work, const search_task<Key>& task,
                       const counter_sum& add_up) {
  const index_t tiles = ceil_div<index_t>(task.length, round_threads * key_source<Key>::items);
  // A block's counters have 32 bits.
  const index_t blocks =
      max<index_t>(limits_of(work.where().device()).sm_count, (task.length >> 30) + 1);
  const launch_shape size =
      block_per_piece(min(tiles, blocks), round_threads,
                      sizeof(round_memory<Key>) + task.digits.most_counters() * sizeof(unsigned));
  const round_sources<Key> sources{{task.source, {task.kept, task.capacity}}};
  for (int round = 0; round < task.digits.rounds(task.source.order.width); ++round) {
    const bool opening = round == 0 && task.bracket == nullptr;
    launch(work.where(), round_kernel<Key>, size, task, sources, opening,
           add_up ? round_steps::count : round_steps::both);
    if (!add_up) continue;
    add_up_round(task, opening, add_up);
    launch(work.where(), round_kernel<Key>, block_per_piece(1, round_threads, size.shared_bytes),
           task, sources, opening, round_steps::pick);
  }
}

template void run_rounds_on_gpu(call_context&, const search_task<std::uint32_t>&,
                                const counter_sum&);
template void run_rounds_on_gpu(call_context&, const search_task<std::uint64_t>&,
                                const counter_sum&);

}  // namespace gridwright::detail::selection
