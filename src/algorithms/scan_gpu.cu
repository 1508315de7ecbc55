// One pass, in an order of addition that the arrays' shape and layout alone decide.
//
// A block takes a tile, and a thread some rows of one column of it. If a line takes several tiles,
// each publishes its totals, and looks back at those before it. The usual look-back (Merrill and
// Garland, 2016) takes whatever sums happen to be ready, so its rounding varies from run to run.
// Here the totals form a fixed tree. The tile that completes a node publishes it, and a tile reads,
// on each level, the earlier siblings of the node that it lies in.
#include <bit>

#include "algorithms/early_launch.cuh"
#include "algorithms/published_sum.cuh"
#include "algorithms/scan_items.cuh"
#include "gridwright/detail/block.cuh"

namespace gridwright::detail::algorithms {
namespace {

constexpr int scan_threads = 256;
/// A thread holds so many bytes of Sums in registers.
constexpr int thread_bytes = 128;
/// Tiles of at most so many columns pass through shared memory, so that warps move whole lines.
constexpr int most_staged_columns = 64;

/// A block has `slices` times `depth` times `columns` threads. A slice is part of a line, a whole
/// one, or several short ones.
struct scan_tiling {
  scan_tiling(const scan_task& task, int sum_size)
      : is_staged(task.columns <= most_staged_columns) {
    const index_t most_items = thread_bytes / sum_size;
    const index_t narrowest = is_staged ? task.columns : warp_size;
    depth = static_cast<int>(min(ceil_div(task.rows, most_items), scan_threads / narrowest));
    segments = ceil_div(task.rows, depth * most_items);
    // A line's last tile takes as long as the others, however few rows it has.
    depth = static_cast<int>(ceil_div(task.rows, segments * most_items));
    items = static_cast<int>(segments > 1 ? most_items : ceil_div<index_t>(task.rows, depth));
    const index_t widest = is_staged ? task.columns : scan_threads / depth / warp_size * warp_size;
    const index_t across = ceil_div(task.columns, widest);
    columns =
        static_cast<int>(min(round_up<index_t>(ceil_div(task.columns, across), 8), task.columns));
    if (depth == 1) {
      lines = static_cast<int>(most_items / items);
      spans_columns = !is_staged && (across >= 4 * lines || task.group_run < 2 * lines ||
                                     task.group_run < task.groups);
      items *= lines;
    }
    slices = segments > 1 ? 1 : scan_threads / (depth * columns);
    tile_groups = slices * (spans_columns ? 1 : lines);
    tiles = ceil_div<index_t>(task.columns, columns * (spans_columns ? lines : 1));
    blocks = tiles * segments * ceil_div<index_t>(task.groups, tile_groups);
    slice_rows = static_cast<int>(min<index_t>(task.rows * lines, depth * items));
    for (int i = 1; i < lines; ++i) line_ends |= 1U << (i * task.rows - 1);
    if (segments > 1) {
      radix_bits = static_cast<int>(std::bit_width<unsigned>(depth)) - 1;
      for (index_t last = segments - 1; last > 0; last >>= radix_bits, ++levels) nodes += last + 1;
    }
    if (is_staged && conflicts(true, sum_size) < conflicts(false, sum_size))
      skew = sum_size == 4 ? 5 : 4;
  }

  [[nodiscard]] int threads() const { return round_up(slices * depth * columns, warp_size); }

  /// The most threads that meet in one bank of shared memory as they read their first rows.
  [[nodiscard]] int conflicts(bool skewed, int sum_size) const {
    const int banks = 128 / sum_size;
    int uses[warp_size] = {}, most = 0;
    for (int thread = 0; thread < banks; ++thread) {
      const int turns = thread / columns;
      const int index =
          (turns / depth * slice_rows + turns % depth * items) * columns + thread % columns;
      most = max(most, ++uses[(index + (skewed ? index / banks : 0)) % banks]);
    }
    return most;
  }

  bool is_staged;
  bool spans_columns = false;  ///< whether a thread's lines are in one group, or in one column
  int depth;
  int columns;
  int slices;
  int items;
  int lines = 1;           ///< of one thread
  unsigned line_ends = 0;  ///< the items after which its next line starts
  int slice_rows;
  int tile_groups;
  int skew = 31;  ///< element i of a staged tile lies at i + (i >> skew)
  int radix_bits = 0;
  int levels = 0;
  index_t nodes = 0;  ///< in the tree of one tile's columns
  index_t segments;   ///< tiles along a line
  index_t tiles;      ///< across the columns
  index_t blocks;
};

/// Hides a value from the compiler, which would otherwise keep in registers all the addresses that
/// it had worked out from it before.
template <class T>
__device__ __forceinline__ T afresh(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// The elements that a thread loads or stores. After item i comes `jump` if that bit of `jumps` is
/// set, and otherwise `step`.
struct element_walk {
  template <class Word, int Count, class Visit>
  __device__ void visit(const void* data, const Visit& visit_item) const {
    auto* at = static_cast<Word*>(const_cast<void*>(data)) + first;
    const unsigned its_jumps = afresh(jumps);
    const int its_count = afresh(count);
    const index_t step_bytes = step * sizeof(Word), jump_bytes = jump * sizeof(Word);
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      visit_item(i, at, i < its_count);
      at = walk(at, (its_jumps >> i & 1) != 0 ? jump_bytes : step_bytes);
    }
  }

  index_t first;
  index_t step;
  index_t jump;
  unsigned jumps;
  int count;
};

/// A thread's share of so many positions, which the block takes in turns. It fails if they lie in
/// more than one of the layout's planes.
__device__ __forceinline__ bool share_of(const flat_layout& layout, index_t begin, int size,
                                         element_walk& share) {
  const int threads = blockDim.x;
  const int count = (size + threads - 1 - threadIdx.x) / threads;
  const index_t position = begin + threadIdx.x;
  if (layout.row == layout.size) {
    share = {position * layout.step, threads * layout.step, 0, 0, count};
    return true;
  }
  const index_t plane = layout.row * layout.rows;
  if (begin % plane + size > plane) return false;
  const index_t rest = threads % layout.row,
                step = threads / layout.row * layout.row_step + rest * layout.step;
  share = {layout.offset(position), step, step + layout.row_step - layout.row * layout.step, 0,
           count};
  index_t x = position % layout.row;
#pragma unroll 1
  for (int i = 0; i < count; ++i) {
    x += rest;
    if (x >= layout.row) x -= layout.row, share.jumps |= 1U << i;
  }
  return true;
}

/// Items past the count are 0.
template <class Sum, int Count>
__device__ __forceinline__ void load_items(const flat_numbers& input, const element_walk& items,
                                           Sum (&values)[Count]) {
  load_as_sums(input.type, values, [&](auto word, auto& bits) {
    using Word = decltype(word);
    items.visit<Word, Count>(
        input.data, [&](int i, const Word* at, bool is_there) { bits[i] = is_there ? *at : 0; });
  });
}

template <class Sum, int Count>
__device__ __forceinline__ void store_items(const flat_numbers& output, const element_walk& items,
                                            const Sum (&values)[Count]) {
  const auto store = [&](auto word) {
    using Word = decltype(word);
    items.visit<Word, Count>(output.data, [&](int i, Word* at, bool is_there) {
      if (is_there) *at = static_cast<Word>(values[i]);
    });
  };
  if constexpr (std::same_as<Sum, float>) {
    if (output.type.is_half())
      return output.type.kind == number_kind::floating ? store(float16{}) : store(bfloat16{});
  } else if constexpr (std::same_as<Sum, std::uint32_t>) {
    if (output.type.size < 4)
      return output.type.size == 2 ? store(std::uint16_t{}) : store(std::uint8_t{});
  }
  store(Sum{});
}

/// Sums over the threads that share a column of a slice. The whole block must take part.
template <class Sum>
class column_sums {
 public:
  __device__ column_sums(int columns, int turn, Sum* memory)
      : columns_(columns), turn_(turn), memory_(memory), reciprocal_(1024 / columns + 1) {}

  __device__ void put(Sum value) {
#pragma unroll 1
    for (int apart = columns_; apart < warp_size; apart *= 2) {
      const Sum earlier = __shfl_up_sync(whole_warp, value, apart);
      if (lane_index() >= apart && turn_ * columns_ >= apart) value += earlier;
    }
    __syncthreads();
    memory_[threadIdx.x] = value;
    __syncthreads();
  }

  /// The sum of what was put by the turns before this one.
  __device__ Sum before(int turn) const {
    Sum sum = 0;
#pragma unroll 1
    for (--turn; turn >= 0;) {
      const unsigned thread = threadIdx.x + (turn - turn_) * columns_;
      sum += memory_[thread];
      turn -= (thread % warp_size * reciprocal_ >> 10) + 1;
    }
    return sum;
  }

 private:
  int columns_;
  int turn_;
  Sum* memory_;
  unsigned reciprocal_;  ///< of the columns, in 1024ths
};

/// The sum of a column's earlier segments. `nodes` points to the column's first, and the last turn
/// gives the `total` of this segment. Blocks start in order, so those awaited are running or done.
template <class Sum>
__device__ __forceinline__ Sum look_back(const scan_tiling& tiling, published_sum<Sum>* nodes,
                                         unsigned segment, int turn, bool is_active, Sum total,
                                         column_sums<Sum>& sums) {
  const unsigned bits = tiling.radix_bits, last_digit = (1U << bits) - 1;
  const auto node = [&](int level, index_t which) -> published_sum<Sum>& {
#pragma unroll 1
    for (int below = 0; below < level; ++below)
      which += ((tiling.segments - 1) >> (below * bits)) + 1;
    return nodes[which * tiling.columns];
  };
  const auto sibling = [&](int level) {
    const unsigned own = segment >> (level * bits);
    return is_active && turn < static_cast<int>(own & last_digit)
               ? node(level, (own & ~last_digit) + turn).await()
               : Sum{};
  };
  Sum earlier = 0;
  int level = 0;
#pragma unroll 1
  for (; level < tiling.levels; ++level) {
    const unsigned own = segment >> (level * bits);
    if ((own & last_digit) != last_digit) {
      if (is_active && turn == tiling.depth - 1) node(level, own).publish(total);
      break;
    }
    const Sum found = sibling(level);
    earlier += found;
    sums.put(found);
    if (is_active) total += sums.before(tiling.depth);
  }
  // The highest levels have been ready the longest.
#pragma unroll 1
  for (int upper = tiling.levels - 1; upper >= level; --upper) earlier += sibling(upper);
  sums.put(earlier);
  return is_active ? sums.before(tiling.depth) : Sum{};
}

/// What one block takes.
struct scan_tile {
  scan_tile() = default;

  __device__ scan_tile(const scan_task& task, const scan_tiling& tiling) {
    const unsigned rest = blockIdx.x / static_cast<unsigned>(tiling.tiles);
    const unsigned batch = rest / static_cast<unsigned>(tiling.segments);
    const index_t across = blockIdx.x - rest * tiling.tiles;
    segment = rest - batch * static_cast<unsigned>(tiling.segments);
    const index_t first_group = index_t{batch} * tiling.tile_groups;
    const index_t first_row = index_t{segment} * tiling.slice_rows;
    const int widest = tiling.columns * (tiling.spans_columns ? tiling.lines : 1);
    begin = (first_group * task.rows + first_row) * task.columns + across * widest;
    first_node = (batch * tiling.tiles + across) * tiling.nodes * tiling.columns;
    groups = static_cast<int>(min<index_t>(tiling.tile_groups, task.groups - first_group));
    rows = static_cast<int>(min<index_t>(tiling.slice_rows, task.rows - first_row));
    columns = static_cast<int>(min<index_t>(widest, task.columns - across * widest));
  }

  /// If it is staged.
  __device__ int size() const { return groups * rows * columns; }

  index_t begin;
  index_t first_node;
  unsigned segment;
  int groups, rows, columns;
};

/// What one thread takes of a tile.
struct tile_share {
  __device__ tile_share(const scan_tiling& tiling, const scan_tile& tile) {
    const unsigned turns = threadIdx.x / tiling.columns, slice = turns / tiling.depth;
    const int group = slice * (tiling.spans_columns ? 1 : tiling.lines);
    turn = turns - slice * tiling.depth;
    column = threadIdx.x - turns * tiling.columns;
    row = group * tile.rows + turn * tiling.items;
    is_active = group < tile.groups && column < tile.columns;
    const int lines = tiling.spans_columns ? ceil_div(tile.columns - column, tiling.columns)
                                           : min(tiling.lines, tile.groups - group);
    count = is_active ? min(lines * tile.rows - turn * tiling.items, tiling.items) : 0;
  }

  int turn, column;
  int row;  ///< its first, counted through the tile's groups
  int count;
  bool is_active;
};

/// Fails as `share_of` does.
__device__ __forceinline__ bool walk_of(const scan_task& task, const scan_tiling& tiling,
                                        const scan_tile& tile, const tile_share& own,
                                        const scan_array& array, element_walk& items) {
  if (tiling.is_staged) return share_of(array.layout, tile.begin, tile.size(), items);
  const index_t next_line =
      tiling.spans_columns ? tiling.columns * array.column_step : array.group_step;
  items = {array.layout.offset(tile.begin + own.row * task.columns + own.column), array.row_step,
           next_line - (tile.rows - 1) * array.row_step, tiling.line_ends, own.count};
  return true;
}

template <class Sum>
__global__ void __launch_bounds__(scan_threads, 4)
    scan_kernel(const __grid_constant__ scan_task task, const __grid_constant__ scan_tiling tiling,
                published_sum<Sum>* trees) {
  constexpr int most_items = thread_bytes / sizeof(Sum);
  // In registers it would crowd out the items.
  __shared__ scan_tile tile;
  Sum* const memory = shared_memory<Sum>();
  const auto staged = [&](unsigned index) -> Sum& {
    return memory[scan_threads + index + (index >> tiling.skew)];
  };
  Sum values[most_items];
  // Moves between registers and the staged tile: the items that threads take in turns, or their
  // own.
  const auto in_turns = [&](const auto& move) {
    Sum* place = &staged(afresh(threadIdx.x));
    const unsigned step = afresh(blockDim.x + (blockDim.x >> tiling.skew));
#pragma unroll
    for (int i = 0; i < most_items; ++i, place += step) move(values[i], *place);
  };
  if (threadIdx.x == 0) tile = scan_tile(task, tiling);
  __syncthreads();
  const tile_share own(tiling, tile);
  const auto on_own = [&](const auto& move) {
    unsigned index = afresh(own.row * tiling.columns + own.column);
    const int count = afresh(own.count);
#pragma unroll
    for (int i = 0; i < most_items; ++i, index += tiling.columns)
      move(values[i], staged(index), i < count);
  };

  element_walk items;
  const bool can_load = walk_of(task, tiling, tile, own, task.input, items);
  await_earlier_kernels();
  if (can_load) {
    load_items(task.input, items, values);
    if (tiling.is_staged) in_turns([](Sum& value, Sum& place) { place = value; });
  } else {
#pragma unroll 1
    for (int i = threadIdx.x; i < tile.size(); i += blockDim.x)
      staged(i) = task.input.get<Sum>(tile.begin + i);
  }
  if (tiling.is_staged || !can_load) {
    __syncthreads();
    on_own([](Sum& value, Sum& place, bool is_there) { value = is_there ? place : 0; });
  }

  Sum total = 0;
#pragma unroll
  for (int i = 0; i < most_items; ++i) {
    const Sum next = total + values[i];
    values[i] = task.inclusive ? next : total;
    total = (tiling.line_ends >> i & 1) != 0 ? 0 : next;
  }
  if (tiling.depth > 1) {
    column_sums<Sum> sums(tiling.columns, own.turn, memory);
    sums.put(total);
    const Sum in_tile = sums.before(own.turn);
    Sum earlier = 0;
    if (tiling.segments > 1) {
      earlier = look_back(tiling, trees + tile.first_node + own.column, tile.segment, own.turn,
                          own.is_active, in_tile + total, sums);
    }
#pragma unroll
    for (Sum& value : values) value = earlier + (in_tile + value);
  }

  if (tiling.is_staged) {
    on_own([](Sum& value, Sum& place, bool is_there) {
      if (is_there) place = value;
    });
    __syncthreads();
  }
  if (walk_of(task, tiling, tile, own, task.output, items)) {
    if (tiling.is_staged) in_turns([](Sum& value, Sum& place) { value = place; });
    return store_items(task.output, items, values);
  }
#pragma unroll 1
  for (int i = threadIdx.x; i < tile.size(); i += blockDim.x) {
    if constexpr (std::floating_point<Sum>) {
      task.output.set_bits(tile.begin + i, bits_of_real(task.output.type, staged(i)));
    } else {
      task.output.set_bits(tile.begin + i, staged(i));
    }
  }
}

template <class Sum>
void launch_scan(call_context& work, const scan_task& task) {
  const scan_tiling tiling(task, sizeof(Sum));
  auto* trees = work.allocate_zeroed<published_sum<Sum>>(task.groups * tiling.tiles * tiling.nodes *
                                                         tiling.columns);
  // A Sum for each thread's total, and its items with the gaps that the skew leaves.
  const std::size_t bytes =
      scan_threads * sizeof(Sum) +
      (tiling.is_staged ? tiling.threads() * (thread_bytes + sizeof(Sum)) : 0);
  launch(work.where(), scan_kernel<Sum>, early_launch(work, tiling.blocks, tiling.threads(), bytes),
         task, tiling, trees);
}

}  // namespace

void scan_on_gpu(call_context& work, const scan_task& task) {
  if (scan_long_line_on_gpu(work, task) || scan_packed_lines_on_gpu(work, task)) return;
  with_sum_type(task.output.type, [&](auto sum) { launch_scan<decltype(sum)>(work, task); });
}

}  // namespace gridwright::detail::algorithms
