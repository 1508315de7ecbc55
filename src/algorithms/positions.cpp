// Lists of positions whose length is worked out on the device, so that the host need not wait.
#include "algorithms/move.hpp"
#include "algorithms/reduce.hpp"
#include "core/compaction.hpp"
#include "core/fault.hpp"

namespace gridwright::detail::algorithms {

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

position_list checked_positions(call_context& work, const number_view& indices, index_t limit) {
  const flat_numbers all(indices);
  const index_t count = all.layout.size;
  auto* slots = work.allocate<index_t>(3);
  find_whole_extremes(work, indices, {{}, {}, view(slots, 1), view(slots + 1, 1), {}});
  for_each(work, 1, index_check{all, slots, limit, slots + 2, work.operation(), work.faults()});
  return {all, count, slots + 2};
}

template <class Key>
struct flag_selector {
  static constexpr int width = key_source<Key>::items;

  [[nodiscard]] GRIDWRIGHT_INLINE flag_bits select(index_t first, index_t end) const {
    Key keys[width];
    flags.load(first, flags.pack, end, 0, keys);
    unsigned set = 0;
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < width; ++i) set |= keys[i] != 0 ? 1U << i : 0;
    return {set, 0};
  }

  GRIDWRIGHT_INLINE void scatter(index_t, index_t position, bool, const flag_counts& before,
                                 const flag_counts& total) const {
    if (total.first <= positions.layout.size) positions.set_bits_at_offset(before.first, position);
  }

  key_source<Key> flags;
  flat_numbers positions;
};

/// Adds up the pieces' counts, and checks the total against the room that there is.
struct total_reduction {
  using state = index_t;

  [[nodiscard]] GRIDWRIGHT_INLINE state identity() const { return 0; }
  [[nodiscard]] GRIDWRIGHT_INLINE state combine(state a, state b) const { return a + b; }

  [[nodiscard]] GRIDWRIGHT_INLINE state reduce_range(index_t begin, index_t end,
                                                     index_t step = 1) const {
    state total = 0;
    for (index_t i = begin; i < end; i += step) total += counts[i].first;
    return total;
  }

#ifdef __CUDACC__
  __device__ state reduce_share(index_t begin, index_t end) const {
    return reduce_range(begin + threadIdx.x, end, blockDim.x);
  }
#endif

  GRIDWRIGHT_INLINE void store(index_t, state total) const {
    *usable = total <= room ? total : 0;
    if (total > room) status->record({fault::kind::target_too_short, operation, 0, total, room});
  }

  const flag_counts* counts;
  index_t room;
  index_t* usable;
  const char* operation;
  fault* status;
};

position_list flagged_positions(call_context& work, const number_view& flags, index_t room) {
  const flat_numbers all(flags);
  const index_t most = min(room, all.layout.size);
  const flat_numbers positions = position_scratch(work, most, all.layout.size);
  auto* usable = work.allocate<index_t>(1);
  with_key(all.type, [&](auto key) {
    const flag_selector<decltype(key)> selector{{all, {}}, positions};
    const piece_counts counted = count_selected(work, {1, all.layout.size}, selector);
    scatter_selected(work, counted, selector);
    reduce(work, {1, counted.cut.parts},
           total_reduction{counted.counts, room, usable, work.operation(), work.faults()});
  });
  return {positions, most, usable};
}

}  // namespace gridwright::detail::algorithms
