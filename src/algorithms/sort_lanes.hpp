// The CPU's sort of short lines. A tile in the first-level cache holds a line in each column, so
// one vector instruction makes the same exchange in several lines.
#pragma once

#include <functional>

#include "algorithms/sort_rectangles.hpp"
#include "algorithms/sort_tuning.hpp"
#include "gridwright/detail/call_context.hpp"

namespace gridwright::detail::algorithms {

template <class Key>
struct lane_tile {
  rectangle cells;
  Key* keys;
  Key* positions;
};

inline bool suits_lanes(const line_set& lines, bool with_positions) {
  return lines.count >= lane_tuning::least_lines &&
         lines.length <=
             (with_positions ? lane_tuning::longest_with_positions : lane_tuning::longest);
}

/// Calls `write` with each sorted tile, on the thread that sorted it. If `placed` is not 0, only
/// so many of a line's least keys count, and they have their positions. `positions` is
/// `sort_task`'s.
template <class Key>
void sort_in_lanes(call_context& work, const key_lines<Key>& lines,
                   const std::function<void(const lane_tile<Key>&)>& write, index_t placed = 0,
                   const std::uint32_t* positions = nullptr);

}  // namespace gridwright::detail::algorithms
