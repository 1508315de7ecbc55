// A Laplacian and a lattice gradient on a grid that MPI's ranks share. Run it under mpirun.
#include <cstdio>
#include <gridwright/gridwright.hpp>
#include <gridwright/mpi.hpp>

namespace gw = gridwright;

namespace {

constexpr int nz = 24, ny = 10, nx = 12;

/// Sets a rank's block to `formula(z)`, with z counted over the whole grid.
template <class Formula>
void set_planes(const gw::executor& where, const gw::mpi::split& grid, gw::view<double> own,
                const Formula& formula) {
  for (gw::index_t z = 0; z < own.extent(0); ++z)
    gw::fill(where, own.slice(0, z, z + 1), formula(grid.own().begin[0] + z));
}

bool stencil() {
  const gw::mpi::communicator all(MPI_COMM_WORLD);
  const gw::executor where = all.best();  // one GPU for each rank, by local rank
  const gw::mpi::split grid(all, {nz, ny, nx});
  gw::mpi::halo_plan halo(where, grid, {.width = 1, .periodic = true});
  gw::buffer<double> u(where, halo.padded()), r(where, halo.padded());
  set_planes(where, grid, halo.own()(u), [](gw::index_t z) { return static_cast<double>(z * z); });

  halo.apply(u, [&](const gw::mpi::piece& part) {
    gw::laplacian(where, part(u), part(r), {.boundary = part.boundary});
  });
  const double middle = gw::mpi::median(where, all, halo.own()(r));
  return middle == 2 && gw::mpi::count(where, all, halo.own()(r), 2) == (nz - 2) * ny * nx;
}

bool sites() {
  const gw::mpi::communicator all(MPI_COMM_WORLD);
  const gw::executor where = all.best();
  const gw::mpi::split grid(all, {nz, ny, nx});
  gw::mpi::halo_plan halo(where, grid, {.width = 2, .periodic = true});
  gw::buffer<double> phi(where, halo.padded());
  gw::buffer<double> gx(where, halo.padded()), gy(where, halo.padded()), gz(where, halo.padded());
  gw::buffer<std::uint8_t> open(where, halo.padded());
  set_planes(where, grid, halo.own()(phi), [](gw::index_t z) { return static_cast<double>(z); });
  gw::fill(where, open, 0);
  gw::fill(where, halo.own()(open), 1);

  const gw::mpi::piece& part = halo.whole();
  const gw::vector_view<double> gradient{part(gx), part(gy), part(gz)};
  const gw::site_list sites = gw::lattice_sites(where, part(open), 0, {.reach = 4});
  const gw::lattice_gradient_plan plan(where, part(phi), sites, {.boundary = part.boundary});
  halo.exchange(phi, [&] { plan.run(part(phi), gradient, sites.interior()); });
  plan.run(part(phi), gradient, sites.near_faces());
  // The slope is 1, but within two planes of where the grid wraps round.
  return gw::mpi::count(where, all, halo.own()(gz), 1, {.tolerance = 1e-13}) == (nz - 4) * ny * nx;
}

}  // namespace

int main(int count, char** words) {
  MPI_Init(&count, &words);
  const bool right = stencil() && sites();
  std::printf("The split grid is %s\n", right ? "right" : "WRONG");
  MPI_Finalize();
  return right ? 0 : 1;
}
