// A thread holds a pack of slots, and reads a pack of each of its rows at once. A block then folds
// its slots in shared memory. Packed lines of a few elements would leave a thread too little to
// read, so a second kernel stages them in shared memory and gives each a thread.
#include <bit>
#include <numeric>

#include "algorithms/early_launch.cuh"
#include "algorithms/reducers.cuh"
#include "gridwright/detail/block.cuh"

namespace gridwright::detail::algorithms {
namespace {

constexpr int slot_threads = 256;
/// Rows are split until there are so many threads: more where a block leaves few totals.
constexpr index_t threads_for_narrow_rows = 1 << 20, threads_for_wide_rows = 1 << 18;
/// But a thread keeps so many rows, which pay for its set-up and for folding its slots.
constexpr index_t least_rows_per_thread = 16;
/// Lines are staged if a column is at most so long, and a row is narrower than a sector.
constexpr index_t staged_line_bytes = 128, sector_bytes = 32;
constexpr int staged_tile_bytes = 16 << 10;

constexpr int pack_slots(int item_size) { return item_size == 1 ? 8 : 16 / item_size; }

template <class Word>
struct alignas(sizeof(Word) == 1 ? 8 : 16) word_pack {
  using unit = key_for<Word>;
  static constexpr int size = pack_slots(sizeof(Word));
  static constexpr int per_unit = sizeof(unit) / sizeof(Word);
  static constexpr int unit_count = size / per_unit;

  __device__ unit operator[](int slot) const {
    return static_cast<Word>(units[slot / per_unit] >> (slot % per_unit * 8 * sizeof(Word)));
  }

  __device__ static word_pack aligned_at(const Word* from) {
    using vector = std::conditional_t<sizeof(Word) == 1, uint2, uint4>;
    return bits_as<word_pack>(__ldg(reinterpret_cast<const vector*>(from)));
  }

  /// It may read four bytes past the pack.
  __device__ static word_pack unaligned_at(const Word* from) {
    if constexpr (sizeof(Word) > 2) return gathered_from(from, 1, size);
    const unsigned spare = reinterpret_cast<std::uintptr_t>(from) % 4;
    const auto* words =
        reinterpret_cast<const unsigned*>(reinterpret_cast<const char*>(from) - spare);
    word_pack pack;
    unsigned low = __ldg(words);
#pragma unroll
    for (int i = 0; i < unit_count; ++i) {
      const unsigned high = __ldg(words + i + 1);
      pack.units[i] = __funnelshift_r(low, high, 8 * spare);
      low = high;
    }
    return pack;
  }

  /// Slots from `count` on repeat the last element.
  __device__ static word_pack gathered_from(const Word* from, index_t step, int count) {
    word_pack pack{};
#pragma unroll
    for (int i = 0; i < size; ++i) {
      pack.units[i / per_unit] |= unit{__ldg(from)} << (i % per_unit * 8 * sizeof(Word));
      from += i + 1 < count ? step : 0;
    }
    return pack;
  }

  unit units[unit_count];
};

/// How the blocks share a task. A block has `groups` times `depth` times `packs` threads, and takes
/// one tile of the columns, in one part of the rows and the layers.
struct slot_tiling {
  explicit slot_tiling(const reduction_task& task) {
    const index_t pack = pack_slots(task.type.size), slots = task.row_slots();
    const index_t to_align = pack / std::gcd(slots, pack);
    if (task.rows_adjoin() && slots * to_align <= slot_threads * pack &&
        (slots == 1 || task.rows.extent >= 4 * to_align)) {
      joined = static_cast<int>(to_align);
    }
    const index_t row_packs = ceil_div(slots * joined, pack);
    const index_t rows = ceil_div<index_t>(task.rows.extent, joined);
    const index_t wanted = row_packs <= 8 ? threads_for_narrow_rows : threads_for_wide_rows;
    const index_t split = max<index_t>(min(ceil_div(wanted, task.groups.size * row_packs),
                                           rows * task.layers.size / least_rows_per_thread),
                                       1);

    const index_t most_packs =
        joined > 1 ? slot_threads : max<index_t>(slot_threads / split, warp_size);
    const index_t whole_packs = pack / std::gcd(task.cells.extent, pack);
    const index_t most_columns = max<index_t>(most_packs * pack / task.cells.extent, 1);
    index_t each = ceil_div(task.columns, ceil_div(task.columns, most_columns));
    if (each < task.columns && round_up(each, whole_packs) <= most_columns) {
      each = min(round_up(each, 2 * whole_packs), most_columns / whole_packs * whole_packs);
    }
    columns = static_cast<int>(min(each, task.columns));
    tiles = ceil_div<index_t>(task.columns, columns);
    packs = static_cast<int>(ceil_div(columns * task.cells.extent * joined, pack));

    // Neighbouring threads on narrow rows share a cache line.
    const index_t to_fill_line = task.rows_adjoin() ? min<index_t>(8 / packs, rows / 3) : 1;
    depth = static_cast<int>(
        clamp<index_t>(max(min(split, rows / 4), to_fill_line), 1, slot_threads / packs));
    if (slots == 1) depth = static_cast<int>(std::bit_floor<unsigned>(depth));
    groups = static_cast<int>(
        tiles > 1 ? 1 : min<index_t>(slot_threads / (packs * depth), task.groups.size));

    const bool locates = task.kind == reduction_kind::located_extremes;
    const index_t wanted_parts = max<index_t>(split / depth, 1);
    part_layers = locates ? 1 : min<index_t>(ceil_div(task.layers.size, wanted_parts), 1 << 30);
    const index_t layer_parts = ceil_div(task.layers.size, part_layers);
    const index_t grain = index_t{depth} * joined;
    const index_t most_rows = locates && task.type.size <= 2 ? most_narrow_rows : 1 << 30;
    part_rows = static_cast<int>(
        min(round_up(ceil_div(task.rows.extent, ceil_div(wanted_parts, layer_parts)), 4 * grain),
            most_rows / grain * grain));
    row_parts = ceil_div<index_t>(task.rows.extent, part_rows);
    parts = layer_parts * row_parts;
    blocks = tiles * parts * ceil_div<index_t>(task.groups.size, groups);

    const index_t entries =
        min<index_t>(depth * (slots == 1 ? 1 : joined), task.rows.extent) * task.cells.extent;
    fold_lanes = static_cast<int>(std::bit_floor<unsigned>(
        clamp<index_t>(min<index_t>(threads() / (groups * columns), entries / 2), 1, warp_size)));
  }

  [[nodiscard]] int threads() const { return round_up(groups * depth * packs, warp_size); }

  int joined = 1;  ///< rows that are read as one, so that they fill whole packs
  int packs;       ///< in a tile's row
  int depth;       ///< threads that take turns at the rows
  int groups;
  int columns;
  int fold_lanes;  ///< threads that fold one line
  int part_rows;
  index_t part_layers;
  index_t row_parts;
  index_t parts;
  index_t tiles;
  index_t blocks;
};

/// Each of so many neighbouring lanes, a power of two, gets the total of them all.
template <class Total>
__device__ __forceinline__ void merge_lanes(Total& total, int lanes) {
  struct words {
    unsigned each[sizeof(Total) / 4];
  };
#pragma unroll 1
  for (int apart = lanes / 2; apart > 0; apart /= 2) {
    auto other = bits_as<words>(total);
#pragma unroll
    for (unsigned& word : other.each) word = __shfl_xor_sync(whole_warp, word, apart);
    total.merge(bits_as<Total>(other));
  }
}

template <reduction_kind Kind, class Word>
struct thread_slots {
  using pack = word_pack<Word>;
  using slot = slot_for<Kind, Word>;
  static constexpr int batch = sizeof(Word) == 1 ? 6 : 4;

  __device__ thread_slots(const reduction_task& its_task, unsigned at)
      : task(its_task), encoder(task.order) {
#pragma unroll
    for (slot& each : slots) each = slot::start(at);
  }

  __device__ void add(pack keys, unsigned at, int width = pack::size) {
    encoder.encode(keys.units);
#pragma unroll
    for (int i = 0; i < pack::size; ++i) {
      if (i < width) slots[i].add(task, keys[i], at);
    }
  }

  /// Slots from `width` on may take in anything. It returns how many rows it has left, because
  /// their elements lie apart or they come too near the end of the array.
  __device__ int add_rows(const Word* from, index_t stride, int count, unsigned at,
                          unsigned at_step) {
    if (task.step != 1) return count;
    const auto is_safe = [&](int row) {
      return task.end - reinterpret_cast<const char*>(from + row * stride) >=
             static_cast<int>(sizeof(pack)) + 4;
    };
    if (!is_safe(0)) return count;
    int left = 0;
#pragma unroll 1
    for (; count > 0 && !is_safe(count - 1); --count) ++left;
    const bool is_aligned =
        (reinterpret_cast<std::uintptr_t>(from) | (count > 1 ? stride * sizeof(Word) : 0)) %
            sizeof(pack) ==
        0;
#pragma unroll 1
    for (; count > 0; count -= batch) {
      pack loaded[batch];
      // The last row is read again where a branch would keep the loads from overlapping.
      const auto load = [&](const auto& read) {
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          loaded[i] = read(from);
          if (i + 1 < count) from = walk(from, stride * sizeof(Word));
        }
      };
      if (is_aligned) {
        load([](const Word* row) { return pack::aligned_at(row); });
      } else {
        load([](const Word* row) { return pack::unaligned_at(row); });
      }
#pragma unroll
      for (int i = 0; i < batch; ++i, at += at_step) {
        if (i < count) add(loaded[i], at);
      }
    }
    return left;
  }

  const reduction_task& task;
  packed_encoder<Word, Kind == reduction_kind::located_extremes> encoder;
  slot slots[pack::size];
};

/// What one block takes.
struct block_share {
  block_share() = default;

  __device__ block_share(const reduction_task& task, const slot_tiling& tiling) {
    const unsigned rest = blockIdx.x / static_cast<unsigned>(tiling.tiles);
    const unsigned batch = rest / static_cast<unsigned>(tiling.parts);
    part = rest - batch * static_cast<unsigned>(tiling.parts);
    const unsigned layer_part =
        task.layers.size == 1 ? 0 : part / static_cast<unsigned>(tiling.row_parts);
    first_group = index_t{batch} * tiling.groups;
    first_column = (blockIdx.x - rest * tiling.tiles) * tiling.columns;
    first_layer = layer_part * tiling.part_layers;
    first_row = (part - layer_part * tiling.row_parts) * tiling.part_rows;
    groups = static_cast<int>(min<index_t>(tiling.groups, task.groups.size - first_group));
    columns = static_cast<int>(min<index_t>(tiling.columns, task.columns - first_column));
    layers = static_cast<int>(min(tiling.part_layers, task.layers.size - first_layer));
    rows = static_cast<int>(min<index_t>(tiling.part_rows, task.rows.extent - first_row));
  }

  index_t first_group, first_column, first_layer, first_row;
  int groups, columns, layers, rows;
  unsigned part;
};

/// Returns how many of the thread's slots may hold something.
template <reduction_kind Kind, class Word>
__device__ __forceinline__ int fill_slots(thread_slots<Kind, Word>& own, const slot_tiling& tiling,
                                          const block_share& share, int group, int turn,
                                          int first_slot) {
  using pack = word_pack<Word>;
  const reduction_task& task = own.task;
  const int row_slots = share.columns * static_cast<int>(task.cells.extent);
  const int width = min(row_slots * tiling.joined - first_slot, pack::size);
  if (group >= share.groups || width <= 0) return 0;
  const int whole_rows = share.rows >> (__ffs(tiling.joined) - 1);
  const int count = static_cast<unsigned>(whole_rows + tiling.depth - 1 - turn) / tiling.depth;
  // Rows that are left over from joining go to the thread whose turn comes next.
  const int left_over = turn + count * tiling.depth != whole_rows
                            ? 0
                            : (share.rows & (tiling.joined - 1)) * row_slots - first_slot;
  const unsigned at = turn * tiling.joined, at_step = tiling.depth * tiling.joined;
  const Word* first = reinterpret_cast<const Word*>(task.data) +
                      task.groups.offset(share.first_group + group) +
                      (share.first_row + at) * task.rows.step +
                      (share.first_column * task.cells.extent + first_slot) * task.step;
  await_earlier_kernels();
#pragma unroll 1
  for (int layer = 0; layer < share.layers; ++layer) {
    const Word* from = first + task.layers.offset(share.first_layer + layer);
    int row = count - own.add_rows(from, at_step * task.rows.step, count, at, at_step);
#pragma unroll 1
    for (; row < count + (left_over > 0 ? 1 : 0); ++row) {
      const int slots = row < count ? width : left_over;
      own.add(pack::gathered_from(from + row * at_step * task.rows.step, task.step, slots),
              at + row * at_step, slots);
    }
  }
  return count > 0 ? pack::size : left_over;
}

/// Folds the slots that a block `held` into its lines' totals. If each thread had `one_slot`, it
/// has folded its own pack already.
template <class Total, class Slot>
__device__ __forceinline__ void fold_slots(const reduction_task& task, const slot_tiling& tiling,
                                           const block_share& share, const Slot* held, int pack,
                                           bool one_slot, Total* partial) {
  // A line has `cells` slots in each of so many rows, which are `pitch` apart.
  const int cells = static_cast<int>(task.cells.extent), columns = share.columns;
  int rows = min(tiling.depth * tiling.joined, share.rows), joined = tiling.joined;
  int pitch = joined > 1 ? columns * cells : tiling.packs * pack;
  int group_pitch = tiling.depth * tiling.packs * pack;
  if (one_slot) rows = ceil_div(rows, pack), joined = pitch = 1, group_pitch = tiling.depth;

  index_t first_position = share.first_row * task.rows.weight;
  if (task.kind == reduction_kind::located_extremes)
    first_position += task.layer_positions.offset(share.first_layer);
  const index_t first_line = share.first_group * task.columns + share.first_column;
  const int lane_bits = __ffs(tiling.fold_lanes) - 1, lane = threadIdx.x & (tiling.fold_lanes - 1);
  const int lines = share.groups * columns;
#pragma unroll 1
  for (int line = threadIdx.x >> lane_bits; __any_sync(whole_warp, line < lines);
       line += blockDim.x >> lane_bits) {
    const int group = lines == columns ? 0 : columns == 1 ? line : line / columns;
    const Slot* slots = held + group * group_pitch + (line - group * columns) * cells;
    Total sum = Total::none();
#pragma unroll 1
    for (int i = lane; line < lines && i < rows * cells; i += tiling.fold_lanes) {
      const int row = cells == 1 ? i : i / cells, cell = i - row * cells;
      sum.merge(slots[row * pitch + cell].total(
          first_position + (row & (joined - 1)) * task.rows.weight + cell * task.cells.weight,
          task.rows.weight));
    }
    merge_lanes(sum, tiling.fold_lanes);
    if (lane != 0 || line >= lines) continue;
    if (tiling.parts == 1) {
      sum.store(task, first_line + line);
    } else {
      partial[(first_line + line) * tiling.parts + share.part] = sum;
    }
  }
}

template <reduction_kind Kind, class Word>
__global__ void __launch_bounds__(slot_threads, 4)
    slots_kernel(const __grid_constant__ reduction_task task,
                 const __grid_constant__ slot_tiling tiling,
                 line_total<Kind, key_for<Word>>* partial) {
  constexpr int pack = word_pack<Word>::size;
  __shared__ __align__(16) slot_for<Kind, Word> held[slot_threads * pack];
  // In registers it would crowd out the packs in flight.
  __shared__ block_share share;
  if (threadIdx.x == 0) share = block_share(task, tiling);
  const unsigned turns = threadIdx.x / tiling.packs, group = turns / tiling.depth;
  const unsigned turn = turns - group * tiling.depth;
  __syncthreads();

  thread_slots<Kind, Word> own(task, turn * tiling.joined);
  const int filled =
      fill_slots(own, tiling, share, group, turn, (threadIdx.x - turns * tiling.packs) * pack);
  const bool one_slot = task.row_slots() == 1 && tiling.joined > 1;
  if (one_slot) {
#pragma unroll
    for (int i = 1; i < pack; ++i) {
      if (i < filled) own.slots[0].absorb(own.slots[i], i);
    }
    held[threadIdx.x] = own.slots[0];
  } else {
#pragma unroll
    for (int i = 0; i < pack; ++i) held[threadIdx.x * pack + i] = own.slots[i];
  }
  __syncthreads();
  fold_slots(task, tiling, share, held, pack, one_slot, partial);
}

/// So many neighbouring threads merge the parts of a line: within a warp, or else a whole block.
template <class Total>
__global__ void __launch_bounds__(1024)
    merge_parts_kernel(const __grid_constant__ reduction_task task, const Total* partial,
                       index_t parts, int lanes) {
  const index_t line = (index_t{blockIdx.x} * blockDim.x + threadIdx.x) >> (__ffs(lanes) - 1);
  const int lane = threadIdx.x & (lanes - 1);
  await_earlier_kernels();
  Total sum = Total::none();
  if (line < task.lines()) {
#pragma unroll 4
    for (index_t part = lane; part < parts; part += lanes) sum.merge(partial[line * parts + part]);
  }
  merge_lanes(sum, min(lanes, warp_size));
  if (lanes > warp_size) {
    __shared__ Total of_warps[warp_size];
    if (lane_index() == 0) of_warps[lane / warp_size] = sum;
    __syncthreads();
    if (lane >= warp_size) return;
    sum = lane < lanes / warp_size ? of_warps[lane] : Total::none();
    merge_lanes(sum, warp_size);
  }
  if (lane == 0 && line < task.lines()) sum.store(task, line);
}

/// A block stages so many whole groups of a packed input, as keys. If lines would start in the same
/// bank, it leaves a gap after every 128 bytes.
template <reduction_kind Kind, class Word>
__global__ void __launch_bounds__(slot_threads)
    staged_lines_kernel(const __grid_constant__ reduction_task task, int tile_groups) {
  using unit = key_for<Word>;
  constexpr int per_chunk = 16 / sizeof(unit);
  struct alignas(16) chunk {
    unit units[per_chunk];
  };
  constexpr int per_thread = staged_tile_bytes / 16 / slot_threads;
  __shared__ __align__(16) char tile[staged_tile_bytes + staged_tile_bytes / 128 * sizeof(unit)];

  const auto rows = static_cast<int>(task.rows.extent), columns = static_cast<int>(task.columns);
  const int row_bytes = columns * sizeof(Word), group_bytes = rows * row_bytes;
  const index_t first_group = index_t{blockIdx.x} * tile_groups;
  const auto groups = static_cast<int>(min<index_t>(tile_groups, task.groups.size - first_group));
  const char* first = task.data + first_group * group_bytes;
  const int lead = reinterpret_cast<std::uintptr_t>(first) % 16, end = lead + groups * group_bytes;
  const unsigned gap = group_bytes % (2 * sizeof(unit)) == 0 ? sizeof(unit) : 0;
  const auto place = [&](unsigned byte) { return tile + byte + byte / 128 * gap; };

  await_earlier_kernels();
  chunk loaded[per_thread];
#pragma unroll
  for (int i = 0; i < per_thread; ++i) {
    const int byte = 16 * (threadIdx.x + i * slot_threads);
    const char* from = first - lead + byte;
    if (byte < end && from >= task.data && from + 16 <= task.end) {
      loaded[i] = bits_as<chunk>(__ldg(reinterpret_cast<const uint4*>(from)));
    }
  }
  const packed_encoder<Word, Kind == reduction_kind::located_extremes> encoder(task.order);
#pragma unroll
  for (int i = 0; i < per_thread; ++i) {
    const int byte = 16 * (threadIdx.x + i * slot_threads);
    const char* from = first - lead + byte;
    if (byte >= end) continue;
    auto* to = reinterpret_cast<unit*>(place(byte));
    if (from < task.data || from + 16 > task.end) {
#pragma unroll 1
      for (int k = max(lead - byte, 0); k < min(end - byte, 16); ++k) place(byte)[k] = from[k];
#pragma unroll
      for (int k = 0; k < per_chunk; ++k) loaded[i].units[k] = to[k];
    }
    encoder.encode(loaded[i].units);
    if (gap == 0) {
      *reinterpret_cast<chunk*>(to) = loaded[i];
    } else {
#pragma unroll
      for (int k = 0; k < per_chunk; ++k) to[k] = loaded[i].units[k];
    }
  }
  __syncthreads();

#pragma unroll 1
  for (int line = threadIdx.x; line < groups * columns; line += slot_threads) {
    const int group = columns == 1 ? line : line / columns;
    unsigned byte = lead + group * (group_bytes - row_bytes) + line * sizeof(Word);
    auto slot = slot_for<Kind, Word>::start(0);
#pragma unroll 4
    for (int row = 0; row < rows; ++row, byte += row_bytes) {
      slot.add(task, *reinterpret_cast<const Word*>(place(byte)), row);
    }
    slot.total(0, 1).store(task, first_group * columns + line);
  }
}

template <reduction_kind Kind, class Word>
void launch_reduction(call_context& work, const reduction_task& task) {
  constexpr index_t size = sizeof(Word);
  if (task.is_packed() && task.rows.extent * size <= staged_line_bytes &&
      task.columns * size < sector_bytes) {
    index_t groups = (staged_tile_bytes - 16) / (task.rows.extent * task.columns * size);
    // Every thread has as many lines as the others.
    if (const index_t rounds = groups * task.columns / slot_threads; rounds > 0) {
      groups = min<index_t>(rounds, 16) * slot_threads / task.columns;
    }
    return launch(work.where(), staged_lines_kernel<Kind, Word>,
                  early_launch(work, ceil_div(task.groups.size, groups), slot_threads), task,
                  static_cast<int>(groups));
  }
  using total = line_total<Kind, key_for<Word>>;
  const slot_tiling tiling(task);
  auto* partial = work.allocate<total>(tiling.parts > 1 ? task.lines() * tiling.parts : 0);
  launch(work.where(), slots_kernel<Kind, Word>,
         early_launch(work, tiling.blocks, tiling.threads()), task, tiling, partial);
  if (tiling.parts == 1) return;
  const auto lanes =
      static_cast<int>(std::bit_ceil<unsigned>(clamp<index_t>(tiling.parts / 4, 1, 1024)));
  const int threads = lanes > warp_size ? lanes : slot_threads;
  launch(work.where(), merge_parts_kernel<total>,
         early_launch(work, ceil_div<index_t>(task.lines() * lanes, threads), threads), task,
         partial, tiling.parts, lanes);
}

}  // namespace

void sweep_on_gpu(call_context& work, const reduction_task& task) {
  with_reduction(task, [&](auto kind, auto word) {
    launch_reduction<decltype(kind)::value, decltype(word)>(work, task);
  });
}

}  // namespace gridwright::detail::algorithms
