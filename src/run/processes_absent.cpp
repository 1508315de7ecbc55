#include "core/fail.hpp"
#include "run/processes.hpp"

namespace gridwright::run {

struct processes::world {};

processes::processes(bool can_share) {
  if (!can_share || launched_count() == 1) return;
  throw error(detail::message(
      "started as ", launched_count(),
      " processes, but this build was made without MPI; GRIDWRIGHT_MPI=0 runs them apart"));
}

processes::~processes() = default;

int processes::count() const { return 1; }
bool processes::leads() const { return true; }
executor processes::gpu() const { return first_gpu(); }
executor processes::cpu(int threads) const { return executor::cpu(threads); }
void processes::use_device_buffers(bool) const {}
void processes::together(const std::function<void()>& step) const { step(); }

moment processes::simulate(const executor& where, const simulation_case& given,
                           const io::path& folder, bool resume, const run_hooks& hooks) const {
  return run::simulate(where, given, folder, resume, hooks);
}

}  // namespace gridwright::run
