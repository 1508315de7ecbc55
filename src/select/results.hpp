// From the keys that were found to the values that the caller gets.
#pragma once

#include "select/search.hpp"

namespace gridwright::detail::selection {

template <class Key>
void write_values(const call_context& work, const Key* keys, const ordering<Key>& order,
                  const flat_numbers& values);
template <class Key>
void write_quantiles(const call_context& work, const findings<Key>& found,
                     const key_source<Key>& source, const line_set& lines, const targets& wanted,
                     const flat_numbers& values);

inline constexpr index_t most_counted = 2048;

/// Reads the source once, and writes the rank of each key that is nearest to its target's.
template <class Key>
void write_true_ranks(call_context& work, const key_source<Key>& source, const Key* keys,
                      const targets& wanted, const flat_numbers& ranks);

}  // namespace gridwright::detail::selection
