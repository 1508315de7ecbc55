// The CPU's pass of a time loop. As on the GPU, a tile marches from plane to plane with each time
// level a few planes behind the one before it, and tiles overlap. The levels stay in a core's
// second-level cache, and each computes only the cells that the later ones need.
#include <algorithm>
#include <cmath>

#include "stencil/pass_plan.hpp"
#include "stencil/pass_rings_cpu.hpp"

namespace gridwright::detail::stencil {
namespace {

/// Fetches the rows of the plane that is loaded next, a few cache lines at a time.
class plane_prefetcher {
 public:
  void clear() { rows_.clear(), next_ = 0, lines_ = 0; }

  void add(const char* begin, index_t bytes) {
    rows_.emplace_back(begin, begin + bytes);
    lines_ += bytes / cache_line + 1;
  }

  void spread_over(index_t calls) { share_ = lines_ / max<index_t>(calls, 1) + 1; }

  void fetch_share() {
    for (index_t left = share_; left > 0 && next_ < rows_.size(); ++next_) {
      auto& [at, end] = rows_[next_];
      for (; left > 0 && at < end; --left, at += cache_line) prefetch(at);
      if (at < end) return;
    }
  }

 private:
  std::vector<std::pair<const char*, const char*>> rows_;
  std::size_t next_ = 0;
  index_t lines_ = 0;
  index_t share_ = 0;
};

/// A ring counts its planes in 32 bits.
constexpr index_t longest_march = 1 << 30;

/// What every thread is given.
template <class T>
struct cpu_pass {
  const stencil_problem<T>& problem;
  pass_grid grid;
  std::span<const row_kernel<T>> kernels;
  std::span<const int> feeders;
  simd_level simd;
  bool streams;
};

template <class T>
class tile_march {
 public:
  tile_march(const cpu_pass<T>& pass, const box& tile, const unsigned (&grid)[2], row_task<T>& task)
      : pass_(pass),
        levels_(pass.grid, tile),
        grid_{grid[0], grid[1]},
        inputs_(pass.problem.input_count),
        depth_(pass.grid.steps),
        loops_(row_loops<T>::active(type_of<T>(), type_of<T>())),
        task_(task) {
    rings_.reserve(index_t{depth_} * inputs_);
    for (int level = 0; level < depth_; ++level) {
      for (int i = 0; i < inputs_; ++i) {
        const bool is_fixed = pass.feeders[i] < 0;
        ring_of_.push_back(is_fixed && level > 0
                               ? ring_of_[i]
                               : &rings_.emplace_back(pass.problem.inputs[i], levels_, level,
                                                      (is_fixed ? depth_ : 1) * levels_.radius[0]));
      }
    }
    spare_pitch_ = round_up<index_t>(levels_.cells(0).extent(2), chunk_size<T>);
    index_t size = pass.problem.output_count * spare_pitch_;
    for (const plane_ring<T>& ring : rings_) size += ring.size();
    T* memory = thread_scratch<T>(size);
    for (plane_ring<T>& ring : rings_) ring.place(std::exchange(memory, memory + ring.size()));
    spare_rows_ = memory;
    for (int level = 1; level <= depth_; ++level) rows_in_a_turn_ += levels_.cells(level).extent(1);
  }

  void run() {
    const int delay = levels_.radius[0];
    const index_t overlap = index_t{depth_} * delay;
    const box& tile = levels_.tile;
    for (index_t newest = tile.begin[0] - overlap; newest < tile.end[0] + overlap; ++newest) {
      if (!levels_.is_ghost(0, newest)) load(newest);
      end_plane(0, newest);
      for (int level = 1; level <= depth_; ++level) {
        const index_t plane = newest - index_t{level} * delay;
        if (plane < tile.begin[0] - index_t{depth_ - level} * delay) break;
        if (!levels_.is_ghost(0, plane)) compute(level, plane);
        if (level < depth_) end_plane(level, plane);
      }
    }
  }

 private:
  [[nodiscard]] plane_ring<T>& ring(int level, int input) const {
    return *ring_of_[level * inputs_ + input];
  }

  void end_plane(int level, index_t plane) const {
    for (int i = 0; i < inputs_; ++i) {
      if (level == 0 || pass_.feeders[i] >= 0) ring(level, i).end_plane(plane, loops_);
    }
  }

  /// Calls `visit(first column, count)` for the runs of columns that do not go round an end.
  template <class Visit>
  void for_each_run(index_t begin, index_t end, const Visit& visit) const {
    const index_t size = pass_.grid.size[2];
    for (index_t count = 0; begin < end; begin += count) {
      count = min(end - begin, size - pass_.grid.folded(2, begin));
      visit(begin, count);
    }
  }

  /// Calls `visit(row, first column, count, source)` for the runs of a plane of an input.
  template <class Visit>
  void for_each_source(int i, index_t plane, const Visit& visit) const {
    const pass_grid& grid = pass_.grid;
    const field<T>& input = pass_.problem.inputs[i];
    const box& cells = levels_.cells(0);
    const index_t start = input.of_grid(grid_) + grid.source(0, plane) * input.stride[0];
    for (index_t row = cells.begin[1]; row < cells.end[1]; ++row) {
      for_each_run(cells.begin[2], cells.end[2], [&](index_t column, index_t count) {
        const index_t offset = start + grid.source(1, row) * input.stride[1] +
                               grid.source(2, column) * input.stride[2];
        visit(
            row, column, count,
            reinterpret_cast<const char*>(input.data) + offset * pass_.problem.input_types[i].size);
      });
    }
  }

  void load(index_t plane) {
    upcoming_.clear();
    for (int i = 0; i < inputs_; ++i) {
      const number_type& type = pass_.problem.input_types[i];
      const index_t stride = pass_.problem.inputs[i].stride[2], last = levels_.cells(0).end[2];
      const auto read = row_loops<T>::active(type, type_of<T>()).read;
      const plane_ring<T>& own = ring(0, i);
      T* const to = own.plane(plane);
      for_each_source(i, plane, [&](index_t row, index_t column, index_t count, const char* from) {
        T* line = to + row * own.row_pitch();
        stride == 1 && type == type_of<T>()
            ? loops_.move(reinterpret_cast<const T*>(from), 0, line + column, 0, 1, count)
            : read(from, stride, line + column, 1, count);
        if (column + count == last) own.end_row(line);
      });
      if (stride != 1 || !pass_.streams) continue;
      // After a line's tile comes the next one along it.
      const index_t ahead = pass_.problem.rank == 1 ? levels_.tile.extent(2) * type.size : 0;
      for_each_source(i, plane + 1, [&](index_t, index_t, index_t count, const char* from) {
        upcoming_.add(from + ahead, count * type.size);
      });
    }
    upcoming_.spread_over(rows_in_a_turn_);
  }

  void compute(int level, index_t plane) {
    const pass_grid& grid = pass_.grid;
    const box& cells = levels_.cells(level);
    const bool is_last = level == depth_;
    const index_t begin = std::clamp(grid.computed.begin[2], cells.begin[2], cells.end[2]);
    const index_t end = std::clamp(grid.computed.end[2], begin, cells.end[2]);
    ring_cursor<T> corners[max_fields];
    T* targets[max_fields];
    for (int i = 0; i < inputs_; ++i) {
      corners[i] = task_.inputs[i] = ring(level - 1, i).cursor(plane);
      targets[i] = is_last || pass_.feeders[i] < 0 ? nullptr : ring(level, i).plane(plane);
    }
    task_.start[0] = grid.folded(0, plane);
    task_.streaming = is_last && pass_.streams;
    task_.is_in_cache = !task_.streaming;
    for (index_t row = cells.begin[1]; row < cells.end[1]; ++row) {
      upcoming_.fetch_share();
      const bool is_computed = grid.computes(0, plane) && grid.computes(1, row);
      task_.start[1] = grid.folded(1, row);
      for_each_run(begin, is_computed ? end : begin, [&](index_t column, index_t count) {
        task_.start[2] = grid.folded(2, column);
        task_.count = static_cast<int>(count);
        for (int i = 0; i < inputs_; ++i) {
          task_.inputs[i].centre = corners[i].centre + row * corners[i].row_pitch + column;
          task_.upcoming[i] = task_.inputs[i].centre;
        }
        is_last ? store_run(plane, row, column) : feed_run(level, targets, row, column);
      });
      for (int i = 0; i < inputs_; ++i) {
        if (targets[i] == nullptr) continue;
        T* to = targets[i] + row * ring(level, i).row_pitch();
        // Cells that an `interior` side leaves out keep their values.
        if (!is_computed || end - begin < cells.extent(2)) {
          const T* from = corners[i].plane_at(0) + row * corners[i].row_pitch;
          const index_t kept = is_computed ? begin : end;
          std::copy(from + cells.begin[2], from + kept, to + cells.begin[2]);
          std::copy(from + end, from + cells.end[2], to + end);
        }
        ring(level, i).end_row(to);
      }
    }
  }

  void run_kernel(int level) const {
    const row_kernel<T>& kernel = pass_.kernels[level - 1];
    kernel.run(kernel.context, pass_.simd, task_);
  }

  /// A result may feed no input, or several that have different walls.
  void feed_run(int level, T* const* targets, index_t row, index_t column) {
    const auto target = [&](int i) {
      return targets[i] + row * ring(level, i).row_pitch() + column;
    };
    for (int k = 0; k < pass_.problem.output_count; ++k)
      task_.outputs[k] = spare_rows_ + k * spare_pitch_;
    for (int i = 0; i < inputs_; ++i) {
      if (targets[i] != nullptr) task_.outputs[pass_.feeders[i]] = target(i);
    }
    run_kernel(level);
    for (int i = 0; i < inputs_; ++i) {
      if (targets[i] == nullptr || task_.outputs[pass_.feeders[i]] == target(i)) continue;
      std::copy_n(task_.outputs[pass_.feeders[i]], task_.count, target(i));
    }
  }

  void store_run(index_t plane, index_t row, index_t column) {
    const std::vector<strided<T>>& outputs = pass_.problem.outputs;
    const auto place = [&](int k) {
      return outputs[k].at(plane, row, column) + outputs[k].of_grid(grid_);
    };
    for (int k = 0; k < pass_.problem.output_count; ++k)
      task_.outputs[k] = outputs[k].stride[2] == 1 ? place(k) : spare_rows_ + k * spare_pitch_;
    run_kernel(depth_);
    for (int k = 0; k < pass_.problem.output_count; ++k) {
      if (outputs[k].stride[2] == 1) continue;
      loops_.write(task_.outputs[k], 1, place(k), outputs[k].stride[2], task_.count);
    }
  }

  const cpu_pass<T>& pass_;
  tile_levels levels_;
  unsigned grid_[2];
  int inputs_;
  int depth_;
  row_loops<T> loops_;
  row_task<T>& task_;
  std::vector<plane_ring<T>> rings_;
  std::vector<plane_ring<T>*> ring_of_;  ///< by level, then input
  T* spare_rows_ = nullptr;
  index_t spare_pitch_ = 0;
  index_t rows_in_a_turn_ = 0;
  plane_prefetcher upcoming_;
};

/// The tiles of a pass, and how many cells they compute for each that they store.
template <class T>
struct pass_tiling {
  pass_tiling(const stencil_problem<T>& problem, int depth) {
    const box& region = problem.region;
    const auto overlap = [&](int axis) { return index_t{depth} * radius_of(problem.reach, axis); };
    index_t planes = 0;
    for (int i = 0; i < problem.input_count; ++i) {
      const int behind = max(radius_of(problem.inputs[i].reach, 0), 0) + 1;
      planes += overlap(0) + (i < problem.output_count ? depth : 1) * behind;
    }
    const index_t room =
        static_cast<index_t>(second_level_cache_bytes() / sizeof(T)) * 5 / 8 / planes;
    const auto even_share = [](index_t extent, index_t most) {
      return ceil_div(extent, ceil_div(extent, max<index_t>(most, 1)));
    };
    // A row costs about as much to start as so many of its cells.
    const index_t row_cost = 512 / sizeof(T), longest = 16384 / sizeof(T);
    for (index_t most = longest; most >= 2 * row_cost; most /= 2) {
      const index_t width = min(
          round_up<index_t>(even_share(region.extent(2), most), chunk_size<T>), region.extent(2));
      const index_t beside = width < region.extent(2) ? overlap(2) : 0;
      const index_t fitting = room / (width + 2 * beside + row_cost / 4);
      const index_t height =
          even_share(region.extent(1), fitting > region.extent(1) ? fitting : fitting - overlap(1));
      const index_t above = height < region.extent(1) ? overlap(1) : 0;
      const double own = (1 + static_cast<double>(above) / static_cast<double>(height)) *
                         (1 + static_cast<double>(beside + row_cost) / static_cast<double>(width)) *
                         (fitting > 0 ? 1 : 2);
      if (own < repeats) repeats = own, rows = height, columns = width;
    }
    tiles = problem.grids[0] * problem.grids[1] * ceil_div(region.extent(1), rows) *
            ceil_div(region.extent(2), columns);
    cells = problem.grids[0] * problem.grids[1] * region.size();
    threads = useful_threads(problem.where, tiles * region.extent(0), cells * depth / 2);
    const double marched =
        static_cast<double>(min(tiles * region.extent(0) / threads, region.extent(0)));
    repeats *= 1 + static_cast<double>(overlap(0)) / marched;
  }

  index_t rows = 1;
  index_t columns = 1;
  index_t tiles;
  index_t cells;
  int threads;
  double repeats = INFINITY;
};

}  // namespace

// Costs are in cycles, for each cell and step.
template <class T>
pass_choice choose_pass_on_cpu(const stencil_problem<T>& problem, int operations) {
  if (!can_fuse(problem)) return {};
  const double width = sizeof(T) / 8.0, fields = problem.input_count + problem.output_count;
  const auto cost_of = [&](int depth) {
    const pass_tiling<T> tiling(problem, depth);
    const double own_cells = static_cast<double>(tiling.cells) / tiling.threads;
    const bool stays_in_cache =
        own_cells * fields * sizeof(T) <= static_cast<double>(second_level_cache_bytes());
    const double start = (tiling.threads > 1 ? 8000 : 2000) + (depth > 1 ? 300 * depth : 0);
    const double moving = fields * width * (stays_in_cache ? 0.25 : 3);
    const double computing = (0.15 * operations + 0.15 * fields) * width;
    if (depth == 1) return start / own_cells + max(moving, computing + 0.25 * fields * width);
    // Deep rings crowd the cache: on 16 cores, 5 points are fastest at about 12 levels.
    const double crowding = stays_in_cache || problem.rank == 1 ? 1 : 1 + depth / 100.0;
    return start / own_cells / depth + tiling.repeats * (crowding * computing + moving / depth);
  };
  pass_choice best;
  double least = cost_of(1);
  for (const int depth : {2, 3, 4, 6, 8, 12, 16, 32}) {
    if (const double cost = cost_of(depth); cost < 0.97 * least) least = cost, best.depth = depth;
  }
  return best;
}

template <class T>
void run_pass_on_cpu(const stencil_problem<T>& whole, const pass_steps& steps,
                     std::span<const row_kernel<T>> kernels, std::span<const int> feeders) {
  for_each_launch<T>(whole, [&](const stencil_problem<T>& problem) {
    const pass_tiling<T> tiling(problem, steps.count);
    const box& region = problem.region;
    const bool streams =
        problem.output_count * tiling.cells * index_t{sizeof(T)} >= streaming_bytes &&
        std::ranges::all_of(problem.outputs, [](const auto& each) { return each.stride[2] == 1; });
    const cpu_pass<T> pass{problem, grid_of_pass(problem, steps), kernels,
                           feeders, active_simd_level(),          streams};
    const index_t planes = region.extent(0), across = ceil_div(region.extent(2), tiling.columns);
    const index_t down = ceil_div(region.extent(1), tiling.rows);
    parallel_for(tiling.threads, tiling.tiles * planes, [&](int, index_t at, index_t end) {
      row_task<T> task;
      task.sums = nullptr;
      for (index_t count = 0; at < end; at += count) {
        const index_t number = at / planes, plane = region.begin[0] + at % planes;
        const index_t column = region.begin[2] + number % across * tiling.columns;
        const index_t row = region.begin[1] + number / across % down * tiling.rows;
        const index_t in_batch = number / across / down;
        count = std::min({end - at, region.end[0] - plane, longest_march});
        const box tile{{plane, row, column},
                       {plane + count, min(row + tiling.rows, region.end[1]),
                        min(column + tiling.columns, region.end[2])}};
        const unsigned grid[2] = {static_cast<unsigned>(in_batch / problem.grids[1]),
                                  static_cast<unsigned>(in_batch % problem.grids[1])};
        tile_march<T>(pass, tile, grid, task).run();
      }
      finish_streaming();
    });
  });
}

template pass_choice choose_pass_on_cpu(const stencil_problem<float>&, int);
template pass_choice choose_pass_on_cpu(const stencil_problem<double>&, int);
template void run_pass_on_cpu(const stencil_problem<float>&, const pass_steps&,
                              std::span<const row_kernel<float>>, std::span<const int>);
template void run_pass_on_cpu(const stencil_problem<double>&, const pass_steps&,
                              std::span<const row_kernel<double>>, std::span<const int>);

}  // namespace gridwright::detail::stencil
