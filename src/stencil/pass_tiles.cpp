// Chooses between marching tiles, flat ones and single steps on the GPU, and cuts a pass into
// tiles. The costs were fitted on an H200.
#include <algorithm>
#include <climits>
#include <cstdlib>

#include "gridwright/detail/cuda.cuh"
#include "stencil/pass_plan.hpp"
#include "stencil/scales.hpp"

namespace gridwright::detail::stencil {
namespace {

void swap_planes_and_rows(auto&... arrays) { (std::swap(arrays[0], arrays[1]), ...); }

pass_grid flattened(pass_grid grid) {
  swap_planes_and_rows(grid.stored.begin, grid.stored.end, grid.computed.begin, grid.computed.end,
                       grid.size, grid.wraps, grid.holds_ghosts, grid.overlap);
  return grid;
}

/// Gives a layer's tiles, of all the grids. Each stores whole sectors.
index_t cut_cross_section(pass_grid& grid, const pass_policy& policy, int item_size) {
  const int sector = 32 / item_size;
  grid.tile[1] = policy.height() - 2 * grid.overlap[1];
  grid.tile[2] = (policy.width() - 2 * grid.overlap[2]) / sector * sector;
  index_t count = index_t{grid.grids[0]} * grid.grids[1];
  for (int axis = 1; axis < 3; ++axis) {
    const index_t tiles = ceil_div<index_t>(grid.stored.extent(axis), grid.tile[axis]);
    grid.tiles[axis] = static_cast<unsigned>(tiles);
    count *= tiles;
  }
  return count;
}

/// Gives the cells that the busiest SM computes at one level. Shorter marches keep more SMs busy to
/// the end, and longer ones repeat less. Blocks differ in speed, so the last wave of them takes
/// longer than its share.
double cut_marches(pass_grid& grid, const step_outline& step, const pass_policy& policy,
                   int sm_count, int resident) {
  const index_t in_a_layer = cut_cross_section(grid, policy, step.item_size);
  const index_t planes = grid.stored.extent(0), fewest = ceil_div<index_t>(in_a_layer, sm_count);
  const int idle_turns = grid.overlap[0] + policy.levels * step.delay() + 4;
  double least = INFINITY, turns = 0;
  for (index_t on_sm = fewest; on_sm < fewest + 12 * resident; ++on_sm) {
    const index_t each = ceil_div(planes, on_sm * sm_count / in_a_layer);
    const auto waves = static_cast<double>(ceil_div<index_t>(on_sm, resident));
    const double warps = static_cast<double>(on_sm) * policy.threads() / warp_size;
    const double time =
        static_cast<double>(each + idle_turns) * (6 * waves + warps) * (1 + 0.5 / waves);
    if (time >= least) continue;
    least = time;
    grid.tile[0] = static_cast<int>(each);
    // An SM with few warps waits for each of them.
    turns =
        static_cast<double>(on_sm * (each + idle_turns)) * max((6 + warps) / (1.75 * warps), 1.0);
  }
  grid.tiles[0] = static_cast<unsigned>(ceil_div<index_t>(planes, grid.tile[0]));
  return turns * policy.width() * policy.height();
}

/// The kernel keeps a plane's offsets, and the planes' numbers, in 32 bits.
template <class T>
bool has_small_offsets(const stencil_problem<T>& problem, bool is_flat) {
  const axis_rule<T>(&rule)[3] = problem.inputs[0].rule;
  const auto fits = [&](const auto& array) {
    index_t span = 0;
    for (int axis = is_flat ? 0 : 1; axis < 3; ++axis)
      span += (rule[axis].size + 1024) * std::abs(array.stride[axis]);
    return span < INT_MAX;
  };
  return problem.rank == 1 ||
         (rule[0].size < INT_MAX / 2 && std::ranges::all_of(problem.inputs, fits) &&
          std::ranges::all_of(problem.outputs, fits));
}

/// Beyond a corner, single steps extend the caller's first axis first, and round after each. This
/// says whether any order and rounding give the same.
template <class T>
bool has_plain_corners(const field<T>& input) {
  int axes = 0;
  bool all_zero = true, one_constant = true;
  std::optional<T> constant;
  for (const axis_rule<T>& rule : input.rule) {
    bool has_amounts = false;
    for (const auto& [mode, amount] :
         {std::pair(rule.low_mode, rule.low_amount), {rule.high_mode, rule.high_amount}}) {
      if (!has_amount(boundary{mode})) continue;
      has_amounts = true;
      all_zero = all_zero && amount == 0;
      one_constant =
          one_constant && mode == boundary_kind::constant && constant.value_or(amount) == amount;
      constant = amount;
    }
    axes += has_amounts ? 1 : 0;
  }
  return axes <= 1 || all_zero || one_constant;
}

/// Times are in microseconds, for each step.
template <class T>
class pass_costs {
 public:
  pass_costs(const stencil_problem<T>& problem, const step_outline& step, int architecture)
      : problem_(problem),
        step_(step),
        architecture_(architecture),
        limits_(limits_of(problem.where.device())),
        plain_corners_(step.side_reach == 0 ||
                       std::ranges::all_of(problem.inputs, has_plain_corners<T>)) {
    const index_t cells = problem.region.size() * problem.grids[0] * problem.grids[1];
    const double on_sm = static_cast<double>(cells) / limits_.sm_count;
    least_ = launch + on_sm * max(moving(), computing(0));
  }

  pass_choice best() {
    if (step_.rank < 3) try_flat(step_.is_flat ? step_ : step_.flattened());
    if (step_.rank > 1) try_marching();
    return best_;
  }

 private:
  static constexpr double launch = 3;

  /// For a cell on one SM.
  [[nodiscard]] double moving() const {
    return (step_.inputs + step_.outputs) * step_.item_size / 30e3;
  }

  /// `exchanged` is how many values of each field a cell passes through shared memory.
  [[nodiscard]] double computing(double exchanged) const {
    const double operation = step_.item_size == 4 ? 0.6 : has_slow_double(architecture_) ? 16 : 1;
    int fields = 0;
    for (const halo& reach : step_.reaches)
      fields += max(radius_of(reach, 0), max(radius_of(reach, 1), radius_of(reach, 2)));
    return (operation * step_.operations + exchanged * fields * step_.item_size / 2) / 130e3;
  }

  [[nodiscard]] bool fits(const step_outline& step, const pass_policy& policy) const {
    return pass_bytes(step, policy) <= limits_.shared_bytes_per_block &&
           has_small_offsets(problem_, step.is_flat);
  }

  void consider(double time, const pass_choice& choice) {
    if (time < least_) least_ = time, best_ = choice;
  }

  void try_flat(const step_outline& flat) {
    const pass_policy policy = flat_policy(flat, architecture_);
    if (policy.levels == 0 || !fits(flat, policy) || !plain_corners_) return;
    for (int depth = 2; depth <= 256; depth += depth < 16 ? 2 : depth / 2) {
      if (3 * depth * flat.radius(1) > policy.height() ||
          3 * depth * flat.radius(2) > policy.width())
        break;
      pass_grid grid = grid_of_pass(problem_, {0, depth, false, {}});
      if (step_.rank == 2) grid = flattened(grid);
      const index_t tiles = cut_cross_section(grid, policy, step_.item_size);
      if (tiles >= INT_MAX) continue;
      const double on_sm = static_cast<double>(ceil_div<index_t>(tiles, limits_.sm_count)) *
                           policy.width() * policy.height();
      // A 2D tile has its SM to itself, so nothing hides its start.
      const double starting = step_.rank == 2 ? 6e-4 : 0;
      consider((launch + on_sm * (starting + moving())) / depth + 0.1 +
                   on_sm * computing(step_.rank == 1 ? 0.75 : 2.5),
               {depth, false});
    }
  }

  void try_marching() {
    const pass_policy policy = marching_policy(step_, architecture_);
    pass_grid grid = grid_of_pass(problem_, {0, policy.levels, true, {}});
    if (policy.levels < 2 || !fits(step_, policy) || grid.size[0] <= grid.overlap[0] ||
        (!plain_corners_ && problem_.inputs[0].swapped == 0) ||
        cut_cross_section(grid, policy, step_.item_size) >= INT_MAX / 2) {
      return;
    }
    const double on_sm =
        cut_marches(grid, step_, policy, limits_.sm_count, max(256 / policy.threads(), 1));
    const double exchanged =
        (step_.rank == 3 ? 4.0 : 4.0 / policy.items_x + 0.5) * (1 + 0.5 * step_.side_reach);
    consider(
        launch / policy.levels + on_sm * max(0.7 * moving() / policy.levels, computing(exchanged)),
        {policy.levels, true});
  }

  const stencil_problem<T>& problem_;
  const step_outline& step_;
  int architecture_;
  const device_limits& limits_;
  bool plain_corners_;
  double least_;
  pass_choice best_;
};

}  // namespace

template <class T>
pass_choice choose_pass_on_gpu(const stencil_problem<T>& problem, const step_outline& step,
                               int architecture) {
  return can_fuse(problem) ? pass_costs<T>(problem, step, architecture).best() : pass_choice{};
}

template <class T>
tiled_pass<T>::tiled_pass(const stencil_problem<T>& problem, const pass_steps& steps,
                          const step_outline& step, const pass_policy& policy, int resident)
    : inputs(problem.inputs), outputs(problem.outputs), grid(grid_of_pass(problem, steps)) {
  if (!step.is_flat) {
    cut_marches(grid, step, policy, limits_of(problem.where.device()).sm_count, resident);
    return;
  }
  if (step.rank == 2) {
    grid = flattened(grid);
    for (field<T>& input : inputs) swap_planes_and_rows(input.stride, input.rule);
    for (strided<T>& output : outputs) swap_planes_and_rows(output.stride);
  }
  cut_cross_section(grid, policy, step.item_size);
  grid.tile[0] = grid.tiles[0] = 1;
}

template pass_choice choose_pass_on_gpu(const stencil_problem<float>&, const step_outline&, int);
template pass_choice choose_pass_on_gpu(const stencil_problem<double>&, const step_outline&, int);
template struct tiled_pass<float>;
template struct tiled_pass<double>;

}  // namespace gridwright::detail::stencil
