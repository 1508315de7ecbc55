#include "stencil/call_cpu.hpp"

#include <algorithm>
#include <numeric>

#include "core/host.hpp"
#include "stencil/cpu_tuning.hpp"

namespace gridwright::detail::stencil {
namespace {

template <class Real>
tiling_request request_for(const linear_problem<Real>& problem, const grid_reach& reach,
                           int lanes) {
  tiling_request request;
  request.axis_count = problem.axis_count;
  request.lanes = lanes;
  request.real_size = sizeof(Real);
  request.output_size = problem.output_type.size;
  request.converts_input = problem.input_type != type_of<Real>();
  request.converts_output = problem.output_type != type_of<Real>();
  for (int a = 0; a < problem.axis_count; ++a) {
    const linear_axis& given = problem.axes[a];
    tiled_axis& axis = request.axes[a];
    axis = {given.begin, given.end, given.input_stride, given.output_stride};
    if (given.is_batch()) continue;
    const auto [below, above, edge_span] = reach[given.grid];
    if (below + above == 0) continue;
    axis.grid_axis = given.grid;
    axis.size = problem.rule[given.grid].size;
    axis.below = below;
    axis.above = above;
    axis.edge_span = edge_span;
  }
  return request;
}

/// Merges the lists of taps of a block's rows, each shifted by its row along the grid axis. A shift
/// keeps the C order of offsets, so a value that several rows use comes up in their lists together,
/// and each row still adds its taps in their own order. Gives the merged list's length.
template <class Real>
index_t merge_rows(const tiled_call<Real>& call, std::span<const tap<Real>> taps,
                   const tap_frame<Real>& frame, block_tap<Real>* merged) {
  const tiled_axis& axis = call.tiling.axes[call.tiling.block_axis];
  index_t place_value[max_rank] = {1, 1, 1};
  for (int g = max_rank - 1; g > 0; --g) {
    const halo& reach = call.problem.reach;
    place_value[g - 1] = place_value[g] * (reach.below[g] + reach.above[g] + block_rows);
  }
  std::size_t taken[block_rows] = {};
  const auto rank_of_next = [&](int row) {
    if (taken[row] == taps.size()) return INT64_MAX;
    const int* offset = taps[taken[row]].offset;
    return std::inner_product(offset, offset + max_rank, place_value,
                              row * place_value[axis.grid_axis]);
  };
  index_t ranks[block_rows];
  for (int row = 0; row < block_rows; ++row) ranks[row] = rank_of_next(row);
  for (index_t count = 0;; ++count) {
    const index_t least = std::ranges::min(ranks);
    if (least == INT64_MAX) return count;
    block_tap<Real>& shared = merged[count] = {};
    for (int row = 0; row < block_rows; ++row) {
      if (ranks[row] != least) continue;
      const row_tap<Real>& own = frame.row_taps[taken[row]++];
      shared.plane = own.plane;
      shared.offset = own.offset + row * frame.cell_pitch[axis.grid_axis];
      shared.users |= 1U << row;
      shared.weights[row] = own.weight;
      ranks[row] = rank_of_next(row);
    }
  }
}

}  // namespace

template <class Real>
tiled_call<Real>::tiled_call(const linear_problem<Real>& given, const grid_reach& reach)
    : problem(given),
      sums(sum_loops<Real>::active()),
      rows(row_loops<Real>::active(given.input_type, given.output_type)),
      tiling(request_for(given, reach, sums.lanes)) {
  staged.ring_axis = tiling.axes[0].grid_axis;
  for (int a = 0; a < tiling.axis_count; ++a) {
    const tiled_axis& axis = tiling.axes[a];
    staged.pitch[a] = a == 0 ? 0 : axis.pitch;
    in_place.pitch[a] = axis.input_stride;
    if (axis.grid_axis < 0) continue;
    tile_axis[axis.grid_axis] = a;
    staged.cell_pitch[axis.grid_axis] = staged.pitch[a] * axis.cell;
    in_place.cell_pitch[axis.grid_axis] = in_place.pitch[a] * axis.cell;
  }
}

template <class Real>
void tiled_call<Real>::place_taps(std::span<const tap<Real>> taps, scratch_carver& memory) {
  const index_t count = std::ssize(taps);
  bool has_blocks = tiling.block_axis >= 0 && tiling.outputs >= cpu_tuning::least_blocked_outputs;
  const auto place_in = [&](tap_frame<Real>& frame) {
    auto* single = memory.take<row_tap<Real>>(count);
    auto* merged = memory.take<block_tap<Real>>(has_blocks ? block_rows * count : 0);
    if (single == nullptr) return;
    for (index_t k = 0; k < count; ++k) single[k] = frame.place(taps[k].offset, taps[k].weight);
    frame.row_taps = {single, taps.size()};
    if (!has_blocks) return;
    const index_t loads = merge_rows(*this, taps, frame, merged);
    has_blocks = 100 * loads < cpu_tuning::block_load_percent * block_rows * count;
    if (has_blocks) frame.block_taps = {merged, merged + loads};
  };
  place_in(staged);
  if (tiling.reads_in_place) place_in(in_place);
}

template <class Real>
int tiled_call<Real>::threads(index_t taps_per_output) const {
  const index_t work = tiling.outputs *
                       min<index_t>(taps_per_output + cpu_tuning::taps_per_copy, 1024) /
                       cpu_tuning::taps_per_element;
  return useful_threads(problem.where, tiling.steps, work);
}

template struct tiled_call<float>;
template struct tiled_call<double>;

}  // namespace gridwright::detail::stencil
