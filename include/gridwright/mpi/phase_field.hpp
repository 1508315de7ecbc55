// The phase-field solver on a split grid.
#pragma once

#include "gridwright/mpi/split.hpp"
#include "gridwright/phase_field.hpp"

namespace gridwright::mpi {

/// The arrays given, and those that the solver shows, are this rank's block, which is at least two
/// cells thick along an axis that is split. The settings, the state, the energy and the means are
/// those of the whole grid. The solver's steps and measures are collective.
template <class T>
phase_field::solver<T> phase_field_solver(const executor& where, const split& grid,
                                          const phase_field::settings& given,
                                          const phase_field::initial_state<T>& start);

}  // namespace gridwright::mpi
