// A CPU thread's time levels of one input: at each, a ring of a tile's planes with their ghosts.
#pragma once

#include <vector>

#include "core/host.hpp"
#include "gridwright/detail/time_loop.hpp"
#include "stencil/rows_cpu.hpp"

namespace gridwright::detail::stencil {

/// The cells of a tile at each level. Level 0 is read from the arrays, and the last is stored.
struct tile_levels {
  /// Along a periodic axis, a tile reaches round the ends, unless it spans the axis. It then has
  /// ghosts, as beside a wall.
  tile_levels(const pass_grid& its_grid, const box& its_tile) : grid(its_grid), tile(its_tile) {
    for (int axis = 0; axis < 3; ++axis) {
      radius[axis] = grid.overlap[axis] / grid.steps;
      goes_round[axis] = grid.wraps[axis] && (axis == 0 || grid.holds_ghosts[axis] ||
                                              tile.extent(axis) < grid.size[axis]);
    }
    for (int level = 0; level <= grid.steps; ++level) {
      box& own = cells_.emplace_back(grown(tile, grid.steps - level));
      for (int axis = 0; axis < 3; ++axis) {
        if (goes_round[axis]) continue;
        own.begin[axis] = max<index_t>(own.begin[axis], 0);
        own.end[axis] = min(own.end[axis], grid.size[axis]);
      }
    }
  }

  /// What is computed at a level, or loaded at the first.
  [[nodiscard]] const box& cells(int level) const { return cells_[level]; }

  /// The same with the ghosts that the next level reads.
  [[nodiscard]] box held(int level) const { return grown(cells(level + 1), 1); }

  [[nodiscard]] bool is_ghost(int axis, index_t at) const {
    return !goes_round[axis] && (at < 0 || at >= grid.size[axis]);
  }

  const pass_grid& grid;
  box tile;
  int radius[3];
  bool goes_round[3];

 private:
  [[nodiscard]] box grown(box cells, int steps) const {
    for (int axis = 0; axis < 3; ++axis) {
      cells.begin[axis] -= index_t{steps} * radius[axis];
      cells.end[axis] += index_t{steps} * radius[axis];
    }
    return cells;
  }

  std::vector<box> cells_;
};

/// One input at one level, or at all if it is fixed.
template <class T>
class plane_ring {
 public:
  /// The newest plane is `lead` after the oldest one that is still computed from it.
  plane_ring(const field<T>& input, const tile_levels& levels, int level, int lead)
      : input_(input),
        levels_(levels),
        cells_(levels.cells(level)),
        held_(levels.held(level)),
        behind_(max(radius_of(input.reach, 0), 0)),
        slots_(behind_ + lead + 1),
        margin_(round_up<index_t>(levels.radius[2], line)),
        row_pitch_(odd_lines(margin_ + held_.extent(2))),
        plane_pitch_(odd_lines(row_pitch_ * held_.extent(1))) {
    const int around = max(radius_of(input.reach, 2), 0);
    for (index_t x = max<index_t>(held_.begin[2], -around); x < cells_.begin[2]; ++x) add_ghost(x);
    for (index_t x = cells_.end[2]; x < min(held_.end[2], cells_.end[2] + around); ++x)
      add_ghost(x);
  }

  /// In elements. A row may be read up to a cache line past its end.
  [[nodiscard]] index_t size() const { return slots_ * plane_pitch_ + line; }

  /// The next level's first column starts on a cache line.
  void place(T* memory) {
    origin_ = memory + margin_ - (held_.begin[2] + levels_.radius[2]) - held_.begin[1] * row_pitch_;
  }

  /// Where column 0 of row 0 would lie.
  [[nodiscard]] T* plane(index_t at) const { return origin_ + slot_of(at) * plane_pitch_; }
  [[nodiscard]] index_t row_pitch() const { return row_pitch_; }

  [[nodiscard]] ring_cursor<T> cursor(index_t plane) const {
    return {origin_, slot_of(plane - behind_), behind_, slots_, row_pitch_, plane_pitch_};
  }

  /// Gives a row that has just been written the ghosts at its ends.
  void end_row(T* row) const {
    for (const auto& [column, image] : ghosts_) row[column] = image(row[image.source]);
  }

  /// Makes the ghosts that are due once this is the newest plane, whose own rows are whole.
  void end_plane(index_t newest, const row_loops<T>& loops) const {
    if (newest < held_.begin[0] || newest >= held_.end[0]) return;
    if (levels_.is_ghost(0, newest) ? newest >= 0 && newest < levels_.grid.size[0] + behind_
                                    : held_.extent(1) > cells_.extent(1)) {
      extend(newest, loops);
    }
    if (newest != levels_.radius[0] || levels_.goes_round[0]) return;
    for (index_t at = max<index_t>(held_.begin[0], -behind_); at < 0; ++at) extend(at, loops);
  }

 private:
  static constexpr index_t line = cache_line / sizeof(T);

  static index_t odd_lines(index_t count) { return (ceil_div(count, line) | 1) * line; }

  [[nodiscard]] int slot_of(index_t plane) const {
    return static_cast<int>(static_cast<unsigned>(plane - held_.begin[0]) % slots_);
  }

  [[nodiscard]] ghost<T> image(int axis, index_t at) const {
    return levels_.is_ghost(axis, at) ? input_.rule[axis].resolve(at) : ghost<T>{at, 1, 0};
  }

  void add_ghost(index_t column) { ghosts_.emplace_back(column, image(2, column)); }

  /// Makes a plane's ghost rows, which are all of them beyond a wall.
  void extend(index_t at, const row_loops<T>& loops) const {
    const ghost<T> z = image(0, at);
    const int around = max(radius_of(input_.reach, 1), 0);
    const index_t end = min(held_.end[1], cells_.end[1] + around), first = cells_.begin[2];
    for (index_t row = max(held_.begin[1], cells_.begin[1] - around); row < end; ++row) {
      if (z.source == at && row == cells_.begin[1] && (row = cells_.end[1]) == end) break;
      const ghost<T> y = image(1, row);
      const T* from = plane(z.source) + y.source * row_pitch_;
      T* to = plane(at) + row * row_pitch_;
      loops.move(from + first, 0, to + first, 0, 1, cells_.extent(2));
      const bool y_first = input_.swapped == 0;
      for (const ghost<T>& each : {y_first ? y : z, y_first ? z : y}) {
        if (!each.is_copy()) loops.reflect(each, to + first, cells_.extent(2));
      }
      for (const auto& [column, x] : ghosts_) to[column] = input_.extend(z, y, x, from[x.source]);
    }
  }

  const field<T>& input_;
  const tile_levels& levels_;
  box cells_;
  box held_;
  int behind_;
  int slots_;
  index_t margin_;
  index_t row_pitch_;
  index_t plane_pitch_;
  T* origin_ = nullptr;
  std::vector<std::pair<index_t, ghost<T>>> ghosts_;
};

}  // namespace gridwright::detail::stencil
