#include <fmt/format.h>

#include <atomic>
#include <csignal>

#include "commands.hpp"
#include "progress.hpp"

namespace gridwright::cli {
namespace {

std::atomic<int> stop_signal{0};

/// The first signal asks for a checkpoint. A second one kills, which is also safe.
void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int number) { stop_signal = number; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  // A limit on file size is then reported as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
}

std::vector<std::string> overrides_of(const solver_arguments& given) {
  std::vector<std::string> all = given.overrides;
  // A path that starts with a slash is no TOML, so it is taken as text.
  if (!given.earlier.empty())
    all.push_back("start.run=" + std::filesystem::absolute(given.earlier).string());
  if (given.no_pictures) all.emplace_back("output.pictures=false");
  return all;
}

}  // namespace

int run_solver(run::solver_kind kind, const run::processes& all, const executor& where,
               const solver_arguments& given) {
  const run::simulation_case simulation =
      run::read_case(kind, given.case_file, overrides_of(given));
  const auto start = std::chrono::steady_clock::now();
  catch_stop_signals();
  run::moment reached;
  {
    std::optional<progress_line> line;
    if (all.leads()) line.emplace(simulation.end);
    const auto started = [&](const run::moment& state, std::size_t missed) {
      if (!all.leads()) return;
      fmt::print("Solving from t = {} to {} on {}{}\n", state.time, simulation.end,
                 where.description(),
                 all.count() > 1 ? fmt::format(", as the first of {} ranks", all.count()) : "");
      if (missed > 0)
        fmt::print("Skipping {} new output times that the run has already passed\n", missed);
      std::fflush(stdout);
    };
    const auto stepped = [&](const run::moment& state) {
      if (line) line->update(state.time, state.last_step, state.energy);
      return stop_signal == 0;
    };
    const auto noted = [&](const std::string& note) {
      if (!line) return;
      line->erase();
      fmt::print("Note: {}\n", note);
      std::fflush(stdout);
    };
    reached =
        all.simulate(where, simulation, given.folder, given.resume, {started, stepped, noted});
  }
  if (reached.time < simulation.end && !run::same_time(reached.time, simulation.end)) {
    if (all.leads())
      fmt::print(stderr, "gridwright: stopped at t = {:.6g}; add --resume to go on\n",
                 reached.time);
    // The signal may have come to another rank alone.
    return 128 + (stop_signal != 0 ? stop_signal.load() : SIGTERM);
  }
  if (!all.leads()) return 0;
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  fmt::print("Reached t = {} after {} steps in {}; the free energy is {:.6g}\n", reached.time,
             reached.steps, duration_text(taken.count()), reached.energy);
  const char* results = simulation.has_pictures ? "pictures" : "fields";
  fmt::print("The {} are in {}\n", results, (io::path(given.folder) / results).string());
  return 0;
}

}  // namespace gridwright::cli
