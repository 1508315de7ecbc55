// The CPU's stencil driver. As on the GPU, a tile marches from plane to plane through a ring of
// staged rows with filled halos. The copy costs a pass through the cache, and in return rows are
// aligned and contiguous, edges need no second loop, and strides of 2^k cause no cache conflicts.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/host.hpp"
#include "gridwright/detail/scratch.hpp"
#include "gridwright/detail/stencil_cpu.hpp"
#include "stencil/rows_cpu.hpp"
#include "stencil/stored.hpp"

namespace gridwright::detail::stencil {
namespace {

template <class T>
constexpr index_t line_size = cache_line / sizeof(T);

struct tile_size {
  index_t rows;
  index_t columns;
};

/// The layout of one input's ring.
template <class T>
struct ring_layout {
  ring_layout(const halo& around, const tile_size& tile, index_t most_ghosts)
      : reach(around),
        ghosts(most_ghosts),
        slots(around.below[0] + around.above[0] + 1),
        margin(round_up<index_t>(std::max(around.below[2], 0), line_size<T>)),
        row_pitch(odd_lines(margin + tile.columns + std::max(around.above[2], 0))),
        plane_pitch(odd_lines(row_pitch * (tile.rows + around.below[1] + around.above[1]))) {
    // A row that no other row's outputs read can make way for the next at once.
    if (slots == 1 && around.below[1] + around.above[1] == 0)
      plane_pitch = std::exchange(row_pitch, 0);
  }

  static index_t odd_lines(index_t count) {
    return (ceil_div(count, line_size<T>) | 1) * line_size<T>;
  }

  [[nodiscard]] index_t planes_size() const { return slots * plane_pitch; }

  /// The planes are followed by the rules of the ghosts at a row's ends.
  [[nodiscard]] index_t size() const {
    constexpr index_t each = sizeof(ghost<T>) / sizeof(T);
    return planes_size() + round_up(each * ghosts, line_size<T>);
  }

  halo reach{};
  index_t ghosts = 0;
  int slots = 0;
  index_t margin = 0;
  index_t row_pitch = 0;
  index_t plane_pitch = 0;
};

template <class T>
ring_layout<T> layout_of(const field<T>& input, const box& region, const tile_size& tile) {
  const index_t below = input.reach.below[2] - region.begin[2];
  const index_t above = region.end[2] + input.reach.above[2] - input.rule[2].size;
  return {input.reach, tile, std::max<index_t>(below, 0) + std::max<index_t>(above, 0)};
}

template <class T>
index_t rings_size(const stencil_problem<T>& problem, const tile_size& tile) {
  index_t total = 0;
  for (const field<T>& input : problem.inputs)
    total += layout_of(input, problem.region, tile).size();
  return total;
}

/// The largest tile whose rings stay in the first-level cache, or the second if it has rows.
template <class T>
tile_size choose_tile(const stencil_problem<T>& problem) {
  const box& region = problem.region;
  const halo& reach = problem.reach;
  constexpr index_t page = 4096 / sizeof(T);
  tile_size tile{1, std::max<index_t>(2 * page, 2 * (reach.below[2] + reach.above[2]))};
  const auto bytes = [&] { return rings_size(problem, tile) * sizeof(T); };
  if (region.extent(1) > 1 || (problem.input_count == 1 && bytes() > 28 * 1024)) tile.columns /= 2;
  const auto even_share = [](index_t extent, index_t most) {
    return ceil_div(extent, ceil_div(extent, most));
  };
  tile.columns = round_up<index_t>(even_share(region.extent(2), tile.columns), chunk_size<T>);
  tile.rows = std::min<index_t>(region.extent(1), 128);
  const index_t least_rows = std::max(8, 2 * (reach.below[1] + reach.above[1]));
  while (tile.rows > least_rows && bytes() > second_level_cache_bytes() / 3) {
    tile.rows -= tile.rows / 8;
  }
  tile.rows = even_share(region.extent(1), tile.rows);
  return tile;
}

/// Stages one input's rows in order, as the outputs come to need them.
template <class T>
class row_stager {
 public:
  row_stager(const field<T>& input, const number_type& type, const ring_layout<T>& layout, T* ring,
             bool is_overwritten)
      : input_(&input),
        may_stay_(layout.row_pitch == 0 && input.stride[2] == 1 && type == type_of<T>() &&
                  !is_overwritten),
        type_(type),
        layout_(layout),
        ring_(ring),
        ghosts_(reinterpret_cast<ghost<T>*>(ring + layout.planes_size())),
        loops_(row_loops<T>::active(type, type_of<T>())) {}

  void start(const box& tile, const unsigned (&grid)[2]) {
    grid_offset_ = input_->of_grid(grid);
    tile_ = tile;
    plane_ = tile.begin[0] - layout_.reach.below[0];
    row_ = first_row();
    slot_ = 0;
    locate();
    const axis_rule<T>& rule = input_->rule[2];
    const index_t first = tile.begin[2] - layout_.reach.below[2];
    const index_t last = tile.end[2] + layout_.reach.above[2];
    inside_begin_ = std::clamp<index_t>(0, first, last);
    inside_end_ = std::clamp(rule.size, inside_begin_, last);
    ghosts_below_ = inside_begin_ - first;
    ghost_count_ = 0;
    for (index_t x = first; x < inside_begin_; ++x) ghosts_[ghost_count_++] = rule.resolve(x);
    for (index_t x = inside_end_; x < last; ++x) ghosts_[ghost_count_++] = rule.resolve(x);
  }

  /// Makes sure that all is there for one row of outputs, and gives its place.
  ring_cursor<T> reach_row(index_t plane, index_t row) {
    const halo& reach = layout_.reach;
    // A shorter row is read past its end.
    const bool stays = may_stay_ && ghost_count_ == 0 && tile_.extent(2) >= long_chunk_size<T> &&
                       z_.is_copy() && y_.is_copy();
    const T* const in_place = element(tile_.begin[2]);
    const index_t last_plane = plane + reach.above[0];
    int newest_slot = slot_;
    while (plane_ < last_plane || (plane_ == last_plane && row_ <= row + reach.above[1])) {
      newest_slot = slot_;
      if (!stays) stage();
      if (++row_ == tile_.end[1] + reach.above[1]) {
        row_ = first_row();
        ++plane_;
        slot_ = next_slot(slot_);
      }
      locate();
    }
    return {stays ? in_place : row_address(0, row),
            next_slot(newest_slot),
            reach.below[0],
            layout_.slots,
            layout_.row_pitch,
            layout_.plane_pitch};
  }

  /// The row that is staged next. After a tile of one row, that is the next tile's.
  [[nodiscard]] const T* upcoming() const {
    const bool is_line = input_->rule[0].size * input_->rule[1].size == 1;
    return element(tile_.begin[2] * input_->stride[2] + (is_line ? tile_.extent(2) : 0));
  }

 private:
  [[nodiscard]] index_t first_row() const { return tile_.begin[1] - layout_.reach.below[1]; }
  [[nodiscard]] int next_slot(int slot) const { return slot + 1 == layout_.slots ? 0 : slot + 1; }

  [[nodiscard]] T* row_address(int slot, index_t row) const {
    return ring_ + slot * layout_.plane_pitch + (row - first_row()) * layout_.row_pitch +
           layout_.margin;
  }

  void locate() {
    const auto image = [](const axis_rule<T>& rule, index_t at) {
      return at >= 0 && at < rule.size ? ghost<T>{at, 1, 0} : rule.resolve(at);
    };
    z_ = image(input_->rule[0], plane_);
    y_ = image(input_->rule[1], row_);
    source_ = z_.source * input_->stride[0] + y_.source * input_->stride[1] + grid_offset_;
  }

  /// Of the row that is staged next. It points to the stored type.
  [[nodiscard]] const T* element(index_t offset) const {
    return reinterpret_cast<const T*>(reinterpret_cast<const char*>(input_->data) +
                                      (source_ + offset) * type_.size);
  }

  void stage() const {
    const index_t stride = input_->stride[2];
    const index_t count = inside_end_ - inside_begin_;
    const T* from = element(inside_begin_ * stride);
    const bool converts = type_ != type_of<T>();
    T* to = row_address(slot_, row_) + (inside_begin_ - tile_.begin[2]);
    stride == 1 && !converts ? loops_.move(from, 0, to, 0, 1, count)
                             : loops_.read(from, stride, to, 1, count);
    const bool is_copy = input_->only_copies || (z_.is_copy() && y_.is_copy());
    for (index_t k = 0; k < ghost_count_; ++k) {
      const ghost<T>& x = ghosts_[k];
      const T* source = element(x.source * stride);
      const T value = converts ? load_stored<T>(source, type_, 0) : *source;
      to[k - ghosts_below_ + (k < ghosts_below_ ? 0 : count)] =
          input_->only_copies ? value
          : is_copy           ? x(value)
                              : input_->extend(z_, y_, x, value);
    }
    if (is_copy) return;
    const bool y_first = input_->swapped == 0;
    for (const ghost<T>& image : {y_first ? y_ : z_, y_first ? z_ : y_}) {
      if (!image.is_copy()) loops_.reflect(image, to, count);
    }
  }

  const field<T>* input_ = nullptr;
  bool may_stay_;  ///< whether a row that needs no ghosts can be read where it lies
  number_type type_;
  ring_layout<T> layout_;
  T* ring_ = nullptr;
  ghost<T>* ghosts_ = nullptr;
  row_loops<T> loops_{};
  index_t inside_begin_ = 0;  ///< the part of a staged row that is in the array
  index_t inside_end_ = 0;
  index_t ghosts_below_ = 0;
  index_t ghost_count_ = 0;
  box tile_{};
  index_t grid_offset_ = 0;
  index_t plane_ = 0;
  index_t row_ = 0;
  int slot_ = 0;
  ghost<T> z_{};
  ghost<T> y_{};
  index_t source_ = 0;
};

/// One thread's walk through the work, which is numbered by grid, by tile and then by plane.
template <class T>
class tile_walker {
 public:
  static index_t scratch_size(const stencil_problem<T>& problem, const tile_size& tile) {
    return rings_size(problem, tile) + problem.output_count * tile.columns;
  }

  tile_walker(const stencil_problem<T>& problem, const row_kernel<T>& kernel, simd_level level,
              const tile_size& tile, T* scratch, bool summing)
      : problem_(problem),
        kernel_(kernel),
        level_(level),
        size_(tile),
        write_(row_loops<T>::active(type_of<T>(), problem.output_type).write) {
    stagers_.reserve(problem.input_count);
    for (int i = 0; i < problem.input_count; ++i) {
      const ring_layout<T> layout = layout_of(problem.inputs[i], problem.region, tile);
      const bool is_overwritten =
          std::ranges::count(problem.outputs, problem.inputs[i].data, &strided<T>::data) > 0;
      stagers_.emplace_back(problem.inputs[i], problem.input_types[i], layout, scratch,
                            is_overwritten);
      scratch += layout.size();
    }
    spare_rows_ = scratch;
    task_.sums = summing ? lanes_ : nullptr;
    if (summing) std::memset(lanes_, 0, kernel.results * sizeof(lanes_[0]));
    task_.streaming =
        !summing &&
        problem.output_count * problem.grids[0] * problem.region.size() * index_t{sizeof(T)} >=
            streaming_bytes &&
        std::ranges::all_of(problem.outputs,
                            [this](const strided<T>& output) { return is_direct(output); });
  }

  void run(index_t begin, index_t end) {
    const box& region = problem_.region;
    for (index_t at = begin; at < end; ++at) {
      const index_t plane = region.begin[0] + at % region.extent(0);
      if (at != next_ || plane == region.begin[0]) start_tile(at / region.extent(0), plane);
      for (index_t row = tile_.begin[1]; row < tile_.end[1]; ++row) run_one_row(plane, row);
      next_ = at + 1;
    }
  }

  /// Moves the sums so far to one total per result.
  void collect(double* totals) {
    for (int i = 0; i < kernel_.results; ++i) {
      totals[i] = std::accumulate(std::begin(lanes_[i]), std::end(lanes_[i]), 0.0);
      std::ranges::fill(lanes_[i], 0.0);
    }
  }

 private:
  void start_tile(index_t number, index_t plane) {
    const box& region = problem_.region;
    const index_t across = ceil_div(region.extent(2), size_.columns);
    const index_t tiles = across * ceil_div(region.extent(1), size_.rows);
    grid_[1] = static_cast<unsigned>(number % problem_.grids[1]);
    number /= problem_.grids[1];
    grid_[0] = static_cast<unsigned>(number / tiles);
    number %= tiles;
    const index_t row = region.begin[1] + number / across * size_.rows;
    const index_t column = region.begin[2] + number % across * size_.columns;
    tile_ = {{plane, row, column},
             {region.end[0], std::min(row + size_.rows, region.end[1]),
              std::min(column + size_.columns, region.end[2])}};
    for (int i = 0; i < problem_.input_count; ++i) stagers_[i].start(tile_, grid_);
    task_.start[2] = column;
    task_.count = static_cast<int>(tile_.extent(2));
  }

  void run_one_row(index_t plane, index_t row) {
    task_.start[0] = plane;
    task_.start[1] = row;
    for (int i = 0; i < problem_.input_count; ++i) {
      task_.inputs[i] = stagers_[i].reach_row(plane, row);
      task_.upcoming[i] = stagers_[i].upcoming();
    }
    for (int i = 0; i < problem_.output_count; ++i) {
      const strided<T>& output = problem_.outputs[i];
      task_.outputs[i] =
          is_direct(output) ? static_cast<T*>(row_of(output)) : spare_rows_ + i * size_.columns;
      if (task_.streaming) {
        prefetch_part_lines(task_.outputs[i] + output.stride[problem_.rank == 3 ? 1 : 0]);
      }
    }
    kernel_.run(kernel_.context, level_, task_);
    for (int i = 0; i < problem_.output_count; ++i) {
      const strided<T>& output = problem_.outputs[i];
      if (!is_direct(output))
        write_(task_.outputs[i], 1, row_of(output), output.stride[2], task_.count);
    }
  }

  [[nodiscard]] bool is_direct(const strided<T>& output) const {
    return output.stride[2] == 1 && problem_.output_type == type_of<T>();
  }

  /// Where the task's row starts in an output.
  [[nodiscard]] void* row_of(const strided<T>& output) const {
    const index_t offset =
        std::inner_product(output.stride, output.stride + 3, task_.start, output.of_grid(grid_));
    return reinterpret_cast<char*>(output.data) + offset * problem_.output_type.size;
  }

  // The lines that a row only partly covers take ordinary stores, which must first read them.
  void prefetch_part_lines(const T* row) const {
    if (elements_to_line(row) != 0) prefetch(row);
    if (elements_to_line(row + task_.count) != 0) prefetch(row + task_.count);
  }

  const stencil_problem<T>& problem_;
  const row_kernel<T>& kernel_;
  simd_level level_;
  tile_size size_;
  decltype(row_loops<T>::write) write_;
  std::vector<row_stager<T>> stagers_;
  T* spare_rows_;
  row_task<T> task_{};
  box tile_{};
  unsigned grid_[2] = {};
  index_t next_ = -1;
  alignas(cache_line) double lanes_[max_fields][long_chunk_size<T>];
};

}  // namespace

template <class T>
void run_stencil_on_cpu(const stencil_problem<T>& problem, const row_kernel<T>& kernel,
                        const sum_target* sums) {
  const box& region = problem.region;
  if (region.size() == 0) return;
  const simd_level level = active_simd_level();
  const tile_size tile = choose_tile(problem);
  const index_t grids = problem.grids[0] * problem.grids[1];
  const index_t work = grids * region.extent(0) * ceil_div(region.extent(1), tile.rows) *
                       ceil_div(region.extent(2), tile.columns);
  // The parts depend on the shape alone, so sums do not depend on the number of threads.
  const index_t parts = std::clamp<index_t>(grids * region.size() / 2048, 1,
                                            std::min<index_t>(work, sum_target::most_parts));
  const int threads = useful_threads(problem.where, parts, grids * region.size());
  const index_t each = tile_walker<T>::scratch_size(problem, tile);
  T* scratch = thread_scratch<T>(threads * each);

  parallel_for(threads, parts, [&](int thread, index_t first, index_t last) {
    tile_walker<T> walker(problem, kernel, level, tile, scratch + thread * each, sums != nullptr);
    for (index_t part = first; part < last; ++part) {
      walker.run(work * part / parts, work * (part + 1) / parts);
      if (sums != nullptr) walker.collect(sums->parts + part * kernel.results);
    }
    finish_streaming();
  });

  if (sums == nullptr) return;
  if (!sums->adds) std::fill_n(sums->total, kernel.results, 0.0);
  for (index_t i = 0; i < parts * kernel.results; ++i)
    sums->total[i % kernel.results] += sums->parts[i];
}

template void run_stencil_on_cpu(const stencil_problem<float>&, const row_kernel<float>&,
                                 const sum_target*);
template void run_stencil_on_cpu(const stencil_problem<double>&, const row_kernel<double>&,
                                 const sum_target*);

}  // namespace gridwright::detail::stencil
