// Gives each of the input's axes its role in a reduction.
#include <algorithm>

#include "algorithms/reduce.hpp"
#include "core/axes.hpp"
#include "core/gpu.hpp"

namespace gridwright::detail::algorithms {
namespace {

/// Cells may take so many bytes of a row. A longer run is better read as rows.
constexpr index_t most_cell_bytes = 1024;
/// So many rows pay for folding any number of cells.
constexpr index_t ample_rows = 64;
/// Rows of fewer bytes must lie near one another to fill the memory's transfers.
constexpr index_t wide_row_bytes = 512;
constexpr index_t least_layer_elements = 256;

/// Slowest first.
class merged_axes {
 public:
  /// Adds a faster axis, and merges it with the last if one stride and one weight serve both.
  void append(merged_axis axis) {
    if (size > 0 && last().step == axis.step * axis.extent &&
        last().weight == axis.weight * axis.extent) {
      axis.extent *= take(size - 1).extent;
    }
    axes_[size++] = axis;
  }

  [[nodiscard]] const merged_axis& last() const { return axes_[size - 1]; }
  [[nodiscard]] index_t extent(int which) const { return axes_[which].extent; }

  /// Among the first so many.
  [[nodiscard]] int longest(int among) const {
    int best = among - 1;
    for (int i = among - 2; i >= 0; --i) best = extent(i) > extent(best) ? i : best;
    return best;
  }

  merged_axis take(int which) {
    const merged_axis taken = axes_[which];
    for (--size; which < size; ++which) axes_[which] = axes_[which + 1];
    return taken;
  }

  [[nodiscard]] flat_layout layout(index_t merged_axis::*step) const {
    if (size == 0) return flat_layout(1);
    raw_view array;
    long_strides extents{};
    for (int i = 0; i < size; ++i) extents[i] = extent(i), array.steps[i] = axes_[i].*step;
    array.extents = shape(std::span(extents).first(size));
    return flat_layout(array);
  }

  int size = 0;

 private:
  std::array<merged_axis, max_axes> axes_;
};

void reverse_axis(raw_view& array, int axis) {
  if (array.data == nullptr) return;
  const index_t last = (array.extents[axis] - 1) * array.steps[axis];
  array.data = static_cast<char*>(array.data) + last * array.item_size;
  array.steps[axis] = -array.steps[axis];
}

}  // namespace

reduction_task::reduction_task(const number_view& input, unsigned is_reduced,
                               const reduction_outputs& outputs)
    : kind(outputs.counts.data != nullptr ? reduction_kind::count : reduction_kind::extremes),
      end(static_cast<const char*>(input.data) + input.item_size),
      type(input.type()),
      order(type) {
  const bool locates = outputs.argmin.data != nullptr || outputs.argmax.data != nullptr;
  if (locates) kind = reduction_kind::located_extremes;
  const auto reduces = [=](int axis) { return (is_reduced >> axis & 1) != 0; };

  raw_view source = input;
  raw_view results[] = {outputs.minimum, outputs.maximum, outputs.argmin, outputs.argmax,
                        outputs.counts};
  long_strides weights{};
  index_t length = 1;
  for (int axis = input.extents.rank() - 1; axis >= 0; --axis) {
    end += max<index_t>(input.steps[axis], 0) * (input.extents[axis] - 1) * type.size;
    if (reduces(axis) && locates) {
      weights[axis] = length;
      length *= input.extents[axis];
    } else if (input.steps[axis] < 0) {
      reverse_axis(source, axis);
      for (raw_view& each : results) reverse_axis(each, axis);
    }
  }
  data = static_cast<const char*>(source.data);

  const axis_list in_memory = memory_order(source);
  flat_numbers* const by_line[] = {&minimum, &maximum, &argmin, &argmax, &counts};
  for (int i = 0; i < std::ssize(by_line); ++i) {
    if (results[i].data == nullptr) continue;
    *by_line[i] = flat_numbers({with_axes(results[i], in_memory), input.kind});
  }

  merged_axes kept, reduced;
  bool reduces_fastest = true;
  for (const int axis : in_memory) {
    if (source.extents[axis] == 1) continue;
    reduces_fastest = reduces(axis);
    (reduces_fastest ? reduced : kept)
        .append({source.extents[axis], source.steps[axis], weights[axis]});
  }
  if (reduced.size == 0) reduced.append({1, 1, 0});

  step = reduces_fastest ? reduced.last().step : kept.last().step;
  if (reduces_fastest && reduced.size > 1 && reduced.last().extent * type.size <= most_cell_bytes &&
      reduced.extent(reduced.longest(reduced.size - 1)) >= min(reduced.last().extent, ample_rows)) {
    cells = reduced.take(reduced.size - 1);
  }
  if (kept.size > 0 && (!reduces_fastest || cells.extent > 1) &&
      kept.last().step == cells.extent * step) {
    columns = kept.take(kept.size - 1).extent;
  }
  // Positions are merged layer by layer, so layers must not be tiny.
  const bool is_wide = row_slots() * type.size >= wide_row_bytes;
  const bool is_tiny = locates && row_slots() * reduced.last().extent < least_layer_elements;
  rows = reduced.take(is_wide || is_tiny ? reduced.longest(reduced.size) : reduced.size - 1);
  groups = kept.layout(&merged_axis::step);
  layers = reduced.layout(&merged_axis::step);
  layer_positions = reduced.layout(&merged_axis::weight);
}

bool reduction_task::is_packed() const {
  return step == 1 && cells.extent == 1 && layers.size == 1 && rows_adjoin() &&
         groups.row == groups.size && (groups.size == 1 || groups.step == rows.extent * columns);
}

void run_reduction(call_context& work, const reduction_task& task) {
  const call_context::scope temporary(work);
  if constexpr (has_cuda) {
    if (work.on_gpu()) return sweep_on_gpu(work, task);
  }
  sweep_on_cpu(work, task);
}

void find_whole_extremes(call_context& work, const number_view& input,
                         const reduction_outputs& outputs) {
  run_reduction(work, {input, ~0U, outputs});
}

}  // namespace gridwright::detail::algorithms
