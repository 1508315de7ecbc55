#include "banded/batch_axes.hpp"

#include <algorithm>

#include "core/axes.hpp"

namespace gridwright::detail::banded {

batch_axes::batch_axes(std::span<const raw_view> arrays, int axis, bool wants_long_run)
    : axis_(axis) {
  const shape& extents = arrays[0].extents;
  const int rank = extents.rank();
  // An array whose lines are contiguous is served as well by any order, so the other chooses.
  axis_list order = memory_order(arrays[1]);
  if (order[rank - 1] == axis) order = memory_order(arrays[0]);

  for (int place = 0; place < rank; ++place) {
    const int each = order[place];
    if (each == axis || extents[each] == 1) continue;
    const bool joins =
        count_ > 0 && std::ranges::all_of(arrays, [&](const raw_view& array) {
          return array.steps[runs_[count_ - 1].fastest] == array.steps[each] * extents[each];
        });
    if (!joins) runs_[count_++].begin = place;
    run& last = runs_[count_ - 1];
    last = {last.extent * extents[each], each, last.begin, place + 1};
  }

  const std::span runs = std::span(runs_).first(count_);
  if (wants_long_run && count_ > 1) {
    // Interleaved lines lose their adjacent loads by the exchange, and contiguous ones nothing.
    const index_t enough = order[rank - 1] == axis ? 64 : 8;
    auto chosen = runs.end() - 1;
    for (auto each = chosen; each != runs.begin() && chosen->extent < enough;) {
      if ((--each)->extent > chosen->extent) chosen = each;
    }
    std::rotate(chosen, chosen + 1, runs.end());
  }
  for (auto next = runs.begin(); runs.end() - next > levels; ++next) {
    const auto shortest = std::ranges::min_element(next, runs.end() - 1, {}, &run::extent);
    std::rotate(next, shortest, shortest + 1);
    parts_ *= next->extent;
  }

  const long_strides weights = packed_strides(extents.with(axis, 1));
  for (const run& each : runs) {
    for (int place = each.begin; place < each.end; ++place) {
      if (order[place] == axis) continue;
      numbering_.extent[numbering_.axes] = extents[order[place]];
      numbering_.weight[numbering_.axes++] = weights[order[place]];
    }
  }
}

}  // namespace gridwright::detail::banded
