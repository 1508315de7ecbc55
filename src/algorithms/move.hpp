// Moves of items of any size: the work of fills, gathers and compaction.
#pragma once

#include "core/numbers.hpp"
#include "gridwright/algorithms/gather.hpp"
#include "gridwright/detail/call_context.hpp"

namespace gridwright::detail::algorithms {

/// Positions in an array.
struct position_list {
  /// Without data, the positions are 0, 1, 2 and so on.
  flat_numbers indices;
  index_t count;
  /// If not null, the true length, which is at most `count` and is known only on the device.
  const index_t* usable = nullptr;

  [[nodiscard]] GRIDWRIGHT_INLINE index_t length() const { return usable ? *usable : count; }
  GRIDWRIGHT_INLINE index_t operator[](index_t i) const {
    return indices ? static_cast<index_t>(indices.bits(i)) : i;
  }
};

/// A list whose length drops to 0, with a fault, if an index lies outside [0, limit).
position_list checked_positions(call_context& work, const number_view& indices, index_t limit);

/// The positions of the flags that are set. Its length drops to 0, with a fault, past `room`.
position_list flagged_positions(call_context& work, const number_view& flags, index_t room);

/// Each array as two arguments, after those given.
std::vector<argument> with_transfers(std::vector<argument> first,
                                     std::span<const raw_transfer> arrays);

/// Throws unless each target is apart from every other array, or is its own source.
void check_transfers(const char* operation, std::span<const raw_transfer> arrays,
                     std::span<const argument> others);

/// Room for so many positions below a limit, in 32 bits if they fit.
flat_numbers position_scratch(call_context& work, index_t count, index_t limit);

/// Room for a copy of the largest array that works in place.
char* spare_for(call_context& work, std::span<const raw_transfer> arrays);

/// target[i] = source[from[i]] for each array.
void move_items(const call_context& work, const position_list& from,
                std::span<const raw_transfer> arrays, char* spare);

void gather_on_cpu(const call_context& work, const position_list& from, const raw_transfer& array);
void gather_on_gpu(const call_context& work, const position_list& from, const raw_transfer& array);

/// output[at[i]] = the host's value
void fill_on_cpu(const call_context& work, const position_list& at, const raw_view& output,
                 const void* value);
void fill_on_gpu(const call_context& work, const position_list& at, const raw_view& output,
                 const void* value);

}  // namespace gridwright::detail::algorithms
