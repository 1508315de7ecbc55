// Differences whose weights change from place to place, on the GPU.
//
// A sum of derivatives, each along one axis, takes one pass, edges and all. It has few taps, so its
// threads read them straight from the array, through the L1 cache. It adds them in the order of
// `central_taps`, so in the middle of an even grid it gives the bits of a correlation. A product of
// derivatives is a correlation in the middle, and is summed term by term at the edges.
#include <algorithm>
#include <climits>

#include "stencil/difference.hpp"
#include "stencil/tile_place.cuh"

namespace gridwright::detail::stencil {
namespace {

constexpr int difference_threads = 256;

template <class Real>
__global__ void __launch_bounds__(difference_threads)
    terms_kernel(const __grid_constant__ linear_problem<Real> problem,
                 const __grid_constant__ difference_terms<Real> tables, index_t count) {
  const index_t number = index_t{blockIdx.x} * difference_threads + threadIdx.x;
  if (number >= count) return;
  const linear_cell cell =
      count >> 32 == 0 ? problem.cell(static_cast<unsigned>(number)) : problem.cell(number);
  store_stored(problem.output, problem.output_type, cell.output, tables.at(problem, cell));
}

/// One tap of a sum of derivatives, as it is away from the edges. Near them, a thread takes the tap
/// of the same number from its own formula. The even axes share one tap at the centre, and the
/// numbers along them leave that out.
template <class Real>
struct sum_tap {
  static constexpr int centre = 3;

  index_t offset;       ///< in bytes
  const Real* weights;  ///< on an uneven axis, by position
  Real weight;
  std::int8_t grid;  ///< or `centre`
  std::int8_t number;
  std::int8_t edges;  ///< the axes near whose ends it differs, as a bit for each
  bool is_central;    ///< or else only one-sided formulas have it
};

template <class Real>
struct axis_sum {
  static constexpr int most_taps = 40;

  struct axis {
    formula_table<Real> table;  ///< a count of 0 if no derivative is taken along it
    index_t stride;             ///< in bytes
  };

  axis along[3];
  /// By the tile's axes: the positions whose formulas are central and read no ghosts.
  index_t central_begin[tile_axes];
  index_t central_count[tile_axes];
  /// So many layers of tiles cover the central planes. The later ones take the others singly.
  unsigned middle_layers;
  index_t begin, middle_begin, middle_end, end;
  int tap_count;
  sum_tap<Real> taps[most_taps];
};

/// A thread's position along one of the grid's axes. It is seldom read, so it takes no register.
__device__ __forceinline__ index_t& own_position(int grid) {
  return shared_memory<index_t>()[grid * blockDim.x + threadIdx.x];
}

/// A tap of a thread near an edge. Gives false if its formula has none of that number.
template <class Real>
__device__ __forceinline__ bool take_own(const linear_problem<Real>& problem,
                                         const axis_sum<Real>& sum, const sum_tap<Real>& tap,
                                         Real& weight, ghost<Real>& source) {
  if (tap.grid == tap.centre) {
    weight = 0;
#pragma unroll 1
    for (int k = 0; k < 3; ++k) {
      if ((tap.edges >> k & 1) == 0) continue;
      const formula_table<Real>& table = sum.along[k].table;
      const formula<Real> reads = table.at(own_position(k));
      weight += reads.weights[(own_position(k) - reads.first) * table.rows];
    }
    return true;
  }
  const auto& [table, stride] = sum.along[tap.grid];
  const index_t own = own_position(tap.grid);
  const formula<Real> reads = table.at(own);
  const int k = tap.number + int{!table.uneven && reads.first + tap.number >= own};
  if (k >= reads.count) return false;
  weight = reads.weights[k * table.rows];
  source.source = reads.first + k;
  if (source.source < 0 || source.source >= table.size) {
    source = problem.rule[tap.grid].resolve_near(source.source);
  }
  source.source = (source.source - own) * stride;
  return true;
}

/// One cell's results in so many planes, one pitch apart. `edges` has a bit for each axis on which
/// the cell is near an end.
template <int Planes, class Real>
__device__ __forceinline__ void add_taps(const linear_problem<Real>& problem, const tile_plan& plan,
                                         const axis_sum<Real>& sum, int edges, const char* input,
                                         char* output) {
  Real sums[Planes] = {};
#pragma unroll 1
  for (int number = 0; number < sum.tap_count; ++number) {
    const sum_tap<Real>& tap = sum.taps[number];
    Real weight = tap.weight;
    ghost<Real> source{tap.offset, 1, 0};
    bool is_wanted = tap.is_central, changes = false;
    const Real* weights = tap.weights;
    if ((edges & tap.edges) != 0) {
      is_wanted = take_own(problem, sum, tap, weight, source) && (weight != 0 || weights != nullptr);
      changes = !source.is_copy();
    } else if (weights != nullptr && is_wanted) {
      weights += own_position(tap.grid);
      weight = *weights;
    }
    if (!is_wanted) continue;
    Real values[Planes];
    with_likely<Real>(problem.input_type, [&](auto stored) {
      const char* from = input + source.source;
#pragma unroll
      for (Real& value : values) {
        value = widened<Real>(next_element<decltype(stored)>(from, plan.staged.pitch));
      }
    });
    if (changes) {
#pragma unroll
      for (Real& value : values) value = source.scale == 0 ? source.offset : fma(source.scale, value, source.offset);
    }
    const bool varies = tap.weights != nullptr && tap.grid == plan.axes[0].grid;
    if (Planes > 1 && varies && plan.staged.groups.value == 1) {
#pragma unroll
      for (int p = 0; p < Planes; ++p) sums[p] = fma(weights[p], values[p], sums[p]);
    } else if (Planes > 1 && varies) {
#pragma unroll
      for (int p = 0; p < Planes; ++p) {
        sums[p] = fma(*weights, values[p], sums[p]);
        weights = walk(weights, plan.staged.groups.value * sizeof(Real));
      }
    } else {
#pragma unroll
      for (int p = 0; p < Planes; ++p) sums[p] = fma(weight, values[p], sums[p]);
    }
  }
  with_likely<Real>(problem.output_type, [&](auto stored) {
    using Stored = decltype(stored);
#pragma unroll
    for (const Real each : sums) {
      next_element<Stored>(output, plan.outputs.pitch) = narrowed<Stored>(each);
    }
  });
}

#ifndef DREGS
#define DREGS 64
#endif
template <class Real>
__global__ void __launch_bounds__(256, 1024 * 64 / DREGS / 256)
    axis_sum_kernel(const __grid_constant__ linear_problem<Real> problem,
                    const __grid_constant__ tile_plan plan,
                    const __grid_constant__ axis_sum<Real> sum) {
  const own_share own(plan.outputs);
  unsigned block = blockIdx.x, cell = own.first_cell;
  index_t input = 0, output = 0;
  int edges = 0;
  bool in_middle = true, exists = !own.is_empty();
#pragma unroll
  for (int slot = tile_axes - 1; slot >= 0; --slot) {
    if (slot > 0 && slot < plan.first_used) continue;
    const tile_axis& axis = plan.axes[slot];
    const unsigned tile = axis.tiles.split(block);
    index_t at = first_output(axis, tile) +
                 (slot == 0   ? own.group
                  : slot == 1 ? cell
                              : axis.extent.split(cell));
    if (slot == 0 && tile >= sum.middle_layers) {
      at = sum.begin + index_t{tile - sum.middle_layers} * plan.outputs.groups.value + own.group;
      if (at >= sum.middle_begin) at += sum.middle_end - sum.middle_begin;
      in_middle = false;
      exists = exists && at < sum.end;
    }
    input += at * axis.input_stride;
    output += at * axis.output_stride;
    if (axis.grid < 0) continue;
    own_position(axis.grid) = at;
    if (static_cast<std::uint64_t>(at - sum.central_begin[slot]) >=
        static_cast<std::uint64_t>(sum.central_count[slot])) {
      edges |= 1 << axis.grid;
    }
  }
  add_grid(problem, plan, block, input, output);
  await_earlier_kernels();
  if (!exists) return;
  const char* from = static_cast<const char*>(problem.input) + input;
  char* to = static_cast<char*>(problem.output) + output;
  if (in_middle) return add_taps<cell_planes<Real>>(problem, plan, sum, edges, from, to);
  add_taps<1>(problem, plan, sum, edges, from, to);
}

/// Gives the taps their offsets, and cuts the tile's first axis into its middle and the rest.
template <class Real>
void fit_together(axis_sum<Real>& sum, tile_plan& plan) {
  tile_axis& first = plan.axes[0];
  sum.middle_begin = sum.begin = first.begin;
  sum.middle_end = sum.end = first.last_begin + first.extent.value;
  for (int slot = 0; slot < tile_axes; ++slot) {
    const tile_axis& axis = plan.axes[slot];
    if (axis.grid < 0) continue;
    auto& [table, stride] = sum.along[axis.grid];
    stride = axis.input_stride;
    sum.central_begin[slot] = table.below;
    sum.central_count[slot] = std::max<index_t>(table.size - (table.count - 1), 0);
    if (slot > 0) continue;
    sum.middle_begin = std::max<index_t>(sum.begin, table.below);
    sum.middle_end = std::min(sum.end, table.below + sum.central_count[slot]);
  }
  for (sum_tap<Real>& tap : std::span(sum.taps, sum.tap_count)) {
    if (tap.grid != tap.centre) tap.offset *= sum.along[tap.grid].stride;
  }
  if (sum.middle_end - sum.middle_begin < first.extent.value) {
    sum.middle_begin = sum.middle_end = sum.end;
  }
  const index_t middle = sum.middle_end - sum.middle_begin;
  const index_t layers = ceil_div<index_t>(middle, first.extent.value);
  const index_t others = ceil_div<index_t>(sum.end - sum.begin - middle, plan.outputs.groups.value);
  sum.middle_layers = static_cast<unsigned>(layers);
  first.begin = sum.middle_begin;
  first.last_begin = sum.middle_end - first.extent.value;
  first.tiles = divisor(static_cast<unsigned>(std::min<index_t>(layers + others, INT_MAX)));
  plan.number_blocks();
}

/// The taps in the order of their addition, with their offsets in cells.
template <class Real>
axis_sum<Real> list_taps(const difference_operator<Real>& formulas) {
  axis_sum<Real> sum{};
  for (const auto& term : std::span(formulas.tables.terms, formulas.tables.count)) {
    for (int k = 0; k < 3; ++k) {
      if (term.along[k].count > 1) sum.along[k].table = term.along[k];
    }
  }
  const auto add = [&](int k, int first, int end) {
    const formula_table<Real>& table = sum.along[k].table;
    for (int number = first; number < end; ++number) {
      const int at = number + int{!table.uneven && number >= table.below};
      const Real weight = table.uneven || at >= table.count ? 0 : formulas.even_weights[k][at];
      sum.taps[sum.tap_count++] = {at - table.below,
                                   table.uneven ? table.weights + at * table.rows : nullptr,
                                   weight,
                                   static_cast<std::int8_t>(k),
                                   static_cast<std::int8_t>(number),
                                   static_cast<std::int8_t>(1 << k),
                                   table.uneven || weight != 0};
    }
  };
  sum_tap<Real> centre{.grid = sum_tap<Real>::centre};
  for (int k = 0; k < 3; ++k) {
    const formula_table<Real>& table = sum.along[k].table;
    add(k, 0, table.uneven ? table.count : table.below);
    if (table.count == 0 || table.uneven) continue;
    centre.edges |= 1 << k;
    centre.weight += formulas.even_weights[k][table.below];
  }
  centre.is_central = centre.weight != 0;
  if (centre.edges != 0) sum.taps[sum.tap_count++] = centre;
  for (int k = 2; k >= 0; --k) {
    const formula_table<Real>& table = sum.along[k].table;
    if (!table.uneven) add(k, table.below, table.edge_count - 1);
  }
  return sum;
}

template <class Real>
stencil_runner<Real> axis_sum_on_gpu(const difference_operator<Real>& formulas) {
  const axis_sum<Real> sum = list_taps(formulas);
  tile_needs needs{.work = 3 + 4.0 * sum.tap_count};
  for (int k = 0; k < 3; ++k) needs.halo[k] = std::max(sum.along[k].table.count - 1, 0);
  return [sum, needs](const stencil_problem<Real>& problem) {
    const linear_problem<Real> linear = in_memory_order(problem);
    tile_plan plan = plan_tiles(linear, needs);
    axis_sum<Real> fitted = sum;
    fit_together(fitted, plan);
    launch(problem.where, axis_sum_kernel<Real>,
           launch_shape{.blocks = plan.blocks(),
                        .threads = plan.threads,
                        .shared_bytes = 3 * sizeof(index_t) * plan.threads,
                        .starts_early = true},
           linear, plan, fitted);
  };
}

template <class Real>
bool has_few_taps(const difference_terms<Real>& tables) {
  int taps = 0;
  for (const difference_term<Real>& term : std::span(tables.terms, tables.count)) {
    for (const formula_table<Real>& table : term.along) taps += table.count > 1 ? table.edge_count : 0;
  }
  return taps <= axis_sum<Real>::most_taps;
}

}  // namespace

template <class Real>
stencil_runner<Real> difference_on_gpu(const stencil_problem<Real>& like,
                                       const difference_operator<Real>& formulas) {
  if (formulas.edges.empty()) return taps_runner(like, formulas.central);
  if (formulas.is_axis_sum && has_few_taps(formulas.tables)) return axis_sum_on_gpu(formulas);
  stencil_problem<Real> middle = like;
  middle.region = formulas.middle;
  return
      [formulas, correlate = taps_runner(middle, formulas.central)](stencil_problem<Real> problem) {
        problem.region = formulas.middle;
        correlate(problem);
        for (const box& edge : formulas.edges) {
          problem.region = edge;
          const linear_problem<Real> linear = in_memory_order(problem);
          launch(problem.where, terms_kernel<Real>,
                 {ceil_div<index_t>(linear.size(), difference_threads), difference_threads}, linear,
                 formulas.tables, linear.size());
        }
      };
}

template stencil_runner<float> difference_on_gpu(const stencil_problem<float>&,
                                                 const difference_operator<float>&);
template stencil_runner<double> difference_on_gpu(const stencil_problem<double>&,
                                                  const difference_operator<double>&);

}  // namespace gridwright::detail::stencil
