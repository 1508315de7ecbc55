// Runs a case into a folder on several ranks, which all see the same files.
#pragma once

#include "gridwright/mpi/communicator.hpp"
#include "run/simulate.hpp"

namespace gridwright::run {

/// As `simulate`. Each rank reads its own block. Rank 0 writes, and takes the others' a few
/// megabytes at a time, so the files are those of one process and need no parallel HDF5.
moment simulate_split(const mpi::communicator& all, const executor& where,
                      const simulation_case& given, const io::path& folder, bool resume,
                      const run_hooks& hooks);

}  // namespace gridwright::run
