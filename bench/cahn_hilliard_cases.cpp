#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "harness.hpp"
#include "run/start.hpp"

namespace gridwright::bench {

cahn_hilliard::settings pfhub_model(const shape& cells) {
  cahn_hilliard::settings settings{
      .cells = cells, .mobility = 5, .kappa = 2, .barrier = 5, .wells = {0.3, 0.7}};
  for (int axis = 0; axis < cells.rank(); ++axis)
    settings.length[axis] = static_cast<double>(cells[axis]);
  return settings;
}

cahn_hilliard::settings stepped_model(const shape& cells) {
  cahn_hilliard::settings settings = pfhub_model(cells);
  settings.periodic = true;
  settings.step = 0.002;
  return settings;
}

buffer<double> repeating_start(const shape& cells) {
  constexpr index_t period = repeating_side;
  buffer<double> field(executor::cpu(), cells);
  const view<double> c = field;
  for (index_t i = 0; i < cells[0]; ++i) {
    for (index_t j = 0; j < cells[1]; ++j) {
      for (index_t k = 0; k < cells[2]; ++k)
        c(i, j, k) = 0.5 + 0.1 * noise(i % period, j % period, k % period, 0);
    }
  }
  return field;
}

namespace {

/// One periodic step at full length, with its share of the checks for a blow-up. The field repeats
/// every 32 cells, so a small run on one CPU thread is the check.
void time_step(const executor& where, const reporter& report, const shape& cells) {
  const double limit = copy_seconds(where, cells.size() * 8);
  cahn_hilliard::solver<double> solver(where, stepped_model(cells), repeating_start(cells));
  const auto step = [](cahn_hilliard::solver<double>& each) { each.step_towards(1e9); };
  for (int i = 0; i < 5; ++i) step(solver);
  const int batch = where.is_gpu() || cells.size() < 1 << 20 ? 32 : 1;
  const double seconds = median_seconds(where,
                                        [&] {
                                          for (int i = 0; i < batch; ++i) step(solver);
                                        }) /
                         batch;

  constexpr index_t period = repeating_side;
  const shape small = cells.rank() == 2 ? shape(period, period) : shape(period, period, period);
  cahn_hilliard::solver<double> check(executor::cpu(1), stepped_model(small),
                                      repeating_start(small));
  while (check.state().steps < solver.state().steps) step(check);
  const double ratio = solver.free_energy() / check.free_energy() *
                       static_cast<double>(small.size()) / static_cast<double>(cells.size());
  require(std::abs(ratio - 1) < 1e-9 && solver.free_energy() < solver.state().start_energy,
          "the free energy differs from a small run's");
  report({"", seconds, limit});
}

/// The limit is one copy of the field for each step taken.
void time_long_run(const executor& where, const reporter& report) {
  const cahn_hilliard::settings model = pfhub_model({200, 200});
  const run::simulation_case pfhub{.settings = model, .starts = {{.preset = "pfhub-1"}}};
  const buffer<double> start =
      std::move(run::new_start<double>(executor::cpu(), pfhub, {{}, model.cells}).fields[0]);
  const std::pair<double, double> known[] = {
      {1e3, 73.817}, {1e4, 39.56}, {2e4, 30.33}, {1e5, 18.43}, {1e6, 9.475}};
  cahn_hilliard::solver<double>(where, model, start).advance_to(1);

  std::vector<double> times;
  index_t steps = 0;
  double worst = 0;
  while (times.empty() || (times.size() < 3 && times[0] < 3)) {
    const auto begin = std::chrono::steady_clock::now();
    cahn_hilliard::solver<double> solver(where, model, start);
    for (const auto& [time, energy] : known) {
      solver.advance_to(time);
      worst = std::max(worst, std::abs(solver.free_energy() / energy - 1));
    }
    times.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count());
    steps = solver.state().steps;
  }
  require(worst < 0.01, "PFHub 1b's free energy is over 1% from the known values");
  std::ranges::sort(times);
  report({"",
          times[times.size() / 2],
          static_cast<double>(steps) * copy_seconds(where, start.size() * 8),
          {},
          fmt::format("{} steps, F within {:.2f}%", steps, 100 * worst)});
}

benchmark one_step(const std::string& name, const shape& cells) {
  return {name, [cells](const executor& where, const reporter& report) {
            time_step(where, report, cells);
          }};
}

}  // namespace

std::vector<benchmark> cahn_hilliard_benchmarks() {
  return {one_step("cahn-hilliard-256", {256, 256}),
          one_step("cahn-hilliard-4096", {4096, 4096}),
          one_step("cahn-hilliard-3d", {256, 256, 256}),
          {"pfhub-1b-long", time_long_run}};
}

}  // namespace gridwright::bench
