// The CPU's inner loop: picks the few keys of a chunk that lie in a range.
#pragma once

namespace gridwright::detail::selection {

struct filter_counts {
  int below;
  int within;
  bool has_last;  ///< whether any key is the greatest there can be, as a NaN's is
};

/// Copies the keys in [low, low + span] to `out`, which has room for `key_chunk`.
template <class Key>
filter_counts range_filter(const Key* keys, int count, Key low, Key span, Key* out);

}  // namespace gridwright::detail::selection
