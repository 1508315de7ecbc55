// Tries boxes of many shapes, and takes the one that `tile_model` finds cheapest.
#include "stencil/tile_plan.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstdlib>
#include <deque>
#include <utility>

#include "core/fail.hpp"
#include "stencil/tile_model.hpp"

namespace gridwright::detail::stencil {
namespace {

/// Numbers the tiles, once their counts along each axis are settled.
void number_tiles(tile_plan& plan) {
  index_t count = 1;
  for (int slot = tile_axes - 1; slot >= 0; --slot) {
    plan.axes[slot].tiles_within = divisor(static_cast<unsigned>(count));
    count *= plan.axes[slot].tiles.value;
    if (count >= INT_MAX / plan.grids) fail("stencil", "the arrays make 2^31 tiles or more");
  }
  plan.tiles_in_grid = divisor(static_cast<unsigned>(count));
}

template <class Real>
class tile_search : tile_model<Real> {
  using model = tile_model<Real>;
  using model::costs_, model::limits_, model::needs_, model::problem_;
  using model::extent_, model::halo_, model::own_, model::plane_axis_;
  using model::fillers_, model::outer_axes_, model::output_order_;
  using model::groups_for, model::positions_along, model::reach_along;
  using model::lay_out, model::moving, model::staged_cost;
  using model::run_length;
  using typename model::layout;

 public:
  tile_search(const linear_problem<Real>& problem, const tile_needs& needs)
      : model(problem, needs) {}

  tile_plan run() {
    for (plane_axis_ = 0; plane_axis_ < tile_axes; ++plane_axis_) {
      if (own_[plane_axis_].extent() == 1 && plane_axis_ != tile_axes - 1) continue;
      for (threads_ = 128; threads_ <= most_tile_threads; threads_ *= 2) {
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
  /// The least extent that needs no more tiles than `most` does. Rows start on whole sectors.
  [[nodiscard]] int even_extent(int a, int most) const {
    const index_t whole = own_[a].extent();
    index_t extent = ceil_div(whole, ceil_div<index_t>(whole, most));
    if (std::abs(own_[a].output_stride) == 1) {
      extent = round_up<index_t>(extent, 32 / problem_.output_type.size);
    }
    return static_cast<int>(std::min<index_t>({extent, most, whole}));
  }

  void try_extents(int a, int cells) {
    if (a == tile_axes) return try_planes(cells);
    if (a == plane_axis_) return try_extents(a + 1, cells);
    const int room = 3 * threads_ / cells;
    // 1, 2, 3, 4, 5, 6, 7, 8, 10, 12 and so on, and the most that there is room for.
    for (int most = 1, tried = 0; tried < std::min<index_t>(own_[a].extent(), room);
         most += std::max(static_cast<int>(std::bit_floor<unsigned>(most)) / 4, 1)) {
      const int extent = even_extent(a, std::min(most, room));
      if (extent != tried) {
        extent_[a] = tried = extent;
        try_extents(a + 1, cells * extent);
      }
      if (most >= room) break;
    }
  }

  void try_planes(int cells) {
    for (int planes = threads_ * run_length / cells; planes > 0;) {
      extent_[plane_axis_] = even_extent(plane_axis_, planes);
      const layout box = lay_out();
      const double fitting = std::min(1.0 * budget_ / box.bytes, 1.0 * threads_ / box.threads);
      if (fitting >= 1) return consider(staged_cost(box));
      planes = std::min(static_cast<int>(extent_[plane_axis_] * fitting),
                        extent_[plane_axis_] - 1 - extent_[plane_axis_] / 64);
    }
  }

  void consider(double cost) {
    for (int a = 0; a < tile_axes; ++a) {
      cost *= static_cast<double>(ceil_div<index_t>(own_[a].extent(), extent_[a]));
    }
    if (cost < best_cost_) {
      std::tie(best_cost_, best_plane_axis_, best_extent_) = std::tuple(cost, plane_axis_, extent_);
    }
  }

  tile_plan finish() {
    plane_axis_ = best_plane_axis_;
    extent_ = best_extent_;
    const layout box = lay_out();
    tile_plan plan{};
    int first[tile_axes] = {};
    const auto slot_of = [this](int a) {
      return a == plane_axis_ ? 0 : a < plane_axis_ ? a + 1 : a;
    };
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
      if (a != plane_axis_) plan.output_axes[listed++] = plan.axes[slot_of(a)];
    }
    const tile_axis& first_axis = plan.axes[0];
    const auto section = [&](int cells, bool is_input) {
      const int planes = extent_[plane_axis_] + (is_input ? halo_[plane_axis_] : 0);
      const int groups = groups_for(box.threads, cells, planes);
      return cross_section{
          divisor(cells), divisor(groups),
          groups * (is_input ? first_axis.input_stride : first_axis.output_stride)};
    };
    plan.staged = section(box.staged_cells, true);
    plan.outputs = section(box.output_cells, false);
    plan.outer_axes = outer_axes_;
    index_t grids = 1;
    for (int i = 0; i < problem_.axis_count; ++i) {
      if ((outer_axes_ >> i & 1) != 0) grids *= problem_.axes[i].extent();
    }
    plan.grids = static_cast<unsigned>(std::min<index_t>(grids, INT_MAX));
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
    plan.threads = box.threads;
    plan.threads_per_layer = divisor(box.threads_per_layer);
    plan.layers = box.layers;
    plan.layer_step = box.step[box.top];
    for (int slot = 0; slot < tile_axes; ++slot) plan.axes[slot].first_position = first[slot];
    plan.positions = box.positions;
    number_tiles(plan);
    plan.ghosts = int{sizeof(tile_header)} + round_up(plan.positions, 2) * 8;
    plan.own = box.own;
    plan.box = box.own + needs_.own_bytes;
    plan.results = box.results;
    plan.shared_bytes = box.bytes;
    return plan;
  }

  int threads_ = 0;
  int budget_ = 0;

  double best_cost_ = INFINITY;
  int best_plane_axis_ = 0;
  std::array<int, tile_axes> best_extent_{};
};

}  // namespace

template <class Real>
tile_plan plan_tiles(const linear_problem<Real>& given, const tile_needs& needs) {
  struct remembered {
    linear_problem<Real> problem;
    tile_needs needs;
    tile_plan plan;
  };
  constexpr std::size_t most_remembered = 512;
  thread_local std::deque<remembered> recent;
  // Regions of one size share a plan wherever they begin, as the slabs of a streamed call do.
  linear_problem<Real> problem = given;
  index_t begins[3] = {};
  for (linear_axis& axis : std::span(problem.axes, problem.axis_count)) {
    if (axis.is_batch()) continue;
    axis.end -= axis.begin;
    begins[axis.grid] = std::exchange(axis.begin, 0);
  }
  const auto axes_of = [](const linear_problem<Real>& of) {
    return std::span(of.axes, of.axis_count);
  };
  auto found = std::ranges::find_if(recent, [&](const remembered& each) {
    return std::ranges::equal(axes_of(each.problem), axes_of(problem)) && each.needs == needs &&
           each.problem.input_type == problem.input_type &&
           each.problem.output_type == problem.output_type &&
           std::ranges::equal(each.problem.reach.below, problem.reach.below) &&
           std::ranges::equal(each.problem.reach.above, problem.reach.above) &&
           each.problem.only_copies == problem.only_copies &&
           each.problem.where.device() == problem.where.device();
  });
  if (found == recent.end()) {
    if (recent.size() == most_remembered) recent.pop_back();
    recent.push_front({problem, needs, tile_search<Real>(problem, needs).run()});
    found = recent.begin();
  }
  tile_plan plan = found->plan;
  const auto move = [&begins](auto& axes) {
    for (tile_axis& axis : axes) {
      if (axis.grid < 0) continue;
      axis.begin += begins[axis.grid];
      axis.last_begin += begins[axis.grid];
    }
  };
  move(plan.axes);
  move(plan.output_axes);
  return plan;
}

template tile_plan plan_tiles(const linear_problem<float>&, const tile_needs&);
template tile_plan plan_tiles(const linear_problem<double>&, const tile_needs&);

}  // namespace gridwright::detail::stencil
