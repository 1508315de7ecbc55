// The kernels across the ranks of an MPI communicator. Link `gridwright::mpi`.
//
// Every call here is collective, and comes from the thread that makes the program's MPI calls. One
// that fails on any rank throws on all.
#pragma once

#include "gridwright/mpi/algorithms.hpp"
#include "gridwright/mpi/banded.hpp"
#include "gridwright/mpi/cahn_hilliard.hpp"
#include "gridwright/mpi/communicator.hpp"
#include "gridwright/mpi/halo.hpp"
#include "gridwright/mpi/phase_field.hpp"
#include "gridwright/mpi/split.hpp"
