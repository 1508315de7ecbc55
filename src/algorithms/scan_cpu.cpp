// A line is summed in blocks of rows whose length does not depend on the thread count. A result is
// the total of the earlier blocks plus the running sum in its own. If there are too few lines for
// the threads, a thread first adds up a block, which brings it into its cache, and takes its turn
// to add to the line's total.
#include <atomic>
#include <thread>
#include <utility>

#include "algorithms/scan_loops.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::detail::algorithms {
namespace {

constexpr index_t block_elements = 1 << 15, least_block_rows = 128;
/// A tile has at most so many columns. If threads would be idle it has fewer: so many that a block
/// stays in the cache if they can share its rows, and otherwise down to the least.
constexpr index_t most_tile_columns = 2048, shared_tile_columns = 768, least_tile_columns = 256;
/// A sweep's rows stay in the first-level cache while their columns are taken one after another.
constexpr index_t sweep_elements = 2048;
constexpr index_t staged_sums = rows_together * most_tile_columns;

/// A strip is a tile of columns through all the rows, in a batch of groups.
struct strip_tiling {
  strip_tiling(const scan_task& task, int threads)
      : block_rows(
            round_up<index_t>(max(block_elements / task.columns, least_block_rows), rows_together)),
        blocks(ceil_div(task.rows, block_rows)) {
    const index_t narrowest =
        blocks * task.groups >= 2 * threads ? shared_tile_columns : least_tile_columns;
    tiles = max(ceil_div(task.columns, most_tile_columns),
                min(ceil_div(task.columns, narrowest), ceil_div<index_t>(threads, task.groups)));
    columns =
        static_cast<int>(min(round_up<index_t>(ceil_div(task.columns, tiles), 16), task.columns));
    tiles = ceil_div<index_t>(task.columns, columns);
    sweep_rows = static_cast<int>(
        round_up<index_t>(max<index_t>(sweep_elements / columns, 1), rows_together));
    groups = static_cast<int>(
        tiles > 1 ? 1 : clamp<index_t>(sweep_elements / (task.rows * columns), 1, task.group_run));
    batches_per_run = ceil_div<index_t>(task.group_run, groups);
    strips = tiles * batches_per_run * (task.groups / task.group_run);
  }

  index_t block_rows;
  index_t blocks;
  index_t tiles;
  int columns;
  int sweep_rows;
  int groups;
  index_t batches_per_run;
  index_t strips;
};

template <class Sum>
void read_as_sums(const flat_numbers& input, index_t first, index_t count, Sum* sums) {
  const index_t step = input.layout.step;
  const number_type type = input.type;
  with_any_type(type, [&]<class T>(T) {
    if constexpr (std::floating_point<Sum> || std::integral<T>) {
      input.layout.for_each_run(first, first + count, [&](index_t at, index_t offset, index_t run) {
        const T* from = static_cast<const T*>(input.data) + offset;
        Sum* to = sums + (at - first);
        if constexpr (half_number<T> && std::same_as<Sum, float>) {
          if (step == 1) return widen_halves(type, &from->bits, run, to);
        }
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number
        for (index_t i = 0; i < run; ++i) to[i] = static_cast<Sum>(type.read(from[i * step]));
      });
    }
  });
}

template <class Sum>
void write_sums(const flat_numbers& output, index_t first, index_t count, const Sum* sums) {
  const auto write_as = [&]<class T>(T) {
    const index_t step = output.layout.step;
    output.layout.for_each_run(first, first + count, [&](index_t at, index_t offset, index_t run) {
      T* to = static_cast<T*>(output.data) + offset;
      const Sum* from = sums + (at - first);
      if constexpr (half_number<T>) {
        if (step == 1) return round_to_halves(output.type, from, run, &to->bits);
      }
      for (index_t i = 0; i < run; ++i) to[i * step] = static_cast<T>(from[i]);
    });
  };
  if constexpr (std::same_as<Sum, float>) {
    if (output.type == type_of<float16>()) return write_as(float16{});
    if (output.type == type_of<bfloat16>()) return write_as(bfloat16{});
  } else if constexpr (std::same_as<Sum, std::uint32_t>) {
    if (output.type.size == 1) return write_as(std::uint8_t{});
    if (output.type.size == 2) return write_as(std::uint16_t{});
  }
  write_as(Sum{});
}

/// One thread's work on a strip.
template <class Sum>
class strip_scanner {
 public:
  static index_t room(const scan_task& task, const strip_tiling& tiling) {
    const bool stages = !reads_directly(task) || !writes_directly(task);
    return 2 * round_up(tiling.columns, 16) + (stages ? staged_sums : 0);
  }

  strip_scanner(const scan_task& task, const strip_tiling& tiling, Sum* memory, index_t strip)
      : task_(task),
        tiling_(tiling),
        running_(memory),
        before_(running_ + round_up(tiling.columns, 16)),
        staged_(before_ + round_up(tiling.columns, 16)) {
    const index_t batch = strip / tiling.tiles,
                  first_column = strip % tiling.tiles * tiling.columns;
    const index_t in_run = batch % tiling.batches_per_run * tiling.groups;
    first_ = (batch / tiling.batches_per_run * task.group_run + in_run) * task.rows * task.columns +
             first_column;
    groups_ = static_cast<int>(min<index_t>(tiling.groups, task.group_run - in_run));
    columns_ = static_cast<int>(min<index_t>(tiling.columns, task.columns - first_column));
  }

  void scan_all() {
    for (index_t block = 0; block < tiling_.blocks; ++block) {
      sweep_block(block, true);
      if (block + 1 < tiling_.blocks) add_block_to(before_, block);
    }
  }

  /// Leaves the block's totals in the running sums.
  void sweep_block(index_t block, bool stores) {
    const index_t begin = block * tiling_.block_rows,
                  end = min(begin + tiling_.block_rows, task_.rows);
    const bool is_whole = task_.rows <= tiling_.sweep_rows && tiling_.blocks == 1;
    if (!is_whole) std::fill_n(running_, columns_, 0);
    for (index_t row = begin; row < end; row += tiling_.sweep_rows) {
      const auto rows = static_cast<int>(min<index_t>(tiling_.sweep_rows, end - row));
      const index_t first = first_ + row * task_.columns;
      const sum_rows<Sum> staged{staged_, index_t{rows} * columns_, columns_};
      scan_sweep<Sum> sweep{{staged.data, staged.group_step, staged.row_step},
                            type_of<Sum>(),
                            stores ? staged : sum_rows<Sum>{},
                            groups_,
                            rows,
                            columns_,
                            is_whole ? nullptr : running_,
                            block > 0 ? before_ : nullptr,
                            task_.inclusive,
                            tiling_.sweep_rows};
      if (reads_directly(task_)) {
        sweep.from = rows_of<const void>(task_.input, first);
        sweep.from_type = task_.input.type;
      } else {
        const index_t later = std::min<index_t>(tiling_.sweep_rows, end - row - rows);
        fetch_rows(first + rows * task_.columns, later);
        stage(read_as_sums<Sum>, task_.input, first, rows);
      }
      if (stores && writes_directly(task_)) sweep.to = rows_of<Sum>(task_.output, first);
      sweep_sums(sweep);
      if (stores && !writes_directly(task_)) stage(write_sums<Sum>, task_.output, first, rows);
    }
  }

  /// Takes the totals of the blocks before this one, and adds this one's to them.
  void take_turn(Sum* totals, index_t block) {
    if (block > 0) std::copy_n(totals, columns_, before_);
    add_block_to(totals, block);
  }

 private:
  static bool has_plain_rows(const scan_task& task, const scan_array& array) {
    return task.has_even_rows && (task.columns == 1 || array.column_step == 1);
  }

  static bool reads_directly(const scan_task& task) {
    return sweep_reads<Sum>(task.input.type) && has_plain_rows(task, task.input);
  }

  static bool writes_directly(const scan_task& task) {
    return is_stored_as<Sum>(task.output.type) && has_plain_rows(task, task.output);
  }

  template <class T>
  static sum_rows<T> rows_of(const scan_array& array, index_t first) {
    void* data = static_cast<char*>(array.data) + array.layout.offset(first) * array.type.size;
    return {static_cast<T*>(data), array.group_step, array.row_step};
  }

  /// A tile's rows are too short for the processor to foresee.
  void fetch_rows(index_t first, index_t rows) const {
    const scan_array& input = task_.input;
    if (tiling_.tiles == 1 || !task_.has_even_rows || input.column_step != 1) return;
    const index_t size = input.type.size;
    for (index_t row = 0; row < rows; ++row) {
      const char* from = static_cast<const char*>(input.data) +
                         input.layout.offset(first + row * task_.columns) * size;
      for (index_t at = 0; at < columns_ * size; at += cache_line) prefetch(from + at);
    }
  }

  template <class Move>
  void stage(const Move& move, const flat_numbers& array, index_t first, int rows) const {
    if (tiling_.tiles == 1) return move(array, first, index_t{groups_} * rows * columns_, staged_);
    for (index_t row = 0; row < rows; ++row) {
      move(array, first + row * task_.columns, columns_, staged_ + row * columns_);
    }
  }

  void add_block_to(Sum* totals, index_t block) const {
    if (block == 0) return void(std::copy_n(running_, columns_, totals));
    // One row's running sums are just that sum.
    sweep_sums<Sum>(
        {{running_, 0, 0}, type_of<Sum>(), {}, 1, 1, columns_, totals, nullptr, true, 0});
  }

  const scan_task& task_;
  const strip_tiling& tiling_;
  Sum* running_;
  Sum* before_;
  Sum* staged_;
  index_t first_;
  int groups_;
  int columns_;
};

template <class Sum>
void scan_strips(call_context& work, const scan_task& task) {
  const int threads = work.threads_for(task.input.layout.size);
  const strip_tiling tiling(task, threads);
  const index_t room = strip_scanner<Sum>::room(task, tiling), strips = tiling.strips;
  Sum* memory = work.allocate<Sum>(threads * room);
  // Adding up each block first costs about a quarter more.
  if (tiling.blocks == 1 || 5 * strips >= 4 * round_up<index_t>(strips, threads)) {
    return parallel_for(threads, strips, [&](int thread, index_t first, index_t last) {
      for (index_t strip = first; strip < last; ++strip) {
        strip_scanner<Sum>(task, tiling, memory + thread * room, strip).scan_all();
      }
    });
  }
  // Threads take blocks in order, and wait their turn only to add to the totals. OpenMP's ordered
  // section would make the next thread wait through the stores as well.
  constexpr index_t apart = 16;
  const index_t pitch = round_up<index_t>(tiling.columns, apart);
  Sum* totals = work.allocate<Sum>(strips * pitch);
  auto* turns = work.allocate_zeroed<index_t>(strips * apart);
  alignas(64) std::atomic<index_t> next = 0;
  parallel_for(threads, [&](index_t thread) {
    for (index_t which = next++; which < strips * tiling.blocks; which = next++) {
      const index_t strip = which % strips, block = which / strips;
      strip_scanner<Sum> scanner(task, tiling, memory + thread * room, strip);
      scanner.sweep_block(block, false);
      const std::atomic_ref turn(turns[strip * apart]);
      for (int spins = 0; turn.load(std::memory_order_acquire) != block; ++spins) {
        if (spins > 2000) std::this_thread::yield();
      }
      scanner.take_turn(totals + strip * pitch, block);
      turn.store(block + 1, std::memory_order_release);
      scanner.sweep_block(block, true);
    }
  });
}

}  // namespace

void scan_on_cpu(call_context& work, const scan_task& task) {
  with_sum_type(task.output.type, [&]<class Sum>(Sum) { scan_strips<Sum>(work, task); });
}

}  // namespace gridwright::detail::algorithms
