// cuSPARSE and LAPACK as peers. They are loaded at run time, so the command runs without them.
#pragma once

#include <optional>

#include "gridwright/banded.hpp"
#include "harness.hpp"

namespace gridwright::bench {

/// Systems that are not periodic, in packed arrays. Entries outside the matrices are 0.
struct banded_workload {
  std::span<const view<const double>> diagonals;
  view<const double> b;
  view<double> x;
  int axis;
};

/// Each leaves its solution in x and gives its time, or gives nothing if the library is absent.

/// Takes a matrix per system, interleaved or, for three diagonals, contiguous. cuSPARSE destroys
/// its inputs; restoring them is not timed.
std::optional<double> time_cusparse(const executor& where, const banded_workload& work);

/// Loops over the lines on the executor's threads. LAPACK wants one packed line that it may
/// destroy, so each is copied to memory that stays in cache. Contiguous tridiagonal lines
/// need no packing, so they are solved in place and restored untimed. A shared matrix is factored
/// once.
std::optional<double> time_lapack(const executor& where, const banded_workload& work);

/// A function of the first of these libraries that loads; null if none does.
void* find_function(std::initializer_list<const char*> libraries, const char* name);

}  // namespace gridwright::bench
