// One thread's walk through the tiles of a linear stencil. For each strip it stages the inputs,
// lets its caller sum taps over the strip or parts of it, and stores the results.
#pragma once

#include "gridwright/detail/parallel.hpp"
#include "gridwright/detail/scratch.hpp"
#include "stencil/stager_cpu.hpp"

namespace gridwright::detail::stencil {

template <class Real>
class strip_walker {
 public:
  strip_walker(const tiled_call<Real>& call, scratch_carver& memory);

  /// Calls `sum()` for each strip of these steps, between staging it and storing it.
  template <class Sum>
  void walk(index_t first_step, index_t last_step, const Sum& sum) {
    for (start(first_step, last_step); stage_next(); store()) sum();
    finish();
  }

  [[nodiscard]] const tile_box& strip() const { return place_.strip; }

  /// Sums the call's own taps over the whole strip.
  void sum_strip();

  /// Sums other taps over a part of the strip. `taps_at(position, axis)` gives those of the rows
  /// that start at a position and follow one another along an axis.
  template <class TapsAt>
  void sum_patch(const tile_box& patch, const TapsAt& taps_at) {
    for_each_task(patch, patch.extent(tiling_.line()), -1,
                  [&](const sum_task<Real>& task, const tile_indices& position, int axis) {
                    call_.sums.sum_rows(task, taps_at(position, axis), traffic_);
                  });
  }

 private:
  void start(index_t first_step, index_t last_step);
  bool stage_next();
  void store();
  void finish();

  bool advance(strip_place& place);
  void start_tile(strip_place& place);
  void queue_fetches(const strip_place& place);
  void aim_results();
  void convert_results() const;
  [[nodiscard]] char* output_of(const strip_place& place) const;

  /// Cuts a patch into tasks, whose rows follow its longest axis. Along `block_axis`, if there is
  /// one, a row stands for a block.
  template <class Sum>
  void for_each_task(const tile_box& patch, index_t columns, int block_axis, const Sum& sum) {
    const int line = tiling_.line();
    const auto step = [block_axis](int a) { return a == block_axis ? block_rows : 1; };
    const auto steps = [&](int a) {
      return a == block_axis ? patch.extent(a) / block_rows : patch.extent(a);
    };
    int rows_axis = 1;
    for (int a = 2; a < line; ++a) {
      if (steps(a) >= steps(rows_axis)) rows_axis = a;
    }
    sum_task<Real> task{stager_.planes(),
                        0,
                        nullptr,
                        steps(rows_axis),
                        columns,
                        step(rows_axis) * tiling_.axes[rows_axis].pitch,
                        step(rows_axis) * result_pitch_[rows_axis],
                        block_axis < 0 ? 0 : result_pitch_[block_axis]};
    for (tile_indices position = patch.begin;;) {
      task.first = 0;
      task.results = results_;
      for (int a = 1; a <= line; ++a) {
        task.first += (position[a] - stager_.origin()[a]) * tiling_.axes[a].pitch;
        task.results += (position[a] - place_.strip.begin[a]) * result_pitch_[a];
      }
      sum(task, position, rows_axis);
      int a = line - 1;
      for (; a > 0; --a) {
        if (a == rows_axis) continue;
        position[a] += step(a);
        if (position[a] < patch.end[a]) break;
        position[a] = patch.begin[a];
      }
      if (a == 0) return;
    }
  }

  const tiled_call<Real>& call_;
  const cpu_tiling& tiling_;
  tile_stager<Real> stager_;
  Real* padded_ = nullptr;
  char* packed_[2] = {};  ///< one is filled while the other is streamed out
  bool fetches_;
  index_t next_step_ = 0;  ///< the first of the tile after `next_`'s
  index_t last_step_ = 0;
  bool has_next_ = false;
  strip_place place_{};
  strip_place next_{};
  char* destination_ = nullptr;  ///< this and the next point at the strip's first element
  Real* results_ = nullptr;
  tile_indices destination_pitch_{};
  tile_indices result_pitch_{};
  memory_traffic traffic_;
};

/// Runs a call on the threads that are worth waking. Each makes a `Worker(call, memory, given...)`,
/// and calls its `walk(first_step, last_step)`.
template <class Worker, class Real, class... Given>
void run_tiled(tiled_call<Real>& call, std::span<const tap<Real>> taps, index_t taps_per_output,
               const Given&... given) {
  const int threads = call.threads(taps_per_output);
  scratch_carver shared;
  call.place_taps(taps, shared);
  scratch_carver own;
  static_cast<void>(Worker(call, own, given...));
  // A core's prefetcher runs on to the end of a page, and must not take another core's lines.
  constexpr index_t page = 4096;
  const index_t each = own.used() + page;
  char* memory = thread_scratch<char>(shared.used() + threads * each);
  shared = scratch_carver(memory);
  call.place_taps(taps, shared);
  parallel_for(threads, call.tiling.steps, [&](int thread, index_t first, index_t last) {
    scratch_carver part(memory + shared.used() + page + thread * each);
    Worker(call, part, given...).walk(first, last);
  });
}

}  // namespace gridwright::detail::stencil
