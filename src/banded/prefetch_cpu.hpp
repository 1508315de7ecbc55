// Fetches the next window of a panel into the cache, a little at a time as the sweeps go.
#pragma once

#include "banded/panel_cpu.hpp"

namespace gridwright::detail::banded {

/// Walks through some rows of some lines of an array, in the order of their addresses.
class prefetch_cursor {
 public:
  /// It is done once the sweeps have passed `laps` times as many cells as those rows hold.
  template <class T>
  void aim(const line_array<T>& array, int parts, const line_range& lines, index_t first_row,
           int rows, int laps) {
    constexpr index_t size = sizeof(T);
    const index_t lanes = array.inner == 0 ? min(lines.lanes, 1) : lines.lanes;
    const bool across = array.is_interleaved() || array.along == 0;
    const index_t step = (across ? array.inner : array.along) * size;
    run_ = reinterpret_cast<std::uintptr_t>(array.line(lines.place) + first_row * array.along);
    at_ = run_ / cache_line * cache_line;
    run_bytes_ = ((across ? lanes : rows) - 1) * step + parts * size;
    pitch_ = (across ? array.along : array.inner) * size;
    runs_ = lanes == 0 || step < 0 || step > cache_line ? 0
            : !across                                   ? lanes
            : pitch_ == 0                               ? 1
                                                        : rows;
    bytes_per_cell_ = max(step, size) / laps;
    owed_ = 0;
  }

  GRIDWRIGHT_INLINE void advance(index_t cells) {
    if (runs_ == 0) return;
    constexpr int lines = 4;
    index_t owed = owed_ + cells * bytes_per_cell_;
    std::uintptr_t at = at_;
    while (owed > 0) {
      const std::uintptr_t end = run_ + run_bytes_;
      if (at + (lines - 1) * cache_line < end) {
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < lines; ++i) fetch(at + i * cache_line);
        at += lines * cache_line;
        owed -= lines * cache_line;
        if (at + cache_line < end) continue;
        // A run that is not aligned touches one line more than its bytes pay for.
        if (at < end) fetch(at);
      } else {
        for (; at < end; at += cache_line, owed -= cache_line) fetch(at);
      }
      if (--runs_ == 0) return;
      run_ += pitch_;
      at = run_ / cache_line * cache_line;
    }
    at_ = at;
    owed_ = owed;
  }

 private:
  GRIDWRIGHT_INLINE static void fetch(std::uintptr_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the line may start before the array
    prefetch(reinterpret_cast<const void*>(address));
  }

  std::uintptr_t run_ = 0;
  std::uintptr_t at_ = 0;
  index_t run_bytes_ = 0;
  index_t pitch_ = 0;
  index_t runs_ = 0;
  index_t bytes_per_cell_ = 0;
  index_t owed_ = 0;
};

/// A cursor for each array that a panel reads, or writes through the cache.
template <class T>
class panel_prefetcher {
 public:
  panel_prefetcher(const banded_problem<T>& problem, const panel& work, int diagonals)
      : problem_(problem), work_(work), inputs_(1 + diagonals), count_(inputs_) {}

  void aim_at_inputs(const line_range& lines, index_t first_row, int laps) {
    const int rows = window_at(first_row);
    cursors_[0].aim(problem_.b, problem_.parts, lines, first_row, rows, laps);
    for (int d = 1; d < inputs_; ++d) {
      cursors_[d].aim(problem_.diagonals[d - 1], 1, lines, first_row, rows, laps);
    }
  }

  void aim_at_outputs(index_t first_row) {
    count_ = inputs_;
    const auto add = [&](const auto& array) {
      cursors_[count_++].aim(array, problem_.parts, work_.lines, first_row, window_at(first_row),
                             1);
    };
    for (int k = 0; k < problem_.addend_count; ++k) add(problem_.addends[k]);
    if (!work_.streaming) add(problem_.x);
  }

  /// The sweeps have passed so many more cells.
  GRIDWRIGHT_INLINE void advance(index_t cells) {
    for (int i = 0; i < count_; ++i) cursors_[i].advance(cells);
  }

 private:
  [[nodiscard]] int window_at(index_t first_row) const {
    return static_cast<int>(min<index_t>(work_.window_rows, problem_.length - first_row));
  }

  const banded_problem<T>& problem_;
  const panel& work_;
  int inputs_;
  int count_;
  prefetch_cursor cursors_[9];
};

}  // namespace gridwright::detail::banded
