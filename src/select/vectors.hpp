// Selection's inner loops on the CPU. Each may read and write on to the end of the cache line's
// worth of keys in which its count ends.
#pragma once

#include "algorithms/keys.hpp"
#include "gridwright/select.hpp"

namespace gridwright::detail::selection {

template <class Key>
struct filter_counts {
  int below;
  int within;
  Key most;  ///< of all the keys
};

/// Copies the keys in [low, low + span] to `out`, which may be their own array.
template <class Key>
filter_counts<Key> range_filter(const Key* keys, int count, Key low, Key span, Key* out);

/// Copies the keys up to `bound` in their order, with their positions, and returns how many.
/// Without an array of positions they count from `first`. The outputs may be the inputs.
template <class Key>
index_t keep_at_most(Key bound, const Key* keys, const Key* positions, Key first, index_t count,
                     Key* kept, Key* kept_positions);

template <class Key>
struct neighbours {
  Key at_rank;
  Key next;  ///< at the rank after, if there is one
};

/// Leaves the keys as they are. `spare` is as large.
template <class Key>
neighbours<Key> quickselect(const Key* keys, index_t count, index_t rank, Key* spare);

/// `between_reals` for rows of keys, of floats, doubles or integers of up to 32 bits. Returns false
/// if a result is not finite, as only the plain function handles that. Zeros come out as +0.
template <class Key, class Real>
bool blend_rows(const algorithms::ordering<Key>& order, const Key* low, const Key* high, int count,
                double weight, quantile_method method, Real* results);

}  // namespace gridwright::detail::selection
