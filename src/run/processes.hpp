// The processes that a launcher such as mpirun started, or this one alone. processes_mpi.cpp
// implements it, and processes_absent.cpp stands in without MPI.
#pragma once

#include <cstdlib>
#include <memory>

#include "run/simulate.hpp"

namespace gridwright::run {

/// What the launcher says, before MPI starts: that takes a good part of a second.
inline int launched_count() {
  const char* setting = std::getenv("GRIDWRIGHT_MPI");
  if (setting != nullptr && std::string_view(setting) == "0") return 1;
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* count = std::getenv(name)) return std::max(std::atoi(count), 1);
  }
  return 1;
}

/// The first GPU that works. If none does, it throws what stands in the way of GPU 0.
inline executor first_gpu() {
  const executor best = executor::best();
  return best.is_gpu() ? best : executor::gpu();
}

class processes {
 public:
  /// Starts MPI if there are several, and the work is one that they can share.
  explicit processes(bool can_share);
  processes(const processes&) = delete;
  processes& operator=(const processes&) = delete;
  ~processes();

  [[nodiscard]] int count() const;

  /// Whether this is the one that prints, and writes files.
  [[nodiscard]] bool leads() const;

  /// This one's GPU, which throws unless it works, and its share of the cores unless a number of
  /// threads is given.
  [[nodiscard]] executor gpu() const;
  [[nodiscard]] executor cpu(int threads) const;

  /// Says whether MPI takes a GPU's memory, in place of what it says of itself.
  void use_device_buffers(bool wanted) const;

  /// If the step throws on any, it throws on all.
  void together(const std::function<void()>& step) const;

  /// `run::simulate`, with the grid split between them.
  [[nodiscard]] moment simulate(const executor& where, const simulation_case& given,
                                const io::path& folder, bool resume, const run_hooks& hooks) const;

 private:
  struct world;
  std::unique_ptr<world> world_;
};

}  // namespace gridwright::run
