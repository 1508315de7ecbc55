#include "run/simulate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "core/fail.hpp"
#include "run/folder.hpp"

namespace gridwright::run {
namespace {

using clock = std::chrono::steady_clock;

/// Three for the solver, and two to hold a checkpoint while it is written.
constexpr int fields_on_device = 5;
constexpr auto checkpoint_interval = std::chrono::minutes(5);
/// Between outputs, the energy gets a row when time has grown by this factor.
constexpr double row_spacing = 1.02;

void check_memory(const executor& where, const shape& cells, std::size_t item_size) {
  const auto check = [&](const executor& side, int fields, double per_line) {
    // The factors and the CPU's panels grow with the lines, which shows on a long, thin grid.
    const double needed = static_cast<double>(item_size) *
                          (fields * static_cast<double>(cells.size()) +
                           per_line * static_cast<double>(cells[0] + cells[1] + cells[2]));
    const auto available = static_cast<double>(side.available_memory());
    if (needed <= available) return;
    throw memory_error(fmt::format(
        "a grid of shape {} needs {:.3g} GB of the {}'s memory, but {:.3g} GB is free",
        detail::message(cells), needed / 1e9, side.is_gpu() ? "GPU" : "host", available / 1e9));
  };
  check(where, fields_on_device, 40);
  if (where.is_gpu()) check(executor::cpu(), 2, 40);
}

/// Saves snapshots on a thread of its own, one at a time, while the solver goes on.
template <class T>
class background_writer {
 public:
  background_writer(const executor& where, run_folder& folder, const shape& cells)
      : where_(where), folder_(folder), staged_{{where, cells}, {where, cells}} {
    if (!where.is_gpu()) return;
    transfers_.emplace(where.device());
    for (buffer<T>& each : on_host_) each = buffer<T>(executor::cpu(), cells);
  }

  void save(const cahn_hilliard::solver<T>& solver, const run_record& record, bool is_output,
            bool last) {
    finish();
    copy(where_, solver.concentration(), staged_[0]);
    copy(where_, solver.previous(), staged_[1]);
    where_.synchronize();
    pending_ = std::async(std::launch::async, [this, record, is_output, last] {
      folder_.save<T>({record, is_output, fetch(0), fetch(1)}, last);
    });
  }

  /// Throws what the last save threw.
  void finish() {
    if (pending_.valid()) pending_.get();
  }

  void finish_if_done() {
    if (pending_.valid() && pending_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
      finish();
  }

 private:
  view<const T> fetch(int level) {
    if (!transfers_) return staged_[level];
    copy(transfers_->executor(), staged_[level], on_host_[level]);
    return on_host_[level];
  }

  executor where_;
  run_folder& folder_;
  buffer<T> staged_[2];
  buffer<T> on_host_[2];
  std::optional<gpu_stream> transfers_;
  std::future<void> pending_;  // Last, so that it waits before the buffers go.
};

template <class T>
cahn_hilliard::solver<T> make_solver(const executor& where, const simulation_case& given,
                                     const run_folder& folder) {
  buffer<T> current(executor::cpu(), given.settings.cells);
  if (!folder.earlier()) {
    fill_start(given, current.view());
    return {where, given.settings, current};
  }
  buffer<T> previous(executor::cpu(), given.settings.cells);
  folder.read_fields(current.view(), previous.view());
  return {where, given.settings, current, previous, folder.earlier()->state};
}

template <class T>
cahn_hilliard::progress simulate_as(const executor& where, const simulation_case& given,
                                    run_folder& folder, const run_hooks& hooks) {
  check_memory(where, given.settings.cells, sizeof(T));
  auto solver = make_solver<T>(where, given, folder);
  background_writer<T> writer(where, folder, given.settings.cells);
  const cahn_hilliard::progress& state = solver.state();
  run_record record = folder.earlier().value_or(run_record{});

  std::vector<double> times = given.output_times();
  std::erase_if(times, [&](double time) {
    const auto found = std::ranges::lower_bound(record.output_times, time * (1 - 1e-12));
    return found != record.output_times.end() && same_time(*found, time);
  });
  const std::size_t missed = std::erase_if(times, [&](double time) { return time < state.time; });
  folder.open();
  hooks.started(state, missed);

  const auto add_row = [&](double energy) {
    auto& rows = record.energy_rows;
    if (rows.empty() || rows[rows.size() - 2] < state.time)
      rows.insert(rows.end(), {state.time, energy});
  };
  auto checkpoint_due = clock::now() + checkpoint_interval;
  const auto save = [&](bool is_output, bool last) {
    // This throws rather than let a field that has blown up replace a good checkpoint.
    const double energy = solver.free_energy();
    if (is_output) {
      add_row(energy);
      record.output_times.push_back(state.time);
    }
    record.state = state;
    writer.save(solver, record, is_output, last);
    checkpoint_due = clock::now() + checkpoint_interval;
  };

  bool going = true;
  for (std::size_t next = 0; going && next < times.size();) {
    if (state.time < times[next]) {
      solver.step_towards(times[next]);
      const double last_row = record.energy_rows[record.energy_rows.size() - 2];
      if (state.energy_time == state.time && state.time >= row_spacing * last_row)
        add_row(state.energy);
      going = hooks.stepped(state);
      writer.finish_if_done();
    }
    const bool landed = state.time == times[next];
    if (landed) ++next;
    if (landed || !going || clock::now() >= checkpoint_due)
      save(landed, !going || next == times.size());
  }
  writer.finish();
  return state;
}

}  // namespace

cahn_hilliard::progress simulate(const executor& where, const simulation_case& given,
                                 const io::path& folder, bool resume, const run_hooks& hooks) {
  run_folder target(folder, given, resume);
  try {
    return given.single_precision ? simulate_as<float>(where, given, target, hooks)
                                  : simulate_as<double>(where, given, target, hooks);
  } catch (const cahn_hilliard::unstable_error&) {
    target.write_lists();
    throw;
  }
}

}  // namespace gridwright::run
