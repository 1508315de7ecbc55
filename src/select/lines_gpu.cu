// A radix select in each of many lines. A block takes a group of lines, and a team of its threads
// each line. A round makes a histogram of the keys in a line's window, and narrows the window to
// the bin that holds the rank. The first bins span a sample's range, and later ones the range that
// the last round saw, so most data needs one or two rounds. A last pass lists the few keys that are
// left.
//
// If there are too few groups to fill the GPU, blocks share each group, and a launch makes one
// pass.
#include <bit>

#include "algorithms/sort.hpp"
#include "algorithms/sort_access.cuh"
#include "core/gpu.hpp"
#include "gridwright/detail/block.cuh"
#include "select/lines.hpp"
#include "select/tuning.hpp"

namespace gridwright::detail::selection {
namespace {

constexpr int bins_per_thread = 16;

enum class line_phase { sampling, opening, narrowing, parting_ties, listing, done };

/// One search in one line. It starts zeroed.
template <class Key>
struct line_search {
  /// The window: of keys, or when parting ties, of the positions at which the key is `tie`.
  Key low;
  Key high;
  Key tie;
  Key origin;  ///< of the bins, each 2^shift wide. The end ones take whatever lies beyond them.
  int shift;
  line_phase phase;
  int rank;  ///< in the window, or -1 or `none` if it lies outside the line
  unsigned inside;
  unsigned below;
  unsigned nans;
  bool needs_next;  ///< whether a quantile needs the rank after, too
  bool by_position;

  static constexpr int none = INT32_MAX;
};

/// What a pass finds besides its histogram. It starts zeroed.
template <class Key>
struct line_tally {
  using word = std::conditional_t<sizeof(Key) == 8, unsigned long long, unsigned>;

  __device__ void add_to(line_tally& total) const {
    if (inverted_least != 0) atomicMax(&total.inverted_least, inverted_least);
    if (most != 0) atomicMax(&total.most, most);
    if (nans != 0) atomicAdd(&total.nans, nans);
  }

  word inverted_least;  ///< in the window, or when listing, above it
  word most;
  unsigned nans;
  unsigned listed;
};

template <class Key>
struct lines_task {
  [[nodiscard]] GRIDWRIGHT_INLINE int bins() const { return bins_per_thread << team_bits; }

  /// Gaps spread both the lines and the threads' runs of bins over the banks.
  [[nodiscard]] GRIDWRIGHT_INLINE int pitch() const {
    return ((bins_per_thread + 1) << team_bits) + 1;
  }

  key_lines<Key> lines;
  targets wanted;
  unsigned searches;  ///< in each line: the two ranks of an interpolated quantile take one
  /// For each search, so many keys are listed: those in the window, or with `positions`, all those
  /// up to its end.
  unsigned room;
  Key* keys;
  unsigned* positions;
  int group_bits = 0;
  int team_bits = 0;
  unsigned parts = 1;
  unsigned part_length = 0;
  line_search<Key>* states = nullptr;
  line_tally<Key>* tallies = nullptr;
  /// Where blocks share a group: its histograms, which are zero between passes, and its count of
  /// the blocks that have finished.
  unsigned* counters = nullptr;
  unsigned* finished = nullptr;
};

template <class Key>
class group_search {
 public:
  static std::size_t shared_bytes(const lines_task<Key>& task) {
    const std::size_t of_line =
        sizeof(line_search<Key>) + sizeof(line_tally<Key>) + (task.pitch() + 1) * sizeof(unsigned);
    return (of_line << task.group_bits) + warp_size * sizeof(unsigned);
  }

  __device__ explicit group_search(const lines_task<Key>& task) : task_(task) {
    // Blocks that read the same memory run together.
    const unsigned searched_groups = gridDim.x / task.parts;
    part_ = blockIdx.x / searched_groups;
    group_ = blockIdx.x % searched_groups;
    search_ = group_ % task.searches;
    first_line_ = index_t{group_ / task.searches} << task.group_bits;
    lines_ = static_cast<int>(min<index_t>(width(), task.lines.count - first_line_));
  }

  __device__ void run(bool first_launch) {
    if (threadIdx.x < width()) {
      line_search<Key> state{};
      if (threadIdx.x >= lines_) {
        state.phase = line_phase::done;
      } else if (!first_launch) {
        state = task_.states[search_of(threadIdx.x)];
      }
      states()[threadIdx.x] = state;
      tallies()[threadIdx.x] = {};
    }
    for (bool sampling = first_launch; is_busy(); sampling = false) {
      unsigned* own = own_bins();
#pragma unroll
      for (int i = 0; i < bins_per_thread; ++i) own[i] = 0;
      __syncthreads();
      pass();
      __syncthreads();
      const bool shares = task_.parts > 1 && !sampling;
      if (shares && !join_parts()) return;
      advance();
      if (shares) return save();
    }
    if (task_.parts == 1 && task_.positions == nullptr) save();
  }

 private:
  static constexpr int batch = line_tuning::loads_at_once;

  [[nodiscard]] __device__ int width() const { return 1 << task_.group_bits; }
  [[nodiscard]] __device__ int team() const { return 1 << task_.team_bits; }

  [[nodiscard]] __device__ index_t search_of(int line) const {
    return (first_line_ + line) * task_.searches + search_;
  }

  // Shared memory holds these, in this order.
  [[nodiscard]] __device__ line_search<Key>* states() const {
    return shared_memory<line_search<Key>>();
  }
  [[nodiscard]] __device__ line_tally<Key>* tallies() const {
    return reinterpret_cast<line_tally<Key>*>(states() + width());
  }
  [[nodiscard]] __device__ unsigned* of_warps() const {
    return reinterpret_cast<unsigned*>(tallies() + width());
  }
  [[nodiscard]] __device__ unsigned* before_lines() const { return of_warps() + warp_size; }
  [[nodiscard]] __device__ unsigned* histogram(int line) const {
    return before_lines() + width() + line * task_.pitch();
  }

  [[nodiscard]] __device__ unsigned* own_bins() const {
    return histogram(threadIdx.x >> task_.team_bits) +
           (threadIdx.x & (team() - 1)) * (bins_per_thread + 1);
  }

  __device__ void save() const {
    __syncthreads();
    if (threadIdx.x < lines_) task_.states[search_of(threadIdx.x)] = states()[threadIdx.x];
  }

  __device__ bool is_busy() const {
    __syncthreads();
    return __syncthreads_or(threadIdx.x < lines_ &&
                            states()[threadIdx.x].phase != line_phase::done) != 0;
  }

  __device__ void pass() const {
    const bool across = task_.lines.array.side_by_side;
    const int line = across ? threadIdx.x & (width() - 1) : threadIdx.x >> task_.team_bits;
    const unsigned member = across ? threadIdx.x >> task_.group_bits : threadIdx.x & (team() - 1);
    line_tally<Key> tally{};
    if (states()[line].phase != line_phase::done) tally = read(line, member);
    // The lanes of a team join their tallies first.
    const int end = across ? warp_size : min(team(), warp_size);
    for (int apart = across ? width() : 1; apart < end; apart *= 2) {
      tally.inverted_least =
          max(tally.inverted_least, __shfl_xor_sync(whole_warp, tally.inverted_least, apart));
      tally.most = max(tally.most, __shfl_xor_sync(whole_warp, tally.most, apart));
      tally.nans += __shfl_xor_sync(whole_warp, tally.nans, apart);
    }
    if (across ? lane_index() < width() : member % warp_size == 0) tally.add_to(tallies()[line]);
  }

  /// A thread's share of a pass over its line.
  __device__ line_tally<Key> read(int line, unsigned member) const {
    const line_search<Key> state = states()[line];
    const auto length = static_cast<unsigned>(task_.lines.length);
    unsigned first = part_ * task_.part_length + member, stride = team();
    unsigned end = min(length, (part_ + 1) * task_.part_length);
    if (state.phase == line_phase::sampling) {
      // One batch, from all along the line. Every part of it takes the same.
      stride *= max(length / (batch * stride), 1U);
      first = member, end = min(length, batch * stride);
    }
    const char* start = task_.lines.array.start(first_line_ + line);
    const index_t step = task_.lines.array.step_bytes();
    unsigned* bins = histogram(line);
    const Key span = state.high - state.low, last_bin = task_.bins() - 1;
    Key least = last_key<Key>, most = 0;
    unsigned nans = 0;
    const auto note = [&](Key value) { least = min(least, value), most = max(most, value); };
    const auto count = [&](Key bin) {
      atomicAdd(bins + static_cast<unsigned>(bin) + static_cast<unsigned>(bin) / bins_per_thread,
                1);
    };
    const auto count_in_window = [&](Key value) {
      if (value - state.low > span) return;
      note(value);
      count((value - state.low) >> state.shift);
    };

    const auto take = [&](int present) {
      Key keys[batch];
      load_keys(task_.lines.array.starts.type, task_.lines.order, start + first * step,
                stride * step, present, keys);
      const auto each = [&](const auto& visit) {
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          if (i < present) visit(keys[i], first + i * stride);
        }
      };
      if (state.phase == line_phase::sampling) {
        each([&](Key key, unsigned) { note(key); });
      } else if (state.phase == line_phase::opening) {
        each([&](Key key, unsigned) {
          note(key);
          count(min((max(key, state.origin) - state.origin) >> state.shift, last_bin));
        });
        const auto nan_key = static_cast<Key>(task_.wanted.nan_key);
        if (most == nan_key) each([&](Key key, unsigned) { nans += key == nan_key; });
      } else if (state.phase == line_phase::narrowing) {
        each([&](Key key, unsigned) { count_in_window(key); });
      } else if (state.phase == line_phase::parting_ties) {
        each([&](Key key, unsigned position) {
          if (key == state.tie) count_in_window(position);
        });
      } else if (task_.positions == nullptr) {
        each([&](Key key, unsigned) { least = key > state.high ? min(least, key) : least; });
        if (span == 0) return;
        list(line, each, [&](Key key, unsigned) { return key - state.low <= span; });
      } else {
        const Key last = state.by_position ? state.tie : state.high;
        const unsigned last_position = state.by_position ? state.high : length;
        list(line, each, [&](Key key, unsigned position) {
          return key <= last && (key != last || position <= last_position);
        });
      }
    };
    for (; first + (batch - 1) * stride < end; first += batch * stride) take(batch);
    if (first < end) take(ceil_div(end - first, stride));
    return {~least, most, task_.wanted.counts_nans ? nans : 0, 0};
  }

  template <class Each, class Test>
  __device__ void list(int line, const Each& each, const Test& belongs) const {
    unsigned count = 0;
    each([&](Key key, unsigned position) { count += belongs(key, position); });
    if (count == 0) return;
    const index_t search = search_of(line);
    index_t place =
        search * task_.room + (task_.parts > 1 ? atomicAdd(&task_.tallies[search].listed, count)
                                               : atomicAdd(&tallies()[line].listed, count));
    each([&](Key key, unsigned position) {
      if (!belongs(key, position)) return;
      if (task_.positions != nullptr) task_.positions[place] = position;
      task_.keys[place++] = key;
    });
  }

  /// Adds the block's counts to the group's. The last block to do so takes the totals, and goes on.
  __device__ bool join_parts() const {
    unsigned* totals =
        task_.counters + index_t{group_} * bins_per_thread * blockDim.x + threadIdx.x;
    unsigned* own = own_bins();
#pragma unroll
    for (int i = 0; i < bins_per_thread; ++i) {
      if (own[i] != 0) atomicAdd(totals + i * blockDim.x, own[i]);
    }
    if (threadIdx.x < lines_) tallies()[threadIdx.x].add_to(task_.tallies[search_of(threadIdx.x)]);
    __threadfence();
    __syncthreads();
    if (__syncthreads_or(threadIdx.x == 0 && atomicInc(task_.finished + group_, task_.parts - 1) ==
                                                 task_.parts - 1) == 0) {
      return false;
    }
    __threadfence();
#pragma unroll
    for (int i = 0; i < bins_per_thread; ++i) own[i] = __ldcg(totals + i * blockDim.x);
#pragma unroll
    for (int i = 0; i < bins_per_thread; ++i) totals[i * blockDim.x] = 0;
    if (threadIdx.x < lines_) {
      line_tally<Key>& total = task_.tallies[search_of(threadIdx.x)];
      tallies()[threadIdx.x] = {__ldcg(&total.inverted_least), __ldcg(&total.most),
                                __ldcg(&total.nans), 0};
      total = {};
    }
    __syncthreads();
    return true;
  }

  /// Takes each line to its next phase. The thread whose bins hold the rank narrows the window.
  __device__ void advance() const {
    const int line = threadIdx.x >> task_.team_bits;
    const bool leads = (threadIdx.x & (team() - 1)) == 0;
    line_search<Key> state = states()[line];
    const Key least = ~tallies()[line].inverted_least, most = tallies()[line].most;
    if (state.phase == line_phase::opening) aim(state, tallies()[line].nans);
    const bool has_counted =
        state.phase > line_phase::sampling && state.phase < line_phase::listing;

    const unsigned* own = own_bins();
    unsigned left = 0, total = 0;
    if (__syncthreads_or(has_counted) != 0) {
#pragma unroll
      for (int i = 0; i < bins_per_thread; ++i) total += own[i];
      const unsigned before = block_scan(total, of_warps()).before;
      if (leads) before_lines()[line] = before;
      __syncthreads();
      left = state.rank - (before - before_lines()[line]);
    }
    if (has_counted ? left >= total : !leads) return;

    if (has_counted) {
      int bin = 0;
      while (left >= own[bin]) left -= own[bin++];
      state.inside = own[bin];
      state.below += state.rank - left;
      state.rank = left;
      narrow(state, (threadIdx.x & (team() - 1)) * bins_per_thread + bin, least, most);
    } else if (state.phase == line_phase::sampling) {
      spread_bins(state, least, most);
      state.phase = line_phase::opening;
    } else if (state.phase == line_phase::listing) {
      state.tie = least;
      state.phase = line_phase::done;
    }
    states()[line] = state;
    tallies()[line] = {};
  }

  __device__ void aim(line_search<Key>& state, unsigned nans) const {
    const index_t each = task_.wanted.per_result(), length = task_.lines.length;
    const index_t rank = task_.wanted.rank(search_ * each, length, nans);
    state.nans = nans;
    state.rank = rank < 0 ? -1 : rank >= length ? state.none : static_cast<int>(rank);
    state.needs_next = each == 2 && task_.wanted.rank(search_ * each + 1, length, nans) > rank;
    if (rank < 0 || rank >= length) state.phase = line_phase::done;
  }

  __device__ void spread_bins(line_search<Key>& state, Key low, Key high) const {
    const int span_bits = 64 - __clzll(high - low);
    state.origin = low;
    state.shift = max(span_bits - (31 - __clz(task_.bins())), 0);
  }

  __device__ void narrow(line_search<Key>& state, int bin, Key least, Key most) const {
    const Key start = state.origin + (Key(bin) << state.shift);
    state.low = bin == 0 ? least : max(start, least);
    state.high = bin == task_.bins() - 1 || most <= start
                     ? most
                     : start + min(most - start, (Key{1} << state.shift) - 1);
    const bool is_one_key = state.low == state.high;
    if (task_.positions == nullptr) {
      const bool lacks_next = state.needs_next && state.rank + 1 == state.inside;
      state.phase = is_one_key && !lacks_next                  ? line_phase::done
                    : is_one_key || state.inside <= task_.room ? line_phase::listing
                                                               : line_phase::narrowing;
    } else if (state.below + state.inside <= task_.room) {
      state.phase = line_phase::listing;
    } else if (is_one_key) {
      state.tie = state.low;
      state.low = 0, state.high = task_.lines.length - 1;
      state.by_position = true;
      state.phase = line_phase::parting_ties;
    } else if (!state.by_position) {
      state.phase = line_phase::narrowing;
    }
    spread_bins(state, state.low, state.high);
  }

  const lines_task<Key>& task_;
  unsigned part_;
  unsigned group_;
  unsigned search_;
  index_t first_line_;
  int lines_;
};

template <class Key>
__global__ void __launch_bounds__(1024)
    lines_kernel(const __grid_constant__ lines_task<Key> task, bool first_launch) {
  await_earlier_kernels();
  group_search<Key>(task).run(first_launch);
}

/// Ranks a search's listed keys, with a thread for each.
template <class Key>
struct list_ranker {
  __device__ void operator()(index_t i) const {
    constexpr int room = line_tuning::listed_keys;
    const index_t search = i / room;
    const unsigned which = i % room;
    const line_search<Key>& state = states[search];
    const bool is_outside = state.rank < 0 || state.rank == state.none;
    const unsigned listed = is_outside || state.low == state.high ? 1 : state.inside;
    if (which >= listed) return;
    if (which == 0 && (searches == 1 || search % searches == 0))
      found.nans[searches == 1 ? search : search / searches] = state.nans;

    // This thread's key has the ranks from `first` to `last` in the window.
    Key key = state.low;
    int first = 0, last = state.inside - 1;
    if (is_outside) {
      key = state.rank < 0 ? 0 : last_key<Key>;
      first = last = state.rank;
    } else if (state.low != state.high) {
      const Key* list = keys + search * room;
      key = list[which];
      for (unsigned other = 0; other < listed; ++other) {
        first += list[other] < key || (list[other] == key && other < which);
      }
      last = first;
    }
    Key* to = found.keys + search * per_search;
    const auto has = [&](int rank) { return rank >= first && rank <= last; };
    if (has(state.rank)) to[0] = key;
    if (per_search == 1) return;
    const int next = state.rank + (state.needs_next ? 1 : 0);
    if (has(next)) to[1] = key;
    if (which == 0 && state.needs_next && next == state.inside) to[1] = state.tie;
  }

  const line_search<Key>* states;
  const Key* keys;
  index_t searches;
  int per_search;
  findings<Key> found;
};

/// Chooses the teams, the groups and their parts.
template <class Key>
int divide(lines_task<Key>& task, const device_limits& device) {
  const auto bits_for = [](index_t count) {
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(max<index_t>(count, 1) - 1)));
  };
  const key_lines<Key>& lines = task.lines;
  const index_t resident = index_t{device.sm_count} * line_tuning::threads_per_sm;
  const index_t searches = lines.count * task.searches;
  const int abreast_bits =
      lines.array.side_by_side ? min(bits_for(lines.count), line_tuning::abreast_bits) : 0;
  const bool is_scarce = searches << (line_tuning::block_bits - abreast_bits) < resident &&
                         lines.length << abreast_bits <= line_tuning::most_for_one_block;
  const int most_bits =
      line_tuning::block_bits + (is_scarce && device.shared_bytes_per_block > 80 << 10 ? 1 : 0);
  task.team_bits = clamp(bits_for(lines.length / line_tuning::keys_per_thread),
                         line_tuning::least_team_bits, most_bits - abreast_bits);
  task.group_bits = max(abreast_bits, line_tuning::least_block_bits - task.team_bits);

  const index_t groups = ceil_div(lines.count, index_t{1} << task.group_bits) * task.searches;
  const int threads = 1 << (task.team_bits + task.group_bits);
  const index_t grain = index_t{line_tuning::loads_at_once} << task.team_bits;
  index_t parts = 1;
  if (!is_scarce && groups * threads < resident * 3 / 4) {
    parts = clamp<index_t>(resident / (groups * threads), 1, ceil_div(lines.length, 4 * grain));
  }
  task.part_length = static_cast<unsigned>(round_up(ceil_div(lines.length, parts), grain));
  task.parts = static_cast<unsigned>(ceil_div<index_t>(lines.length, task.part_length));
  return threads;
}

template <class Key>
void run_searches(call_context& work, lines_task<Key>& task) {
  const int threads = divide(task, limits_of(work.where().device()));
  const index_t searches = task.lines.count * task.searches;
  const index_t groups = ceil_div(task.lines.count, index_t{1} << task.group_bits) * task.searches;
  if (task.parts > 1 || task.positions == nullptr)
    task.states = work.allocate<line_search<Key>>(searches);
  int launches = 1;
  if (task.parts > 1) {
    const index_t counters = groups * threads * bins_per_thread;
    char* memory = work.allocate_zeroed<char>(searches * sizeof(line_tally<Key>) +
                                              (counters + groups) * sizeof(unsigned));
    task.tallies = reinterpret_cast<line_tally<Key>*>(memory);
    task.counters = reinterpret_cast<unsigned*>(task.tallies + searches);
    task.finished = task.counters + counters;
    // The worst data gains nothing from the opening round. Launches that are not needed return at
    // once.
    const int digit = std::countr_zero(static_cast<unsigned>(task.bins()));
    const auto position_bits =
        static_cast<int>(std::bit_width(static_cast<std::uint64_t>(task.lines.length)));
    launches = 2 + ceil_div(task.lines.order.width, digit) +
               (task.positions != nullptr ? ceil_div(position_bits, digit) : 0);
  }
  const launch_shape size{groups * task.parts, threads, group_search<Key>::shared_bytes(task), 1,
                          true};
  for (int i = 0; i < launches; ++i) launch(work.where(), lines_kernel<Key>, size, task, i == 0);
}

}  // namespace

template <class Key>
void search_lines_on_gpu(call_context& work, const key_lines<Key>& lines, const targets& wanted,
                         const findings<Key>& found) {
  constexpr int room = line_tuning::listed_keys;
  const index_t searches = wanted.results();
  lines_task<Key> task{lines,
                       wanted,
                       static_cast<unsigned>(searches),
                       room,
                       work.allocate<Key>(lines.count * searches * room),
                       nullptr};
  run_searches(work, task);
  for_each_on_gpu(work.where(), lines.count * searches * room,
                  list_ranker<Key>{task.states, task.keys, searches, wanted.per_result(), found});
}

template <class Key>
candidate_lists<Key> list_least_on_gpu(call_context& work, const key_lines<Key>& lines, index_t k) {
  const index_t room = min<index_t>(
      std::bit_ceil(static_cast<std::uint64_t>(k + max<index_t>(k / 8, 4))), most_with_positions);
  // The slots that stay empty sort last.
  const std::size_t bytes = lines.count * room * (sizeof(Key) + sizeof(unsigned));
  auto* keys = reinterpret_cast<Key*>(work.allocate<char>(bytes));
  gpu::fill_bytes(work.where(), keys, 0xff, bytes);
  const call_context::scope temporary(work);
  lines_task<Key> task{lines, targets::at_rank(k - 1, lines.length),
                       1,     static_cast<unsigned>(room),
                       keys,  reinterpret_cast<unsigned*>(keys + lines.count * room)};
  run_searches(work, task);
  return {keys, task.positions, room};
}

using u32 = std::uint32_t;
using u64 = std::uint64_t;
template void search_lines_on_gpu(call_context&, const key_lines<u32>&, const targets&,
                                  const findings<u32>&);
template void search_lines_on_gpu(call_context&, const key_lines<u64>&, const targets&,
                                  const findings<u64>&);
template candidate_lists<u32> list_least_on_gpu(call_context&, const key_lines<u32>&, index_t);
template candidate_lists<u64> list_least_on_gpu(call_context&, const key_lines<u64>&, index_t);

}  // namespace gridwright::detail::selection
