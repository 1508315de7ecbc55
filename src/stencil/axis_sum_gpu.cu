// A sum of derivatives on an uneven grid, on the GPU: in one pass, edges and all.
//
// It has few taps, so threads read them straight from the array, through the L1 cache. A block
// first lists the offset and the weight of each tap at each position along each of its tile's axes,
// and an edge then costs what the middle does. The axes share one tap at the centre.
#include <cuda_pipeline.h>

#include <algorithm>
#include <climits>

#include "stencil/difference.hpp"
#include "stencil/tile_place.cuh"

namespace gridwright::detail::stencil {
namespace {

constexpr int most_taps = 40;

struct alignas(16) position_offsets {
  index_t input;
  index_t output;
  index_t at;
};

/// A tap at one position.
template <class Real>
struct alignas(16) listed_tap {
  enum class kind { absent, copied, changed };

  __device__ void set(index_t offset, kind what) { bits = offset * 4 + static_cast<int>(what); }

  /// In bytes, from the output's own place in the input.
  [[nodiscard]] __device__ index_t offset() const { return bits >> 2; }
  [[nodiscard]] __device__ kind what() const { return kind(static_cast<int>(bits) & 3); }

  index_t bits;
  Real weight;
};

/// A row of the list. Each of the grid's axes has one for its centre, and then one for each other
/// tap.
template <class Real>
struct tap_row {
  int first;       ///< its first entry
  unsigned field;  ///< picks a thread's place in it from `cell_sum::places_`, as a byte permutation
  /// Its weights by plane, if the tile's first axis is uneven and this tap has a part along it.
  const Real* by_plane;
};

template <class Real>
struct axis_sum {
  formula_table<Real> tables[3];  ///< a count of 0 if no derivative is taken along that axis
  int first_entry[3];
  int positions[3];
  int centre_entries;  ///< these hold each thread's own sum of the axes' weights at the centre
  // Places in shared memory, in bytes.
  int list;
  int changes;
  /// So many layers of tiles cover the planes whose formulas are central and read no ghosts. The
  /// later ones take the other planes singly.
  unsigned middle_layers;
  index_t begin, middle_begin, middle_end, end;
  int row_count;
  tap_row<Real> rows[most_taps];  ///< the centre's first
};

template <class Real>
struct sum_problem {
  linear_problem<Real> problem;
  tile_plan plan;
  axis_sum<Real> sum;
};

/// The plane of a group's first output in a layer of tiles.
template <class Real>
__device__ __forceinline__ index_t first_plane(const sum_problem<Real>& params, unsigned layer,
                                               int group) {
  const auto& [problem, plan, sum] = params;
  if (layer < sum.middle_layers) return first_output(plan.axes[0], layer * plan.batches) + group;
  index_t plane =
      sum.begin + index_t{layer - sum.middle_layers} * plan.outputs.groups.value + group;
  if (plane >= sum.middle_begin) plane += sum.middle_end - sum.middle_begin;
  return min(plane, sum.end - 1);
}

template <class Real>
__device__ __forceinline__ void list_positions(const sum_problem<Real>& params) {
  const auto& [problem, plan, sum] = params;
#pragma unroll 1
  for (int entry = threadIdx.x; entry < plan.positions; entry += blockDim.x) {
    const auto [slot, axis, own, along] = table_position(plan, entry);
    const index_t at =
        slot == 0 ? first_plane(params, along, own) : first_output(axis, along) + own;
    position_offsets offsets{at * axis.input_stride, at * axis.output_stride, at};
    if (slot == 0) add_grid(problem, plan, offsets.input, offsets.output);
    shared_memory<position_offsets>()[entry] = offsets;
  }
}

template <class Real>
__device__ __forceinline__ void list_taps(const sum_problem<Real>& params) {
  using kind = typename listed_tap<Real>::kind;
  const auto& [problem, plan, sum] = params;
#pragma unroll 1
  for (int entry = threadIdx.x; entry < plan.positions; entry += blockDim.x) {
    const auto [slot, axis, own, along] = table_position(plan, entry);
    const index_t at = shared_memory<position_offsets>()[entry].at;
    const int k = axis.grid;
    if (k < 0) continue;
    const formula_table<Real>& table = sum.tables[k];
    const formula<Real> reads = table.at(at);
    const auto centre = static_cast<int>(at - reads.first);
    const bool has_ghosts = reads.first < 0 || reads.first + reads.count > table.size;
    const Real* weights = reads.weights;
    listed_tap<Real>* const first =
        in_shared_memory<listed_tap<Real>>(sum.list) + sum.first_entry[k] + own;
    index_t offset = -centre * axis.input_stride;
#pragma unroll 1
    for (int tap = 0; tap < table.edge_count; ++tap, offset += axis.input_stride) {
      listed_tap<Real>& listed = first[(tap == centre  ? 0
                                        : tap < centre ? tap + 1
                                                       : tap) *
                                       sum.positions[k]];
      if (tap >= reads.count) {
        listed.bits = 0;
        continue;
      }
      __pipeline_memcpy_async(&listed.weight, weights, sizeof(Real));
      weights += table.rows;
      listed.set(offset, kind::copied);
      if (!has_ghosts) continue;
      const ghost<Real> source = problem.rule[k].resolve_near(reads.first + tap);
      listed.set((source.source - at) * axis.input_stride,
                 source.is_copy() ? kind::copied : kind::changed);
      if (source.is_copy()) continue;
      const auto place = &listed - in_shared_memory<listed_tap<Real>>(sum.list);
      in_shared_memory<ghost_change<Real>>(sum.changes)[place] = {source.scale, source.offset};
    }
  }
  __pipeline_commit();
}

/// A thread's cell of the cross-section.
template <class Real>
class cell_sum {
 public:
  __device__ __forceinline__ cell_sum(const sum_problem<Real>& params, const own_share& own)
      : problem_(params.problem),
        plan_(params.plan),
        sum_(params.sum),
        input_(static_cast<const char*>(problem_.input)),
        output_(static_cast<char*>(problem_.output)) {
    unsigned cell = own.first_cell;
    std::uint64_t places = std::uint64_t{threadIdx.x} << 48;
#pragma unroll
    for (int slot = tile_axes - 1; slot >= 0; --slot) {
      if (slot > 0 && slot < plan_.first_used) continue;
      const tile_axis& axis = plan_.axes[slot];
      const unsigned at = slot == 0   ? (own.is_empty() ? 0 : own.group)
                          : slot == 1 ? cell
                                      : axis.extent.split(cell);
      const position_offsets offsets = shared_memory<position_offsets>()[axis.first_position + at];
      input_ += offsets.input, output_ += offsets.output;
      if (axis.grid >= 0) places |= std::uint64_t{at} << 16 * axis.grid;
    }
    places_ = places;
  }

  /// Adds up the weights at the centre, once the taps are listed.
  __device__ __forceinline__ void list_centre() {
    Real centres[3];
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      const int place = sum_.first_entry[k] + static_cast<int>(places_ >> 16 * k & 0xffff);
      centres[k] = sum_.tables[k].count == 0 ? 0 : list()[place].weight;
    }
    listed_tap<Real>& centre = list()[sum_.centre_entries + threadIdx.x];
    centre.set(0, listed_tap<Real>::kind::copied);
    centre.weight = centres[0] + centres[1] + centres[2];
    // Added to the first axis's weight in turn, these give the same sum.
    const int k = plan_.axes[0].grid;
    others_[0] = k == 0 ? centres[1] : k == 1 ? centres[0] : centres[0] + centres[1];
    others_[1] = k == 2 ? 0 : centres[2];
  }

  /// Moves on by so many planes.
  __device__ __forceinline__ void advance(int planes) {
    input_ += planes * plan_.axes[0].input_stride;
    output_ += planes * plan_.axes[0].output_stride;
  }

  /// The lanes that share a sector of memory each take other planes.
  __device__ __forceinline__ void prefetch() const {
    constexpr int sharing = 32 / sizeof(Real);
#pragma unroll
    for (int p = 0; p < cell_planes<Real>; p += sharing) {
      prefetch_to_l2(input_ + (p + threadIdx.x % sharing) * plan_.staged.pitch);
    }
  }

  /// Writes the results in so many planes, one pitch apart. With `Varies`, some weights go by
  /// plane.
  template <int Planes, bool Varies = false>
  __device__ __forceinline__ void add_up(index_t plane) const {
    using kind = typename listed_tap<Real>::kind;
    Real sums[Planes] = {};
#pragma unroll 1
    for (int number = 0; number < sum_.row_count; ++number) {
      const tap_row<Real>& row = sum_.rows[number];
      const int place = row.first + (__byte_perm(places_, places_ >> 32, row.field) & 0xffff);
      const listed_tap<Real> tap = list()[place];
      if (tap.what() == kind::absent) continue;
      Real values[Planes];
      with_likely<Real>(problem_.input_type, [&](auto stored) {
        const char* from = input_ + tap.offset();
#pragma unroll
        for (Real& value : values) {
          value = widened<Real>(next_element<decltype(stored)>(from, plan_.staged.pitch));
        }
      });
      if (tap.what() == kind::changed) {
        const auto [scale, offset] = in_shared_memory<ghost_change<Real>>(sum_.changes)[place];
#pragma unroll
        for (Real& value : values) value = fma(scale, scale == 0 ? 0 : value, offset);
      }
      const auto add = [&](const auto& weight_of) {
#pragma unroll
        for (int p = 0; p < Planes; ++p) sums[p] = fma(weight_of(p), values[p], sums[p]);
      };
      if (!Varies || row.by_plane == nullptr) {
        add([&](int) { return tap.weight; });
        continue;
      }
      const Real* weights = row.by_plane + plane;
      const char* next = reinterpret_cast<const char*>(weights);
      const index_t pitch = plan_.staged.groups.value * sizeof(Real);
      if (number == 0) {
        add([&](int) { return next_element<Real>(next, pitch) + others_[0] + others_[1]; });
      } else if (pitch == sizeof(Real)) {
        add([&](int p) { return weights[p]; });
      } else {
        add([&](int) { return next_element<Real>(next, pitch); });
      }
    }
    with_likely<Real>(problem_.output_type, [&](auto stored) {
      using Stored = decltype(stored);
      char* to = output_;
#pragma unroll
      for (const Real each : sums)
        next_element<Stored>(to, plan_.outputs.pitch) = narrowed<Stored>(each);
    });
  }

 private:
  [[nodiscard]] __device__ __forceinline__ listed_tap<Real>* list() const {
    return in_shared_memory<listed_tap<Real>>(sum_.list);
  }

  const linear_problem<Real>& problem_;
  const tile_plan& plan_;
  const axis_sum<Real>& sum_;
  const char* input_;
  char* output_;
  /// 16 bits each: its positions in the tile along the grid's axes, and its thread's number.
  std::uint64_t places_;
  Real others_[2];
};

template <class Real, bool Varies>
__global__ void __launch_bounds__(256, 4)
    axis_sum_kernel(const __grid_constant__ sum_problem<Real> params) {
  const auto& [problem, plan, sum] = params;
  list_positions(params);
  __syncthreads();
  const own_share own(plan.outputs);
  cell_sum<Real> cell(params, own);
  const tile_axis& axis = plan.axes[0];
  const unsigned layer = table_position(plan, 0).along;
  if (layer < sum.middle_layers) cell.prefetch();
  list_taps(params);
  __pipeline_wait_prior(0);
  __syncthreads();
  await_earlier_kernels();
  if (own.is_empty()) return;
  cell.list_centre();
  if (layer >= sum.middle_layers) return cell.template add_up<1>(0);
  index_t first = first_output(axis, layer * plan.batches);
#pragma unroll 1
  for (int left = plan.batches - 1;; --left) {
    const int on = left == 0 ? 0 : min<index_t>(axis.extent.value, axis.last_begin - first);
    cell.template add_up<cell_planes<Real>, Varies>(first + own.group);
    if (on == 0) return;
    cell.advance(on);
    first += on;
  }
}

/// Cuts the tile's first axis into its middle and the rest.
template <class Real>
void cut_planes(axis_sum<Real>& sum, tile_plan& plan) {
  tile_axis& axis = plan.axes[0];
  sum.middle_begin = sum.begin = axis.begin;
  sum.middle_end = sum.end = axis.last_begin + axis.extent.value;
  if (axis.grid >= 0) {
    const formula_table<Real>& table = sum.tables[axis.grid];
    sum.middle_begin = std::max<index_t>(sum.begin, table.below);
    sum.middle_end = std::min(sum.end, table.size - (table.count - 1 - table.below));
  }
  if (sum.middle_end - sum.middle_begin < axis.extent.value) {
    sum.middle_begin = sum.middle_end = sum.end;
  }
  const index_t middle = sum.middle_end - sum.middle_begin;
  const index_t layers = ceil_div(middle, index_t{axis.extent.value} * plan.batches);
  const index_t others = ceil_div<index_t>(sum.end - sum.begin - middle, plan.outputs.groups.value);
  sum.middle_layers = static_cast<unsigned>(layers);
  axis.begin = sum.middle_begin;
  axis.last_begin = sum.middle_end - axis.extent.value;
  axis.tiles = divisor(static_cast<unsigned>(std::min<index_t>(layers + others, INT_MAX)));
  plan.number_tiles();
}

/// Places the rows of the list, and puts them in the order of their addition.
template <class Real>
void order_rows(axis_sum<Real>& sum, const tile_plan& plan) {
  int entries = 0;
  for (int slot = 0; slot < tile_axes; ++slot) {
    const int k = plan.axes[slot].grid;
    if (k < 0) continue;
    sum.positions[k] = slot == 0 ? plan.outputs.groups.value : plan.axes[slot].extent.value;
    sum.first_entry[k] = entries;
    entries += sum.positions[k] * sum.tables[k].edge_count;
  }
  sum.centre_entries = entries;
  sum.list = plan.positions * int{sizeof(position_offsets)};
  sum.changes = sum.list + (entries + plan.threads) * int{sizeof(listed_tap<Real>)};

  const auto add = [&](int first, int field, int k, int tap) {
    const bool varies = k >= 0 && k == plan.axes[0].grid && sum.tables[k].uneven;
    sum.rows[sum.row_count++] = {
        first, 0x10U + 0x22U * field,
        varies ? sum.tables[k].weights + tap * sum.tables[k].rows : nullptr};
  };
  const int first = plan.axes[0].grid;
  add(sum.centre_entries, 3, first, first < 0 ? 0 : sum.tables[first].below);
  for (int k = 0; k < 3; ++k) {
    const formula_table<Real>& table = sum.tables[k];
    for (int row = 1; row < table.edge_count; ++row) {
      add(sum.first_entry[k] + row * sum.positions[k], k, k, row <= table.below ? row - 1 : row);
    }
  }
}

}  // namespace

template <class Real>
stencil_runner<Real> axis_sum_on_gpu(const difference_terms<Real>& terms) {
  axis_sum<Real> sum{};
  constexpr int entry_bytes = sizeof(listed_tap<Real>);
  tile_needs needs{.own_bytes_per_thread = entry_bytes, .work = 3};
  int taps = 0;
  for (const difference_term<Real>& term : std::span(terms.terms, terms.count)) {
    for (int k = 0; k < 3; ++k) {
      const formula_table<Real>& table = term.along[k];
      if (table.count == 1) continue;
      sum.tables[k] = table;
      taps += table.edge_count;
      needs.halo[k] = table.count - 1;
      needs.work += 4 * table.count;
    }
  }
  if (taps > most_taps) return {};
  return [sum, needs](const stencil_problem<Real>& problem) {
    const linear_problem<Real> linear = in_memory_order(problem);
    tile_needs own = needs;
    for (int k = 0; k < 3; ++k) {
      own.own_bytes_per_position[k] =
          sum.tables[k].edge_count *
          (entry_bytes + (linear.only_copies ? 0 : int{sizeof(ghost_change<Real>)}));
    }
    sum_problem<Real> params{linear, plan_tiles(linear, own), sum};
    cut_planes(params.sum, params.plan);
    order_rows(params.sum, params.plan);
    const bool varies = params.sum.rows[0].by_plane != nullptr;
    launch(problem.where, varies ? axis_sum_kernel<Real, true> : axis_sum_kernel<Real, false>,
           launch_shape{.blocks = params.plan.tile_count(),
                        .threads = params.plan.threads,
                        .shared_bytes = static_cast<std::size_t>(params.plan.shared_bytes),
                        .starts_early = true},
           params);
  };
}

template stencil_runner<float> axis_sum_on_gpu(const difference_terms<float>&);
template stencil_runner<double> axis_sum_on_gpu(const difference_terms<double>&);

}  // namespace gridwright::detail::stencil
