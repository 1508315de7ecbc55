// Tries boxes of many shapes, and takes the one that a simple model finds cheapest.
#include "stencil/tile_plan.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstdlib>
#include <deque>

#include "core/fail.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright::detail::stencil {
namespace {

#define KNOB(name, value) (std::getenv(name) ? std::atof(std::getenv(name)) : value)

/// Costs are in instructions of one thread. The numbers were fitted on an H100.
struct tile_costs {
  double per_byte = KNOB("BYTE", 4.0);
  /// A row of a tile uses the sectors at its ends in part, and opens another page of memory.
  double bytes_per_row = KNOB("ROW", 72.0);
  double per_element = 5;
  double per_piece = KNOB("PIECE", 15);
  double per_cell = KNOB("CELL", 110);
  double per_thread = 120;
  /// An SM holds 1024 threads, and its L1 cache needs room for the loads in flight.
  int shared_bytes_per_thread = static_cast<int>(KNOB("SB", 200));
  /// Larger blocks, and fewer threads on an SM, hide less of each other's waits.
  double for_256_threads = KNOB("BIG", 0.06);
  double for_512_threads = KNOB("HUGE", 0.35);
  double for_no_threads = KNOB("OCC", 0.6);
  int direct_bytes_per_thread = 160;
  int most_batches = static_cast<int>(KNOB("BATCHES", 2));
  int direct_threads = 256;
};

template <class Real>
class tile_search {
 public:
  tile_search(const linear_problem<Real>& problem, const tile_needs& needs)
      : problem_(problem), needs_(needs), limits_(limits_of(problem.where.device())) {
    choose_axes();
  }

  tile_plan run() {
    const int least = needs_.is_staged ? 128 : costs_.direct_threads;
    const int most = needs_.is_staged ? most_tile_threads : least;
    for (walk_ = 0; walk_ < tile_axes; ++walk_) {
      if (own_[walk_].extent() == 1 && walk_ != tile_axes - 1) continue;
      for (threads_ = least; threads_ <= most; threads_ *= 2) {
        budget_ =
            std::min(threads_ * costs_.shared_bytes_per_thread, limits_.shared_bytes_per_block);
        try_extents(0, 1);
      }
    }
    if (best_cost_ == INFINITY) {
      fail<device_error>("stencil", "no tile fits in this GPU's ", budget_,
                         " bytes of shared memory");
    }
    return finish();
  }

 private:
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
      least_[a] = static_cast<int>(std::min<index_t>(
          own_[a].is_batch() ? 1 : needs_.least_extent[own_[a].grid], own_[a].extent()));
      if (!own_[a].is_batch() && own_[a].grid == needs_.run_axis) unit_ = a;
    }
    std::ranges::stable_sort(output_order_, std::greater<>(), [this](int a) {
      return own_[a].extent() == 1 ? INT64_MAX : std::abs(own_[a].output_stride);
    });
  }

  /// The least extent that needs no more tiles than `most` does. Rows start on whole sectors, and
  /// where a warp's lanes stay with their cells, on whole warps.
  [[nodiscard]] int even_extent(int a, int most) const {
    const index_t whole = own_[a].extent();
    index_t extent = ceil_div(whole, ceil_div<index_t>(whole, most));
    if (std::abs(own_[a].output_stride) == 1) {
      const bool is_cut = !needs_.is_staged && a != walk_ && KNOB("WARP", 1);
      extent = round_up<index_t>(extent, is_cut ? warp_size : 32 / problem_.output_type.size);
    }
    return static_cast<int>(std::min<index_t>({std::max<index_t>(extent, least_[a]), most, whole}));
  }

  void try_extents(int a, int cells) {
    if (a == tile_axes) return try_planes(cells);
    if (a == walk_) return try_extents(a + 1, cells);
    const int room = (needs_.is_staged ? 3 : 1) * threads_ / cells;
    // 1, 2, 3, 4, 5, 6, 7, 8, 10, 12 and so on, and the most that there is room for.
    for (int most = 1, tried = 0; tried < std::min<index_t>(own_[a].extent(), room);
         most += std::max(static_cast<int>(std::bit_floor<unsigned>(most)) / 4, 1)) {
      const int extent = even_extent(a, std::min(most, room));
      const bool splits_warps = !needs_.is_staged && KNOB("WARP", 1) &&
                                std::abs(own_[a].output_stride) == 1 && extent < own_[a].extent() &&
                                extent > warp_size && extent % warp_size != 0;
      if (extent != tried && extent >= least_[a] && !splits_warps) {
        extent_[a] = tried = extent;
        try_extents(a + 1, cells * extent);
      }
      if (most >= room) break;
    }
  }

  void try_planes(int cells) {
    if (!needs_.is_staged) {
      int groups = static_cast<int>(
          clamp<index_t>(own_[walk_].extent() / cell_planes<Real>, 1, threads_ / cells));
      do {
        extent_[walk_] = groups * cell_planes<Real>;
      } while (direct_bytes() > costs_.direct_bytes_per_thread * threads_ && (groups /= 2) > 0);
      if (groups > 0) consider(direct_cost(cells, groups));
      return;
    }
    for (int planes = threads_ * run_length / cells; planes >= least_[walk_];) {
      extent_[walk_] = even_extent(walk_, planes);
      const layout box = lay_out();
      const double fitting = std::min(1.0 * budget_ / box.bytes, 1.0 * threads_ / box.threads);
      if (fitting >= 1) return consider(staged_cost(box));
      planes = std::min(static_cast<int>(extent_[walk_] * fitting),
                        extent_[walk_] - 1 - extent_[walk_] / 64);
    }
  }

  void consider(double cost) {
    for (int a = 0; a < tile_axes; ++a) {
      cost *= static_cast<double>(ceil_div<index_t>(own_[a].extent(), extent_[a]));
    }
    if (cost < best_cost_) {
      std::tie(best_cost_, best_walk_, best_extent_) = std::tuple(cost, walk_, extent_);
    }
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
      if (a != walk_) box.staged_cells *= staged, box.output_cells *= extent_[a];
    };
    place(unit_);
    for (int a = fastest; a >= 0; --a) {
      if (a != unit_ && a != walk_) place(a);
    }
    if (walk_ != unit_) place(walk_);
    if (!needs_.is_staged) {
      box.threads = round_up(box.output_cells * extent_[walk_] / cell_planes<Real>, warp_size);
      box.bytes = direct_bytes();
      return box;
    }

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
    if (!needs_.is_staged) return a == walk_ ? extent_[a] / cell_planes<Real> : extent_[a];
    if (a != walk_) return extent_[a] + halo_[a];
    return 1 + std::min(extent_[a] + halo_[a], reach_along(a));
  }

  /// The most ghosts that a box can have along an axis.
  [[nodiscard]] int reach_along(int a) const {
    const int k = own_[a].grid;
    return k < 0 ? 0 : problem_.reach.below[k] + problem_.reach.above[k];
  }

  [[nodiscard]] int direct_bytes() const {
    int bytes = 0, cells = 1;
    for (int a = 0; a < tile_axes; ++a) {
      cells *= positions_along(a);
      const int k = own_[a].grid;
      bytes += positions_along(a) * (32 + (k < 0 ? 0 : needs_.own_bytes_per_position[k]));
    }
    return bytes + round_up(cells, warp_size) * needs_.own_bytes_per_thread;
  }

  /// The cost of moving one element of a tile, from how many lie side by side for a warp.
  [[nodiscard]] double traffic(bool is_input) const {
    const int item = is_input ? problem_.input_type.size : problem_.output_type.size;
    index_t row = 1, next_stride = 0, gap = 1;
    const auto axis_at = [&](int i) {
      return is_input || !needs_.is_staged ? i : output_order_[i];
    };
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
    const int planes = extent_[walk_] + (is_input ? halo_[walk_] : 0);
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
    if (a == walk_ || (is_input ? own_[a].input_stride : own_[a].output_stride) != 1 ||
        !moves_as_rows<Real>(type) || (static_cast<int>(KNOB("NOROWS", 0)) & (is_input ? 1 : 2))) {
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
    const double size_share = box.threads <= 128   ? 0
                              : box.threads <= 256 ? costs_.for_256_threads
                                                   : costs_.for_512_threads;
    return cost *
           (1 + size_share + costs_.for_no_threads * (1 - 1.0 * resident / resident_threads));
  }

  /// Planes near the ends of an axis with a halo, and any that are too few, are taken singly.
  [[nodiscard]] double direct_cost(int cells, int groups) const {
    const auto planes = static_cast<double>(own_[walk_].extent());
    const bool has_middle = planes - halo_[walk_] >= extent_[walk_];
    const double single = has_middle ? halo_[walk_] / planes : 1;
    const double each = needs_.work * cell_planes<Real> * (1 + 8 * single);
    return round_up(cells * groups, warp_size) * (2 * costs_.per_thread + each) + memory_cost();
  }

  tile_plan finish() {
    walk_ = best_walk_;
    extent_ = best_extent_;
    const layout box = lay_out();
    tile_plan plan{};
    int first[tile_axes] = {};
    const auto slot_of = [this](int a) { return a == walk_ ? 0 : a < walk_ ? a + 1 : a; };
    for (int a = 0; a < tile_axes; ++a) {
      const linear_axis& axis = own_[a];
      const index_t tiles = ceil_div<index_t>(axis.extent(), extent_[a]);
      const int result_step =
          box.layers > 1 && a == box.top ? box.threads_per_layer * run_length : box.step[a];
      plan.axes[slot_of(a)] = {axis.begin,
                               axis.end - extent_[a],
                               axis.input_stride * problem_.input_type.size,
                               axis.output_stride * problem_.output_type.size,
                               axis.grid,
                               box.step[a],
                               result_step,
                               divisor(extent_[a]),
                               divisor(extent_[a] + halo_[a]),
                               divisor(static_cast<unsigned>(std::min<index_t>(tiles, INT_MAX)))};
      for (int later = slot_of(a) + 1; later < tile_axes; ++later)
        first[later] += positions_along(a);
    }
    plan.first_used = fillers_ + 1;
    int listed = 1;
    for (const int a : output_order_) {
      if (a != walk_) plan.output_axes[listed++] = plan.axes[slot_of(a)];
    }
    const tile_axis& first_axis = plan.axes[0];
    const auto section = [&](int cells, bool is_input) {
      const int planes = extent_[walk_] + (is_input ? halo_[walk_] : 0);
      const int groups = needs_.is_staged ? groups_for(box.threads, cells, planes)
                                          : extent_[walk_] / cell_planes<Real>;
      return cross_section{
          divisor(cells), divisor(groups),
          groups * (is_input ? first_axis.input_stride : first_axis.output_stride)};
    };
    plan.staged = section(needs_.is_staged ? box.staged_cells : box.output_cells, true);
    plan.outputs = section(box.output_cells, false);
    plan.outer_axes = outer_axes_;
    index_t grids = 1;
    for (int i = 0; i < problem_.axis_count; ++i) {
      if ((outer_axes_ >> i & 1) != 0) grids *= problem_.axes[i].extent();
    }
    plan.grids = static_cast<unsigned>(std::min<index_t>(grids, INT_MAX));
    if (needs_.is_staged) {
      constexpr int last = tile_axes - 1;
      const int columns = static_cast<int>(plan.axes[last].staged.value);
      const int loaded = moving(box, true).pieces, stored = moving(box, false).pieces;
      const int singles = loaded == 0 ? columns : std::clamp(reach_along(last), 1, columns);
      plan.single_columns = divisor(singles);
      plan.loaded_singly = section(box.staged_cells / columns * singles, true);
      if (loaded > 0) {
        plan.loaded_pieces = divisor(loaded);
        plan.loaded_rows = section(box.staged_cells / columns * loaded * warp_size, true);
      }
      if (stored > 0) {
        plan.stored_pieces = divisor(stored);
        plan.stored_rows =
            section(box.output_cells / extent_[output_order_[last]] * stored * warp_size, false);
      }
    } else {
      // More batches in a tile spread the cost of its table, and fewer keep every SM busy to the
      // end.
      double batches = static_cast<double>(grids);
      for (const tile_axis& axis : plan.axes) batches *= axis.tiles.value;
      const int resident = limits_.sm_count * (resident_threads / box.threads);
      plan.batches = static_cast<int>(std::clamp<double>(
          batches / (KNOB("LOAD", 4) * resident), 1,
          std::ranges::count(halo_, 0) < tile_axes - 1 ? costs_.most_batches : 1));
    }
    plan.threads = box.threads;
    plan.threads_per_layer = divisor(box.threads_per_layer);
    plan.layers = box.layers;
    plan.layer_step = box.step[box.top];
    for (int slot = 0; slot < tile_axes; ++slot) plan.axes[slot].first_position = first[slot];
    plan.positions = box.positions;
    plan.number_tiles();
    plan.ghosts = int{sizeof(tile_header)} + round_up(plan.positions, 2) * 8;
    plan.own = box.own;
    plan.box = box.own + needs_.own_bytes;
    plan.results = box.results;
    plan.shared_bytes = box.bytes;
    if (std::getenv("SHOW"))
      std::printf("[%d|%d,%d,%d t%d %dK %d%d] ", plan.axes[0].extent.value,
                  plan.axes[1].extent.value, plan.axes[2].extent.value, plan.axes[3].extent.value,
                  plan.threads, plan.shared_bytes / 1024, plan.loaded_pieces.value,
                  plan.stored_pieces.value);
    return plan;
  }

  const linear_problem<Real>& problem_;
  const tile_needs& needs_;
  const device_limits& limits_;
  tile_costs costs_;
  std::array<linear_axis, tile_axes> own_{};
  std::array<int, tile_axes> halo_{};
  std::array<int, tile_axes> least_{};
  std::array<int, tile_axes> output_order_{0, 1, 2, 3};
  int fillers_ = 0;
  unsigned outer_axes_ = 0;
  int unit_ = tile_axes - 1;  ///< the axis with a step of 1 in the box

  int threads_ = 0;
  int budget_ = 0;
  int walk_ = 0;  ///< the axis that counts the planes
  std::array<int, tile_axes> extent_{};

  double best_cost_ = INFINITY;
  int best_walk_ = 0;
  std::array<int, tile_axes> best_extent_{};
};

}  // namespace

int tune_epoch = 0;

void tile_plan::number_tiles() {
  index_t count = 1;
  for (int slot = tile_axes - 1; slot >= 0; --slot) {
    axes[slot].tiles_within = divisor(static_cast<unsigned>(count));
    count *= axes[slot].tiles.value;
    if (count >= INT_MAX / grids) fail("stencil", "the arrays make 2^31 tiles or more");
  }
  tiles_in_grid = divisor(static_cast<unsigned>(count));
}

template <class Real>
tile_plan plan_tiles(const linear_problem<Real>& problem, const tile_needs& needs) {
  struct remembered {
    linear_problem<Real> problem;
    tile_needs needs;
    tile_plan plan;
  };
  constexpr std::size_t most_remembered = 32;
  thread_local std::deque<remembered> recent;
  static int seen = 0;
  if (seen != tune_epoch) recent.clear(), seen = tune_epoch;
  const auto axes_of = [](const linear_problem<Real>& of) {
    return std::span(of.axes, of.axis_count);
  };
  for (const remembered& each : recent) {
    if (each.needs == needs && each.problem.input_type == problem.input_type &&
        each.problem.output_type == problem.output_type &&
        std::ranges::equal(each.problem.reach.below, problem.reach.below) &&
        std::ranges::equal(each.problem.reach.above, problem.reach.above) &&
        each.problem.only_copies == problem.only_copies &&
        each.problem.where.device() == problem.where.device() &&
        std::ranges::equal(axes_of(each.problem), axes_of(problem))) {
      return each.plan;
    }
  }
  recent.push_front({problem, needs, tile_search<Real>(problem, needs).run()});
  if (recent.size() > most_remembered) recent.pop_back();
  return recent.front().plan;
}

template tile_plan plan_tiles(const linear_problem<float>&, const tile_needs&);
template tile_plan plan_tiles(const linear_problem<double>&, const tile_needs&);

}  // namespace gridwright::detail::stencil
