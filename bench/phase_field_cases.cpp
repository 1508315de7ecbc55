#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "examples.hpp"
#include "harness.hpp"
#include "run/start.hpp"

namespace gridwright::bench {
namespace {

using model_solver = phase_field::solver<double>;

/// The model of `cahn-hilliard-4096`, with other formulas.
phase_field::settings one_field(const shape& cells, const char* energy, const char* mobility) {
  const cahn_hilliard::settings like = stepped_model(cells);
  const phase_field::variables names({"c"});
  return {.cells = cells,
          .length = like.length,
          .periodic = {true, true},
          .variables = names,
          .energy = names.parse(energy),
          .fields = {{.conserved = true, .kappa = like.kappa, .mobility = names.parse(mobility)}},
          .step = like.step};
}

/// Steps at full length, in rounds that each have their share of the measures and the surveys.
template <class Solver>
double seconds_a_step(const executor& where, Solver& solver, int round) {
  const auto take_round = [&] {
    for (int i = 0; i < round; ++i) solver.step_towards(1e9);
  };
  take_round();
  return median_seconds(
             where, [] {}, take_round) /
         round;
}

/// The field repeats, so a small run on one CPU thread is the check.
void time_formula_steps(const executor& where, const reporter& report) {
  const shape cells(4096, 4096), tile(repeating_side, repeating_side);
  const double limit = copy_seconds(where, cells.size() * 8);
  const buffer<double> start = repeating_start(cells), small = repeating_start(tile);
  const auto time = [&](const char* name, const char* energy, const char* mobility) {
    model_solver solver(where, one_field(cells, energy, mobility), {{start}});
    row found{name, seconds_a_step(where, solver, 128), limit};
    model_solver check(executor::cpu(1), one_field(tile, energy, mobility), {{small}});
    while (check.state().steps < solver.state().steps) check.step_towards(1e9);
    const double ratio = solver.free_energy() / check.free_energy() *
                         static_cast<double>(tile.size()) / static_cast<double>(cells.size());
    require(std::abs(ratio - 1) < 1e-9 && solver.free_energy() < solver.state().start_energy,
            "the free energy differs from a small run's");
    return found;
  };
  row quartic = time("quartic", "5 * (c - 0.3)^2 * (0.7 - c)^2", "5");
  {
    cahn_hilliard::solver<double> built_in(where, stepped_model(cells), start);
    quartic.peers.emplace_back("built-in", seconds_a_step(where, built_in, 32));
  }
  report(quartic);
  report(time("flory-huggins", "c * log(c) + (1 - c) * log(1 - c) + 2.5 * c * (1 - c)",
              "c * (1 - c)"));
}

/// An example's case, with its own outputs' times and then to a late end. Its code is compiled
/// beforehand. The limit is one copy of the fields for each step taken.
benchmark example_run(const char* name, const char* text, double end,
                      const std::vector<double>& known) {
  return {name, [=](const executor& where, const reporter& report) {
            const auto given = run::parse_case(run::solver_kind::phase_field, text, name);
            const auto& model = std::get<phase_field::settings>(given.settings);
            const auto arrays = run::new_start<double>(where, given, {{}, model.cells});
            const phase_field::initial_state<double> start{
                {arrays.fields.begin(), arrays.fields.end()}, arrays.mask};
            model_solver(where, model, start).advance_to(0.01);

            const auto begin = std::chrono::steady_clock::now();
            model_solver solver(where, model, start);
            double worst = 0;
            for (std::size_t i = 0; i < known.size(); ++i) {
              solver.advance_to(given.listed_times.at(i));
              worst = std::max(worst, std::abs(solver.free_energy() / known[i] - 1));
            }
            solver.advance_to(end);
            const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - begin;
            const phase_field::progress& state = solver.state();
            require(worst < 0.01 && state.energy < known.back(),
                    "the free energy is over 1% from the known values");
            require(std::abs(solver.means()[0] - state.fields[0].start_mean) < 1e-11,
                    "the mean has drifted");
            report({"",
                    taken.count(),
                    static_cast<double>(state.steps) *
                        copy_seconds(where, 8 * model.cells.size() * std::ssize(model.fields)),
                    {},
                    fmt::format("{} steps, F within {:.2f}% and {:.6g} at the end", state.steps,
                                100 * worst, state.energy)});
          }};
}

}  // namespace

std::vector<benchmark> phase_field_benchmarks() {
  return {{"phase-field-4096", time_formula_steps},
          example_run("pfhub-1c", pfhub_1c_case, 1e6,
                      {31.8831, 31.8599, 31.6127, 29.3109, 21.2680, 17.8199, 14.2421, 11.5752,
                       9.3942, 8.5798}),
          example_run("pfhub-2a", pfhub_2a_case, 1e5,
                      {6184.81, 3491.03, 2717.41, 1998.39, 1262.59, 1057.44, 959.29, 858.89, 736.57,
                       633.88})};
}

}  // namespace gridwright::bench
