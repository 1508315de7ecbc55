// Selection in many strided lines at once. Short lines are sorted, and longer ones searched.
#pragma once

#include <vector>

#include "algorithms/sort_layout.hpp"
#include "select/results.hpp"

namespace gridwright::detail::selection {

/// Sorts tiles of lines, and writes each line's results straight from its tile.
template <class Key>
void select_in_tiles_on_cpu(call_context& work, const key_lines<Key>& lines,
                            const result_rule<Key>& rule, const flat_numbers& values);
template <class Key>
void select_in_tiles_on_gpu(call_context& work, const key_lines<Key>& lines,
                            const result_rule<Key>& rule, const flat_numbers& values);

/// Returns the lines for which it found nothing, since their samples misled it.
template <class Key>
std::vector<index_t> search_lines_on_cpu(call_context& work, const key_lines<Key>& lines,
                                         const targets& wanted, const findings<Key>& found);
template <class Key>
void search_lines_on_gpu(call_context& work, const key_lines<Key>& lines, const targets& wanted,
                         const findings<Key>& found);

/// Some keys of each line with their positions, in any order. The k least are among them, ties
/// going to the lower position.
template <class Key>
struct candidate_lists {
  Key* keys;
  std::uint32_t* positions;
  index_t each;
};

template <class Key>
candidate_lists<Key> list_least_on_cpu(call_context& work, const key_lines<Key>& lines, index_t k);
template <class Key>
candidate_lists<Key> list_least_on_gpu(call_context& work, const key_lines<Key>& lines, index_t k);

}  // namespace gridwright::detail::selection
