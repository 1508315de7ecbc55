#include "run/steps.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/gpu.hpp"

namespace gridwright::run {
namespace {

using clock = std::chrono::steady_clock;

/// For each field: the solver's, and those that hold a checkpoint while it is written.
constexpr int arrays_on_device = 5;
constexpr auto checkpoint_interval = std::chrono::minutes(5);
/// On a large grid a checkpoint with every output would triple the bytes written, so it waits for
/// as long as its bytes would take at this rate.
constexpr double checkpoint_bytes_per_second = 1e7;
/// Between outputs, the energy gets a row when the time since the start has grown by this factor.
constexpr double row_spacing = 1.02;

}  // namespace

void check_memory(const executor& where, const simulation_case& given, const shape& block,
                  int sharers) {
  const std::size_t item_size = given.single_precision ? 4 : 8;
  const auto check = [&](const executor& side, int arrays, int processes) {
    // The factors and the CPU's panels grow with the lines, which shows on a long, thin grid.
    const double needed = static_cast<double>(item_size * processes * given.starts.size()) *
                          (arrays * static_cast<double>(block.size()) +
                           40 * static_cast<double>(block[0] + block[1] + block[2]));
    const auto available = static_cast<double>(side.available_memory());
    if (needed <= available) return;
    throw memory_error(
        fmt::format("a grid of shape {} needs {:.3g} GB of the {}'s memory, but {:.3g} GB is free",
                    detail::message(given.grid().cells), needed / 1e9,
                    side.is_gpu() ? "GPU" : "host", available / 1e9));
  };
  if (!where.is_gpu()) return check(where, arrays_on_device, sharers);
  const auto gpus = static_cast<int>(detail::gpus_with_code().size());
  check(where, arrays_on_device, detail::ceil_div(sharers, gpus));
  check(executor::cpu(), 2, sharers);
}

template <class T>
void run_steps(any_solver<T>& solver, const simulation_case& given, run_record record,
               const run_hooks& hooks, const run_services& services) {
  moment state = solver.now();
  const double begin = record.output_times.empty() ? state.time : record.output_times[0];
  std::vector<double> times = given.output_times(begin);
  const std::vector<double>& finished = record.finished_times;
  std::erase_if(times, [&](double time) {
    const auto found = std::ranges::lower_bound(finished, time * (1 - 1e-12));
    return found != finished.end() && same_time(*found, time);
  });
  const double passed = finished.empty() ? 0 : std::max(state.time, finished.back());
  const std::size_t missed = std::erase_if(times, [&](double time) { return time < passed; });
  times.insert(times.begin(), finished.begin() + std::ssize(record.output_times), finished.end());
  services.open();
  hooks.started(state, missed);
  std::size_t notes_told = 0;
  const auto tell_notes = [&] {
    while (notes_told < solver.notes().size()) hooks.noted(solver.notes()[notes_told++]);
  };
  tell_notes();

  const auto add_row = [&](double energy) {
    auto& rows = record.energy_rows;
    if (!rows.empty() && rows[rows.size() - 2] >= state.time) return;
    rows.insert(rows.end(), {state.time, energy});
    record.mean_rows.insert(record.mean_rows.end(), {state.time, state.last_step});
    for (const double mean : solver.means()) record.mean_rows.push_back(mean);
  };
  const double bytes = static_cast<double>(given.grid().cells.size()) * sizeof(T);
  const std::chrono::duration<double> output_interval(
      bytes <= small_field_bytes ? 0
                                 : 2 * solver.field_count() * bytes / checkpoint_bytes_per_second);
  auto last_checkpoint = clock::now();
  const auto save = [&](const saving& what) {
    // This throws rather than let a field that has blown up replace a good checkpoint.
    const double energy = solver.free_energy();
    if (what.is_output) {
      add_row(energy);
      record.output_times.push_back(state.time);
    }
    record.state = solver.state();
    services.save(record, what);
    if (what.has_checkpoint) last_checkpoint = clock::now();
  };

  bool stops = false;
  for (std::size_t next = 0; !stops && next < times.size();) {
    bool saves = true;
    if (state.time < times[next]) {
      solver.step_towards(times[next]);
      state = solver.now();
      tell_notes();
      const double last_row = record.energy_rows[record.energy_rows.size() - 2];
      if (state.energy_time == state.time && state.time - begin >= row_spacing * (last_row - begin))
        add_row(state.energy);
      const auto waited = clock::now() - last_checkpoint;
      std::tie(saves, stops) = services.decide(
          waited >= checkpoint_interval || (state.time == times[next] && waited >= output_interval),
          !hooks.stepped(state));
    }
    const bool landed = state.time == times[next];
    if (landed) ++next;
    const bool is_last = stops || next == times.size();
    if (landed || saves || stops) save({landed, saves || is_last, is_last});
  }
}

template void run_steps(any_solver<float>&, const simulation_case&, run_record, const run_hooks&,
                        const run_services&);
template void run_steps(any_solver<double>&, const simulation_case&, run_record, const run_hooks&,
                        const run_services&);

}  // namespace gridwright::run
