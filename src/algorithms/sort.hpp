// Stable sorts of each line of keys.
#pragma once

#include "algorithms/keys.hpp"
#include "algorithms/sort_layout.hpp"
#include "gridwright/detail/call_context.hpp"

namespace gridwright::detail::algorithms {

/// As many keys with positions as every GPU's tile holds.
inline constexpr index_t most_with_positions = 4096;

/// Longer lines are taken one at a time, so that the others' positions fit in 32 bits.
inline constexpr index_t longest_in_batch = index_t{1} << 30;

template <class Key>
struct sort_task {
  /// Always so along an axis. A whole array as one line may have several strides.
  [[nodiscard]] bool is_strided() const {
    return has_strided_lines(source.numbers, lines.length) && has_strided_lines(sorted, kept) &&
           has_strided_lines(indices, kept);
  }

  key_source<Key> source;
  line_set lines;
  /// Takes each key as `decoder` turns it into bits. It may be the source's own array.
  flat_numbers sorted = {};
  ordering<Key> decoder = {};
  /// Takes each key's position in its line.
  flat_numbers indices = {};
  /// On a GPU, for one line: 32-bit items that `indices` takes in place of their positions.
  flat_numbers carried = {};
  /// How many of each line's least keys the outputs take. Only lines along an axis may keep fewer
  /// than all.
  index_t kept = lines.length;
  /// Packed, one for each key: positions that count in place of their own. Each line is then at
  /// most `most_with_positions` long.
  const std::uint32_t* positions = nullptr;
};

template <class Key>
void sort_on_cpu(call_context& work, const sort_task<Key>& task);
template <class Key>
void sort_on_gpu(call_context& work, const sort_task<Key>& task);

/// The GPU's method for strided lines. One long sequence takes a radix sort.
template <class Key>
void sort_in_tiles_on_gpu(call_context& work, const sort_task<Key>& task);

template <class Record>
void sort_on_this_thread(Record* records, index_t count);

template <class Key>
void sort_lines(call_context& work, const sort_task<Key>& task);

}  // namespace gridwright::detail::algorithms
