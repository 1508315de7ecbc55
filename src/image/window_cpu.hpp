// A tile's values are staged with their halo, so each tap is a fixed offset and every loop runs
// along a row, in whole vectors.
#pragma once

#include <algorithm>

#include "image/loops.hpp"
#include "image/window.hpp"

namespace gridwright::detail::image {

struct window_tiling {
  window_tiling(const window& its_cells, int widest)
      : cells(its_cells), offsets{cells.offsets(0), cells.offsets(1), cells.offsets(2)} {
    const bool is_line = std::ranges::count(cells.box, 1) >= 2;
    for (int axis = 0; axis < 3; ++axis) {
      const int extent = cells.input.extents[axis], side = cells.box[axis];
      const int wanted = axis == 2 ? widest : is_line && side == 1 ? 1 : std::max(16, 2 * side);
      const bool is_whole = axis == 2 ? side > 1 || cells.box[0] * cells.box[1] == 1 : side > 1;
      tile[axis] = std::min(extent, is_line && is_whole ? longest_whole_line : wanted);
      count *= ceil_div(extent, tile[axis]);
    }
  }

  const window& cells;
  std::array<std::vector<index_t>, 3> offsets;
  std::array<int, 3> tile{};
  index_t count = 1;
};

/// One thread's tile.
template <class Value>
class staged_tile {
 public:
  static constexpr int lanes = cache_line / sizeof(Value);
  static constexpr int widest = std::min(512, 16 * lanes);

  /// With `has_spare`, one more plane may be read.
  explicit staged_tile(const window_tiling& tiling, bool has_spare = false)
      : row(round_up(round_up(tiling.tile[2], std::max(lanes, tap_group)) + tiling.cells.box[2] - 1,
                     lanes)),
        plane(row * (tiling.tile[1] + tiling.cells.box[1] - 1)),
        tiling_(tiling),
        values_(executor::cpu(),
                plane * (tiling.tile[0] + tiling.cells.box[0] - (has_spare ? 0 : 1))) {
    std::fill_n(values_.data(), values_.size(), Value{});
    for (const auto [z, y, x] : tiling.cells.taps) taps.push_back(z * plane + y * row + x);
  }

  template <class Stored, class Convert>
  void stage(index_t which, const Convert convert, Value constant) {
    const window& cells = tiling_.cells;
    for (int axis = 2; axis >= 0; --axis) {
      const int extent = cells.input.extents[axis], side = tiling_.tile[axis];
      first_[axis] = static_cast<int>(which % ceil_div(extent, side)) * side;
      count[axis] = std::min(side, extent - first_[axis]);
      which /= ceil_div(extent, side);
    }
    const auto* data = static_cast<const Stored*>(cells.input.data);
    const int length = count[2] + cells.box[2] - 1, start = first_[2] - cells.below[2];
    const index_t* along = tiling_.offsets[2].data() + first_[2];
    for (int z = 0; z < count[0] + cells.box[0] - 1; ++z) {
      for (int y = 0; y < count[1] + cells.box[1] - 1; ++y) {
        const index_t own = tiling_.offsets[0][first_[0] + z] + tiling_.offsets[1][first_[1] + y];
        Value* to = values_.data() + z * plane + y * row;
        if (cells.box[2] == 1) prefetch_ahead(data + start, z, y, length);
        const bool is_packed = cells.input.steps[2] == 1 && !is_constant(own);
        const int begin = is_packed ? std::max(-start, 0) : length;
        const int end = is_packed ? std::min(cells.input.extents[2] - start, length) : length;
        const auto stage_one = [&](int x) {
          to[x] = is_constant(own + along[x]) ? constant : convert(data[own + along[x]]);
        };
        for (int x = 0; x < begin; ++x) stage_one(x);
        const Stored* from = is_packed ? data + own + start + begin : data;
#pragma omp simd
        for (int x = begin; x < end; ++x) to[x] = convert(from[x - begin]);
        for (int x = end; x < length; ++x) stage_one(x);
      }
    }
  }

  /// Stores a row of results.
  template <class Stored, class Convert>
  void write(int z, int y, const Value* found, const Convert convert) const {
    const volume& output = tiling_.cells.output;
    auto* to = output.at<Stored>(first_[0] + z, first_[1] + y, first_[2]);
    const index_t step = output.steps[2];
    const int length = count[2];
    if (step == 1) {
#pragma omp simd
      for (int x = 0; x < length; ++x) to[x] = convert(found[x]);
    } else {
      for (int x = 0; x < length; ++x) to[x * step] = convert(found[x]);
    }
  }

  /// Starts to fetch what follows a row in both arrays, which the next tile of a line filter takes.
  void prefetch_next(int z, int y) const {
    for (const volume* array : {&tiling_.cells.input, &tiling_.cells.output}) {
      const index_t size = array->type.size,
                    row_at = (first_[0] + z) * array->steps[0] + (first_[1] + y) * array->steps[1];
      const index_t begin = row_at + first_[2] + count[2];
      if (array->steps[2] != 1 || row_at < 0 || first_[0] + z + 1 == array->extents[0]) continue;
      for (index_t x = 0; x < count[2] * size; x += cache_line)
        prefetch(static_cast<const char*>(array->data) + begin * size + x);
      if (array->data == tiling_.cells.output.data) break;
    }
  }

  /// The first tap of a row's first voxel
  [[nodiscard]] const Value* at(int z, int y) const { return values_.data() + z * plane + y * row; }
  [[nodiscard]] int width() const { return round_up(count[2], lanes); }

  index_t row, plane;
  std::vector<index_t> taps;
  std::array<int, 3> count{};

 private:
  /// A tile's rows are too short, and too far apart, for the processor to foresee.
  template <class Stored>
  void prefetch_ahead(const Stored* first, int z, int y, int length) const {
    const window& cells = tiling_.cells;
    const int axis = cells.box[1] > 1 ? 1 : 0;
    std::array<int, 2> at{first_[0] + z, first_[1] + y};
    at[axis] += 8;
    if (cells.input.steps[2] != 1 || at[axis] >= std::ssize(tiling_.offsets[axis])) return;
    const index_t offset = tiling_.offsets[0][at[0]] + tiling_.offsets[1][at[1]];
    for (int x = 0; x < length && !is_constant(offset); x += cache_line / sizeof(Stored))
      prefetch(first + offset + x);
  }

  const window_tiling& tiling_;
  std::array<int, 3> first_{};
  buffer<Value> values_;
};

/// Each thread makes a `Worker(task, tiling)`, and calls `filter(which)` on its tiles.
template <class Worker, class Task>
void filter_tiles(const call_context& work, const Task& task) {
  const window_tiling tiling(task, Worker::widest);
  const index_t threads = min<index_t>(work.threads_for(task.input.size()), tiling.count);
  parallel_for(static_cast<int>(threads), tiling.count, [&](int, index_t begin, index_t end) {
    const auto worker = std::make_unique<Worker>(task, tiling);
    with_simd(active_simd_level(), [&](auto) {
      for (index_t i = begin; i < end; ++i) worker->filter(i);
    });
  });
}

}  // namespace gridwright::detail::image
