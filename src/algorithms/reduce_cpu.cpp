// A thread takes a piece at a time: a tile of the columns, for a batch of groups, in a part of the
// rows. Its slots lie in the first-level cache, and a vector loop sweeps rows into them.
#include <cmath>
#include <numeric>

#include "algorithms/reduce_loops.hpp"

namespace gridwright::detail::algorithms {
namespace {

/// The most bytes in one of a thread's arrays of slots, and in the rows of a sweep.
constexpr index_t slot_bytes = 8 << 10, sweep_bytes = 64 << 10;
/// A sweep reads at least so many rows for each load and store of its slots.
constexpr index_t least_sweep_rows = 8, most_sweep_rows = 64;
constexpr index_t prefetch_bytes = 4096;
/// A part has at least so many rows, which keeps the parts' totals small beside the input.
constexpr index_t least_part_rows = 64;

struct piece_tiling {
  piece_tiling(const reduction_task& task, int threads) {
    const index_t size = task.type.size, slots = task.row_slots(), length = task.rows.extent;
    const index_t lanes = widest_vector / size;
    if (task.rows_adjoin() && slots < lanes) {
      // Reading a row costs about as much as folding one slot.
      const auto balanced = static_cast<index_t>(std::sqrt(2 * length / slots));
      joined = static_cast<int>(clamp<index_t>(balanced, 1, min(length, lanes / slots)));
    }
    slides = task.is_packed() && length * length * slots <= 16 * lanes && length * slots <= lanes;
    const index_t most_columns = slot_bytes / size / task.cells.extent;
    tiles = ceil_div(task.columns, most_columns);
    columns = static_cast<int>(
        min(round_up(ceil_div(task.columns, tiles), lanes), min(most_columns, task.columns)));
    tiles = ceil_div<index_t>(task.columns, columns);

    const index_t width = columns * task.cells.extent * joined;
    sweep_rows =
        static_cast<int>(clamp(prefetch_bytes / (width * size), least_sweep_rows, most_sweep_rows));
    rows = ceil_div<index_t>(length, joined);
    // A vector may spill into the next group's slots only if those hold nothing yet.
    pitch = static_cast<int>(rows <= sweep_rows && task.layers.size == 1 ? width
                                                                         : round_up(width, lanes));
    const index_t room = slot_bytes / size / (slides ? length * slots : pitch);
    const index_t group_bytes = width * size * rows * task.layers.size;
    groups = static_cast<int>(
        tiles > 1 ? 1 : clamp(min(sweep_bytes / group_bytes, room), index_t{1}, task.groups.row));
    batches_per_run = ceil_div<index_t>(task.groups.row, groups);
    whole_pieces = tiles * batches_per_run * (task.groups.size / task.groups.row);
    if (whole_pieces < index_t{8} * threads) {
      parts = clamp<index_t>(rows * task.layers.size / least_part_rows, 1,
                             threads / std::gcd<index_t>(whole_pieces, threads));
    }
  }

  int joined = 1;  ///< rows that are read as one, so that they fill more of a vector
  /// For very short lines: every element gets a slot, as if a line began there. That keeps the
  /// vectors full, though most of their results are dropped.
  bool slides;
  int columns;
  int pitch;
  int groups;
  int sweep_rows;
  index_t rows;  ///< after joining
  index_t tiles;
  index_t batches_per_run;
  index_t whole_pieces;
  index_t parts = 1;
};

/// What is known of some lines. A count is in `least_at`.
template <class Lane>
struct line_totals {
  line_totals(call_context& work, index_t lines)
      : least(work.allocate<Lane>(lines)),
        most(work.allocate<Lane>(lines)),
        least_at(work.allocate<index_t>(lines)),
        most_at(work.allocate<index_t>(lines)) {}

  [[nodiscard]] line_totals from(index_t line) const {
    line_totals later = *this;
    later.least += line, later.most += line, later.least_at += line, later.most_at += line;
    return later;
  }

  Lane* least;
  Lane* most;
  index_t* least_at;
  index_t* most_at;
};

template <bool Greatest, class Lane>
void keep_better(Lane& best, index_t& best_at, Lane key, index_t at) {
  const bool is_better = (Greatest ? key > best : key < best) | ((key == best) & (at < best_at));
  best_at += (at - best_at) & -index_t{is_better};
  best = Greatest ? max(best, key) : min(best, key);
}

template <class T>
void copy_to_lines(const flat_numbers& output, index_t first, int count, const T* values) {
  if (!output) return;
  const index_t step = output.layout.step;
  output.layout.for_each_run(first, first + count, [&](index_t at, index_t offset, index_t run) {
    T* to = static_cast<T*>(output.data) + offset;
    if (step == 1) {
      std::memcpy(to, values + (at - first), run * sizeof(T));
    } else {
      for (index_t i = 0; i < run; ++i) to[i * step] = values[at - first + i];
    }
  });
}

/// One thread's work, with its own part of the scratch memory.
template <class Word>
class piece_reducer {
 public:
  using lane = std::make_signed_t<Word>;
  using totals = line_totals<lane>;

  /// The words in an array of slots, and in all of a thread's arrays and its staged rows.
  static index_t slot_room(const piece_tiling& tiling) {
    return round_up<index_t>(
               tiling.slides ? slot_bytes / sizeof(Word) : index_t{tiling.pitch} * tiling.groups,
               widest_vector) +
           2 * widest_vector;
  }
  static index_t room(const piece_tiling& tiling) {
    return 4 * slot_room(tiling) + (sweep_bytes + widest_vector) / sizeof(Word);
  }

  piece_reducer(const reduction_task& task, const piece_tiling& tiling, lane* memory,
                const totals& own)
      : task_(task),
        tiling_(tiling),
        least_(memory),
        most_(least_ + slot_room(tiling)),
        least_row_(reinterpret_cast<Word*>(most_ + slot_room(tiling))),
        most_row_(least_row_ + slot_room(tiling)),
        staged_(most_row_ + slot_room(tiling)),
        own_(own) {}

  /// With several parts, their totals go to `partial`, part after part.
  void reduce(index_t piece, const totals& partial) {
    const index_t part = piece % tiling_.parts, whole = piece / tiling_.parts;
    const index_t first_column = whole % tiling_.tiles * tiling_.columns,
                  batch = whole / tiling_.tiles;
    const index_t in_run = batch % tiling_.batches_per_run * tiling_.groups;
    const index_t first_group = batch / tiling_.batches_per_run * task_.groups.row + in_run;
    groups_ = static_cast<int>(min<index_t>(tiling_.groups, task_.groups.row - in_run));
    columns_ = static_cast<int>(min<index_t>(tiling_.columns, task_.columns - first_column));
    const index_t first_line = first_group * task_.columns + first_column;
    const Word* data = reinterpret_cast<const Word*>(task_.data) +
                       task_.groups.offset(first_group) +
                       first_column * task_.cells.extent * task_.step;
    const index_t rows = tiling_.rows * task_.layers.size;
    found_ = tiling_.parts == 1 ? own_ : partial.from(part * task_.lines() + first_line);
    is_fresh_ = true;
    if (!slide_over(data))
      take_rows(data, rows * part / tiling_.parts, rows * (part + 1) / tiling_.parts);
    if (tiling_.parts == 1) store(first_line, groups_ * columns_);
  }

  void merge_parts(index_t begin, index_t end, const totals& partial) {
    for (const index_t most = index_t{tiling_.groups} * tiling_.columns; begin < end;
         begin += most) {
      const auto lines = static_cast<int>(min(most, end - begin));
      found_ = own_;
      clear(lines);
      for (index_t part = 0; part < tiling_.parts; ++part) {
        merge(partial.from(part * task_.lines() + begin), lines);
      }
      store(begin, lines);
    }
  }

 private:
  static constexpr lane lowest = std::numeric_limits<lane>::min();
  static constexpr lane highest = std::numeric_limits<lane>::max();

  [[nodiscard]] bool can_read_vector_at(const Word* last) const {
    return task_.step == 1 && task_.end - reinterpret_cast<const char*>(last) >= widest_vector;
  }

  bool slide_over(const Word* data) {
    if (!tiling_.slides) return false;
    const auto rows = static_cast<int>(task_.rows.extent);
    const int elements = groups_ * rows * columns_;
    if (!can_read_vector_at(data + elements)) return false;
    loop_(task_,
          {data, 1, 0, rows, columns_, elements - (rows - 1) * columns_, 0, 0, 0,
           prefetch_bytes / index_t{sizeof(Word)}},
          {least_, most_, least_row_, most_row_});
    fold(rows * columns_, 1, 1, 0);
    return true;
  }

  /// The rows are counted after joining, through all the layers.
  void take_rows(const Word* data, index_t begin, index_t end) {
    // A slot's count and its row's number have the element's size.
    const int most_held = task_.kind == reduction_kind::extremes || sizeof(Word) > 2
                              ? 1 << 30
                              : static_cast<Word>(~0);
    const int joined = tiling_.joined, slots = columns_ * static_cast<int>(task_.cells.extent);
    const index_t whole_rows = task_.rows.extent / joined, row_step = joined * task_.rows.step;
    const auto short_width = static_cast<int>(task_.rows.extent % joined) * slots;
    index_t layer = begin / tiling_.rows, row = begin % tiling_.rows, first_position = 0;
    int held = 0, filled = 0;
    while (begin < end) {
      const auto rows =
          static_cast<int>(min(min<index_t>(tiling_.sweep_rows, tiling_.rows - row), end - begin));
      const bool ends_short = row + rows > whole_rows, ends_layer = row + rows == tiling_.rows;
      if (held == 0 && locates_) {
        first_position = task_.layer_positions.offset(layer) + row * joined * task_.rows.weight;
      }
      index_t ahead = ends_layer ? 0 : rows * row_step;
      if (ends_layer && tiling_.tiles > 1) ahead = slots - row * row_step;
      if (task_.rows_adjoin() && tiling_.tiles == 1)
        ahead = max<index_t>(rows * row_step, prefetch_bytes / sizeof(Word));
      sweep({data + task_.layers.offset(layer) + row * row_step, groups_, task_.groups.step,
             rows - (ends_short ? 1 : 0), row_step, slots * joined, ends_short ? short_width : 0,
             tiling_.pitch, held, ahead});
      filled = max(filled, ends_short && rows == 1 ? short_width / slots : joined);
      held += rows, begin += rows, row += rows;
      if (ends_layer) row = 0, ++layer;
      if (begin == end || held + tiling_.sweep_rows > most_held || (ends_layer && locates_)) {
        fold(tiling_.pitch, filled, joined, first_position);
        held = filled = 0;
      }
    }
  }

  /// Copies the rows first if their elements lie apart, or a vector would pass the array's end.
  void sweep(slot_sweep rows) {
    const auto* first = static_cast<const Word*>(rows.data);
    const int all_rows = rows.rows + (rows.short_width > 0 ? 1 : 0);
    if (!can_read_vector_at(first + (rows.groups - 1) * rows.group_step +
                            max<index_t>((all_rows - 1) * rows.row_step, 0) + rows.width)) {
      Word* to = staged_;
      const index_t step = task_.step;
      for (int group = 0; group < rows.groups; ++group) {
        for (int row = 0; row < all_rows; ++row, to += rows.width) {
          const Word* from = first + group * rows.group_step + row * rows.row_step;
          const int width = row < rows.rows ? rows.width : rows.short_width;
          for (int i = 0; i < width; ++i) to[i] = from[i * step];
        }
      }
      rows.data = staged_;
      rows.row_step = rows.width;
      rows.group_step = index_t{all_rows} * rows.width;
      rows.ahead = 0;
    }
    loop_(task_, rows, {least_, most_, least_row_, most_row_});
  }

  void clear(int lines) {
    if (!counts_)
      std::fill_n(found_.least, lines, highest), std::fill_n(found_.most, lines, lowest);
    if (counts_ || locates_) std::fill_n(found_.least_at, lines, counts_ ? 0 : INT64_MAX);
    if (locates_) std::fill_n(found_.most_at, lines, INT64_MAX);
  }

  /// Calls `visit(line, slot)` for the first slot of each line.
  template <class Visit>
  void for_each_line(int pitch, const Visit visit) const {
    const int groups = groups_, columns = columns_, cells = static_cast<int>(task_.cells.extent);
    if (groups >= columns) {
      for (int column = 0; column < columns; ++column) {
        for (int group = 0; group < groups; ++group)
          visit(group * columns + column, group * pitch + column * cells);
      }
      return;
    }
    for (int group = 0; group < groups; ++group) {
      for (int column = 0; column < columns; ++column)
        visit(group * columns + column, group * pitch + column * cells);
    }
  }

  /// Adds the slots to the lines' totals. Of each `joined` rows, the first `filled` hold something.
  void fold(int pitch, int filled, int joined, index_t first_position) {
    const auto cells = static_cast<int>(task_.cells.extent);
    for (int row = 0; row < filled; ++row) {
      for (int cell = 0; cell < cells; ++cell, is_fresh_ = false) {
        const int slot = row * columns_ * cells + cell;
        const index_t position =
            first_position + row * task_.rows.weight + cell * task_.cells.weight;
        const index_t weight = joined * task_.rows.weight;
        if (counts_) {
          fold_counts(pitch, reinterpret_cast<const Word*>(least_) + slot);
          continue;
        }
        if (wants_least_)
          fold_side<false>(pitch, least_ + slot, least_row_ + slot, position, weight, found_.least,
                           found_.least_at);
        if (wants_most_)
          fold_side<true>(pitch, most_ + slot, most_row_ + slot, position, weight, found_.most,
                          found_.most_at);
      }
    }
  }

  void fold_counts(int pitch, const Word* counts) const {
    index_t* sums = found_.least_at;
    if (is_fresh_)
      return for_each_line(pitch, [=](int line, int slot) { sums[line] = counts[slot]; });
    for_each_line(pitch, [=](int line, int slot) { sums[line] += counts[slot]; });
  }

  template <bool Greatest>
  void fold_side(int pitch, const lane* keys, const Word* rows, index_t position, index_t weight,
                 lane* best, index_t* best_at) const {
    if (!is_fresh_ && locates_) {
      for_each_line(pitch, [=](int line, int slot) {
        keep_better<Greatest>(best[line], best_at[line], keys[slot],
                              position + rows[slot] * weight);
      });
    } else if (!is_fresh_) {
      for_each_line(pitch, [=](int line, int slot) {
        best[line] = Greatest ? max(best[line], keys[slot]) : min(best[line], keys[slot]);
      });
    } else {
      if (task_.cells.extent == 1 && (groups_ == 1 || pitch == columns_)) {
        std::memcpy(best, keys, sizeof(lane) * groups_ * columns_);
      } else {
        for_each_line(pitch, [=](int line, int slot) { best[line] = keys[slot]; });
      }
      if (!locates_) return;
      for_each_line(pitch,
                    [=](int line, int slot) { best_at[line] = position + rows[slot] * weight; });
    }
  }

  void merge(const totals part, int lines) const {
    const totals all = found_;
    for (int i = 0; i < lines; ++i) {
      if (counts_) {
        all.least_at[i] += part.least_at[i];
        continue;
      }
      if (wants_least_)
        keep_better<false>(all.least[i], all.least_at[i], part.least[i],
                           locates_ ? part.least_at[i] : 0);
      if (wants_most_)
        keep_better<true>(all.most[i], all.most_at[i], part.most[i],
                          locates_ ? part.most_at[i] : 0);
    }
  }

  void store(index_t first, int lines) const {
    const totals all = found_;
    if (counts_) return copy_to_lines(task_.counts, first, lines, all.least_at);
    if (task_.argmin && task_.order.floating) {
      for (int i = 0; i < lines; ++i) {
        if (all.most[i] == highest) all.least_at[i] = all.most_at[i];
      }
    }
    copy_to_lines(task_.argmin, first, lines, all.least_at);
    copy_to_lines(task_.argmax, first, lines, all.most_at);
    if (!task_.minimum && !task_.maximum) return;
    decode_extremes(task_, wants_least_ ? all.least : all.most, wants_most_ ? all.most : all.least,
                    lines);
    copy_to_lines(task_.minimum, first, lines, all.least);
    copy_to_lines(task_.maximum, first, lines, all.most);
  }

  const reduction_task& task_;
  const piece_tiling& tiling_;
  sweep_loop* const loop_ = sweep_loop_for(task_);
  const bool counts_ = task_.kind == reduction_kind::count;
  const bool locates_ = task_.kind == reduction_kind::located_extremes;
  // A NaN's raw key may be at either end, and its other key is the greatest.
  const bool wants_least_ = task_.minimum || task_.argmin || (task_.order.floating && !locates_);
  const bool wants_most_ = task_.maximum || task_.argmax || task_.order.floating;
  lane* const least_;
  lane* const most_;
  Word* const least_row_;
  Word* const most_row_;
  Word* const staged_;
  const totals own_;

  // Of the present piece.
  totals found_ = own_;
  int groups_ = 0;
  int columns_ = 0;
  bool is_fresh_ = true;
};

template <class Word>
void reduce_words(call_context& work, const reduction_task& task) {
  using reducer = piece_reducer<Word>;
  const index_t elements =
      task.groups.size * task.layers.size * task.rows.extent * task.row_slots();
  const int threads = work.threads_for(elements);
  const piece_tiling tiling(task, threads);
  const index_t lines_each =
      round_up<index_t>(index_t{tiling.groups} * tiling.columns, widest_vector);
  auto* memory = work.allocate<typename reducer::lane>(threads * reducer::room(tiling));
  const typename reducer::totals own(work, threads * lines_each);
  const typename reducer::totals partial(work, tiling.parts > 1 ? tiling.parts * task.lines() : 0);
  const auto reducer_of = [&](int thread) {
    return reducer(task, tiling, memory + thread * reducer::room(tiling),
                   own.from(thread * lines_each));
  };
  parallel_for(threads, tiling.whole_pieces * tiling.parts,
               [&](int thread, index_t begin, index_t end) {
                 reducer pieces = reducer_of(thread);
                 for (index_t piece = begin; piece < end; ++piece) pieces.reduce(piece, partial);
               });
  if (tiling.parts == 1) return;
  parallel_for(min(threads, work.threads_for(8 * tiling.parts * task.lines())), task.lines(),
               [&](int thread, index_t begin, index_t end) {
                 reducer_of(thread).merge_parts(begin, end, partial);
               });
}

}  // namespace

void sweep_on_cpu(call_context& work, const reduction_task& task) {
  with_word(task.type.size, [&]<class Word>(Word) { reduce_words<Word>(work, task); });
}

}  // namespace gridwright::detail::algorithms
