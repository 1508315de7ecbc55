// A tile of given extents: how it lies in shared memory, and what it costs.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <functional>
#include <span>

#include "gridwright/detail/cuda.cuh"
#include "stencil/tile_plan.hpp"

namespace gridwright::detail::stencil {

/// Costs are in instructions of one thread. The numbers were fitted on an H100.
struct tile_costs {
  double per_byte = 9;
  /// A row of a tile uses the sectors at its ends in part, and opens another page of memory.
  double bytes_per_row = 48;
  double per_element = 5;
  double per_piece = 15;
  double per_cell = 110;
  double per_thread = 120;
  /// An SM holds 1024 threads, and its L1 cache needs room for the loads in flight.
  int shared_bytes_per_thread = 200;
  /// Larger blocks, and fewer threads on an SM, hide less of each other's waits.
  double for_256_threads = 0.06;
  double for_512_threads = 0.25;
  double for_no_threads = 0.6;
};

/// Its four axes are in the input's memory order. A search sets `plane_axis_` and `extent_`.
template <class Real>
class tile_model {
 protected:
  tile_model(const linear_problem<Real>& problem, const tile_needs& needs)
      : problem_(problem), needs_(needs), limits_(limits_of(problem.where.device())) {
    choose_axes();
  }

  static constexpr int size = sizeof(Real);
  static constexpr int banks = 128 / size;
  static constexpr int resident_threads = 1024;
  static constexpr int run_length = run_outputs<Real>;

  /// The box in shared memory, for the present extents.
  struct layout {
    int step[tile_axes];
    int top;  ///< the axis with the longest step
    int threads_per_layer;
    int layers;
    int staged_cells;
    int output_cells;
    int threads;
    int positions;
    int own;
    int results;
    int bytes;
  };

  struct movement {
    int pieces;  ///< of a row, or 0 if each thread moves a single cell
    double cost;
  };

  /// The grid's axes and the fastest of the batch's, slowest first. Axes of one element fill up.
  void choose_axes() {
    const auto axes = std::span(problem_.axes, problem_.axis_count);
    auto spare = tile_axes - std::ranges::count(axes, false, &linear_axis::is_batch);
    fillers_ = tile_axes;
    for (int i = problem_.axis_count - 1; i >= 0; --i) {
      if (!axes[i].is_batch() || spare-- > 0) {
        own_[--fillers_] = axes[i];
      } else {
        outer_axes_ |= 1U << i;
      }
    }
    for (int a = 0; a < tile_axes; ++a) {
      if (a < fillers_) own_[a] = {0, 1, 0, 0};
      halo_[a] = own_[a].is_batch() ? 0 : needs_.halo[own_[a].grid];
      if (!own_[a].is_batch() && own_[a].grid == needs_.run_axis) unit_ = a;
    }
    std::ranges::stable_sort(output_order_, std::greater<>(), [this](int a) {
      return own_[a].extent() == 1 ? INT64_MAX : std::abs(own_[a].output_stride);
    });
  }

  /// The run axis comes first and the planes last, with the others between in memory order.
  [[nodiscard]] layout lay_out() const {
    layout box{{}, unit_, 1, 1, 1, 1};
    constexpr int fastest = tile_axes - 1;
    int cells = 1, span = 1, layer_span = 1;
    const auto place = [&](int a) {
      const int staged = extent_[a] + halo_[a];
      if (a == fastest && cells > 1 && staged > 1) {
        // A warp stages along this axis. Such a step puts its cells in different banks.
        const int apart = std::max(banks / static_cast<int>(std::bit_ceil<unsigned>(staged)), 1);
        cells = round_up(cells - apart, 2 * apart) + apart;
      }
      box.step[a] = cells;
      cells *= staged;
      box.positions += positions_along(a);
      if (staged > 1) box.top = a, layer_span = span;
      span += (extent_[a] - 1) * box.step[a];
      if (a != plane_axis_) box.staged_cells *= staged, box.output_cells *= extent_[a];
    };
    place(unit_);
    for (int a = fastest; a >= 0; --a) {
      if (a != unit_ && a != plane_axis_) place(a);
    }
    if (plane_axis_ != unit_) place(plane_axis_);

    box.threads_per_layer = ceil_div(span, run_length);
    // Layers skip the halo between them, but round up each for itself.
    const int per_layer = ceil_div(layer_span, run_length);
    if (box.top != fastest && box.top != unit_ &&
        per_layer * extent_[box.top] < box.threads_per_layer) {
      box.threads_per_layer = per_layer;
      box.layers = extent_[box.top];
      int& step = box.step[box.top];
      step += ((per_layer * run_length - step) % banks + banks) % banks;
      cells = step * (box.layers + halo_[box.top]);
    }
    const int runs = box.threads_per_layer * box.layers;
    // The last thread's run may end beyond the box.
    const int box_bytes = round_up((cells + run_length + 2) * size, 16);
    box.threads = round_up(runs, warp_size);
    const int per_position = 8 + (problem_.only_copies ? 0 : 2 * size);
    box.own = round_up(int{sizeof(tile_header)} + round_up(box.positions, 2) * per_position, 16);
    const int start = box.own + needs_.own_bytes;
    box.results = start + (needs_.keeps_results ? box_bytes : 0);
    box.bytes = std::max(start + box_bytes, box.results + runs * run_length * size);
    return box;
  }

  /// In a block's table.
  [[nodiscard]] int positions_along(int a) const {
    if (a != plane_axis_) return extent_[a] + halo_[a];
    return 1 + std::min(extent_[a] + halo_[a], reach_along(a));
  }

  /// The most ghosts that a box can have along an axis.
  [[nodiscard]] int reach_along(int a) const {
    const int k = own_[a].grid;
    return k < 0 ? 0 : problem_.reach.below[k] + problem_.reach.above[k];
  }

  /// The cost of moving one element of a tile, from how many lie side by side for a warp.
  [[nodiscard]] double traffic(bool is_input) const {
    const int item = is_input ? problem_.input_type.size : problem_.output_type.size;
    index_t row = 1, next_stride = 0, gap = 1;
    const auto axis_at = [&](int i) { return is_input ? i : output_order_[i]; };
    for (int i = tile_axes - 1; i >= 0; --i) {
      const int a = axis_at(i);
      if (own_[a].extent() == 1) continue;
      const index_t stride = std::abs(is_input ? own_[a].input_stride : own_[a].output_stride);
      if (next_stride == 0) gap = std::max<index_t>(stride, 1), next_stride = stride;
      bool is_last = true;
      for (int j = 0; j < i; ++j) is_last = is_last && extent_[axis_at(j)] == 1;
      if (stride != next_stride || (a == plane_axis_ && !is_last)) break;
      row *= std::min<index_t>(extent_[a] + (is_input ? halo_[a] : 0), own_[a].extent());
      if (extent_[a] < own_[a].extent()) break;
      next_stride = stride * extent_[a];
    }
    return costs_.per_byte * (static_cast<double>(std::min<index_t>(gap * item, 32)) +
                              costs_.bytes_per_row / static_cast<double>(row));
  }

  [[nodiscard]] double memory_cost() const {
    double staged = 1, outputs = 1;
    for (int a = 0; a < tile_axes; ++a) staged *= extent_[a] + halo_[a], outputs *= extent_[a];
    return staged * traffic(true) + outputs * traffic(false);
  }

  static int groups_for(int threads, int cells, int planes) {
    return std::clamp(threads / cells, 1, planes);
  }

  /// The cheaper way to load the box, or to store the results.
  [[nodiscard]] movement moving(const layout& box, bool is_input) const {
    const int planes = extent_[plane_axis_] + (is_input ? halo_[plane_axis_] : 0);
    const auto cost_of = [&](int cells, double per_plane) {
      const int groups = groups_for(box.threads, cells, planes);
      const double each = costs_.per_cell + per_plane * ceil_div(planes, groups);
      // The warps that have no cell left wait for the others, and that is not quite free.
      return each * (3 * round_up(cells * groups, warp_size) + round_up(cells, box.threads)) / 4;
    };
    const int cells = is_input ? box.staged_cells : box.output_cells;
    const movement singly{0, cost_of(cells, costs_.per_element)};
    const int a = is_input ? tile_axes - 1 : output_order_[tile_axes - 1];
    const number_type& type = is_input ? problem_.input_type : problem_.output_type;
    if (a == plane_axis_ || (is_input ? own_[a].input_stride : own_[a].output_stride) != 1 ||
        !moves_as_rows<Real>(type)) {
      return singly;
    }
    const int columns = extent_[a] + (is_input ? halo_[a] : 0), rows = cells / columns;
    const int pieces = ceil_div(columns, row_cells * warp_size);
    double cost = cost_of(rows * pieces * warp_size, costs_.per_piece);
    if (is_input && halo_[a] > 0) {
      const double at_edges =
          std::min(2.0 * extent_[a] / static_cast<double>(own_[a].extent()), 1.0);
      cost += at_edges * cost_of(rows * halo_[a], costs_.per_element);
    }
    return cost < singly.cost ? movement{pieces, cost} : singly;
  }

  [[nodiscard]] double staged_cost(const layout& box) const {
    const double cost = box.threads * (costs_.per_thread + needs_.work * run_length) +
                        moving(box, true).cost + moving(box, false).cost + memory_cost();
    const int resident = box.threads * std::min(limits_.shared_bytes_per_sm / (box.bytes + 1024),
                                                resident_threads / box.threads);
    const double size_share = box.threads == 128   ? 0
                              : box.threads <= 256 ? costs_.for_256_threads
                                                   : costs_.for_512_threads;
    return cost *
           (1 + size_share + costs_.for_no_threads * (1 - 1.0 * resident / resident_threads));
  }

  const linear_problem<Real>& problem_;
  const tile_needs& needs_;
  const device_limits& limits_;
  tile_costs costs_;
  std::array<linear_axis, tile_axes> own_{};
  std::array<int, tile_axes> halo_{};
  std::array<int, tile_axes> output_order_{0, 1, 2, 3};
  int fillers_ = 0;
  unsigned outer_axes_ = 0;
  int unit_ = tile_axes - 1;  ///< the axis with a step of 1 in the box

  int plane_axis_ = 0;  ///< the axis that counts the planes
  std::array<int, tile_axes> extent_{};
};

}  // namespace gridwright::detail::stencil
