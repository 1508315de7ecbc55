// Stable sorts of each line of keys.
#pragma once

#include "algorithms/keys.hpp"
#include "gridwright/detail/call_context.hpp"

namespace gridwright::detail::algorithms {

template <class Key>
struct sort_task {
  key_source<Key> source;
  line_set lines;
  /// Takes each key as `decoder` turns it into bits. It may be the source's own array.
  flat_numbers sorted = {};
  ordering<Key> decoder = {};
  /// Takes each key's position in its line.
  flat_numbers indices = {};
  /// On a GPU, for one line: 32-bit items that `indices` takes in place of their positions.
  flat_numbers carried = {};
};

template <class Key>
void sort_on_cpu(call_context& work, const sort_task<Key>& task);
template <class Key>
void sort_on_gpu(call_context& work, const sort_task<Key>& task);

template <class Record>
void sort_on_this_thread(Record* records, index_t count);

template <class Key>
void sort_lines(call_context& work, const sort_task<Key>& task);

}  // namespace gridwright::detail::algorithms
