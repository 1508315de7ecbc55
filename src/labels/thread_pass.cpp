// A thread keeps a `sum_window` (an exact sum in two doubles) for each label that it meets and each
// column. It adds a run of cells with no test, and then checks that no bit was lost. If one was, it
// adds the run again value by value. Windows are added to the shared table when they are full, and
// at the end.
#include "labels/thread_pass.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/highway.hpp"
#define HWY_TARGET_INCLUDE "labels/thread_pass.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gridwright::detail::labels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// How many cells of a row are taken at a time.
constexpr int stretch = 512;
/// With more runs than this in a stretch, the labels are taken to be scattered. Their windows are
/// then far apart, so each step of finding them is prefetched, so many runs ahead.
constexpr int scattered_runs = stretch / 8, runs_ahead = 8;

struct label_run {
  std::uint64_t label;
  int begin;
  int end;
  int slot;
  label_windows* windows;
};

/// Lists the runs of one label, but for the background's.
template <class Label>
int find_runs(const label_pass& pass, const Label* labels, int count, label_run* runs) {
  const hn::CappedTag<Label, 64> tag;
  const auto lanes = static_cast<int>(hn::Lanes(tag));
  const auto bits_of = [tag](auto mask) HWY_ATTR {
    std::uint64_t bits = 0;
    hn::StoreMaskBits(tag, mask, reinterpret_cast<std::uint8_t*>(&bits));
    return bits;
  };
  const auto background = static_cast<Label>(pass.background);
  int found = 0, begin = 0;
  for (int first = 0; first < count; first += 64) {
    const int size = min(count - first, 64);
    const Label* cells = labels + first;
    // A bit for each cell that ends a run, and for each of the background.
    std::uint64_t ends = 0, skipped = 0;
    const auto compare = [&](int i) HWY_ATTR {
      const auto own = hn::LoadU(tag, labels + i);
      const auto at = [&](std::uint64_t bits) {
        return i >= first ? bits << (i - first) : bits >> (first - i);
      };
      prefetch(labels + i + 1024);
      ends |= at(bits_of(hn::Not(hn::Eq(own, hn::LoadU(tag, labels + i + 1)))));
      skipped |= at(bits_of(hn::Eq(own, hn::Set(tag, background))));
    };
    // The last cell has no next one to be compared with.
    const int compared = min(size, count - 1 - first);
    if (count > lanes) {
      for (int i = 0; i < compared; i += lanes) compare(min(first + i, count - 1 - lanes));
    } else {
      for (int i = 0; i < compared; ++i) {
        ends |= std::uint64_t{cells[i] != cells[i + 1]} << i;
        skipped |= std::uint64_t{cells[i] == background} << i;
      }
    }
    if (compared < size) {
      ends |= std::uint64_t{1} << compared;
      skipped |= std::uint64_t{cells[compared] == background} << compared;
    }
    for (std::uint64_t wanted = pass.has_background ? ends & ~skipped : ends; wanted != 0;
         wanted &= wanted - 1) {
      const int last = std::countr_zero(wanted);
      const std::uint64_t earlier = ends & ((std::uint64_t{1} << last) - 1);
      label_run& run = runs[found++];
      run.label = cells[last];
      run.begin = earlier != 0 ? first + 64 - std::countl_zero(earlier) : begin;
      run.end = first + last + 1;
    }
    if (ends != 0) begin = first + 64 - std::countl_zero(ends);
  }
  return found;
}

/// `sum_window::add` on values [begin, end) of so many, which are at least a vector's worth. If any
/// has a part that the window cannot hold, it changes nothing and returns false.
template <class Tag, class Real>
HWY_INLINE bool add_run(Tag tag, const Real* values, int count, int begin, int end, int anchor,
                        double* totals) {
  const auto lanes = static_cast<int>(hn::Lanes(tag));
  const int lead = anchor + sum_window::splitter_lead;
  const auto coarse = hn::Set(tag, sum_window::splitter(lead));
  const auto fine = hn::Set(tag, sum_window::splitter(lead - sum_window::level_bits));
  const auto too_great =
      hn::Set(tag, bits_as<double>(static_cast<std::uint64_t>(anchor + 1) << 52));
  auto upper = hn::Zero(tag), lower = upper;
  for (int i = begin; i < end; i += lanes) {
    const int start = min(i, count - lanes);
    auto value = hn::Zero(tag);
    if constexpr (std::same_as<Real, float>) {
      value = hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, Tag>(), values + start));
    } else {
      value = hn::LoadU(tag, values + start);
    }
    if (lanes > 1) {
      value = hn::IfThenElseZero(
          hn::AndNot(hn::FirstN(tag, i - start), hn::FirstN(tag, min(end - start, lanes))), value);
    }
    const auto head = hn::Sub(hn::Add(value, coarse), coarse), rest = hn::Sub(value, head);
    const auto tail = hn::Sub(hn::Add(rest, fine), fine);
    if (!hn::AllTrue(tag, hn::And(hn::Eq(rest, tail), hn::Lt(hn::Abs(value), too_great))))
      return false;
    upper = hn::Add(upper, head);
    lower = hn::Add(lower, tail);
  }
  totals[0] += hn::GetLane(hn::SumOfLanes(tag, upper));
  totals[1] += hn::GetLane(hn::SumOfLanes(tag, lower));
  return true;
}

/// The same for one value.
HWY_INLINE bool add_value(double value, int anchor, double* totals) {
  sum_window window{anchor, totals[0], totals[1]};
  if (window.add(value) != 0) return false;
  totals[0] = window.upper;
  totals[1] = window.lower;
  return true;
}

class thread_adder {
 public:
  explicit thread_adder(const thread_pass& part)
      : pass_(part.pass), place_of_(part.place_of), windows_(part.windows) {
    std::fill_n(place_of_, pass_.table.capacity, -1);
    std::ranges::fill(latest_anchors_, sum_window::lowest_anchor);
  }

  void add_cells(index_t begin, index_t end) {
    const index_t width = pass_.extent[2], rows = pass_.extent[1];
    while (begin < end && !overflowed_) {
      const index_t x = begin % width;
      const int count = static_cast<int>(std::min({index_t{stretch}, width - x, end - begin}));
      add_stretch(begin / width / rows, begin / width % rows, x, count);
      begin += count;
    }
    for (int i = 0; i < window_count_ && !overflowed_; ++i) {
      if (i + runs_ahead < window_count_) prefetch_sums(*windows_at(i + runs_ahead));
      spill(*windows_at(i));
    }
  }

 private:
  using tag = hn::CappedTag<double, 8>;

  /// A column's values in a stretch: floats, or else doubles.
  struct column_values {
    const float* floats;
    const double* doubles;
    int count;
  };

  void add_stretch(index_t z, index_t y, index_t x, int count) {
    const int runs = with_word(pass_.labels.type.size, [&]<class Label>(Label) HWY_ATTR {
      const Label* labels =
          static_cast<const Label*>(pass_.labels.data) + pass_.labels.offset(z, y, x);
      Label packed[stretch];
      if (const index_t step = pass_.labels.step[2]; step != 1 || pass_.labels.type.is_boolean()) {
        for (int i = 0; i < count; ++i) packed[i] = pass_.labels.type.read(labels[i * step]);
        labels = packed;
      }
      return find_runs(pass_, labels, count, runs_);
    });
    if (runs == 0) return;
    column_values columns[label_pass::most_columns];
    for (int column = 0; column < columns_; ++column) {
      columns[column] = values_of(column, pass_.columns[column].offset(z, y, x), count, runs);
    }
    if (!find_windows(runs)) return;
    for (int i = 0; i < runs; ++i) {
      for (int byte = 0; runs > scattered_runs && byte < window_bytes_; byte += cache_line) {
        __builtin_prefetch(
            reinterpret_cast<char*>(runs_[min(i + 2 * runs_ahead, runs - 1)].windows) + byte);
      }
      add_to_windows(runs_[i], columns);
    }
  }

  HWY_INLINE void add_to_windows(const label_run& run, const column_values* columns) {
    label_windows& windows = *run.windows;
    const int length = run.end - run.begin;
    if (windows.cells + length > sum_window::most_values) spill(windows);
    windows.cells += length;
    const std::int16_t* anchors = windows.anchors(columns_);
    double* totals = windows.totals();
    for (int column = 0; column < columns_; ++column, totals += 2) {
      const auto add = [&](const auto* values) HWY_ATTR {
        const bool is_added = length == 1 && is_scattered_
                                  ? add_value(values[run.begin], anchors[column], totals)
                                  : add_run(tag(), values, columns[column].count, run.begin,
                                            run.end, anchors[column], totals);
        if (!is_added) add_with_care(windows, column, std::span(values + run.begin, length));
      };
      columns[column].floats != nullptr ? add(columns[column].floats)
                                        : add(columns[column].doubles);
    }
  }

  /// If they have to be converted, only those in the runs are set.
  column_values values_of(int which, index_t offset, int count, int runs) {
    const pass_column& column = pass_.columns[which];
    const number_type type = column.type;
    if (type.is_floating() && !type.is_half() && column.step[2] == 1 &&
        count >= static_cast<int>(hn::Lanes(tag()))) {
      const char* values = static_cast<const char*>(column.data) + offset * type.size;
      // A labelled region usually continues in the next row, so prefetch the same columns there.
      const char* next_row = values + column.step[1] * type.size;
      for (const label_run& each : std::span(runs_, min(runs, scattered_runs))) {
        prefetch(next_row + index_t{each.begin} * type.size);
        prefetch(next_row + index_t{each.end - 1} * type.size);
      }
      if (type.size == 4) return {reinterpret_cast<const float*>(values), nullptr, count};
      return {nullptr, reinterpret_cast<const double*>(values), count};
    }
    with_any_type(type, [&, to = converted_[which]]<class T>(T) {
      const T* from = static_cast<const T*>(column.data) + offset;
      for (const label_run& each : std::span(runs_, runs)) {
        for (int i = each.begin; i < each.end; ++i) {
          const T value = type.read(from[i * column.step[2]]);
          if constexpr (std::integral<T> && sizeof(T) == 8) {
            to[i] = column.value(value);
          } else {
            to[i] = static_cast<double>(value);
          }
        }
      }
    });
    return {nullptr, converted_[which], stretch};
  }

  /// Returns false if the table has no room for a label.
  bool find_windows(int runs) {
    const label_table& table = pass_.table;
    is_scattered_ = runs > scattered_runs;
    for (int i = 0; i < runs; ++i) {
      if (is_scattered_)
        __builtin_prefetch(table.entries +
                           table.first_place(runs_[min(i + 2 * runs_ahead, runs - 1)].label));
      label_run& run = runs_[i];
      if (last_slot_ == label_table::no_slot || run.label != last_label_) {
        last_label_ = run.label;
        last_slot_ = table.slot_of(run.label);
        overflowed_ = last_slot_ == label_table::no_slot;
        if (overflowed_) return false;
        __builtin_prefetch(place_of_ + last_slot_);
      }
      run.slot = last_slot_;
    }
    for (label_run& run : std::span(runs_, runs)) {
      int& place = place_of_[run.slot];
      if (place < 0) start_windows(*windows_at(place = window_count_++), run.slot);
      run.windows = windows_at(place);
    }
    return true;
  }

  [[nodiscard]] label_windows* windows_at(int place) const {
    return reinterpret_cast<label_windows*>(windows_ + place * window_bytes_);
  }

  /// A new label's values are most likely as great as those of the others.
  void start_windows(label_windows& windows, int slot) const {
    windows = {slot, 0};
    std::fill_n(windows.totals(), 2 * columns_, 0);
    std::copy_n(latest_anchors_, columns_, windows.anchors(columns_));
  }

  template <class Real>
  HWY_NOINLINE void add_with_care(label_windows& windows, int column,
                                  std::span<const Real> values) {
    int size = 0;
    for (const double value : values) size = max(size, sum_window::size_of(value));
    double* totals = windows.totals() + std::ptrdiff_t{2} * column;
    std::int16_t& anchor = windows.anchors(columns_)[column];
    if (!sum_window{anchor}.suits(size)) {
      spill(windows, column);
      const auto moved = static_cast<std::int16_t>(sum_window::around(size).anchor);
      if (moved > anchor) latest_anchors_[column] = moved;
      anchor = moved;
    }
    sum_window window{anchor, totals[0], totals[1]};
    for (const double value : values) add_to_table(windows.slot, column, window.add(value));
    totals[0] = window.upper;
    totals[1] = window.lower;
  }

  void add_to_table(int slot, int column, double value) const {
    if (value != 0) pass_.table.add(slot, pass_.columns[column].sum, value);
  }

  void prefetch_sums(label_windows& windows) const {
    __builtin_prefetch(pass_.table.counts + windows.slot, 1);
    for (int i = 0; i < 2 * columns_; ++i) {
      const accumulator sum = pass_.table.sum(windows.slot, pass_.columns[i / 2].sum);
      if (windows.totals()[i] != 0)
        __builtin_prefetch(&sum[limb_piece(windows.totals()[i], 1).limb], 1);
    }
  }

  void spill(label_windows& windows, int column) const {
    double* totals = windows.totals() + std::ptrdiff_t{2} * column;
    add_to_table(windows.slot, column, std::exchange(totals[0], 0));
    add_to_table(windows.slot, column, std::exchange(totals[1], 0));
  }

  HWY_NOINLINE void spill(label_windows& windows) const {
    if (pass_.counts_cells) atomic_add(pass_.table.counts + windows.slot, windows.cells);
    windows.cells = 0;
    for (int column = 0; column < columns_; ++column) spill(windows, column);
  }

  const label_pass& pass_;
  const int columns_ = pass_.column_count;
  const index_t window_bytes_ = label_windows::bytes(columns_);
  int* place_of_;
  char* windows_;
  int window_count_ = 0;
  bool overflowed_ = false;
  bool is_scattered_ = false;
  std::uint64_t last_label_ = 0;
  int last_slot_ = label_table::no_slot;
  std::int16_t latest_anchors_[label_pass::most_columns];
  label_run runs_[stretch];
  double converted_[label_pass::most_columns][stretch];
};

void add_part(const thread_pass& part) { thread_adder(part).add_cells(part.begin, part.end); }

}  // namespace gridwright::detail::labels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gridwright::detail::labels {

void run_thread_pass(const thread_pass& part) { GRIDWRIGHT_DISPATCH(add_part)(part); }

}  // namespace gridwright::detail::labels
#endif
