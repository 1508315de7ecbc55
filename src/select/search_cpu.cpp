#include <algorithm>
#include <vector>

#include "algorithms/reduce.hpp"
#include "core/atomic.hpp"
#include "select/bracket_cpu.hpp"
#include "select/search.hpp"
#include "select/vectors.hpp"

namespace gridwright::detail::selection {
namespace {

template <class Key>
class round_on_cpu {
 public:
  round_on_cpu(const search_task<Key>& task, bool opening)
      : task_(task),
        state_(*task.state),
        window_(state_.window),
        digit_bits_(window_.digit_bits(task.digits)),
        shift_(window_.bits - digit_bits_),
        opening_(opening) {
    if (!window_.begun) return;
    std::ranges::fill(table_.first, table_.none);
    for (int t = 0; t < task.wanted.count; ++t) {
      if (state_.slot[t] != t) continue;
      table_.prefix[t] = state_.prefix[t];
      table_.insert(t);
      prefixes_ = {min(prefixes_.low, state_.prefix[t]), max(prefixes_.high, state_.prefix[t])};
    }
  }

  void count(const call_context& work) {
    const bool kept = window_.reads_kept;
    const index_t length = kept ? state_.counts.inside : task_.length;
    const key_source<Key> source = kept ? key_source<Key>(task_.kept, length) : task_.source;
    const int threads = work.threads_for(length);
    std::vector<std::vector<index_t>> of_threads(threads);
    const index_t first = kept ? 0 : task_.begin;
    const auto count_share = [&](index_t thread, index_t begin, index_t end) {
      std::vector<index_t> counters(task_.digits.counters(window_.begun));
      index_t nans = 0;
      source.for_each_chunk(first + begin, first + end, [&](index_t, const Key* keys, int count) {
        if (opening_) nans += count_nans(keys, count, task_.wanted);
        count_chunk(keys, count, counters.data());
      });
      atomic_add(&state_.nans, nans);
      of_threads[thread] = std::move(counters);
    };
    parallel_for(threads, length, count_share);
    for (const std::vector<index_t>& counters : of_threads) {
      for (std::size_t i = 0; i < counters.size(); ++i) task_.counters[i] += counters[i];
    }
  }

  void pick() {
    const targets& wanted = task_.wanted;
    if (opening_) *task_.found.nans = state_.nans;
    for (int t = 0; t < wanted.count; ++t) {
      if (opening_) {
        state_.aim(t, wanted.rank(t, task_.whole_length, state_.nans), task_.whole_length,
                   task_.found.keys);
      }
      if (state_.slot[t] == state_.solved) continue;
      const index_t* counters = task_.counters + (state_.slot[t] << task_.digits.later);
      Key digit = 0;
      while (state_.rank[t] >= counters[digit]) state_.rank[t] -= counters[digit++];
      state_.prefix[t] = state_.prefix[t] << digit_bits_ | digit;
      task_.found.keys[t] = window_.low + state_.prefix[t];
      short slot = 0;
      while (state_.slot[slot] == state_.solved || state_.prefix[slot] != state_.prefix[t]) ++slot;
      state_.slot[t] = slot;
    }
    std::fill_n(task_.counters, task_.digits.counters(window_.begun), 0);
    state_.window.bits = shift_;
    state_.window.begun = true;
  }

 private:
  void count_chunk(const Key* keys, int count, index_t* counters) const {
    const Key low = window_.low;
    const Key digits = Key{1} << digit_bits_;
    const int shift = shift_, bits = window_.bits, later = task_.digits.later;
    if (!window_.begun) {
      for (int i = 0; i < count; ++i) {
        if (const Key digit = (keys[i] - low) >> shift; digit < digits) ++counters[digit];
      }
      return;
    }
    if (prefixes_.low > prefixes_.high) return;
    Key near[key_chunk];
    if (prefixes_.high - prefixes_.low < 4) {
      const Key span = ((prefixes_.high - prefixes_.low + 1) << bits) - 1;
      count = range_filter<Key>(keys, count, low + (prefixes_.low << bits), span, near).within;
      keys = near;
    }
    for (int i = 0; i < count; ++i) {
      const Key distance = keys[i] - low;
      const Key prefix = distance >> bits;
      const unsigned slot = table_.find(prefix, table_.first[table_.hash(prefix)]);
      if (slot != table_.none) ++counters[(slot << later) + (distance >> shift & (digits - 1))];
    }
  }

  const search_task<Key>& task_;
  search<Key>& state_;
  key_window<Key> window_;
  int digit_bits_;
  int shift_;
  bool opening_;
  key_range<Key> prefixes_{last_key<Key>, 0};
  slot_table<Key> table_;
};

}  // namespace

template <class Key>
void pass_bracket_on_cpu(call_context& work, const search_task<Key>& task) {
  bracket_pass<Key> pass{{task.bracket[0], task.bracket[1]}, task.kept, task.capacity};
  parallel_for(work.threads_for(task.length), task.length,
               [&](index_t, index_t begin, index_t end) {
                 bracket_reader<Key> reader(pass, task.wanted);
                 task.source.for_each_chunk(
                     task.begin + begin, task.begin + end,
                     [&](index_t, const Key* keys, int count) { reader.take(keys, count); });
                 reader.finish();
               });
  task.state->counts = pass.counts;
  task.state->nans = pass.nans;
  task.state->settle(task.wanted, task.length, task.source.order.width, task.bracket[0],
                     task.bracket[1], task.capacity, task.found);
}

template <class Key>
void run_rounds_on_cpu(call_context& work, const search_task<Key>& task,
                       const counter_sum& add_up) {
  bool opening = task.bracket == nullptr;
  if (opening) task.state->window = key_window<Key>::whole(task.source.order.width);
  for (; task.state->window.bits > 0; opening = false) {
    round_on_cpu<Key> round(task, opening);
    round.count(work);
    if (add_up) add_up_round(task, opening, add_up);
    round.pick();
  }
}

using u32 = std::uint32_t;
using u64 = std::uint64_t;
template void pass_bracket_on_cpu(call_context&, const search_task<u32>&);
template void pass_bracket_on_cpu(call_context&, const search_task<u64>&);
template void run_rounds_on_cpu(call_context&, const search_task<u32>&, const counter_sum&);
template void run_rounds_on_cpu(call_context&, const search_task<u64>&, const counter_sum&);

}  // namespace gridwright::detail::selection
