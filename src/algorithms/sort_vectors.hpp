// The CPU sorts' inner loops. Each may read and write on to the end of its last cache line.
#pragma once

#include <span>

#include "algorithms/keys.hpp"

namespace gridwright::detail::algorithms {

/// A step of a sorting network: some rows of a tile, which it sorts in registers.
struct row_group {
  static constexpr int most = 16;
  static constexpr int most_with_positions = 8;

  /// What is known of the rows' order beforehand.
  enum class kind : std::uint8_t { unsorted, two_runs, bitonic };

  kind state;
  std::uint8_t count;
  /// In cache lines. Up to the next power of two, the rest name a row that sorts after all others.
  std::uint16_t offsets[most];
};

/// Sorts each group of rows in turn, in each of the columns. Positions, if given, move with the
/// keys and break their ties.
template <class Key>
void run_network(std::span<const row_group> network, Key* keys, Key* positions, int columns);

/// Up to so many keys and their positions stay in registers while the others go by.
inline constexpr int most_inserted = 8;

/// Leaves each column's `kept` least keys in order in its first rows, and the rows that they came
/// from in `positions`. Of equal keys the earlier comes first.
template <class Key>
void insert_least(Key* keys, Key* positions, index_t pitch, int rows, int columns, int kept);

/// to[j * to_pitch + i] = from[i * from_pitch + j]. It touches nothing else, and takes at least 16
/// bytes of rows and of columns.
template <class Word>
void transpose(const Word* from, index_t from_pitch, index_t rows, index_t columns, Word* to,
               index_t to_pitch);

/// `ordering::decode`, in place. Bits above the type's own are undefined.
template <class Key>
void decode_keys(const ordering<Key>& order, Key* keys, index_t count);

/// Each key's bucket is the number of splitters at or below it. The arrays hold `key_chunk` keys.
template <class Key>
void find_buckets(const Key* keys, int count, std::span<const Key> splitters, Key* buckets);

}  // namespace gridwright::detail::algorithms
