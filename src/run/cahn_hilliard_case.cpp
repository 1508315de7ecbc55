#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "run/case_models.hpp"

namespace gridwright::run {
namespace {

cahn_hilliard::settings read_quartic(const case_values& values) {
  const grid_geometry grid = read_grid(values, 2, 5, "two or three whole numbers, each at least 5");
  cahn_hilliard::settings settings{grid.cells, grid.length};
  settings.periodic = values.periodic_axes("grid.boundary", 1)[0];
  settings.mobility = values.positive("model.mobility");
  settings.kappa = values.positive("model.kappa");
  settings.barrier = values.positive("model.barrier");
  const std::vector<double> wells = values.numbers("model.wells");
  if (wells.size() != 2 || wells[0] == wells[1])
    values.expect("model.wells", "two different numbers");
  settings.wells = {std::ranges::min(wells), std::ranges::max(wells)};
  if (values.has("time.step")) settings.step = values.positive("time.step");
  cahn_hilliard::check(settings);
  return settings;
}

start_rule read_concentration(const case_values& values) {
  const bool noisy =
      values.has("start.mean") || values.has("start.noise") || values.has("start.seed");
  const int ways = int{values.has("start.preset")} + int{values.has("start.file")} + int{noisy};
  if (ways > 1 || (ways == 0 && !values.has("start.run")))
    values.refuse("[start]", "needs exactly one of: preset; file; mean with noise and seed");
  start_rule start{.file = read_path(values, "start.file", "the path of a .npy file")};
  if (values.has("start.preset")) start.preset = values.choice("start.preset", {"pfhub-1"});
  if (noisy) start.mean = values.number("start.mean");
  read_noise(values, "start", start);
  return start;
}

}  // namespace

std::vector<case_key> cahn_hilliard_keys() {
  return {{"grid.precision", "\"double\", the default, or \"float\""},
          {"grid.shape", "two or three extents, slowest axis first"},
          {"grid.length", "the box's sides, in the same order"},
          {"grid.boundary", "\"no-flux\" or \"periodic\""},
          {"model.mobility", "M in dc/dt = M laplacian(f'(c) - kappa laplacian(c))"},
          {"model.kappa", "the gradient energy's coefficient"},
          {"model.barrier", "rho in f = rho (c - a)^2 (b - c)^2"},
          {"model.wells", "[a, b]"},
          {"start.preset", "\"pfhub-1\"; or", 2, 0},
          {"start.file", "a .npy array of the grid's shape; or", 2, 1},
          {"start.mean", "a uniform value", 2, 2},
          {"start.noise", "the most that uniform noise adds to it, or takes from it", 2, 2},
          {"start.seed", "that noise's seed", 2, 2}};
}

void read_cahn_hilliard(const case_values& values, simulation_case& into) {
  const cahn_hilliard::settings own = read_quartic(values);
  const start_rule start = read_concentration(values);
  into.settings = own;
  into.starts = {start};
  into.fixed = {{"grid.shape", detail::message(own.cells)},
                {"grid.length", fmt::to_string(fmt::join(own.length, " "))},
                {"grid.boundary", fmt::to_string(own.periodic)},
                {"time.step", fmt::to_string(own.step.value_or(0))},
                {"[model]", fmt::format("{} {} {} {}", own.mobility, own.kappa, own.barrier,
                                        fmt::join(own.wells, " "))},
                {"[start]", fmt::format("{} {} {} {} {}", start.preset, start.mean, start.noise,
                                        start.seed, start.file)}};
}

}  // namespace gridwright::run
