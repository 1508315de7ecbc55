// The search for a few ranks in one long line, as both devices run it.
//
// It narrows a range of keys. A round counts the next digit of the keys that still match some
// target's prefix, and picks each target's digit from the counts; so a fixed number of rounds ends
// it, whatever the data. A bracket from a sample, and one pass that keeps what lies within it, let
// the rounds read a fiftieth of the line instead.
#pragma once

#include <bit>
#include <functional>

#include "algorithms/keys.hpp"
#include "select/targets.hpp"

namespace gridwright::detail::selection {

inline constexpr int most_targets = 256;

/// Where the results for a line go.
template <class Key>
struct findings {
  Key* keys;
  index_t* nans;
};

/// What the pass over a bracket [low, high] counts. Its ends are counted and not kept, so that
/// equal values cannot flood it.
struct bracket_counts {
  index_t below;
  index_t at_low;
  index_t inside;
  index_t at_high;  ///< 0 if the ends are one key
};

enum class bracket_outcome { held, overflowed, missed };

/// The widths of the digits. The counters of a round must fit in a GPU's shared memory.
struct digit_plan {
  /// A round has at most 2^counter_bits counters.
  digit_plan(index_t targets, int counter_bits)
      : slots(std::bit_ceil(static_cast<unsigned>(targets))),
        first(targets > 16 ? min(14, counter_bits) : 11),
        later(min(11, counter_bits - std::countr_zero(static_cast<unsigned>(slots)))) {}

  [[nodiscard]] int rounds(int key_bits) const {
    return 1 + ceil_div(max(key_bits - first, 0), later);
  }

  [[nodiscard]] GRIDWRIGHT_INLINE int counters(bool begun) const {
    return begun ? slots << later : 1 << first;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE int most_counters() const {
    return max(counters(false), counters(true));
  }

  int slots;
  int first;
  int later;
};

/// The range of keys that the rounds search. A key is treated as its distance from `low`, of which
/// the lowest `bits` bits are still undecided. The range is a power of two, so it may reach past
/// the bracket. The extra keys rank after every target, and do no harm.
template <class Key>
struct key_window {
  GRIDWRIGHT_INLINE static key_window whole(int width) { return {0, width}; }

  [[nodiscard]] GRIDWRIGHT_INLINE int digit_bits(const digit_plan& plan) const {
    return min(bits, begun ? plan.later : plan.first);
  }

  Key low;
  int bits;  ///< 0 when the search is over
  bool begun = false;
  bool reads_kept = false;
};

/// The state of one line's search, in the memory of the device that runs it. It starts zeroed.
template <class Key>
struct search {
  static constexpr int solved = -1;

  GRIDWRIGHT_INLINE void aim(int target, index_t its_rank, index_t length, Key* found) {
    rank[target] = its_rank;
    prefix[target] = 0;
    slot[target] = its_rank >= 0 && its_rank < length ? 0 : solved;
    if (slot[target] == solved) found[target] = its_rank < 0 ? 0 : last_key<Key>;
  }

  /// Turns the counts of the pass over a bracket into the rounds' starting state. A target equal to
  /// an end of the bracket is solved at once. The rounds read the kept keys, or the whole line if
  /// those overflowed `capacity` or a target lies outside the bracket.
  GRIDWRIGHT_INLINE void settle(const targets& wanted, index_t length, int width, Key low, Key high,
                                index_t capacity, const findings<Key>& found) {
    *found.nans = nans;
    const index_t inside_from = counts.below + counts.at_low;
    const index_t inside_to = inside_from + counts.inside;
    outcome = counts.inside > capacity ? bracket_outcome::overflowed : bracket_outcome::held;
    for (int t = 0; t < wanted.count; ++t) {
      aim(t, wanted.rank(t, length, nans), length, found.keys);
      if (slot[t] != solved && (rank[t] < counts.below || rank[t] >= inside_to + counts.at_high)) {
        outcome = bracket_outcome::missed;
      }
    }
    window = key_window<Key>::whole(width);
    if (outcome == bracket_outcome::missed) return;
    window = {low + 1, 0, false, outcome == bracket_outcome::held};
    for (int t = 0; t < wanted.count; ++t) {
      if (slot[t] == solved) continue;
      if (rank[t] < inside_from || rank[t] >= inside_to) {
        found.keys[t] = rank[t] < inside_from ? low : high;
        slot[t] = solved;
        continue;
      }
      rank[t] -= inside_from;
      window.bits = 1;
      while (window.bits < width && (high - low - 2) >> window.bits != 0) ++window.bits;
    }
  }

  key_window<Key> window;
  bracket_counts counts;
  bracket_outcome outcome;
  index_t nans;
  unsigned finished_blocks;
  Key prefix[most_targets];    ///< the digits decided so far
  index_t rank[most_targets];  ///< among the keys with that prefix
  short slot[most_targets];    ///< the first target with the same prefix, whose counters it shares
};

/// Finds the slot of a prefix, by hashing.
template <class Key>
struct slot_table {
  static constexpr int size = 1 << 13;
  static constexpr unsigned short none = 0xffff;

  GRIDWRIGHT_INLINE static unsigned hash(Key of) {
    const auto wide = static_cast<std::uint64_t>(of);
    return static_cast<unsigned>(wide ^ wide >> 32) * 0x9e3779b1U >> 19;
  }

  /// `first` starts as `none` throughout, and `prefix` is set.
  GRIDWRIGHT_INLINE void insert(int slot) {
    unsigned short& head = first[hash(prefix[slot])];
    next[slot] = head;
    head = static_cast<unsigned short>(slot);
  }

  /// Follows the chain from `first[hash(of)]`.
  [[nodiscard]] GRIDWRIGHT_INLINE unsigned find(Key of, unsigned slot) const {
    while (slot != none && prefix[slot] != of) slot = next[slot];
    return slot;
  }

  Key prefix[most_targets];
  unsigned short next[most_targets];
  unsigned short first[size];
};

/// One line, and the memory of its search.
template <class Key>
struct search_task {
  key_source<Key> source;
  index_t begin;
  index_t length;
  index_t whole_length;  ///< more than `length` if other processes hold the rest
  targets wanted;
  findings<Key> found;
  digit_plan digits;
  search<Key>* state;
  index_t* counters;  ///< zero between rounds
  const Key* bracket = nullptr;
  Key* kept = nullptr;
  index_t capacity = 0;
};

/// The base-2 logarithm of the most counters that fit in a block's shared memory.
int counter_bits_on_gpu(int device);

/// Adds up counters in the call's memory, in place, over the processes that share a line.
using counter_sum = std::function<void(index_t* counters, index_t count)>;

/// Between a round's count and its pick, in a search without a bracket.
template <class Key>
void add_up_round(const search_task<Key>& task, bool opening, const counter_sum& add_up) {
  if (opening && task.wanted.counts_nans) add_up(&task.state->nans, 1);
  add_up(task.counters, task.digits.counters(!opening));
}

/// Reads the line once: fills `bracket_counts`, copies the keys strictly inside the bracket to
/// `kept`, and calls `search::settle`.
template <class Key>
void pass_bracket_on_cpu(call_context& work, const search_task<Key>& task);
template <class Key>
void pass_bracket_on_gpu(call_context& work, const search_task<Key>& task);

/// Without a bracket, the first round also counts the NaNs, and then works out the targets' ranks.
template <class Key>
void run_rounds_on_cpu(call_context& work, const search_task<Key>& task, const counter_sum& add_up);
template <class Key>
void run_rounds_on_gpu(call_context& work, const search_task<Key>& task, const counter_sum& add_up);

/// How many keys of a sorted line precede its NaNs. `key_at(rank)` reads the line.
template <class Sorted>
GRIDWRIGHT_INLINE index_t count_numbers(const Sorted& key_at, index_t length,
                                        std::uint64_t nan_key) {
  index_t numbers = 0;
  while (numbers < length) {
    const index_t middle = numbers + (length - numbers) / 2;
    if (key_at(middle) == nan_key) {
      length = middle;
    } else {
      numbers = middle + 1;
    }
  }
  return numbers;
}

/// Reads a target from a line of sorted keys.
template <class Key>
GRIDWRIGHT_INLINE Key key_of_sorted(const Key* sorted, index_t length, const targets& wanted,
                                    index_t which, index_t* nans) {
  index_t numbers = length;
  if (wanted.counts_nans && sorted[length - 1] == wanted.nan_key) {
    numbers = count_numbers([=](index_t rank) { return sorted[rank]; }, length, wanted.nan_key);
  }
  if (which == 0) *nans = length - numbers;
  const index_t rank = wanted.rank(which, length, length - numbers);
  return rank < 0 ? 0 : rank >= length ? last_key<Key> : sorted[rank];
}

}  // namespace gridwright::detail::selection
