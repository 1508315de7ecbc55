#include <algorithm>
#include <vector>

#include "algorithms/reduce.hpp"
#include "algorithms/sort.hpp"
#include "core/atomic.hpp"
#include "gridwright/detail/simd.hpp"
#include "select/range_filter.hpp"
#include "select/search.hpp"

namespace gridwright::detail::selection {
namespace {

template <class Key>
int count_nans(const Key* keys, int count) {
  return count_in_chunk(keys, count, {last_key<Key>, last_key<Key>});
}

/// One thread's share of the pass over a bracket.
template <class Key>
class bracket_reader {
 public:
  explicit bracket_reader(const search_task<Key>& task)
      : task_(task), low_(task.bracket[0]), high_(task.bracket[1]) {}

  void read(index_t begin, index_t end) {
    task_.source.for_each_chunk(begin, end, [this](index_t, const Key* keys, int count) {
      const filter_counts found =
          range_filter(keys, count, low_, high_ - low_, staged_ + staged_count_);
      if (found.has_last && task_.wanted.counts_nans) nans_ += count_nans(keys, count);
      counts_.below += found.below;
      staged_count_ += found.within;
      if (staged_count_ > batch) flush();
    });
    flush();
    search<Key>& state = *task_.state;
    atomic_add(&state.nans, nans_);
    atomic_add(&state.counts.below, counts_.below);
    atomic_add(&state.counts.at_low, counts_.at_low);
    atomic_add(&state.counts.at_high, counts_.at_high);
  }

 private:
  static constexpr int batch = 2048;

  void flush() {
    const int at_low = count_in_chunk(staged_, staged_count_, {low_, low_});
    const int at_high = low_ == high_ ? 0 : count_in_chunk(staged_, staged_count_, {high_, high_});
    const int inside = staged_count_ - at_low - at_high;
    counts_.at_low += at_low;
    counts_.at_high += at_high;
    if (inside > 0) {
      const index_t place = atomic_add(&task_.state->counts.inside, inside);
      if (place + inside <= task_.capacity) {
        std::copy_if(staged_, staged_ + staged_count_, task_.kept + place,
                     [this](Key key) { return key != low_ && key != high_; });
      }
    }
    staged_count_ = 0;
  }

  const search_task<Key>& task_;
  Key low_;
  Key high_;
  bracket_counts counts_{};
  index_t nans_ = 0;
  int staged_count_ = 0;
  Key staged_[batch + key_chunk];
};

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
        if (opening_ && task_.wanted.counts_nans) nans += count_nans(keys, count);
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
  parallel_for(work.threads_for(task.length), task.length,
               [&](index_t, index_t begin, index_t end) {
                 bracket_reader(task).read(task.begin + begin, task.begin + end);
               });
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

template <class Key>
void search_short_lines_on_cpu(call_context& work, const key_source<Key>& source,
                               const line_set& lines, const targets& wanted,
                               const findings<Key>& found) {
  const auto threads = min<index_t>(work.threads_for(8 * lines.size()), lines.count);
  const auto room = round_up<index_t>(lines.length, cache_line);
  Key* memory = work.allocate<Key>(threads * room);
  const auto search_share = [&](index_t thread, index_t first, index_t last) {
    Key* keys = memory + thread * room;
    for (index_t line = first; line < last; ++line) {
      source.read(line * lines.length, lines.length, keys);
      sort_on_this_thread(keys, lines.length);
      for (index_t t = 0; t < wanted.count; ++t) {
        found.keys[line * wanted.count + t] =
            key_of_sorted(keys, lines.length, wanted, t, found.nans + line);
      }
    }
  };
  parallel_for(static_cast<int>(threads), lines.count, search_share);
}

using u32 = std::uint32_t;
using u64 = std::uint64_t;
template void pass_bracket_on_cpu(call_context&, const search_task<u32>&);
template void pass_bracket_on_cpu(call_context&, const search_task<u64>&);
template void run_rounds_on_cpu(call_context&, const search_task<u32>&, const counter_sum&);
template void run_rounds_on_cpu(call_context&, const search_task<u64>&, const counter_sum&);
template void search_short_lines_on_cpu(call_context&, const key_source<u32>&, const line_set&,
                                        const targets&, const findings<u32>&);
template void search_short_lines_on_cpu(call_context&, const key_source<u64>&, const line_set&,
                                        const targets&, const findings<u64>&);

}  // namespace gridwright::detail::selection
