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

  /// Sums other taps over a part of the strip. `taps_at(frame, position, axis)` gives those of the
  /// rows that start at a position and follow one another along an axis.
  template <class TapsAt>
  void sum_patch(const tile_box& patch, const TapsAt& taps_at) {
    for_each_piece(patch, [&](const piece& part) {
      for_each_task(part, -1, [&](const sum_task<Real>& task, const tile_indices& at, int axis) {
        call_.sums.sum_rows(task, taps_at(*part.frame, at, axis), traffic_);
      });
    });
  }

 private:
  /// Outputs that find their values in one frame.
  struct piece {
    tile_box box;
    const tap_frame<Real>* frame;
    bool has_gap;  ///< where the inner part of its lines is
  };

  void start(index_t first_step, index_t last_step);
  bool stage_next();
  void store();
  void finish();

  bool advance(strip_place& place);
  void start_tile(strip_place& place);
  void find_inner_part(strip_place& place) const;
  void queue_fetches(const strip_place& place);
  void aim_results();
  void convert_results() const;
  [[nodiscard]] char* output_of(const strip_place& place) const;

  void sum_piece(piece part);

  /// Parts the outputs that read the input in place from those around them.
  template <class Visit>
  void for_each_piece(const tile_box& patch, const Visit& visit) {
    const int line = tiling_.line();
    piece inner{patch, &call_.staged, false};
    if (place_.inner_begin == place_.inner_end || patch.begin[line] > place_.inner_begin ||
        patch.end[line] < place_.inner_end) {
      return visit(inner);
    }
    for (int a = 0; a < line; ++a) {
      const index_t first = tiling_.axes[a].inner_begin();
      const index_t last = tiling_.axes[a].inner_end();
      if (max(first, patch.begin[a]) >= min(last, patch.end[a])) return visit(inner);
      if (patch.begin[a] < first) {
        piece edge = inner;
        edge.box.end[a] = inner.box.begin[a] = first;
        visit(edge);
      }
      if (last < patch.end[a]) {
        piece edge = inner;
        edge.box.begin[a] = inner.box.end[a] = last;
        visit(edge);
      }
    }
    inner.has_gap = true;
    if (patch.extent(line) > place_.inner_end - place_.inner_begin) visit(inner);
    inner.box.begin[line] = place_.inner_begin;
    inner.box.end[line] = place_.inner_end;
    inner.frame = &call_.in_place;
    inner.has_gap = false;
    visit(inner);
  }

  /// Cuts a piece into tasks, whose rows follow its longest axis. Along `block_axis`, if there is
  /// one, a row stands for a block.
  template <class Sum>
  void for_each_task(const piece& part, int block_axis, const Sum& sum) {
    const tile_box& patch = part.box;
    const tile_indices& pitch = part.frame->pitch;
    const bool is_staged = part.frame == &call_.staged;
    const int line = tiling_.line();
    const auto step = [block_axis](int a) { return a == block_axis ? block_rows : 1; };
    const auto steps = [&](int a) {
      return a == block_axis ? patch.extent(a) / block_rows : patch.extent(a);
    };
    int rows_axis = 1;
    for (int a = 2; a < line; ++a) {
      if (steps(a) >= steps(rows_axis)) rows_axis = a;
    }
    const Real* input = static_cast<const Real*>(call_.problem.input);
    sum_task<Real> task{is_staged ? stager_.planes() : &input,
                        0,
                        nullptr,
                        steps(rows_axis),
                        patch.extent(line),
                        step(rows_axis) * pitch[rows_axis],
                        step(rows_axis) * result_pitch_[rows_axis],
                        block_axis < 0 ? 0 : result_pitch_[block_axis]};
    if (part.has_gap) {
      task.gap_begin = place_.inner_begin - patch.begin[line];
      task.gap_end = place_.inner_end - patch.begin[line];
    }
    for (tile_indices position = patch.begin;;) {
      task.first = is_staged ? 0 : place_.input_offset + position[0] * pitch[0];
      task.results = results_;
      for (int a = 1; a <= line; ++a) {
        task.first += (position[a] - (is_staged ? stager_.origin()[a] : 0)) * pitch[a];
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
