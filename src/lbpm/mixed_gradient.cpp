#include <cstdio>
#include <string_view>

#include "core/fail.hpp"
#include "gridwright/lbpm.h"
#include "lattice/sites.hpp"

void ScaLBL_D3Q19_MixedGradient(int* Map, double* Phi, double* Gradient, int start, int finish,
                                int /*Np*/, int Nx, int Ny, int Nz) {
  namespace gw = gridwright;
  constexpr const char* name = "ScaLBL_D3Q19_MixedGradient";
  if (start >= finish) return;
  try {
    if (start < 0) gw::detail::fail(name, "start is ", start, ", expected 0 or more");
    const gw::shape grid(Nz, Ny, Nx);
    gw::detail::lattice::lbpm_scalar({Map, finish}, {Phi, grid}, {Gradient, grid}, start);
  } catch (const std::exception& problem) {
    const bool named = std::string_view(problem.what()).starts_with(name);
    std::fprintf(stderr, "%s%s%s\n", named ? "" : name, named ? "" : ": ", problem.what());
  }
}
