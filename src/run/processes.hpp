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

  /// This one's GPU, and its share of the cores unless a number of threads is given.
  [[nodiscard]] executor gpu() const;
  [[nodiscard]] executor cpu(int threads) const;

  /// If the step throws on any, it throws on all.
  void together(const std::function<void()>& step) const;

  /// `run::simulate`, with the grid split between them.
  [[nodiscard]] cahn_hilliard::progress simulate(const executor& where,
                                                 const simulation_case& given,
                                                 const io::path& folder, bool resume,
                                                 const run_hooks& hooks) const;

 private:
  struct world;
  std::unique_ptr<world> world_;
};

}  // namespace gridwright::run
