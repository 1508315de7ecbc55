// Runs a case into a folder.
#pragma once

#include <functional>

#include "run/any_solver.hpp"
#include "run/case.hpp"

namespace gridwright::run {

struct run_hooks {
  /// Called once all checks have passed, with the output times that a resumed run is already past.
  std::function<void(const moment&, std::size_t missed_outputs)> started;
  /// Called after every step. If it gives false, the run saves a checkpoint and stops.
  std::function<bool(const moment&)> stepped;
  /// Called with each of the solver's notes, as it arises.
  std::function<void(const std::string&)> noted = [](const std::string&) {};
};

/// Gives the moment that the run reached. Nothing is written unless the case, the start, the memory
/// and the folder are all in order.
moment simulate(const executor& where, const simulation_case& given, const io::path& folder,
                bool resume, const run_hooks& hooks);

}  // namespace gridwright::run
