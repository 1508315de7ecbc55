#include "stencil/walker_cpu.hpp"

#include <cstdlib>
#include <utility>

#include "stencil/cpu_tuning.hpp"

namespace gridwright::detail::stencil {
namespace {

/// Nested loops over two arrays.
class loop_nest {
 public:
  struct loop {
    index_t count;
    index_t from;
    index_t to;
  };

  /// Adds an inner loop, as part of the last one if the same strides serve both.
  void add(const loop& inner) {
    if (inner.count == 1) return;
    if (loop& last = loops_[max(depth_ - 1, 0)];
        depth_ > 0 && last.from == inner.count * inner.from && last.to == inner.count * inner.to) {
      last = {last.count * inner.count, inner.from, inner.to};
    } else {
      loops_[depth_++] = inner;
    }
  }

  loop take_innermost() { return depth_ == 0 ? loop{1, 1, 1} : loops_[--depth_]; }

  /// The innermost loop if it is contiguous in the second array, and otherwise one of one element.
  loop take_run() {
    return depth_ > 0 && loops_[depth_ - 1].to == 1 ? take_innermost() : loop{1, 1, 1};
  }

  loop take_longest() {
    for (int k = 0; k + 1 < depth_; ++k) {
      if (loops_[k].count > loops_[depth_ - 1].count) std::swap(loops_[k], loops_[depth_ - 1]);
    }
    return take_innermost();
  }

  /// Calls `visit(from, to)` with the offsets of every pass, until it returns false.
  template <class Visit>
  void for_each(const Visit& visit) const {
    tile_indices passes{};
    for (index_t from = 0, to = 0; visit(from, to);) {
      int k = depth_ - 1;
      for (; k >= 0 && passes[k] + 1 == loops_[k].count; --k) {
        from -= passes[k] * loops_[k].from;
        to -= std::exchange(passes[k], 0) * loops_[k].to;
      }
      if (k < 0) return;
      ++passes[k];
      from += loops_[k].from;
      to += loops_[k].to;
    }
  }

 private:
  loop loops_[most_tile_axes];
  int depth_ = 0;
};

/// Queues as many of a box's runs as there is room for. Scattered elements are left to the core.
void queue_runs(line_queue& queue, loop_nest nest, const char* first, index_t item_size) {
  const loop_nest::loop run = nest.take_innermost();
  if (std::abs(run.from) * item_size > cache_line) return;
  const index_t span = (run.count - 1) * run.from * item_size;
  nest.for_each([&](index_t from, index_t) {
    if (queue.is_full()) return false;
    const char* lowest = first + from * item_size + min<index_t>(span, 0);
    const auto before = static_cast<index_t>(reinterpret_cast<std::uintptr_t>(lowest) % cache_line);
    queue.push({lowest, nullptr, round_up<index_t>(before + std::abs(span) + 1, cache_line)});
    return true;
  });
}

}  // namespace

template <class Real>
strip_walker<Real>::strip_walker(const tiled_call<Real>& call, scratch_carver& memory)
    : call_(call),
      tiling_(call.tiling),
      stager_(call, memory),
      fetches_(tiling_.outputs * call.problem.input_type.size >=
               cpu_tuning::least_prefetched_bytes) {
  index_t outputs = tiling_.strip;
  index_t span = (tiling_.strip - 1) * tiling_.axes[1].pitch + 1;
  for (int a = 1; a < tiling_.axis_count; ++a) {
    const tiled_axis& axis = tiling_.axes[a];
    destination_pitch_[a] = axis.output_stride;
    result_pitch_[a] = axis.pitch;
    if (a == 1) continue;
    outputs *= axis.tile;
    span += (axis.tile - 1) * axis.pitch;
  }
  if (tiling_.results == result_path::padded) padded_ = memory.take<Real>(span);
  if (!tiling_.streams) return;
  for (char*& buffer : packed_) buffer = memory.take<char>(outputs * call.problem.output_type.size);
}

template <class Real>
void strip_walker<Real>::start(index_t first_step, index_t last_step) {
  next_step_ = first_step;
  last_step_ = last_step;
  has_next_ = first_step < last_step;
  if (has_next_) start_tile(next_);
}

/// A tile ends where the thread's steps do, if that is sooner.
template <class Real>
void strip_walker<Real>::start_tile(strip_place& place) {
  const int lead = tiling_.lead();
  const tiled_axis& leading = tiling_.axes[lead];
  const index_t step = next_step_ % tiling_.steps_per_tile;
  index_t number = next_step_ / tiling_.steps_per_tile;
  const index_t steps = min(min(last_step_ - next_step_, tiling_.steps_per_tile - step),
                            ceil_div(leading.tile, tiling_.step));
  next_step_ += steps;
  const auto take_digit = [&number](index_t base) {
    return base == 1 ? 0 : std::exchange(number, number / base) % base;
  };
  for (int a = tiling_.line(); a >= 0; --a) {
    const tiled_axis& axis = tiling_.axes[a];
    index_t begin = axis.begin;
    if (a == lead) {
      begin += step * tiling_.step;
    } else if (axis.tile < axis.extent()) {
      begin += take_digit(ceil_div(axis.extent(), axis.tile)) * axis.tile;
    }
    const index_t end = min(begin + (a == lead ? steps * tiling_.step : axis.tile), axis.end);
    place.tile.begin[a] = place.strip.begin[a] = begin;
    place.tile.end[a] = end;
    place.strip.end[a] = a == 0 ? begin + 1 : a == 1 ? min(begin + tiling_.strip, end) : end;
    place.fresh.begin[a] = axis.first_read(begin);
    place.fresh.end[a] = axis.last_read(place.strip.end[a]);
  }
  place.input_offset = place.output_offset = 0;
  for (int a = tiling_.outer_count - 1; a >= 0; --a) {
    const tiled_axis& axis = tiling_.outer[a];
    const index_t at = axis.begin + take_digit(axis.extent());
    place.input_offset += at * axis.input_stride;
    place.output_offset += at * axis.output_stride;
  }
  place.starts_tile = true;
  find_inner_part(place);
}

/// The inner part starts a whole number of vectors into the tile's lines. Unless it reaches their
/// end it has whole groups of vectors, since what is left over is best taken with that end.
template <class Real>
void strip_walker<Real>::find_inner_part(strip_place& place) const {
  const int a = tiling_.line();
  const tiled_axis& line = tiling_.axes[a];
  const index_t lanes = call_.sums.lanes;
  const index_t group = call_.sums.lanes_in_block;
  const index_t first = place.tile.begin[a];
  const index_t begin = first + round_up(max<index_t>(line.inner_begin() - first, 0), lanes);
  index_t end = place.tile.end[a];
  if (end > line.inner_end()) end = begin + (line.inner_end() - begin) / group * group;
  const bool is_worthwhile = tiling_.reads_in_place && end - begin >= group;
  place.inner_begin = is_worthwhile ? begin : 0;
  place.inner_end = is_worthwhile ? end : 0;
}

template <class Real>
bool strip_walker<Real>::advance(strip_place& place) {
  const auto extend = [&](int a, index_t length) {
    place.strip.end[a] = min(place.strip.begin[a] + length, place.tile.end[a]);
    place.fresh.end[a] = tiling_.axes[a].last_read(place.strip.end[a]);
  };
  const auto move_on = [&](int a, index_t length) {
    if (place.strip.end[a] == place.tile.end[a]) return false;
    place.strip.begin[a] = place.strip.end[a];
    place.fresh.begin[a] = place.fresh.end[a];
    extend(a, length);
    return true;
  };
  place.starts_tile = false;
  if (move_on(1, tiling_.strip)) return true;
  if (move_on(0, 1)) {
    place.strip.begin[1] = place.tile.begin[1];
    place.fresh.begin[1] = tiling_.axes[1].first_read(place.tile.begin[1]);
    extend(1, tiling_.strip);
    return true;
  }
  if (next_step_ == last_step_) return false;
  start_tile(place);
  return true;
}

template <class Real>
bool strip_walker<Real>::stage_next() {
  if (!has_next_) return false;
  place_ = next_;
  has_next_ = advance(next_);
  stager_.stage(place_);
  aim_results();
  if (!fetches_ && !tiling_.streams) return true;
  traffic_.fetches.clear();
  if (has_next_ && fetches_) queue_fetches(next_);
  index_t outputs = 1;
  for (int a = 1; a < tiling_.axis_count; ++a) outputs *= place_.strip.extent(a);
  for (line_queue* queue : {&traffic_.fetches, &traffic_.stores}) {
    queue->pace = ceil_div(queue->bytes * 256, outputs);
  }
  return true;
}

template <class Real>
void strip_walker<Real>::queue_fetches(const strip_place& place) {
  const linear_problem<Real>& problem = call_.problem;
  loop_nest inputs;
  index_t first = place.input_offset;
  bool is_empty = false;
  for (int a = 0; a < tiling_.axis_count; ++a) {
    const tiled_axis& axis = tiling_.axes[a];
    index_t begin = place.fresh.begin[a];
    index_t end = place.fresh.end[a];
    if (axis.grid_axis >= 0 && end - begin == 1 && a != tiling_.line()) {
      begin = problem.rule[axis.grid_axis].resolve(begin).source;
      end = begin + 1;
    } else if (axis.grid_axis >= 0) {
      begin = max<index_t>(begin, 0);
      end = min(end, axis.size);
    }
    is_empty = is_empty || begin >= end;
    first += begin * axis.input_stride;
    inputs.add({end - begin, axis.input_stride, 0});
  }
  if (const index_t size = problem.input_type.size; !is_empty) {
    queue_runs(traffic_.fetches, inputs, static_cast<const char*>(problem.input) + first * size,
               size);
  }
  if (tiling_.streams) return;
  loop_nest outputs;
  for (int k = 0; k < tiling_.axis_count; ++k) {
    const int a = tiling_.output_order[k];
    outputs.add({place.strip.extent(a), tiling_.axes[a].output_stride, 0});
  }
  queue_runs(traffic_.fetches, outputs, output_of(place), problem.output_type.size);
}

template <class Real>
char* strip_walker<Real>::output_of(const strip_place& place) const {
  index_t offset = place.output_offset;
  for (int a = 0; a < tiling_.axis_count; ++a) {
    offset += place.strip.begin[a] * tiling_.axes[a].output_stride;
  }
  return static_cast<char*>(call_.problem.output) + offset * call_.problem.output_type.size;
}

template <class Real>
void strip_walker<Real>::aim_results() {
  if (tiling_.streams) {
    std::swap(packed_[0], packed_[1]);
    destination_ = packed_[0];
    index_t pitch = 1;
    for (int k = tiling_.line(); k >= 0; --k) {
      const int a = tiling_.output_order[k];
      destination_pitch_[a] = pitch;
      pitch *= place_.strip.extent(a);
    }
  } else {
    destination_ = output_of(place_);
  }
  if (tiling_.results == result_path::padded) {
    results_ = padded_;
  } else {
    results_ = reinterpret_cast<Real*>(destination_);
    result_pitch_ = destination_pitch_;
  }
}

template <class Real>
void strip_walker<Real>::sum_strip() {
  if (tiling_.first_flat == tiling_.line()) {
    return for_each_piece(place_.strip, [this](const piece& part) { sum_piece(part); });
  }
  piece flat{place_.strip, &call_.staged, false};
  for (int a = tiling_.first_flat; a < tiling_.line(); ++a) {
    flat.box.end[tiling_.line()] += (flat.box.extent(a) - 1) * tiling_.axes[a].pitch;
    flat.box.end[a] = flat.box.begin[a] + 1;
  }
  sum_piece(flat);
}

template <class Real>
void strip_walker<Real>::sum_piece(piece part) {
  const tap_frame<Real>& frame = *part.frame;
  if (const int a = tiling_.block_axis; !frame.block_taps.empty() &&
                                        part.box.extent(tiling_.line()) >= call_.sums.lanes &&
                                        part.box.extent(a) >= block_rows) {
    const index_t end = part.box.end[a];
    part.box.end[a] -= part.box.extent(a) % block_rows;
    for_each_task(part, a, [&](const sum_task<Real>& task, const tile_indices&, int) {
      call_.sums.sum_blocks(task, frame.block_taps, traffic_);
    });
    part.box.begin[a] = std::exchange(part.box.end[a], end);
    if (part.box.extent(a) == 0) return;
  }
  for_each_task(part, -1, [&](const sum_task<Real>& task, const tile_indices&, int) {
    call_.sums.sum_rows(task, frame.row_taps, traffic_);
  });
}

template <class Real>
void strip_walker<Real>::convert_results() const {
  loop_nest nest;
  for (int k = 0; k < tiling_.axis_count; ++k) {
    const int a = tiling_.output_order[k];
    nest.add({place_.strip.extent(a), result_pitch_[a], destination_pitch_[a]});
  }
  loop_nest::loop line = nest.take_innermost();
  loop_nest::loop rows = nest.take_longest();
  const bool is_contiguous = line.from == 1 && line.to == 1;
  if (!is_contiguous && line.count < short_line / 4 && rows.count > line.count) {
    std::swap(line, rows);
  }
  const row_loops<Real>& loops = call_.rows;
  const number_type& type = call_.problem.output_type;
  nest.for_each([&](index_t from, index_t to) {
    const Real* source = padded_ + from;
    char* target = destination_ + to * type.size;
    if (is_contiguous && type == type_of<Real>()) {
      loops.move(source, rows.from, reinterpret_cast<Real*>(target), rows.to, rows.count,
                 line.count);
    } else if (is_contiguous && line.count <= short_line && rows.to == line.count) {
      alignas(cache_line) Real joined[short_lines_at_once * short_line];
      const index_t most = std::ssize(joined) / line.count;
      for (index_t row = 0; row < rows.count; row += most) {
        const index_t now = min(most, rows.count - row);
        loops.move(source + row * rows.from, rows.from, joined, line.count, now, line.count);
        loops.write(joined, 1, target + row * rows.to * type.size, 1, now * line.count);
      }
    } else {
      for (index_t row = 0; row < rows.count; ++row) {
        loops.write(source + row * rows.from, line.from, target + row * rows.to * type.size,
                    line.to, line.count);
      }
    }
    return true;
  });
}

template <class Real>
void strip_walker<Real>::store() {
  if (tiling_.results == result_path::padded) convert_results();
  if (!tiling_.streams) return;
  line_queue& queue = traffic_.stores;
  call_.sums.finish_stores(queue);
  loop_nest nest;
  for (int k = 0; k < tiling_.axis_count; ++k) {
    const int a = tiling_.output_order[k];
    nest.add({place_.strip.extent(a), destination_pitch_[a], tiling_.axes[a].output_stride});
  }
  const index_t size = call_.problem.output_type.size;
  const index_t bytes = nest.take_run().count * size;
  char* output = output_of(place_);
  nest.for_each([&](index_t from, index_t to) {
    if (queue.is_full()) call_.sums.finish_stores(queue);
    char* run = output + to * size;
    // A cache line that a run only partly covers takes ordinary stores, which must first read it.
    if (elements_to_line(run) != 0) prefetch(run);
    if (elements_to_line(run + bytes) != 0) prefetch(run + bytes);
    queue.push({destination_ + from * size, run, bytes});
    return true;
  });
}

template <class Real>
void strip_walker<Real>::finish() {
  if (!tiling_.streams) return;
  call_.sums.finish_stores(traffic_.stores);
  finish_streaming();
}

template class strip_walker<float>;
template class strip_walker<double>;

}  // namespace gridwright::detail::stencil
