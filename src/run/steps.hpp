// The loop of a run: its steps, its energy rows, and when it saves.
#pragma once

#include "run/folder.hpp"
#include "run/simulate.hpp"

namespace gridwright::run {

/// What differs between one process and several.
struct run_services {
  /// Called once all checks have passed.
  std::function<void()> open;
  std::function<void(const run_record&, const saving&)> save;
  /// Called after every step, with whether this process would have a checkpoint now and whether it
  /// would stop. It gives what all are to do.
  std::function<std::pair<bool, bool>(bool saves, bool stops)> decide;
};

/// A field of up to so many bytes has a checkpoint with every output.
inline constexpr double small_field_bytes = 4 << 20;

template <class T>
void run_steps(any_solver<T>& solver, const simulation_case& given, run_record record,
               const run_hooks& hooks, const run_services& services);

/// Throws unless there is room for a block of the grid, in so many processes that share the memory.
void check_memory(const executor& where, const simulation_case& given, const shape& block,
                  int sharers);

}  // namespace gridwright::run
