// One CPU thread's share of the pass over a line's bracket (search.hpp).
#pragma once

#include <algorithm>

#include "algorithms/reduce.hpp"
#include "core/atomic.hpp"
#include "select/search.hpp"
#include "select/vectors.hpp"

namespace gridwright::detail::selection {

/// 0 unless the targets depend on them.
template <class Key>
int count_nans(const Key* keys, index_t count, const targets& wanted) {
  const auto nan_key = static_cast<Key>(wanted.nan_key);
  return wanted.counts_nans ? count_in_chunk(keys, static_cast<int>(count), {nan_key, nan_key}) : 0;
}

/// A line's bracket, and what all threads have found in it so far.
template <class Key>
struct bracket_pass {
  key_range<Key> ends;
  Key* kept;
  index_t capacity;
  bracket_counts counts = {};
  index_t nans = 0;
};

template <class Key>
class bracket_reader {
 public:
  bracket_reader(bracket_pass<Key>& pass, const targets& wanted)
      : pass_(pass), wanted_(wanted), ends_(pass.ends) {}

  /// Up to `key_chunk` keys, in a buffer that `range_filter` may read.
  void take(const Key* keys, int count) {
    const filter_counts<Key> found =
        range_filter(keys, count, ends_.low, ends_.high - ends_.low, staged_ + staged_count_);
    if (found.most == wanted_.nan_key) nans_ += count_nans(keys, count, wanted_);
    counts_.below += found.below;
    staged_count_ += found.within;
    if (staged_count_ > batch) flush();
  }

  void finish() {
    flush();
    atomic_add(&pass_.nans, nans_);
    atomic_add(&pass_.counts.below, counts_.below);
    atomic_add(&pass_.counts.at_low, counts_.at_low);
    atomic_add(&pass_.counts.at_high, counts_.at_high);
  }

 private:
  static constexpr int batch = 512;

  void flush() {
    const auto [low, high] = ends_;
    int at_low = staged_count_, inside = 0;
    if (high - low >= 2) {
      const auto found =
          range_filter<Key>(staged_, staged_count_, low + 1, high - low - 2, staged_);
      at_low = found.below, inside = found.within;
    } else if (high != low) {
      at_low = range_filter<Key>(staged_, staged_count_, high, 0, staged_).below;
    }
    counts_.at_low += at_low;
    counts_.at_high += staged_count_ - at_low - inside;
    staged_count_ = 0;
    if (inside == 0) return;
    const index_t place = atomic_add(&pass_.counts.inside, inside);
    if (place + inside <= pass_.capacity) std::copy_n(staged_, inside, pass_.kept + place);
  }

  bracket_pass<Key>& pass_;
  const targets& wanted_;
  key_range<Key> ends_;
  bracket_counts counts_{};
  index_t nans_ = 0;
  int staged_count_ = 0;
  Key staged_[batch + key_chunk];
};

}  // namespace gridwright::detail::selection
