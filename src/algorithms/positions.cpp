// Lists of positions whose length is settled on the device.
#include "algorithms/move.hpp"
#include "algorithms/reduce.hpp"
#include "core/fault.hpp"
#include "core/sieve.hpp"

namespace gridwright::detail {

struct index_check {
  GRIDWRIGHT_FUNCTION void operator()(index_t) const {
    *usable = indices.layout.size;
    for (int side = 0; side < 2; ++side) {
      const auto index = indices.get<index_t>(extremes_at[side]);
      if (index >= 0 && index < limit) continue;
      *usable = 0;
      status->record({fault::kind::index_out_of_range, operation, extremes_at[side], index, limit,
                      indices.type.is_signed_integer()});
    }
  }

  flat_numbers indices;
  const index_t* extremes_at;
  index_t limit;
  index_t* usable;
  const char* operation;
  fault* status;
};

position_list checked_positions(job& work, const number_view& indices, index_t limit) {
  const flat_numbers all(indices);
  const index_t count = all.layout.size;
  auto* slots = work.take<index_t>(3);
  extremes_of_lines(work, all, {1, count}, {.argmin = {slots, 1}, .argmax = {slots + 1, 1}});
  for_each(work, 1, index_check{all, slots, limit, slots + 2, work.operation(), work.faults()});
  return {all, count, slots + 2};
}

template <class Key>
struct flag_sieve {
  static constexpr int width = key_source<Key>::items;

  [[nodiscard]] GRIDWRIGHT_INLINE mark_bits marks(index_t first, index_t end) const {
    Key keys[width];
    flags.load(first, flags.pack, end, 0, keys);
    unsigned set = 0;
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < width; ++i) set |= keys[i] != 0 ? 1U << i : 0;
    return {set, 0};
  }

  GRIDWRIGHT_INLINE void place(index_t, index_t position, bool, const mark_counts& before,
                               const mark_counts& total) const {
    if (total.first <= positions.layout.size) positions.set_bits_at_offset(before.first, position);
  }

  key_source<Key> flags;
  flat_numbers positions;
};

/// Adds up a tally, and checks the total against the room that there is.
struct tally_fold {
  using state = index_t;

  [[nodiscard]] GRIDWRIGHT_INLINE state start() const { return 0; }
  [[nodiscard]] GRIDWRIGHT_INLINE state merge(state a, state b) const { return a + b; }

  [[nodiscard]] GRIDWRIGHT_INLINE state add_range(index_t begin, index_t end,
                                                  index_t step = 1) const {
    state total = 0;
    for (index_t i = begin; i < end; i += step) total += counts[i].first;
    return total;
  }

#ifdef __CUDACC__
  __device__ state add_together(index_t begin, index_t end) const {
    return add_range(begin + threadIdx.x, end, blockDim.x);
  }
#endif

  GRIDWRIGHT_INLINE void finish(index_t, state total) const {
    *usable = total <= room ? total : 0;
    if (total > room) status->record({fault::kind::target_too_short, operation, 0, total, room});
  }

  const mark_counts* counts;
  index_t room;
  index_t* usable;
  const char* operation;
  fault* status;
};

position_list flagged_positions(job& work, const number_view& flags, index_t room) {
  const flat_numbers all(flags);
  const index_t most = lesser(room, all.layout.size);
  const flat_numbers positions = position_scratch(work, most, all.layout.size);
  auto* usable = work.take<index_t>(1);
  with_key(all.type, [&](auto key) {
    const flag_sieve<decltype(key)> sieve{{all, {}}, positions};
    const mark_tally tally = tally_marks(work, {1, all.layout.size}, sieve);
    place_marks(work, tally, sieve);
    fold(work, {1, tally.cut.parts},
         tally_fold{tally.counts, room, usable, work.operation(), work.faults()});
  });
  return {positions, most, usable};
}

}  // namespace gridwright::detail
