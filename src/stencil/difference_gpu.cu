// Differences whose weights change from place to place, on the GPU.
//
// A sum of derivatives, each along one axis, takes one pass through staged tiles, edges and all. It
// adds its taps in the order of `central_taps`, so in the middle of an even grid it gives the bits
// of a correlation. A product of derivatives is a correlation in the middle, and is summed term by
// term at the edges.
#include <algorithm>
#include <memory>

#include "stencil/difference.hpp"
#include "stencil/tile_walk.cuh"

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

/// A sum of derivatives. Each axis has its table, its slot in the tile, and a place in shared
/// memory for the weights that the tile needs.
template <class Real>
struct axis_sum {
  struct axis {
    formula_table<Real> table;
    int slot;  ///< -1 if no derivative is taken along it
    int step;
    int rows;
    int weights;
  };

  axis along[3];
  box_corner corner;
  int centre;  ///< the place of a tile's first output in its box
};

/// One position's formula along one axis, in shared memory.
template <class Real>
struct staged_formula {
  const Real* weights;  ///< that of the position itself
  int below;
  int above;
};

/// A tile's view of one axis's table.
template <class Real>
class staged_table {
 public:
  __device__ __forceinline__ staged_table(const typename axis_sum<Real>::axis& axis, index_t origin)
      : axis_(axis),
        from_low_(static_cast<int>(min<index_t>(origin, 1 << 20))),
        from_high_(static_cast<int>(min<index_t>(axis.table.size - 1 - origin, 1 << 20))) {}

  [[nodiscard]] __device__ __forceinline__ bool is_central(int first, int last) const {
    return from_low_ + first >= axis_.table.low && from_high_ - last >= axis_.table.high;
  }

  [[nodiscard]] __device__ __forceinline__ staged_formula<Real> at(int i) const {
    const formula_table<Real>& table = axis_.table;
    int row = table.low, below = table.below, count = table.count;
    if (from_low_ + i < table.low) {
      row = below = from_low_ + i, count = table.edge_count;
    } else if (from_high_ - i < table.high) {
      row = table.low + table.high - (from_high_ - i), count = table.edge_count;
      below = count - 1 - (from_high_ - i);
    }
    return {in_shared_memory<Real>(axis_.weights) + (table.uneven ? i : row) + below * axis_.rows,
            below, count - 1 - below};
  }

 private:
  const typename axis_sum<Real>::axis& axis_;
  int from_low_;
  int from_high_;
};

template <class Real>
__device__ __forceinline__ void stage_weights(const typename axis_sum<Real>::axis& axis,
                                              index_t origin) {
  const formula_table<Real>& table = axis.table;
  const Real* from = table.weights + (table.uneven ? origin : 0);
  for (int i = threadIdx.x; i < axis.rows * table.edge_count; i += tile_threads) {
    const int k = i / axis.rows;
    __pipeline_memcpy_async(in_shared_memory<Real>(axis.weights) + i,
                            from + k * table.rows + (i - k * axis.rows), sizeof(Real));
  }
}

/// The sums at so many planes, `apart` in the box, whose formulas have the same offsets. Along the
/// walk axis of an uneven grid, their weights lie `groups` apart.
template <int Planes, class Real>
__device__ __forceinline__ void add_axes(const axis_sum<Real>& sum,
                                         const staged_formula<Real> (&formulas)[3],
                                         const Real* centre, int apart, int groups,
                                         Real (&sums)[Planes]) {
  const auto varies = [&](int k) {
    return Planes > 1 && sum.along[k].slot == 0 && sum.along[k].table.uneven;
  };
  const auto add_taps = [&](int k, int first, int last) {
    const Real* weight = formulas[k].weights + first * sum.along[k].rows;
    const Real* from = centre + first * sum.along[k].step;
    if (varies(k)) {
#pragma unroll 1
      for (; first <= last; ++first, weight += sum.along[k].rows, from += sum.along[k].step) {
#pragma unroll
        for (int p = 0; p < Planes; ++p)
          sums[p] = fma(weight[p * groups], from[p * apart], sums[p]);
      }
      return;
    }
#pragma unroll 1
    for (; first <= last; ++first, weight += sum.along[k].rows, from += sum.along[k].step) {
#pragma unroll
      for (int p = 0; p < Planes; ++p) sums[p] = fma(*weight, from[p * apart], sums[p]);
    }
  };
#pragma unroll
  for (int k = 0; k < 3; ++k) {
    if (sum.along[k].slot >= 0) add_taps(k, -formulas[k].below, -1);
  }
  Real shared = 0;
#pragma unroll
  for (int k = 0; k < 3; ++k) {
    if (sum.along[k].slot < 0) continue;
    // An uneven grid's sum need not match a correlation, but must not depend on the walk axis.
    if (!sum.along[k].table.uneven) shared += *formulas[k].weights;
  }
  if (shared != 0) {
#pragma unroll
    for (int p = 0; p < Planes; ++p) sums[p] = fma(shared, centre[p * apart], sums[p]);
  }
#pragma unroll
  for (int k = 2; k >= 0; --k) {
    if (sum.along[k].slot >= 0) add_taps(k, sum.along[k].table.uneven ? 0 : 1, formulas[k].above);
  }
}

template <class Real>
__global__ void __launch_bounds__(tile_threads, 4)
    axis_sum_kernel(const __grid_constant__ tiled_problem<Real> params,
                    const __grid_constant__ axis_sum<Real> sum) {
  const tile_plan& plan = params.plan;
  const tile_axis& walked = plan.axes[0];
  const tile_walk<Real> tiles(params);
  __syncthreads();
  tiles.list_targets(false);
  tiles.list_sources(sum.corner);
  await_earlier_kernels();
  const int steps = tiles.steps();
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    const auto origin_of = [&](int slot) {
      return slot == 0 ? tiles.start_of(step) : tiles.header().origin[slot];
    };
    __syncthreads();
#pragma unroll 1
    for (const auto& axis : sum.along) {
      if (axis.slot >= 0 && (step == 0 || (axis.slot == 0 && axis.table.uneven)))
        stage_weights<Real>(axis, origin_of(axis.slot));
    }
    tiles.stage(sum.corner, step, step > 0);
    const auto table_of = [&](int k) {
      return staged_table<Real>(sum.along[k], origin_of(max(sum.along[k].slot, 0)));
    };
    const staged_table<Real> tables[3] = {table_of(0), table_of(1), table_of(2)};
    __pipeline_wait_prior(0);
    __syncthreads();

    const int groups = plan.outputs.groups;
    const own_share own(plan.outputs);
    const int group = own.group;
    const int count = own.planes_of(walked.extent);
    const index_t stride = walked.output_stride * groups * params.problem.output_type.size;
    char* const output = tiles.output_plane(step, group);
    own.for_each_cell([&](int cell) {
      const cell_entry entry = tiles.targets()[cell];
      const int place = entry.place();
      char* const first_output = walk(output, entry.offset());
      int positions[3] = {};
      tiles.for_output_axes(cell, [&](int slot, int at) {
#pragma unroll
        for (int k = 0; k < 3; ++k) positions[k] = sum.along[k].slot == slot ? at : positions[k];
      });
#pragma unroll 1
      for (int done = 0; done < count;) {
        // The last batch overlaps the one before it.
        const int first = max(min(done, count - plane_batch), 0);
        const int plane = group + first * groups;
        bool is_regular = count >= plane_batch;
#pragma unroll
        for (int k = 0; k < 3; ++k) {
          if (sum.along[k].slot == 0)
            is_regular =
                is_regular && tables[k].is_central(plane, plane + (plane_batch - 1) * groups);
        }
        staged_formula<Real> formulas[3] = {};
        const int own_plane = is_regular ? plane : group + done * groups;
#pragma unroll
        for (int k = 0; k < 3; ++k) {
          if (sum.along[k].slot >= 0)
            formulas[k] = tables[k].at(sum.along[k].slot == 0 ? own_plane : positions[k]);
        }
        const Real* centre =
            in_shared_memory<Real>(plan.box) + sum.centre + place + own_plane * walked.step;
        if (!is_regular) {
          Real alone[1] = {};
          add_axes(sum, formulas, centre, 0, 0, alone);
          store_stored(first_output + done++ * stride, params.problem.output_type, 0, alone[0]);
          continue;
        }
        Real sums[plane_batch] = {};
        add_axes(sum, formulas, centre, groups * walked.step, groups, sums);
        const auto store = [&](auto stored) {
          char* to = first_output + first * stride;
#pragma unroll
          for (int p = 0; p < plane_batch; ++p, to = walk(to, stride))
            *reinterpret_cast<decltype(stored)*>(to) = narrowed<decltype(stored)>(sums[p]);
        };
        is_real<Real>(params.problem.output_type) ? store(Real{})
                                                  : with_stored(params.problem.output_type, store);
        done = first + plane_batch;
      }
    });
  }
}

template <class Real>
stencil_runner<Real> axis_sum_on_gpu(const difference_terms<Real>& tables) {
  axis_sum<Real> sum{};
  tile_needs needs{.work = 14};
  for (int k = 0; k < 3; ++k) {
    sum.along[k].slot = -1;
    for (const difference_term<Real>& term : std::span(tables.terms, tables.count)) {
      const formula_table<Real>& table = term.along[k];
      if (table.count == 1) continue;
      sum.along[k] = {table, 0};
      sum.corner.offset[k] = -table.below;
      needs.halo[k] = table.count - 1;
      // A tile at an edge must hold all that the one-sided formulas read.
      needs.least_extent[k] = table.edge_count - table.below;
      (table.uneven ? needs.weight_bytes_per_position[k] : needs.weight_bytes) +=
          static_cast<int>((table.uneven ? 1 : table.rows) * table.edge_count * sizeof(Real));
      needs.work += 3 * table.count;
    }
  }
  return [sum, planner = std::make_shared<tile_planner<Real>>(needs)](
             const stencil_problem<Real>& problem) {
    const linear_problem<Real> linear = in_memory_order(problem);
    const tiled_problem<Real> params{linear, (*planner)(linear)};
    axis_sum<Real> placed = sum;
    int next = params.plan.weights;
    for (int slot = 0; slot < tile_axes; ++slot) {
      const tile_axis& axis = params.plan.axes[slot];
      if (axis.grid < 0) continue;
      auto& own = placed.along[axis.grid];
      own = {own.table, slot, axis.step,
             own.table.uneven ? axis.extent : static_cast<int>(own.table.rows), next};
      next += own.rows * own.table.edge_count * sizeof(Real);
      placed.centre += own.table.below * axis.step;
    }
    launch_walks(axis_sum_kernel<Real>, params, placed);
  };
}

/// Whether the formulas of a sum of derivatives, at any edges, fit in a tile.
template <class Real>
bool fits_tiles(const difference_terms<Real>& tables) {
  return std::ranges::all_of(
      std::span(tables.terms, tables.count), [&](const difference_term<Real>& term) {
        return std::ranges::all_of(term.along, [&](const formula_table<Real>& table) {
          return table.count == 1 || table.edge_count <= (tables.count == 3 ? 10 : 24);
        });
      });
}

}  // namespace

template <class Real>
stencil_runner<Real> difference_on_gpu(const stencil_problem<Real>& like,
                                       const difference_operator<Real>& formulas) {
  if (formulas.edges.empty()) return taps_runner(like, formulas.central);
  if (formulas.is_axis_sum && fits_tiles(formulas.tables)) return axis_sum_on_gpu(formulas.tables);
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
