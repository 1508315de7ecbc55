// A thread keeps a `sum_window` (an exact sum in two doubles) for each label that it meets, with a
// vector lane for each column. It adds a run of cells with no test, and then checks that no bit was
// lost. If one was, it adds the run again value by value. Windows are added to the shared table
// when they are full, and at the end.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <utility>

#include "core/flags.hpp"
#include "core/host.hpp"
#include "gridwright/detail/simd.hpp"
#include "labels/pass.hpp"

namespace gridwright::detail::labels {
namespace {

/// How many cells of a row are taken at a time.
constexpr int stretch = 512;

template <int Lanes>
struct alignas(Lanes * sizeof(double)) label_windows {
  [[nodiscard]] sum_window get(int lane) const {
    return {exponent_field(splitter[lane]) - sum_window::splitter_lead, upper[lane], lower[lane]};
  }

  void set(int lane, const sum_window& window) {
    splitter[lane] = sum_window::splitter(window.anchor + sum_window::splitter_lead);
    upper[lane] = window.upper;
    lower[lane] = window.lower;
  }

  double splitter[Lanes];
  double upper[Lanes];
  double lower[Lanes];
  int slot;
  int cells;
};

/// `sum_window::add` on every lane, for the cells [begin, end). If any value has a part that its
/// window cannot hold, it changes nothing and returns false.
template <int Width, int Lanes, std::size_t... Lane>
bool add_run(label_windows<Lanes>& windows, const double* const* columns, int begin, int end,
             std::index_sequence<Lane...>) {
  using reals = typename vector_of<double, Width>::type;
  using words = typename vector_of<std::uint64_t, Width>::type;
  constexpr int parts = Lanes / Width;
  constexpr std::uint64_t sign = std::uint64_t{1} << 63, binade = std::uint64_t{1} << 52;
  reals upper[parts], lower[parts];
  std::memcpy(upper, windows.upper, sizeof(upper));
  std::memcpy(lower, windows.lower, sizeof(lower));
  words lost{}, too_great{};
  for (int i = begin; i < end; ++i) {
    GRIDWRIGHT_UNROLL
    for (int part = 0; part < parts; ++part) {
      reals coarse;
      std::memcpy(&coarse, windows.splitter + part * Width, sizeof(coarse));
      const auto fine = (reals)((words)coarse - sum_window::level_bits * binade);
      const words most = ((words)coarse | (binade - 1)) - sum_window::splitter_lead * binade;
      const reals value{columns[part * Width + Lane][i]...};
      const reals head = (value + coarse) - coarse;
      const reals tail = ((value - head) + fine) - fine;
      upper[part] += head;
      lower[part] += tail;
      lost |= (words)((value - head) - tail);
      too_great |= most - ((words)value & ~sign);
    }
  }
  const words faults = (lost & ~sign) | (too_great & sign);
  if ((faults[Lane] | ...) != 0) return false;
  std::memcpy(windows.upper, upper, sizeof(upper));
  std::memcpy(windows.lower, lower, sizeof(lower));
  return true;
}

template <int Lanes>
class thread_adder {
 public:
  /// `place_of` has an element for each slot.
  thread_adder(const label_pass& pass, int* place_of, label_windows<Lanes>* windows)
      : pass_(pass), place_of_(place_of), windows_(windows) {
    std::fill_n(place_of, pass.table.capacity, -1);
  }

  /// The cells are counted in C order.
  void add_cells(index_t begin, index_t end) {
    const index_t width = pass_.extent[2], rows = pass_.extent[1];
    while (begin < end && !overflowed_) {
      const index_t x = begin % width;
      const int count = static_cast<int>(std::min({index_t{stretch}, width - x, end - begin}));
      add_stretch(begin / width / rows, begin / width % rows, x, count);
      begin += count;
    }
    for (int i = 0; i < window_count_; ++i) spill(windows_[i]);
  }

 private:
  struct run {
    std::uint64_t label;
    int begin;
    int end;
  };

  void add_stretch(index_t z, index_t y, index_t x, int count) {
    const int runs = with_word(pass_.labels.type.size, [&]<class Label>(Label) {
      return find_runs(static_cast<const Label*>(pass_.labels.data) + pass_.labels.offset(z, y, x),
                       count);
    });
    if (runs == 0) return;
    const double* columns[Lanes];
    for (int lane = 0; lane < Lanes; ++lane) {
      columns[lane] = lane < pass_.column_count ? as_doubles(lane, z, y, x, runs) : zeros;
    }
    with_simd(level_, [&](auto set) {
      constexpr int width = min<int>(Lanes, set.vector_bytes / sizeof(double));
      for (const run& each : std::span(runs_, runs)) {
        label_windows<Lanes>* windows = windows_of(each.label);
        if (windows == nullptr) return;
        if (windows->cells + each.end - each.begin > sum_window::most_values) spill(*windows);
        windows->cells += each.end - each.begin;
        if (pass_.column_count > 0 && !add_run<width>(*windows, columns, each.begin, each.end,
                                                      std::make_index_sequence<width>())) {
          add_with_care(*windows, columns, each);
        }
      }
    });
  }

  /// Lists the runs of one label, but for the background's.
  template <class Label>
  int find_runs(const Label* labels, int count) {
    Label packed[stretch];
    if (const index_t step = pass_.labels.step[2]; step != 1 || pass_.labels.type.is_boolean()) {
      for (int i = 0; i < count; ++i) packed[i] = pass_.labels.type.read(labels[i * step]);
      labels = packed;
    }
    alignas(64) unsigned char changes[stretch] = {};
    with_simd(level_, [&changes, labels, count](auto) {
      for (int i = 0; i < count; i += cache_line / sizeof(Label)) prefetch(labels + i + 1024);
#pragma omp simd
      for (int i = 0; i < count - 1; ++i) changes[i] = labels[i] != labels[i + 1] ? 1 : 0;
    });
    changes[count - 1] = 1;
    int runs = 0, begin = 0;
    for (int first = 0; first < count; first += 64) {
      for (std::uint64_t mask = mask_of_flags(changes + first); mask != 0; mask &= mask - 1) {
        const int end = first + std::countr_zero(mask) + 1;
        runs_[runs] = {labels[begin], begin, end};
        runs += pass_.has_background && labels[begin] == pass_.background ? 0 : 1;
        begin = end;
      }
    }
    return runs;
  }

  /// A column's values from x on. Only those in the runs are set.
  const double* as_doubles(int lane, index_t z, index_t y, index_t x, int runs) {
    const pass_column& column = pass_.columns[lane];
    const index_t offset = column.offset(z, y, x);
    if (column.type == type_of<double>() && column.step[2] == 1) {
      const double* values = static_cast<const double*>(column.data) + offset;
      // A labelled region usually continues in the next row, so prefetch the same columns there.
      for (const run& each : std::span(runs_, min(runs, 64))) {
        prefetch(values + column.step[1] + each.begin);
        prefetch(values + column.step[1] + each.end - 1);
      }
      return values;
    }
    with_any_type(column.type, [&, to = converted_[lane]]<class T>(T) {
      const T* from = static_cast<const T*>(column.data) + offset;
      for (const run& each : std::span(runs_, runs)) {
        for (int i = each.begin; i < each.end; ++i) {
          const T value = column.type.read(from[i * column.step[2]]);
          if constexpr (std::integral<T> && sizeof(T) == 8) {
            to[i] = column.value(value);
          } else {
            to[i] = static_cast<double>(value);
          }
        }
      }
    });
    return converted_[lane];
  }

  label_windows<Lanes>* windows_of(std::uint64_t label) {
    const int slot = pass_.table.slot_of(label);
    overflowed_ = slot == label_table::no_slot;
    if (overflowed_) return nullptr;
    int& place = place_of_[slot];
    if (place < 0) {
      place = window_count_++;
      windows_[place].slot = slot;
      windows_[place].cells = 0;
      for (int lane = 0; lane < Lanes; ++lane) windows_[place].set(lane, {});
    }
    return windows_ + place;
  }

  __attribute__((noinline)) void add_with_care(label_windows<Lanes>& windows,
                                               const double* const* columns, const run& cells) {
    for (int lane = 0; lane < pass_.column_count; ++lane) {
      const std::span values(columns[lane] + cells.begin, columns[lane] + cells.end);
      int size = 0;
      for (const double value : values) size = max(size, sum_window::size_of(value));
      sum_window window = windows.get(lane);
      if (!window.suits(size)) {
        spill(windows, lane);
        window = sum_window::around(size);
      }
      for (const double value : values) add_to_table(windows.slot, lane, window.add(value));
      windows.set(lane, window);
    }
  }

  void add_to_table(int slot, int lane, double value) const {
    if (value != 0) pass_.table.add(slot, pass_.columns[lane].sum, value);
  }

  void spill(label_windows<Lanes>& windows, int lane) const {
    add_to_table(windows.slot, lane, std::exchange(windows.upper[lane], 0));
    add_to_table(windows.slot, lane, std::exchange(windows.lower[lane], 0));
  }

  __attribute__((noinline)) void spill(label_windows<Lanes>& windows) const {
    if (pass_.counts_cells) atomic_add(pass_.table.counts + windows.slot, windows.cells);
    windows.cells = 0;
    for (int lane = 0; lane < pass_.column_count; ++lane) spill(windows, lane);
  }

  static constexpr double zeros[stretch] = {};

  const label_pass& pass_;
  const simd_level level_ = active_simd_level();
  int* place_of_;
  label_windows<Lanes>* windows_;
  int window_count_ = 0;
  bool overflowed_ = false;
  run runs_[stretch + 1];
  double converted_[Lanes][stretch];
};

/// Sets the default floating-point mode for a scope. A program linked with -ffast-math flushes
/// subnormal numbers to zero, which would make a `sum_window` inexact.
class default_floating_point {
 public:
  default_floating_point() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  default_floating_point(const default_floating_point&) = delete;
  default_floating_point& operator=(const default_floating_point&) = delete;
  ~default_floating_point() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

/// Each thread needs an index entry, and perhaps a window, for every slot of the table. So fewer
/// threads are used if that would outweigh their share of the cells, or not fit in memory.
int threads_for_pass(const call_context& work, index_t cells, index_t capacity,
                     index_t window_bytes) {
  index_t threads = min<index_t>(work.threads_for(4 * cells), 4 * cells / (capacity + 1) + 1);
  const index_t each = (capacity + 1) * window_bytes;
  if (threads * each > 1 << 30) {
    threads = clamp<index_t>(static_cast<index_t>(available_host_memory() / 2 / each), 1, threads);
  }
  return static_cast<int>(threads);
}

template <int Lanes>
void run_pass(call_context& work, const label_pass& pass) {
  const index_t cells = pass.extent[0] * pass.extent[1] * pass.extent[2];
  const index_t capacity = pass.table.capacity;
  const int threads = threads_for_pass(work, cells, capacity, sizeof(label_windows<Lanes>));
  const index_t room = min(capacity, cells / threads + 1);
  const call_context::scope temporary(work);
  int* places = work.allocate<int>(threads * capacity);
  auto* windows = work.allocate<label_windows<Lanes>>(threads * room);
  for (index_t begin = 0; begin < cells; begin += cells_between_carries) {
    if (begin > 0) carry_all(work, pass.table);
    const index_t count = min(cells_between_carries, cells - begin);
    parallel_for(threads, count, [&](index_t part, index_t first, index_t last) {
      const default_floating_point mode;
      thread_adder<Lanes>(pass, places + part * capacity, windows + part * room)
          .add_cells(begin + first, begin + last);
    });
  }
}

}  // namespace

void run_pass_on_cpu(call_context& work, const label_pass& pass) {
  if (pass.column_count <= 2) return run_pass<2>(work, pass);
  if (pass.column_count <= 4) return run_pass<4>(work, pass);
  run_pass<8>(work, pass);
}

}  // namespace gridwright::detail::labels
