// A warp takes a tile of 512 cells, and deals with its labels one after another. It lists a label's
// cells, and a group of lanes for each column adds them in a `sum_window` (an exact sum in two
// doubles). That is added to the table when the label changes. If the labels have few cells each,
// their values go straight to the table.
#include <bit>

#include "gridwright/detail/block.cuh"
#include "gridwright/neighbourhood.hpp"
#include "labels/pass.hpp"

namespace gridwright::detail::labels {
namespace {

constexpr int tile_rows = 16;
constexpr int tile_cells = tile_rows * warp_size;
// The pass is bound by instructions and their latency. On an H200, five blocks per SM beat
// four and eight, and prefetching a tile's cells lost 5%.
constexpr int pass_warps = 4;
/// How many values a lane loads at once.
constexpr int batch = 8;
/// Four lanes add the pieces of one value, so that they reach its sector in one request.
constexpr int quad = 4;

/// Tiles are 32 by 4 by 4, or as near that as the grid is thick. A cell's number holds its x, y and
/// z within the tile as fields of bits.
struct tiling {
  explicit tiling(const label_pass& pass) {
    const auto bits_for = [](index_t extent) { return std::bit_width<std::uint64_t>(extent - 1); };
    const int z_bits = min<int>(bits_for(pass.extent[0]), 2);
    y_bits = min<int>(bits_for(pass.extent[1]), 4 - z_bits);
    x_bits = 9 - y_bits - z_bits;
    across = ceil_div(pass.extent[2], index_t{1} << x_bits);
    down = ceil_div(pass.extent[1], index_t{1} << y_bits);
    count = across * down * ceil_div(pass.extent[0], index_t{1} << z_bits);
    group = warp_size / std::bit_ceil<unsigned>(max(pass.column_count, 1));
  }

  __device__ int3 within(int cell) const {
    return {cell & ((1 << x_bits) - 1), cell >> x_bits & ((1 << y_bits) - 1),
            cell >> (x_bits + y_bits)};
  }

  __device__ position origin(index_t tile) const {
    const index_t row = tile / across;
    return {row / down << (9 - x_bits - y_bits), row % down << y_bits, tile % across << x_bits};
  }

  int x_bits;
  int y_bits;
  index_t across;
  index_t down;
  index_t count;
  int group;  ///< lanes for each column
};

/// bits[i] = the array's element at `cell_of(i)` of a tile, or 0 if that is negative. Offsets
/// within the tile are as wide as a Label.
template <class Label, class Bits, int Count, class Cell>
__device__ __forceinline__ void load_cells(const grid_array& array, const tiling& tiles,
                                           index_t origin, const Cell& cell_of,
                                           Bits (&bits)[Count]) {
  const auto load_as = [&](auto word) {
    const auto* first = static_cast<const decltype(word)*>(array.data) + origin;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const int cell = cell_of(i);
      const int3 at = tiles.within(cell);
      const auto step = [&](int axis) {
        return static_cast<std::make_signed_t<Label>>(array.step[axis]);
      };
      bits[i] = cell < 0 ? 0 : __ldg(first + (at.z * step(0) + at.y * step(1) + at.x * step(2)));
    }
    if constexpr (sizeof(word) == 1) {
      if (!array.type.is_boolean()) return;
#pragma unroll
      for (Bits& each : bits) each = each != 0;
    }
  };
  if constexpr (sizeof(Bits) == 8) {
    if (array.type.size == 8) return load_as(std::uint64_t{});
  }
  if (array.type.size == 4) return load_as(std::uint32_t{});
  array.type.size == 2 ? load_as(std::uint16_t{}) : load_as(std::uint8_t{});
}

/// A warp's shared memory.
template <class Label>
struct tile_memory {
  Label labels[tile_rows][warp_size];
  short list[tile_cells];
};

/// A tile's labels: a lane has one of each row.
template <class Label>
struct tile_labels {
  __device__ tile_labels(const label_pass& pass, const tiling& tiles, const position& origin,
                         tile_memory<Label>& its_memory)
      : memory(its_memory) {
    const auto room = [](index_t left) { return static_cast<int>(min<index_t>(left, tile_cells)); };
    const int3 size{room(pass.extent[2] - origin.x), room(pass.extent[1] - origin.y),
                    room(pass.extent[0] - origin.z)};
#pragma unroll
    for (int row = 0; row < tile_rows; ++row) {
      const int3 at = tiles.within(row * warp_size + lane_index());
      pending |= at.x < size.x && at.y < size.y && at.z < size.z ? 1U << row : 0;
    }
    const auto cell_of = [this](int row) {
      return (pending >> row & 1) != 0 ? row * warp_size + lane_index() : -1;
    };
    Label labels[tile_rows];
    load_cells<Label>(pass.labels, tiles, pass.labels.offset(origin.z, origin.y, origin.x), cell_of,
                      labels);
#pragma unroll
    for (int row = 0; row < tile_rows; ++row) {
      memory.labels[row][lane_index()] = labels[row];
      if (pass.has_background && labels[row] == static_cast<Label>(pass.background))
        pending &= ~(1U << row);
    }
  }

  __device__ Label in_row(int row) const { return memory.labels[row % tile_rows][lane_index()]; }

  /// Lists the cells with a label, takes them off the pending ones, and returns their number.
  __device__ int list_cells(Label label) {
    int count = 0;
    __syncwarp();
#pragma unroll
    for (int row = 0; row < tile_rows; ++row) {
      const bool has = (pending >> row & 1) != 0 && in_row(row) == label;
      const unsigned lanes = __ballot_sync(whole_warp, has);
      if (has) {
        memory.list[count + __popc(lanes & ((1U << lane_index()) - 1))] =
            static_cast<short>(row * warp_size + lane_index());
        pending &= ~(1U << row);
      }
      count += __popc(lanes);
    }
    __syncwarp();
    return count;
  }

  tile_memory<Label>& memory;
  unsigned pending = 0;  ///< the rows whose cell is still to be added
};

/// A lane's part in adding its group's column.
template <class Label>
class column_adder {
 public:
  __device__ column_adder(const label_pass& pass, const tiling& tiles)
      : pass_(pass),
        tiles_(tiles),
        member_(lane_index() % tiles.group),
        is_idle_(lane_index() / tiles.group >= pass.column_count),
        column_(pass.columns[is_idle_ ? 0 : lane_index() / tiles.group]) {}

  __device__ void move_to(const position& origin) {
    origin_ = column_.offset(origin.z, origin.y, origin.x);
  }

  __device__ void add_listed(Label label, const short* list, int count) {
    if (cells_ == 0 || label != label_ || cells_ + count > sum_window::most_values) {
      finish();
      label_ = label;
      slot_ = __shfl_sync(whole_warp, lane_index() == 0 ? pass_.table.slot_of(label) : 0, 0);
    }
    if (slot_ == label_table::no_slot) return;
    cells_ += count;
    for (int first = 0; first < count && pass_.column_count > 0; first += batch * tiles_.group) {
      double values[batch];
      load(values, [&](int i) {
        const int entry = first + i * tiles_.group + member_;
        return entry < count ? list[entry] : -1;
      });
      add_to_window(values);
    }
  }

  /// Each lane gives the label of its cell in a row, if that is pending.
  __device__ void add_directly(int row, bool is_pending, Label label) {
    const int own_slot = is_pending ? pass_.table.slot_of(label) : label_table::no_slot;
    if (own_slot >= 0 && pass_.counts_cells) atomic_add(pass_.table.counts + own_slot, 1);
    const unsigned lanes = __ballot_sync(whole_warp, own_slot >= 0);
    const int quads = tiles_.group / quad;
    for (int first = 0; first < warp_size && pass_.column_count > 0; first += batch * quads) {
      if (lanes >> first == 0) break;
      const auto lane_of = [&](int i) { return first + i * quads + member_ / quad; };
      double values[batch];
      load(values, [&](int i) {
        const bool has = lane_of(i) < warp_size && (lanes >> lane_of(i) & 1) != 0;
        return has ? row * warp_size + lane_of(i) : -1;
      });
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        // A cell that was not loaded is 0, which adds nothing.
        const int slot = __shfl_sync(whole_warp, own_slot, lane_of(i));
        pass_.table.add(slot, column_.sum, limb_piece(values[i], member_ % quad));
      }
    }
  }

  __device__ void finish() {
    if (cells_ == 0) return;
    if (lane_index() == 0 && pass_.counts_cells) atomic_add(pass_.table.counts + slot_, cells_);
    spill();
    cells_ = 0;
  }

 private:
  template <class Cell>
  __device__ void load(double (&values)[batch], const Cell& cell_of) const {
    std::uint64_t bits[batch];
    load_cells<Label>(
        column_, tiles_, origin_, [&](int i) { return is_idle_ ? -1 : cell_of(i); }, bits);
    const bool is_double = column_.type.size == 8 && column_.type.is_floating();
#pragma unroll
    for (int i = 0; i < batch; ++i) values[i] = bits_as<double>(bits[i]);
    if (is_double) return;
#pragma unroll
    for (int i = 0; i < batch; ++i) values[i] = column_.value(bits[i]);
  }

  /// Every lane gets the merge over its group.
  template <class T, class Merge>
  __device__ T over_group(T value, const Merge& merge) const {
    for (int apart = tiles_.group / 2; apart > 0; apart /= 2) {
      value = merge(value, __shfl_xor_sync(whole_warp, value, apart));
    }
    return value;
  }

  __device__ void add_to_window(double (&values)[batch]) {
    int size = 0;
#pragma unroll
    for (const double value : values) size = max(size, sum_window::size_of(value));
    size = over_group(size, [](int a, int b) { return max(a, b); });
    const bool moves = !window_.suits(size);
    if (__any_sync(whole_warp, moves && (window_.upper != 0 || window_.lower != 0))) spill();
    if (moves) window_ = sum_window::around(size);
    bool has_rest = false;
#pragma unroll
    for (double& value : values) has_rest |= (value = window_.add(value)) != 0;
    if (!has_rest) return;
#pragma unroll 1
    for (int left = batch; left > 0; --left) {
      pass_.table.add(slot_, column_.sum, values[0]);
#pragma unroll
      for (int i = 1; i < batch; ++i) values[i - 1] = values[i];
    }
  }

  __device__ void spill() {
    const double upper = over_group(window_.upper, add_values{});
    const double lower = over_group(window_.lower, add_values{});
    pass_.table.add(slot_, column_.sum, limb_piece(upper, min(member_, quad)));
    pass_.table.add(slot_, column_.sum, limb_piece(lower, min(member_, quad)));
    window_.upper = window_.lower = 0;
  }

  const label_pass& pass_;
  const tiling& tiles_;
  const int member_;
  const bool is_idle_;
  const pass_column column_;
  index_t origin_ = 0;
  Label label_ = 0;
  int slot_ = 0;
  int cells_ = 0;  ///< in the window
  sum_window window_;
};

template <class Label>
__global__ void __launch_bounds__(pass_warps* warp_size, sizeof(Label) == 4 ? 5 : 4)
    pass_kernel(const __grid_constant__ label_pass pass, const __grid_constant__ tiling tiles,
                index_t begin, index_t end, int tiles_per_warp) {
  __shared__ tile_memory<Label> memory[pass_warps];
  const int warp = threadIdx.x / warp_size;
  await_earlier_kernels();
  column_adder<Label> adder(pass, tiles);
  const index_t first = begin + index_t{blockIdx.x} * pass_warps * tiles_per_warp;
  end = min(end, first + pass_warps * tiles_per_warp);
  for (index_t tile = first + warp; tile < end; tile += pass_warps) {
    const position origin = tiles.origin(tile);
    tile_labels<Label> cells(pass, tiles, origin, memory[warp]);
    adder.move_to(origin);
    // Listing pays from a few cells up. A warp gives it up after three short lists in a row.
    for (int short_lists = 0; short_lists < 3;) {
      const unsigned lanes = __ballot_sync(whole_warp, cells.pending != 0);
      if (lanes == 0) break;
      const Label label = __shfl_sync(
          whole_warp, cells.in_row(__ffs(cells.pending | 1 << tile_rows) - 1), __ffs(lanes) - 1);
      const int count = cells.list_cells(label);
      adder.add_listed(label, memory[warp].list, count);
      short_lists = count < 4 ? short_lists + 1 : 0;
    }
    for (int row = 0; __any_sync(whole_warp, cells.pending >> row != 0); ++row) {
      adder.add_directly(row, (cells.pending >> row & 1) != 0, cells.in_row(row));
    }
  }
  adder.finish();
}

bool fits_32_bits(const label_pass& pass, const tiling& tiles) {
  const auto is_compact = [&](const grid_array& array) {
    const int bits[] = {9 - tiles.x_bits - tiles.y_bits, tiles.y_bits, tiles.x_bits};
    for (int axis = 0; axis < 3; ++axis) {
      if (pass.extent[axis] > 1 && std::abs(array.step[axis]) >= index_t{1} << (29 - bits[axis]))
        return false;
    }
    return true;
  };
  return pass.labels.type.size <= 4 && is_compact(pass.labels) &&
         std::all_of(pass.columns, pass.columns + pass.column_count, is_compact);
}

}  // namespace

void run_pass_on_gpu(call_context& work, const label_pass& pass) {
  const tiling tiles(pass);
  constexpr index_t between_carries = cells_between_carries / tile_cells;
  const int tiles_per_warp = static_cast<int>(clamp<index_t>(tiles.count >> 14, 1, 2));
  const auto kernel =
      fits_32_bits(pass, tiles) ? pass_kernel<std::uint32_t> : pass_kernel<std::uint64_t>;
  for (index_t begin = 0; begin < tiles.count; begin += between_carries) {
    if (begin > 0) carry_all(work, pass.table);
    const index_t end = min(begin + between_carries, tiles.count);
    const auto blocks = ceil_div<index_t>(end - begin, pass_warps * tiles_per_warp);
    launch(work.where(), kernel,
           launch_shape{.blocks = blocks, .threads = pass_warps * warp_size, .starts_early = true},
           pass, tiles, begin, end, tiles_per_warp);
  }
}

}  // namespace gridwright::detail::labels
