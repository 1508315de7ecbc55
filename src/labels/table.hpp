// The labels met so far, each with its count and accumulators. All threads share one table.
#pragma once

#include <thread>

#include "core/atomic.hpp"
#include "labels/accumulator.hpp"

namespace gridwright::detail::labels {

/// A hash table from a label's bits to its slot, which is its place in the order of arrival. Its
/// memory starts as zero bytes. Relaxed atomics suffice: a word of an entry is set once, and
/// nothing else is read until the end, but for accumulators that are zeroed on arrival.
struct label_table {
  struct alignas(16) entry {
    std::uint64_t label;
    index_t slot_after;  ///< one more than the slot, once it is known
  };

  /// A key is a label with `sign` flipped.
  struct census {
    /// Whether the labels count up from the least without a gap, as a search for components
    /// numbers them.
    [[nodiscard]] bool has_no_gaps() const {
      return found > 0 && greatest_key - ~least_key_complement == std::uint64_t(found - 1);
    }

    index_t found;  ///< more than the capacity after an overflow
    std::uint64_t greatest_key;
    std::uint64_t least_key_complement;
  };

  static constexpr int no_slot = -1;

  [[nodiscard]] GRIDWRIGHT_INLINE bool has_overflowed() const {
    return atomic_load(&totals->found) > capacity;
  }

  /// The entry at which the search for a label starts. 0 marks an empty entry, so the label 0 has
  /// the one past the end.
  [[nodiscard]] GRIDWRIGHT_INLINE std::uint64_t first_place(std::uint64_t label) const {
    return label == 0 ? std::uint64_t{1} << size_bits : hash(label) >> (64 - size_bits);
  }

  /// Adds the label if it is new. Gives `no_slot` if there is no room for it.
  [[nodiscard]] GRIDWRIGHT_INLINE int slot_of(std::uint64_t label) const {
    const std::uint64_t stored = label == 0 ? 1 : label;
    const std::uint64_t size = std::uint64_t{1} << size_bits;
    std::uint64_t place = first_place(label);
    for (int probes = 1;; place = (place + 1) % size, ++probes) {
      entry& here = entries[place];
      std::uint64_t held = atomic_load(&here.label);
      index_t slot_after = atomic_load(&here.slot_after);
      if (held == 0) {
        if (has_overflowed()) return no_slot;
        held = atomic_claim(&here.label, stored);
        if (held == 0) return admit(label, here);
      }
      if (held == stored) {
        while (slot_after == 0) slot_after = wait_for(here);
#ifndef __CUDA_ARCH__
        std::atomic_thread_fence(std::memory_order_acquire);
#endif
        return slot_after <= capacity ? static_cast<int>(slot_after - 1) : no_slot;
      }
      if (probes % 16 == 0 && has_overflowed()) return no_slot;
    }
  }

  [[nodiscard]] GRIDWRIGHT_INLINE accumulator sum(index_t slot, int column) const {
    return accumulator(limbs + (slot * all_limbs * columns + column * sector_limbs),
                       index_t{columns} * sector_limbs);
  }

  GRIDWRIGHT_INLINE void add(int slot, int column, const limb_piece& piece) const {
    if (piece.amount != 0) atomic_add(&sum(slot, column)[piece.limb], piece.amount);
  }

  GRIDWRIGHT_INLINE void add(int slot, int column, double value) const {
    for (int k = 0; k < limb_piece::per_value; ++k) add(slot, column, limb_piece(value, k));
  }

  index_t capacity;
  int size_bits;  ///< there are at least twice as many entries as slots
  int columns;
  std::uint64_t sign;  ///< flipping this bit gives a label's place in ascending order
  census* totals;
  entry* entries;
  /// By slot. The keys are complemented, so that an unused one sorts last.
  std::uint64_t* keys;
  index_t* counts;
  std::int64_t* limbs;
  /// For the CPU, whose pages cost nothing until they are touched.
  bool zeroes_on_arrival = false;
  /// Set once the host has seen that the labels have no gaps. They then need no sort.
  bool has_no_gaps = false;

 private:
  /// Labels that follow one another spread evenly, and so do those that differ only in high bits.
  GRIDWRIGHT_INLINE static std::uint64_t hash(std::uint64_t label) {
    return (label ^ label >> 32) * 0x9e3779b97f4a7c15;
  }

  GRIDWRIGHT_INLINE int admit(std::uint64_t label, entry& claimed) const {
    const index_t slot = atomic_add(&totals->found, 1);
#ifndef __CUDA_ARCH__
    if (zeroes_on_arrival && slot < capacity && columns > 0) {
      std::memset(limbs + slot * all_limbs * columns, 0,
                  sizeof(std::int64_t) * all_limbs * columns);
      std::atomic_thread_fence(std::memory_order_release);
    }
#endif
    atomic_add(&claimed.slot_after, slot + 1);
    if (slot >= capacity) return no_slot;
    keys[slot] = ~(label ^ sign);
    atomic_max(&totals->greatest_key, label ^ sign);
    atomic_max(&totals->least_key_complement, ~(label ^ sign));
    return static_cast<int>(slot);
  }

  GRIDWRIGHT_INLINE static index_t wait_for(entry& claimed) {
#ifdef __CUDA_ARCH__
    __nanosleep(50);
#else
    std::this_thread::yield();
#endif
    return atomic_load(&claimed.slot_after);
  }
};

}  // namespace gridwright::detail::labels
