// A block sorts a tile of lines in shared memory.
//
// A team of threads takes each line. A thread sorts its own run in registers, by a network, which
// finishes a short line. The team then merges runs in pairs: each thread searches for its place on
// the merge path, and takes as many records as it had. A run's length is odd, which spreads the
// threads over the banks.
#pragma once

#include <bit>

#include "algorithms/sort_access.cuh"
#include "algorithms/sort_layout.hpp"
#include "algorithms/sort_network.hpp"
#include "algorithms/sort_records.cuh"
#include "algorithms/sort_tuning.hpp"
#include "gridwright/detail/block.cuh"

namespace gridwright::detail::algorithms {

/// How lines are dealt to tiles. A line that is too long for one is cut into segments.
struct tile_plan {
  line_set lines;
  int segment;
  int team;  ///< 0 to move the keys as they are
  int run;
  int pitch;  ///< records from one line to the next, with room for a sentinel after each run
  int lines_per_tile;
  int threads;
  unsigned groups;  ///< of so many lines
};

/// An array, and how a block's threads cover a tile of it. They form a grid whose rows follow the
/// array's memory. Each thread walks at a constant stride, along a line or from line to line.
struct tile_array : strided_lines {
  tile_array() = default;

  /// It has `count` elements of each line in a tile.
  tile_array(const strided_lines& array, const tile_plan& plan, int count) : strided_lines(array) {
    if (!array) return;
    const int threads = plan.threads;
    const int inner = side_by_side ? plan.lines_per_tile : count;
    const int outer = side_by_side ? count : plan.lines_per_tile;
    const bool fits = inner <= threads && 3 * (threads % inner) <= threads;
    columns = fits                   ? inner
              : inner % threads == 0 ? threads
                                     : max(threads / outer / warp_size, 1) * warp_size;
    rows = threads / columns;
    const int lines_each = ceil_div(plan.lines_per_tile, side_by_side ? columns : rows);
    walks_lines = lines_each > ceil_div(count, side_by_side ? rows : columns);
  }

  int columns = 0;
  int rows = 0;
  bool walks_lines = false;
};

template <class Format>
class sort_tile {
 public:
  using record = typename Format::record;
  using key_type = typename Format::key_type;
  static constexpr int own = Format::own;
  static constexpr int batch = own > 17 ? 11 : 9;

  /// Part of a thread's walk: so many cells, at these strides in the array, the tile and the line.
  struct stretch {
    int count;
    char* address;
    index_t stride;
    record* cell;
    int cell_stride;
    int position;
    int position_stride;
  };

  __device__ explicit sort_tile(const tile_plan& plan) : plan_(plan) {
    // Tiles of neighbouring lines run together, since they may share cache lines.
    const unsigned segment = blockIdx.x < plan.groups ? 0 : blockIdx.x / plan.groups;
    first_line_ = index_t{blockIdx.x - segment * plan.groups} * plan.lines_per_tile;
    lines_ = static_cast<int>(min<index_t>(plan.lines_per_tile, plan.lines.count - first_line_));
    begin = static_cast<int>(segment) * plan.segment;
    length = min(plan.segment, static_cast<int>(plan.lines.length) - begin);
  }

  /// `positions`, if given, is a packed array that says what goes with each key.
  __device__ void load(const tile_array& input, const ordering<key_type>& order,
                       const unsigned* positions) {
    for_each_stretch<batch>(input, length, [&](const stretch& some) {
      key_type keys[batch];
      load_keys(input.starts.type, order, some.address, some.stride, some.count, keys);
      // The keys are packed too, so an address gives an index.
      const unsigned* given =
          positions + (some.address - static_cast<char*>(input.starts.data)) / sizeof(key_type);
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (i >= some.count) continue;
        const bool is_given = Format::takes_positions && positions != nullptr;
        some.cell[i * some.cell_stride] =
            Format::make(keys[i], is_given ? given[i * (some.stride / index_t{sizeof(key_type)})]
                                           : some.position + i * some.position_stride);
      }
    });
    __syncthreads();
  }

  __device__ void sort() {
    if (plan_.team == 0) return;
    const int team = plan_.team, run = plan_.run;
    const int member = team == 1 ? 0 : threadIdx.x % team;
    int line = team == 1 ? threadIdx.x : threadIdx.x / team;
    const int count = line < lines_ ? clamp(length - member * run, 0, run) : 0;
    record held[own];
    // A thread takes several short lines in turn, and keeps its one run of a longer line.
    for (; count > 0 && line < lines_; line += blockDim.x) {
      record* cells = records() + line * plan_.pitch + member * run;
      sort_run(cells, count, held);
      if (team > 1) break;
      store_run(held, cells);
    }
    record* cells = records() + line * plan_.pitch;
    const int busy = team == 1 ? 1 : ceil_div(length, run);
    int level = 0;
    for (; 1 << level < busy; ++level) {
      __syncthreads();
      if (count > 0) {
        record* to = cells + member * run + (member >> level);
        store_run(held, to);
        if (member + 1 == busy || (member + 1) >> level != member >> level)
          to[run] = Format::last();
      }
      __syncthreads();
      if (count > 0) merge(cells, member, level, busy, held);
    }
    if (team > 1) {
      __syncthreads();
      if (count > 0) store_run(held, cells + member * run);
    }
    __syncthreads();
  }

  /// Calls `visit(stretch)` for the first `count` elements of each of the tile's lines in an array.
  template <int Most, class Visit>
  __device__ void for_each_stretch(const tile_array& array, int count, const Visit& visit) const {
    const int row = threadIdx.x / array.columns, column = threadIdx.x - row * array.columns;
    if (row >= array.rows) return;
    const bool across = array.side_by_side;
    const int line_stride = across ? array.columns : array.rows,
              stride = across ? array.rows : array.columns;
    const flat_layout& starts = array.starts.layout;
    const bool walks_lines = array.walks_lines && (starts.row == starts.size ||
                                                   first_line_ % starts.row + lines_ <= starts.row);
    int line = across ? column : row, position = across ? row : column;
    stretch some;
    some.stride = walks_lines ? line_stride * starts.step * array.starts.type.size
                              : stride * array.step_bytes();
    some.cell_stride = walks_lines ? line_stride * plan_.pitch : stride;
    some.position_stride = walks_lines ? 0 : stride;
    const int steps =
        walks_lines ? ceil_div(lines_ - line, line_stride) : ceil_div(count - position, stride);
    for (; line < lines_ && position < count;
         line += walks_lines ? 0 : line_stride, position += walks_lines ? stride : 0) {
      some.address = array.start(first_line_ + line) + (begin + position) * array.step_bytes();
      some.cell = records() + line * plan_.pitch + position;
      some.position = position;
#pragma unroll 1
      for (some.count = steps; some.count > 0; some.count -= Most) {
        visit(some);
        some.address += Most * some.stride;
        some.cell += Most * some.cell_stride;
        some.position += Most * some.position_stride;
      }
    }
  }

  int begin;  ///< the segment's first position in its line
  int length;

 private:
  __device__ static record* records() { return shared_memory<record>(); }

  /// Calls `visit(i)` for each place in a run. Whole groups past its end are skipped by a branch.
  template <class Visit>
  __device__ void for_each_held(const Visit& visit) const {
#pragma unroll
    for (int i = 0; i < own; ++i) {
      if (i % 4 == 0 && i >= plan_.run) break;
      visit(i);
    }
  }

  __device__ void sort_run(const record* cells, int count, record (&held)[own]) const {
    // The network for a run reaches on to the next power of two.
#pragma unroll
    for (int i = 0; i < own; ++i) {
      if (i >= 4 && (i & (i - 1)) == 0 && i >= plan_.run) break;
      held[i] = i < count ? cells[i] : Format::last();
    }
    odd_even_sort<0, 2 * (own - 1), own>([&](int i, int j) { Format::order(held[i], held[j]); },
                                         plan_.run);
  }

  __device__ void store_run(const record (&held)[own], record* cells) const {
    for_each_held([&](int i) {
      if (i < plan_.run) cells[i] = held[i];
    });
  }

  /// The runs so far are those of 2^level threads. A sentinel follows each.
  __device__ void merge(const record* cells, int member, int level, int busy,
                        record (&held)[own]) const {
    const int run = plan_.run, leader = member >> (level + 1) << (level + 1);
    const int first_length = run << level,
              second_length = min(busy - leader - (1 << level), 1 << level) * run;
    if (second_length <= 0) return;
    const record* first = cells + leader * run + (leader >> level);
    const int before = (member - leader) * run, last_of_second = first_length + before;
    int low = max(before - second_length, 0);
    for (int high = min(before, first_length); low < high;) {
      const int middle = (low + high) / 2;
      const bool comes_before = !Format::less(first[last_of_second - middle], first[middle]);
      low = comes_before ? middle + 1 : low;
      high = comes_before ? high : middle;
    }
    // `next` and `waiting` are the heads of the two runs, in either order.
    const record* at_next = first + low;
    const record* at_waiting = first + last_of_second + 1 - low;
    record next = *at_next, waiting = *at_waiting;
    for_each_held([&](int i) {
      const bool swaps = Format::less(waiting, next);
      const record* taken = swaps ? at_waiting : at_next;
      at_waiting = swaps ? at_next : at_waiting;
      held[i] = next;
      Format::exchange(held[i], waiting, swaps);
      at_next = Format::is_last(held[i]) ? taken : taken + 1;
      next = *at_next;
    });
  }

  const tile_plan& plan_;
  index_t first_line_;
  int lines_;
};

/// `write(tile)` stores what the caller wants of the sorted tile.
template <class Format, class Write>
__global__ void __launch_bounds__(tile_tuning::most_threads, 2)
    sort_tile_kernel(const __grid_constant__ tile_plan plan,
                     const __grid_constant__ tile_array input,
                     const __grid_constant__ ordering<typename Format::key_type> order,
                     const unsigned* positions, const __grid_constant__ Write write) {
  await_earlier_kernels();
  sort_tile<Format> tile(plan);
  tile.load(input, order, positions);
  tile.sort();
  write(tile);
}

/// The longest line that a tile holds on this GPU.
template <class Format>
int longest_in_tile(const executor& where) {
  const int room =
      limits_of(where.device()).shared_bytes_per_block / sizeof(typename Format::record);
  return min(tile_tuning::most_threads, (room - 2 * warp_size) / (Format::own + 1)) * Format::own;
}

/// Plans the sort of each segment of so many keys.
template <class Format, class Key>
tile_plan plan_tiles(const executor& where, const key_lines<Key>& lines, int segment) {
  const int team = ceil_div(segment, Format::own);
  const int run = team == 1 ? segment : ceil_div(segment, team) | 1;
  const int pitch = (team == 1 ? run : team * (run + 1)) | 1;
  const int abreast =
      lines.array.side_by_side ? tile_tuning::row_bytes / lines.array.starts.type.size : 1;
  const int most = longest_in_tile<Format>(where) / Format::own / team;
  const int wanted =
      max(tile_tuning::least_threads / team, static_cast<int>(min<index_t>(abreast, lines.count)));
  int per_tile = min(wanted, most);
  // Whole sectors of memory, where a power of two gives them.
  if (lines.array.side_by_side && per_tile < lines.count) {
    per_tile = per_tile < abreast ? static_cast<int>(std::bit_floor<unsigned>(per_tile))
                                  : per_tile / abreast * abreast;
  }
  const int threads = round_up(per_tile * team, warp_size);
  if (team == 1) per_tile = threads * max(Format::own / pitch, 1);
  return {
      lines, segment,  team,    run,
      pitch, per_tile, threads, static_cast<unsigned>(ceil_div<index_t>(lines.count, per_tile))};
}

template <class Format, class Key, class Write>
void sort_tiles(const executor& where, const tile_plan& plan, const key_lines<Key>& lines,
                const Write& write, const unsigned* positions = nullptr) {
  launch(where, sort_tile_kernel<Format, Write>,
         launch_shape{
             .blocks = plan.groups * ceil_div<index_t>(lines.length, plan.segment),
             .threads = plan.threads,
             .shared_bytes = plan.lines_per_tile * plan.pitch * sizeof(typename Format::record),
             .starts_early = true},
         plan, tile_array(lines.array, plan, plan.segment), lines.order, positions, write);
}

}  // namespace gridwright::detail::algorithms
