#include "run/simulate.hpp"

#include <future>
#include <utility>

#include "run/start.hpp"
#include "run/steps.hpp"

namespace gridwright::run {
namespace {

/// Saves snapshots on a thread of its own, one at a time, while the solver goes on. A large
/// phase-field run has no room for copies beside its solver, so it waits for a GPU's arrays to
/// reach the host, or for the CPU's to be written.
template <class T>
class background_writer {
 public:
  background_writer(const executor& where, run_folder& folder, const simulation_case& given)
      : where_(where), folder_(folder), count_(static_cast<int>(given.starts.size())) {
    const shape cells = given.grid().cells;
    const bool stages = given.kind() == solver_kind::cahn_hilliard ||
                        static_cast<double>(cells.size()) * sizeof(T) <= small_field_bytes;
    for (int i = 0; i < 2 * count_; ++i) {
      if (stages) staged_.emplace_back(where, cells);
      if (!where.is_gpu()) continue;
      on_host_.push_back(i < count_ ? buffer<T>(where, cells, memory::pinned)
                                    : buffer<T>(executor::cpu(), cells));
    }
    if (stages && where.is_gpu()) transfers_.emplace(where.device());
  }

  void save(const any_solver<T>& solver, const run_record& record, const saving& what) {
    finish();
    snapshot<T> taken{record, what, {}};
    std::vector<buffer<T>>& copies = staged_.empty() ? on_host_ : staged_;
    for (int i = 0; i < (what.has_checkpoint ? 2 : 1) * count_; ++i) {
      if (copies.empty()) {
        taken.arrays.push_back(io::in_one_part(solver.array(i)));
        continue;
      }
      copy(where_, solver.array(i), copies[i]);
      taken.arrays.push_back([this, i](const io::part_visitor<T>& visit) { visit({}, fetch(i)); });
    }
    if (copies.empty()) return folder_.save(taken);
    where_.synchronize();
    pending_ =
        std::async(std::launch::async, [this, taken = std::move(taken)] { folder_.save(taken); });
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
  view<const T> fetch(int number) {
    if (on_host_.empty()) return staged_[number];
    if (transfers_) copy(transfers_->executor(), staged_[number], on_host_[number]);
    return on_host_[number];
  }

  executor where_;
  run_folder& folder_;
  int count_;
  std::vector<buffer<T>> staged_;
  std::vector<buffer<T>> on_host_;
  std::optional<gpu_stream> transfers_;
  std::future<void> pending_;  // Last, so that it waits before the buffers go.
};

template <class T>
moment simulate_as(const executor& where, const simulation_case& given, run_folder& folder,
                   const run_hooks& hooks) {
  const grid_block whole{{}, given.grid().cells};
  check_memory(where, given, whole.extents, 1);
  start_arrays<T> start = folder.earlier()
                              ? saved_start<T>(folder.path(), given, folder.earlier()->state, whole)
                              : new_start<T>(where, given, whole, hooks.noted);
  any_solver<T> solver = make_solver(
      given, start,
      [&](const auto&... arguments) { return cahn_hilliard::solver<T>(where, arguments...); },
      [&](const auto&... arguments) { return phase_field::solver<T>(where, arguments...); });
  buffer<std::uint8_t> mask = std::exchange(start, {}).mask;
  background_writer<T> writer(where, folder, given);
  const auto save = [&](const run_record& record, const saving& what) {
    writer.save(solver, record, what);
  };
  const auto decide = [&](bool saves, bool stops) {
    writer.finish_if_done();
    return std::pair(saves, stops);
  };
  run_steps(solver, given, folder.earlier().value_or(run_record{}), hooks,
            {[&] { folder.open(std::exchange(mask, {})); }, save, decide});
  writer.finish();
  return solver.now();
}

}  // namespace

moment simulate(const executor& where, const simulation_case& given, const io::path& folder,
                bool resume, const run_hooks& hooks) {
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
