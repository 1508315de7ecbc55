#include "run/simulate.hpp"

#include <future>

#include "run/steps.hpp"

namespace gridwright::run {
namespace {

/// Saves snapshots on a thread of its own, one at a time, while the solver goes on.
template <class T>
class background_writer {
 public:
  background_writer(const executor& where, run_folder& folder, const shape& cells)
      : where_(where), folder_(folder), staged_{{where, cells}, {where, cells}} {
    if (!where.is_gpu()) return;
    transfers_.emplace(where.device());
    on_host_[0] = buffer<T>(where, cells, memory::pinned);
    on_host_[1] = buffer<T>(executor::cpu(), cells);
  }

  void save(const cahn_hilliard::solver<T>& solver, const run_record& record, const saving& what) {
    finish();
    copy(where_, solver.concentration(), staged_[0]);
    if (what.has_checkpoint) copy(where_, solver.previous(), staged_[1]);
    where_.synchronize();
    pending_ = std::async(std::launch::async, [this, record, what] {
      folder_.save<T>({record, what, io::in_one_part(fetch(0)),
                       [this](const io::part_visitor<T>& visit) { visit({}, fetch(1)); }});
    });
  }

  /// Throws what the last save threw.
  void finish() {
    if (pending_.valid()) pending_.get();
  }

  void finish_if_done() {
    if (is_done(pending_)) finish();
    if (!pending_.valid()) folder_.finish_if_done();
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
    fill_start(where.is_cpu() ? where : executor::cpu(), given, current.view());
    return {where, given.settings, current};
  }
  buffer<T> previous(executor::cpu(), given.settings.cells);
  read_saved_fields(folder.path(), given.settings.cells, {}, current.view(), previous.view());
  return {where, given.settings, current, previous, folder.earlier()->state};
}

template <class T>
cahn_hilliard::progress simulate_as(const executor& where, const simulation_case& given,
                                    run_folder& folder, const run_hooks& hooks) {
  check_memory(where, given.settings.cells, given.settings.cells, sizeof(T), 1);
  auto solver = make_solver<T>(where, given, folder);
  background_writer<T> writer(where, folder, given.settings.cells);
  const auto save = [&](const run_record& record, const saving& what) {
    writer.save(solver, record, what);
  };
  const auto decide = [&](bool saves, bool stops) {
    writer.finish_if_done();
    return std::pair(saves, stops);
  };
  run_steps(solver, given, folder.earlier().value_or(run_record{}), hooks,
            {[&] { folder.open(); }, save, decide});
  writer.finish();
  return solver.state();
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
