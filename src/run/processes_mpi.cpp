#include "mpi/ranks.hpp"
#include "run/processes.hpp"
#include "run/simulate_split.hpp"

namespace gridwright::run {

struct processes::world {
  struct lifetime {
    lifetime() {
      int provided = 0;
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    }
    lifetime(const lifetime&) = delete;
    lifetime& operator=(const lifetime&) = delete;
    ~lifetime() { MPI_Finalize(); }
  };

  lifetime running;
  mpi::communicator all{MPI_COMM_WORLD};
};

processes::processes(bool can_share)
    : world_(can_share && launched_count() > 1 ? std::make_unique<world>() : nullptr) {}
processes::~processes() = default;

int processes::count() const { return world_ ? world_->all.size() : 1; }
bool processes::leads() const { return !world_ || world_->all.rank() == 0; }
executor processes::gpu() const { return world_ ? world_->all.gpu() : first_gpu(); }

executor processes::cpu(int threads) const {
  return world_ && threads == 0 ? world_->all.cpu() : executor::cpu(threads);
}

void processes::use_device_buffers(bool wanted) const {
  if (world_) detail::access::internals(world_->all).takes_device_buffers = wanted;
}

void processes::together(const std::function<void()>& step) const {
  world_ ? world_->all.together(step) : step();
}

moment processes::simulate(const executor& where, const simulation_case& given,
                           const io::path& folder, bool resume, const run_hooks& hooks) const {
  return count() > 1 ? simulate_split(world_->all, where, given, folder, resume, hooks)
                     : run::simulate(where, given, folder, resume, hooks);
}

}  // namespace gridwright::run
