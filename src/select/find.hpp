// The keys at some ranks of each line, by the method that suits their number and the lines' shape.
#pragma once

#include "select/search.hpp"

namespace gridwright::detail::selection {

/// The results are in the call's memory: the keys of each line in turn, and each line's NaN count.
template <class Key>
findings<Key> find_keys(call_context& work, const key_source<Key>& source, const line_set& lines,
                        const targets& wanted);

/// Writes the value of each rank or fraction, for each line in turn.
template <class Key>
void select_in_lines(call_context& work, const key_source<Key>& source, const line_set& lines,
                     const targets& wanted, const flat_numbers& values);

/// As `find_keys`, for one line, of which each process holds a part. It takes at most
/// `most_targets`.
template <class Key>
findings<Key> find_shared_keys(call_context& work, const key_source<Key>& source,
                               index_t whole_length, const targets& wanted,
                               const counter_sum& add_up);

template <class Key>
void draw_sample(const call_context& work, const key_source<Key>& source, index_t begin,
                 index_t length, Key* sample, index_t samples, std::uint64_t seed);

/// How many keys of a line the exact selection samples, with seed 0.
inline index_t bracket_samples(index_t length) { return min<index_t>(1 << 16, length / 25); }

/// A copy of host values where the call runs.
template <class T>
const T* upload(call_context& work, std::span<const T> values);

}  // namespace gridwright::detail::selection
