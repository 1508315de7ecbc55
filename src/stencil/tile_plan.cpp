// Tries boxes of many shapes, and takes the one that a simple model finds cheapest.
#include "stencil/tile_plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/fail.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright::detail::stencil {
namespace {

#ifdef GRIDWRIGHT_TUNE
#define KNOB(name, value) (std::getenv(name) ? std::atof(std::getenv(name)) : value)
#else
#define KNOB(name, value) (value)
#endif

/// Costs are in instructions of one thread. The numbers were fitted on an H200.
struct tile_costs {
  double per_byte = KNOB("BYTE", 4.0);
  /// A row of a tile uses the sectors at its ends in part, and opens another page of memory.
  double bytes_per_row = KNOB("ROW", 64.0);
  double per_element = 4.5;
  double per_cell = 14;
  double per_step = 60.0 * tile_threads;
  /// Four blocks share an SM, and leave its L1 cache enough for the loads in flight.
  int shared_bytes = static_cast<int>(KNOB("KB", 50) * 1024);
  int most_steps = static_cast<int>(KNOB("STEPS", 16));
  int most_outputs = static_cast<int>(KNOB("OUTS", 8192));
};

template <class Real>
class tile_search {
 public:
  tile_search(const linear_problem<Real>& problem, const tile_needs& needs)
      : problem_(problem), needs_(needs) {
    choose_axes();
  }

  tile_plan run() {
    const device_limits& limits = limits_of(problem_.where.device());
    // A wide halo may need a block's whole share of the memory, or do much better with more.
    for (walk_ = 0; walk_ < tile_axes; ++walk_) {
      if (own_[walk_].extent() == 1 && walk_ != tile_axes - 1) continue;
      for (const int doubling : {1, 2}) {
        budget_ = std::min(doubling * costs_.shared_bytes, limits.shared_bytes_per_block);
        penalty_ = doubling == 1 ? 1 : KNOB("PEN", 1.25);
        try_extents(0, 1);
      }
    }
    if (best_cost_ == INFINITY) {
      fail<device_error>("stencil", "no tile fits in this GPU's ", budget_,
                         " bytes of shared memory");
    }
    return finish(limits);
  }

 private:
  static constexpr int size = sizeof(Real);
  static constexpr int banks = 128 / size;
  static constexpr int run_length = run_outputs<Real>;

  /// The box in shared memory, for the present extents.
  struct layout {
    int step[tile_axes];
    int top;  ///< the axis with the longest step
    int threads_per_layer;
    int layers;
    int staged_cells;
    int output_cells;
    int weight_bytes;
    int box_bytes;
    int bytes;
  };

  /// The grid's axes and the fastest of the batch's, slowest first. Axes of one element fill up.
  void choose_axes() {
    const auto axes = std::span(problem_.axes, problem_.axis_count);
    auto spare = tile_axes - std::ranges::count(axes, false, &linear_axis::is_batch);
    int slot = tile_axes;
    for (int i = problem_.axis_count - 1; i >= 0; --i) {
      if (!axes[i].is_batch() || spare-- > 0) {
        own_[--slot] = axes[i];
      } else {
        outer_axes_ |= 1U << i;
      }
    }
    while (slot > 0) own_[--slot] = {0, 1, 0, 0};
    for (int a = 0; a < tile_axes; ++a) {
      halo_[a] = own_[a].is_batch() ? 0 : needs_.halo[own_[a].grid];
      least_[a] = static_cast<int>(std::min<index_t>(
          own_[a].is_batch() ? 1 : needs_.least_extent[own_[a].grid], own_[a].extent()));
      if (!own_[a].is_batch() && own_[a].grid == needs_.run_axis) unit_ = a;
    }
    std::ranges::stable_sort(output_order_, std::greater<>(), [this](int a) {
      return own_[a].extent() == 1 ? INT64_MAX : std::abs(own_[a].output_stride);
    });
  }

  /// The least extent that needs no more tiles than `most` does. Rows start on whole sectors.
  [[nodiscard]] int even_extent(int a, int most) const {
    const index_t whole = own_[a].extent();
    index_t extent = ceil_div(whole, ceil_div<index_t>(whole, most));
    if (std::abs(own_[a].output_stride) == 1)
      extent = round_up<index_t>(extent, 32 / problem_.output_type.size);
    return static_cast<int>(std::min<index_t>({std::max<index_t>(extent, least_[a]), most, whole}));
  }

  void try_extents(int a, int cells) {
    if (a == tile_axes) return try_planes(cells);
    if (a == walk_) return try_extents(a + 1, cells);
    // 1, 2, 3, 4, 6, 8, 12 and so on.
    for (int most = 1, tried = 0; most * cells <= 2048 && tried < own_[a].extent();
         most += std::max<int>(std::bit_floor<unsigned>(most) / 2, 1)) {
      const int extent = even_extent(a, most);
      if (extent == tried || extent < least_[a]) continue;
      extent_[a] = tried = extent;
      try_extents(a + 1, cells * extent);
    }
  }

  void try_planes(int cells) {
    const int most = needs_.computes_runs ? tile_threads * run_length : costs_.most_outputs;
    const int grain = needs_.computes_runs ? 1 : plane_batch * std::max(tile_threads / cells, 1);
    for (int planes = std::max(most / cells, 1); planes >= least_[walk_];) {
      if (planes > grain) planes -= planes % grain;
      extent_[walk_] = grain > 1 ? static_cast<int>(std::min<index_t>(planes, own_[walk_].extent()))
                                 : even_extent(walk_, planes);
      const layout box = lay_out();
      const int threads = box.threads_per_layer * box.layers;
      if (box.bytes <= budget_ && threads <= tile_threads) {
        const double cost = penalty_ * cost_of(box);
        if (cost < best_cost_)
          std::tie(best_cost_, best_walk_, best_extent_) = std::tuple(cost, walk_, extent_);
        return;
      }
      const double fitting =
          std::min(1.0 * budget_ / box.bytes, 1.0 * tile_threads / std::max(threads, 1));
      planes = std::min(static_cast<int>(extent_[walk_] * fitting),
                        extent_[walk_] - 1 - extent_[walk_] / 32);
    }
  }

  /// The run axis comes first and the walk axis last, with the others between in memory order.
  [[nodiscard]] layout lay_out() const {
    layout box{{}, unit_, 0, 1, 1, 1, needs_.weight_bytes};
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
      if (extent_[a] + halo_[a] > 1) box.top = a, layer_span = span;
      span += (extent_[a] - 1) * box.step[a];
      if (!own_[a].is_batch())
        box.weight_bytes += extent_[a] * needs_.weight_bytes_per_position[own_[a].grid];
      if (a != walk_) box.staged_cells *= staged, box.output_cells *= extent_[a];
    };
    place(unit_);
    for (int a = fastest; a >= 0; --a) {
      if (a != unit_ && a != walk_) place(a);
    }
    if (walk_ != unit_) place(walk_);

    if (needs_.computes_runs) {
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
      cells += run_length + 2;  // The last thread's run may end beyond the box.
    }
    box.weight_bytes = round_up(box.weight_bytes, 16);
    box.box_bytes = round_up(cells * size, 16);
    box.bytes = tables_bytes(box) + box.weight_bytes + box.box_bytes +
                box.threads_per_layer * box.layers * run_length * size;
    return box;
  }

  [[nodiscard]] int tables_bytes(const layout& box) const {
    const int per_staged = 8 + (problem_.only_copies ? 0 : size);
    return round_up(int{sizeof(tile_header)} + box.staged_cells * per_staged + box.output_cells * 8,
                    16);
  }

  [[nodiscard]] bool keeps_halo(const layout& box) const {
    return halo_[walk_] > 0 && 2 * box.staged_cells > tile_threads;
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
      if (stride != next_stride || (a == walk_ && !is_last)) break;
      row *= std::min<index_t>(extent_[a] + (is_input ? halo_[a] : 0), own_[a].extent());
      if (extent_[a] < own_[a].extent()) break;
      next_stride = stride * extent_[a];
    }
    return costs_.per_byte * (static_cast<double>(std::min<index_t>(gap * item, 32)) +
                              costs_.bytes_per_row / static_cast<double>(row));
  }

  [[nodiscard]] double cost_of(const layout& box) const {
    const int planes = extent_[walk_];
    const auto steps = static_cast<double>(ceil_div<index_t>(own_[walk_].extent(), planes));
    const double per_block = std::min<double>(steps, costs_.most_steps / 2);
    const double loaded = planes + halo_[walk_] / (keeps_halo(box) ? per_block : 1);
    const auto threads_on = [](int cells) {
      return round_up(cells * std::max(tile_threads / cells, 1), warp_size);
    };
    const auto use_of = [&](int cells) {
      return 1.0 * threads_on(cells) / std::max(tile_threads / cells, 1);
    };
    const int groups = std::max(tile_threads / box.output_cells, 1);
    const double computed =
        needs_.computes_runs
            ? round_up(box.threads_per_layer * box.layers, warp_size) * run_length
            : use_of(box.output_cells) * (planes < plane_batch * groups
                                              ? 4 * planes
                                              : round_up(planes, plane_batch * groups));
    double cost = costs_.per_step + needs_.work * computed +
                  box.staged_cells * loaded * traffic(true) +
                  box.output_cells * planes * traffic(false) +
                  costs_.per_element * (use_of(box.staged_cells) * (planes + halo_[walk_]) +
                                        use_of(box.output_cells) * planes) +
                  costs_.per_cell * (1 + 4 / per_block) *
                      (threads_on(box.staged_cells) + threads_on(box.output_cells));
    for (int a = 0; a < tile_axes; ++a)
      cost *= static_cast<double>(ceil_div<index_t>(own_[a].extent(), extent_[a]));
    return cost;
  }

  /// Long walks spread the cost of a block's start, and short ones keep every SM busy to the end.
  void choose_steps(tile_plan& plan, index_t walks, const device_limits& limits) const {
    const double resident =
        limits.sm_count * std::min(limits.shared_bytes_per_sm / (plan.shared_bytes + 1024), 4);
    const double start = 0.4 + 0.5 * halo_[walk_] / extent_[walk_];
    double least = INFINITY;
    for (int steps = 1; steps <= std::min<index_t>(costs_.most_steps, plan.steps); ++steps) {
      const auto blocks = static_cast<double>(walks * ceil_div<index_t>(plan.steps, steps));
      const double time = (blocks <= resident ? 1 : blocks / resident + 0.7) * (steps + start);
      if (time < least) least = time, plan.steps_per_block = steps;
    }
  }

  tile_plan finish(const device_limits& limits) {
    walk_ = best_walk_;
    extent_ = best_extent_;
    const layout box = lay_out();
    tile_plan plan{};
    const auto slot_of = [this](int a) { return a == walk_ ? 0 : a < walk_ ? a + 1 : a; };
    index_t walks = 1;
    for (int a = 0; a < tile_axes; ++a) {
      const linear_axis& axis = own_[a];
      const int staged = extent_[a] + halo_[a];
      const index_t tiles = ceil_div<index_t>(axis.extent(), extent_[a]);
      const int result_step =
          box.layers > 1 && a == box.top ? box.threads_per_layer * run_length : box.step[a];
      plan.axes[slot_of(a)] = {axis.begin,
                               axis.end - extent_[a],
                               axis.input_stride,
                               axis.output_stride,
                               axis.grid,
                               extent_[a],
                               staged,
                               box.step[a],
                               result_step,
                               small_divisor(extent_[a]),
                               small_divisor(staged),
                               static_cast<unsigned>(tiles),
                               0};
      (a == walk_ ? plan.steps : walks) = a == walk_ ? tiles : walks * tiles;
    }
    int listed = 0;
    for (const int a : output_order_) {
      if (a != walk_) plan.output_order[listed++] = slot_of(a);
    }
    const auto section = [](int cells) {
      return cross_section{cells, std::max(tile_threads / cells, 1), small_divisor(cells),
                           small_divisor(std::max(tile_threads / cells, 1))};
    };
    plan.staged = section(box.staged_cells);
    plan.outputs = section(box.output_cells);
    plan.prefetches =
        static_cast<int>(KNOB("PRE", 0)) *
        std::min<int>(32 / problem_.input_type.size, std::bit_floor<unsigned>(plan.axes[3].staged));
    plan.keeps_halo = keeps_halo(box);
    plan.threads_per_layer = box.threads_per_layer;
    plan.layers = box.layers;
    plan.layer_step = box.step[box.top];
    plan.source_table = sizeof(tile_header);
    plan.target_table = plan.source_table + 8 * box.staged_cells;
    plan.ghost_table = plan.target_table + 8 * box.output_cells;
    plan.weights = tables_bytes(box);
    plan.box = plan.weights + box.weight_bytes;
    plan.results = plan.box + box.box_bytes;
    plan.shared_bytes = box.bytes;

    index_t grids = 1;
    for (int i = 0; i < problem_.axis_count; ++i)
      grids *= (outer_axes_ >> i & 1) != 0 ? problem_.axes[i].extent() : 1;
    choose_steps(plan, walks * grids, limits);
    const index_t along = ceil_div<index_t>(plan.steps, plan.steps_per_block);
    plan.blocks = grids * walks * along;
    if (plan.blocks >= index_t{1} << 31)
      fail("stencil", "the arrays make ", plan.blocks, " tiles, expected fewer than 2^31");
    plan.axes[0].blocks = static_cast<unsigned>(along);
    plan.outer_axes = outer_axes_;
    plan.blocks_in_grid = 1;
    for (int a = tile_axes - 1; a >= 0; --a) {
      tile_axis& axis = plan.axes[slot_of(a)];
      axis.blocks_within = plan.blocks_in_grid;
      plan.blocks_in_grid *= axis.blocks;
    }
#ifdef GRIDWRIGHT_TUNE
    if (std::getenv("SHOW"))
      std::printf("[%d|%d,%d,%d t%d s%d %dK] ", plan.axes[0].extent, plan.axes[1].extent,
                  plan.axes[2].extent, plan.axes[3].extent, plan.threads_per_layer * plan.layers,
                  plan.steps_per_block, plan.shared_bytes / 1024);
#endif
    return plan;
  }

  const linear_problem<Real>& problem_;
  const tile_needs& needs_;
  tile_costs costs_;
  std::array<linear_axis, tile_axes> own_{};
  std::array<int, tile_axes> halo_{};
  std::array<int, tile_axes> least_{};
  std::array<int, tile_axes> output_order_{0, 1, 2, 3};
  unsigned outer_axes_ = 0;
  int unit_ = tile_axes - 1;  ///< the axis with a step of 1 in the box

  int budget_ = 0;
  double penalty_ = 1;
  int walk_ = 0;
  std::array<int, tile_axes> extent_{};

  double best_cost_ = INFINITY;
  int best_walk_ = 0;
  std::array<int, tile_axes> best_extent_{};
};

}  // namespace

template <class Real>
tile_plan plan_tiles(const linear_problem<Real>& problem, const tile_needs& needs) {
  return tile_search<Real>(problem, needs).run();
}

template <class Real>
tile_plan tile_planner<Real>::operator()(const linear_problem<Real>& problem) {
  const std::lock_guard lock(mutex_);
  const auto axes_of = [](const linear_problem<Real>& of) {
    return std::span(of.axes, of.axis_count);
  };
  if (!last_ || last_->input_type != problem.input_type ||
      last_->output_type != problem.output_type || last_->only_copies != problem.only_copies ||
      !std::ranges::equal(axes_of(*last_), axes_of(problem))) {
    plan_ = plan_tiles(problem, needs_);
    last_ = problem;
  }
  return plan_;
}

template class tile_planner<float>;
template class tile_planner<double>;

}  // namespace gridwright::detail::stencil
