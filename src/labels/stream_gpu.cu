// The pass for one column at most, over cells that follow one another in memory.
//
// One column cannot pay for listing each label's cells, so a warp streams through its own stretch
// instead. It adds one label, the one that it is among, straight into each lane's `sum_window`. It
// sums runs of other labels into a small cache, with the same anchor. What leaves the cache waits
// in an outbox until there is enough for the lanes to look labels up in the table side by side.
#include "gridwright/detail/block.cuh"
#include "labels/pass.hpp"

namespace gridwright::detail::labels {
namespace {

constexpr int stream_warps = 4;
/// A lane loads so many labels at once, and then their values.
constexpr int stream_rows = 8;
constexpr int stream_batch = stream_rows * warp_size;
constexpr int cache_bits = 6;

template <class Label>
struct label_sum {
  double upper;
  double lower;
  Label label;
  int cells;
};

template <class Label>
struct stream_memory {
  label_sum<Label> cache[1 << cache_bits];  ///< an entry without cells is empty
  label_sum<Label> outbox[2 * warp_size];
};

__device__ __forceinline__ unsigned greatest_in_warp(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(whole_warp, value);
#else
  for (int apart = warp_size / 2; apart > 0; apart /= 2) {
    value = max(value, __shfl_xor_sync(whole_warp, value, apart));
  }
  return value;
#endif
}

/// Adds up to a warp's worth of sums to the table. Four lanes add the pieces of one value, so that
/// they reach its sector in one request.
template <class Label>
__device__ __noinline__ void deliver(const label_pass& pass, const label_sum<Label>* sums,
                                     int count) {
  __syncwarp();
  const int lane = lane_index();
  const int slot = lane < count ? pass.table.slot_of(sums[lane].label) : label_table::no_slot;
  if (slot >= 0 && pass.counts_cells && sums[lane].cells > 0)
    atomic_add(pass.table.counts + slot, sums[lane].cells);
#pragma unroll 1
  for (int first = 0; first < count && pass.column_count > 0; first += warp_size / 4) {
    const int which = first + lane / 4, its_slot = __shfl_sync(whole_warp, slot, which);
    if (its_slot < 0) continue;
    pass.table.add(its_slot, pass.columns[0].sum, limb_piece(sums[which].upper, lane % 4));
    pass.table.add(its_slot, pass.columns[0].sum, limb_piece(sums[which].lower, lane % 4));
  }
  __syncwarp();
}

/// The whole warp calls each member.
template <class Label>
class stream_adder {
 public:
  __device__ stream_adder(const label_pass& pass, stream_memory<Label>& memory, index_t first,
                          int count)
      : pass_(pass), memory_(memory), first_(first + lane_index()), left_(count - lane_index()) {
    for (int i = lane_index(); i < 1 << cache_bits; i += warp_size) memory_.cache[i].cells = 0;
    __syncwarp();
  }

  /// Loads a lane's labels from a cell on, and returns a bit for each that is there.
  template <int Count>
  __device__ unsigned load_labels(int cell, Label (&labels)[Count]) const {
    const int rows = clamp((left_ - cell + warp_size - 1) / warp_size, 0, Count);
    const unsigned there = (1U << rows) - 1;
    load(pass_.labels, cell, there, labels);
    return there;
  }

  /// Takes the background's bits off those of the cells that are there.
  template <int Count>
  __device__ unsigned labelled(const Label (&labels)[Count], unsigned there) const {
    unsigned skipped = 0;
#pragma unroll
    for (int i = 0; i < Count; ++i)
      skipped |= labels[i] == static_cast<Label>(pass_.background) ? 1U << i : 0;
    return pass_.has_background ? there & ~skipped : there;
  }

  template <int Count>
  __device__ void load_values(int cell, unsigned wanted, std::uint64_t (&bits)[Count]) const {
    load(pass_.columns[0], cell, pass_.column_count > 0 ? wanted : 0, bits);
  }

  __device__ void add_batch(int cell, const Label (&labels)[stream_rows], unsigned wanted,
                            const std::uint64_t (&bits)[stream_rows]) {
    const unsigned lanes = __ballot_sync(whole_warp, wanted != 0);
    if (lanes == 0) return;
    double values[stream_rows];
    convert(bits, values);
    unsigned size = 0;
#pragma unroll
    for (const double value : values) size = max<unsigned>(size, sum_window::size_of(value));
    size = greatest_in_warp(size);
    if (!window_.suits(size)) {
      empty_cache();
      window_ = sum_window::around(size);
    }
    unsigned own = rows_of_own(labels) & wanted;
    if (!__any_sync(whole_warp, own != 0)) {
      retire();
      Label met = 0;
#pragma unroll
      for (int i = 0; i < stream_rows; ++i) met = (wanted >> i & 1) != 0 ? labels[i] : met;
      label_ = __shfl_sync(whole_warp, met, __ffs(lanes) - 1);
      own = rows_of_own(labels) & wanted;
    }
    cells_ += __popc(own);
    unsigned unfinished = wanted & ~own;
#pragma unroll
    for (int i = 0; i < stream_rows; ++i) {
      if (window_.add((own >> i & 1) != 0 ? values[i] : 0) != 0) unfinished |= 1U << i;
    }
#pragma unroll 1
    while (const unsigned top = greatest_in_warp(unfinished)) {
      const int row = 31 - __clz(top);
      finish_row(cell + row * warp_size, (unfinished >> row & 1) != 0);
      unfinished &= ~(1U << row);
    }
  }

  __device__ void finish() {
    empty_cache();
    if (waiting_ > 0) deliver(pass_, memory_.outbox, waiting_);
  }

 private:
  /// Rows whose bit is not set give 0.
  template <class Bits, int Count>
  __device__ void load(const grid_array& array, int cell, unsigned rows,
                       Bits (&bits)[Count]) const {
    const auto load_as = [&](auto word) {
      const auto* from = static_cast<const decltype(word)*>(array.data) + first_ + cell;
#pragma unroll
      for (int i = 0; i < Count; ++i)
        bits[i] = (rows >> i & 1) != 0 ? __ldg(from + i * warp_size) : 0;
    };
    if (array.type.size == 4) return load_as(std::uint32_t{});
    if constexpr (sizeof(Bits) == 8) {
      if (array.type.size == 8) return load_as(std::uint64_t{});
    }
    if (array.type.size == 2) return load_as(std::uint16_t{});
    load_as(std::uint8_t{});
    if (!array.type.is_boolean()) return;
#pragma unroll
    for (Bits& each : bits) each = each != 0;
  }

  template <int Count>
  __device__ void convert(const std::uint64_t (&bits)[Count], double (&values)[Count]) const {
    const auto convert_by = [&](const auto& value_of) {
#pragma unroll
      for (int i = 0; i < Count; ++i) values[i] = value_of(bits[i]);
    };
    const pass_column& column = pass_.columns[0];
    if (!column.type.is_floating() || column.type.is_half()) {
      convert_by([&](std::uint64_t each) { return column.value(each); });
    } else if (column.type.size == 4) {
      convert_by([](std::uint64_t each) { return __uint_as_float(static_cast<unsigned>(each)); });
    } else {
      convert_by([](std::uint64_t each) { return bits_as<double>(each); });
    }
  }

  __device__ unsigned rows_of_own(const Label (&labels)[stream_rows]) const {
    unsigned rows = 0;
#pragma unroll
    for (int i = 0; i < stream_rows; ++i) rows |= labels[i] == label_ ? 1U << i : 0;
    return rows;
  }

  /// Adds the cells of other labels, and whatever the window cannot hold of any. The row is loaded
  /// again, from the cache, since registers cannot be indexed.
  __device__ void finish_row(int cell, bool is_wanted) {
    Label label[1];
    std::uint64_t bits[1];
    double value[1];
    load(pass_.labels, cell, is_wanted ? 1 : 0, label);
    load_values(cell, is_wanted ? 1 : 0, bits);
    convert(bits, value);
    sum_window run{window_.anchor};
    const double rest = run.add(value[0]);
    post(rest != 0, {rest, 0, label[0], 0});

    const int lane = lane_index();
    const bool is_other = is_wanted && label[0] != label_;
    const unsigned others = __ballot_sync(whole_warp, is_other);
    const unsigned starts =
        ~(__ballot_sync(whole_warp, label[0] == __shfl_up_sync(whole_warp, label[0], 1)) & others &
          others << 1);
    const int earlier = __clz(starts << (warp_size - 1 - lane));
#pragma unroll 1
    for (int apart = 1; __any_sync(whole_warp, apart <= earlier); apart *= 2) {
      const double upper = __shfl_up_sync(whole_warp, run.upper, apart);
      const double lower = __shfl_up_sync(whole_warp, run.lower, apart);
      if (apart <= earlier) run.upper += upper, run.lower += lower;
    }
    const bool ends_run = (~starts >> 1 >> lane & 1) == 0;
    deposit(is_other && ends_run, {run.upper, run.lower, label[0], earlier + 1});
  }

  /// Lanes that want the same entry of the cache take turns.
  __device__ void deposit(bool has_sum, const label_sum<Label>& sum) {
    const auto folded = static_cast<unsigned>(sum.label ^ std::uint64_t{sum.label} >> 32);
    const unsigned place = folded * 0x9e3779b9 >> (32 - cache_bits);
#pragma unroll 1
    while (__any_sync(whole_warp, has_sum)) {
      const unsigned rivals = __match_any_sync(whole_warp, has_sum ? place : ~0U);
      label_sum<Label> held{};
      bool evicts = false;
      if (has_sum && __ffs(rivals) - 1 == lane_index()) {
        held = memory_.cache[place];
        const bool joins = held.cells > 0 && held.label == sum.label;
        evicts = held.cells > 0 && !joins;
        memory_.cache[place] =
            joins ? label_sum<Label>{held.upper + sum.upper, held.lower + sum.lower, sum.label,
                                     held.cells + sum.cells}
                  : sum;
        has_sum = false;
      }
      __syncwarp();
      post(evicts, held);
    }
  }

  __device__ void post(bool has_sum, const label_sum<Label>& sum) {
    const unsigned lanes = __ballot_sync(whole_warp, has_sum);
    if (has_sum) memory_.outbox[waiting_ + __popc(lanes & ((1U << lane_index()) - 1))] = sum;
    waiting_ += __popc(lanes);
    if (waiting_ < warp_size) return;
    waiting_ -= warp_size;
    deliver(pass_, memory_.outbox + waiting_, warp_size);
  }

  /// Moves the lanes' own sums to the cache.
  __device__ void retire() {
    if (!__any_sync(whole_warp, cells_ > 0)) return;
    const label_sum<Label> sum{warp_reduce(window_.upper, add_values{}),
                               warp_reduce(window_.lower, add_values{}), label_,
                               warp_reduce(cells_, add_values{})};
    window_.upper = window_.lower = 0;
    cells_ = 0;
    deposit(lane_index() == 0, sum);
  }

  __device__ void empty_cache() {
    retire();
#pragma unroll 1
    for (int i = lane_index(); i < 1 << cache_bits; i += warp_size) {
      post(memory_.cache[i].cells > 0, memory_.cache[i]);
      memory_.cache[i].cells = 0;
    }
    __syncwarp();
  }

  const label_pass& pass_;
  stream_memory<Label>& memory_;
  index_t first_;  ///< the lane's first cell
  int left_;       ///< the cells from there on
  Label label_ = 0;
  int cells_ = 0;
  sum_window window_;
  int waiting_ = 0;  ///< in the outbox
};

/// A warp's stretch has no more cells than a window can take.
template <class Label>
__global__ void __launch_bounds__(stream_warps* warp_size, sizeof(Label) == 4 ? 6 : 4)
    stream_kernel(const __grid_constant__ label_pass pass, index_t begin, index_t end,
                  int stretch) {
  __shared__ stream_memory<Label> memory[stream_warps];
  const int warp = threadIdx.x / warp_size;
  const index_t first = begin + (index_t{blockIdx.x} * stream_warps + warp) * stretch;
  const auto count = static_cast<int>(clamp<index_t>(end - first, 0, stretch));
  stream_adder<Label> adder(pass, memory[warp], first, count);
  await_earlier_kernels();
  Label next[stream_rows];
  unsigned there = adder.load_labels(0, next);
  if (__any_sync(whole_warp, lane_index() == 0 && pass.table.has_overflowed())) return;
#pragma unroll 1
  for (int cell = 0; cell < count; cell += stream_batch) {
    Label labels[stream_rows];
#pragma unroll
    for (int i = 0; i < stream_rows; ++i) labels[i] = next[i];
    const unsigned wanted = adder.labelled(labels, there);
    std::uint64_t bits[stream_rows];
    adder.load_values(cell, wanted, bits);
    there = adder.load_labels(cell + stream_batch, next);
    adder.add_batch(cell, labels, wanted, bits);
  }
  adder.finish();
}

}  // namespace

void stream_pass_on_gpu(call_context& work, const label_pass& pass) {
  constexpr index_t wanted_warps = 8192;
  const index_t cells = pass.extent[2];
  const auto stretch = static_cast<int>(min<index_t>(
      round_up<index_t>(ceil_div(cells, wanted_warps), stream_batch), sum_window::most_values));
  const auto kernel =
      pass.labels.type.size <= 4 ? stream_kernel<std::uint32_t> : stream_kernel<std::uint64_t>;
  for (index_t begin = 0; begin < cells; begin += cells_between_carries) {
    if (begin > 0) carry_all(work, pass.table);
    const index_t end = min(begin + cells_between_carries, cells);
    launch(work.where(), kernel,
           launch_shape{.blocks = ceil_div<index_t>(end - begin, stream_warps * stretch),
                        .threads = stream_warps * warp_size,
                        .starts_early = true},
           pass, begin, end, stretch);
  }
}

}  // namespace gridwright::detail::labels
