// The mixed D3Q19 gradient. The limit reads each site's own cell and writes three values.
#include "gridwright/algorithms/fill.hpp"
#include "gridwright/lattice.hpp"
#include "harness.hpp"
#include "portable_loops.hpp"

namespace gridwright::bench {

/// Open where a gyroid exceeds a level that a fifth of it does.
struct gyroid_maker {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    const double turn = 2 * std::numbers::pi / period;
    const index_t row = i / side, plane = row / side;
    const double x = turn * static_cast<double>(i % side),
                 y = turn * static_cast<double>(row % side), z = turn * static_cast<double>(plane);
    open[i] =
        std::sin(x) * std::cos(y) + std::sin(y) * std::cos(z) + std::sin(z) * std::cos(x) > 0.9;
  }

  std::uint8_t* open;
  index_t side;
  int period;
};

/// Sites, or all cells if there is no list, and three outputs with an element for each.
struct lattice_arrays {
  [[nodiscard]] GRIDWRIGHT_INLINE int site(index_t i) const {
    return sites ? sites[i] : static_cast<int>(i);
  }

  const double* phi;
  int side;
  const int* sites;
  index_t count;
  double* out[3];
};

/// On a GPU each thread takes four sites, so that enough loads are in flight.
struct centre_copier {
  static constexpr int batch = 4;

  GRIDWRIGHT_FUNCTION void operator()(index_t thread) const {
    const index_t first = thread / spread * spread * batch + thread % spread;
    int sites[batch];
    double values[batch];
    for (int k = 0; k < batch; ++k)
      sites[k] = all.site(detail::min(first + k * spread, all.count - 1));
    for (int k = 0; k < batch; ++k) values[k] = all.phi[sites[k]];
    for (int k = 0; k < batch && first + k * spread < all.count; ++k) {
      for (double* out : all.out) out[first + k * spread] = values[k];
    }
  }

  lattice_arrays all;
  index_t spread;
};

/// The formula as it is written, unrolled. A GPU thread takes one site or cell.
struct plain_gradient {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const { compute(all.sites[i], i); }

  GRIDWRIGHT_INLINE void compute(index_t site, index_t i) const {
    const int n = all.side;
    const double* f = all.phi + site;
    double x = 0, y = 0, z = 0;
    GRIDWRIGHT_UNROLL
    for (int corner = 0; corner < 27; ++corner) {
      const int ex = corner % 3 - 1, ey = corner / 3 % 3 - 1, ez = corner / 9 - 1;
      const int length = ex * ex + ey * ey + ez * ez;
      if (length == 0 || length == 3) continue;
      const int step = (ez * n + ey) * n + ex;
      const double term =
          (5 * f[step] - f[2 * step] - 3 * f[0] - f[-step]) * (0.75 / (18 * length));
      if (ex != 0) x += ex * term;
      if (ey != 0) y += ey * term;
      if (ez != 0) z += ez * term;
    }
    all.out[0][i] = x;
    all.out[1][i] = y;
    all.out[2][i] = z;
  }

  lattice_arrays all;
};

struct nearly_equal {
  GRIDWRIGHT_FUNCTION bool operator()(index_t i) const { return std::fabs(a[i] - b[i]) < 1e-14; }

  const double* a;
  const double* b;
};

struct site_narrower {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const { to[i] = static_cast<int>(from[i]); }

  const index_t* from;
  int* to;
};

namespace {

#ifdef __CUDACC__
__global__ void plain_gradient_kernel(const plain_gradient gradient) {
  const int n = gradient.all.side;
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int z = blockIdx.z + 2, cell = (z * n + y) * n + x;
  if (x >= 2 && x < n - 2 && y >= 2 && y < n - 2) gradient.compute(cell, cell);
}
#endif

/// Every cell but a halo of 2. The side is a multiple of 64.
void plain_dense_gradient(const executor& where, const plain_gradient& gradient) {
  const int n = gradient.all.side;
#ifdef __CUDACC__
  if (where.is_gpu()) {
    plain_gradient_kernel<<<dim3(n / 64, n / 4, n - 4), dim3(64, 4), 0, where.stream()>>>(gradient);
    return check_launch("the plain gradient");
  }
#endif
  for_each_vectorised(where, index_t{n - 4} * (n - 4), [=](index_t row) {
    const index_t first = ((row / (n - 4) + 2) * n + row % (n - 4) + 2) * n + 2,
                  end = first + n - 4;
#pragma omp simd
    for (index_t cell = first; cell < end; ++cell) gradient.compute(cell, cell);
  });
}

buffer<int> gyroid_sites(const executor& where, const shape& grid, int period) {
  buffer<std::uint8_t> open(where, grid);
  for_each_index(where, grid.size(), gyroid_maker{open.data(), grid[0], period});
  const site_list found = lattice_sites(where, open, 0, {.halo = 2});
  buffer<int> sites(where, found.positions.shape());
  for_each_index(where, sites.size(), site_narrower{found.positions.data(), sites.data()});
  return sites;
}

/// With a period of 0 it takes the whole grid.
void time_gradient(const executor& where, const reporter& report, int period) {
  const bool sparse = period > 0;
  const int side = where.is_gpu() ? 512 : 256;
  const shape grid(side, side, side);
  buffer<double> phi(where, grid);
  fill_noise(where, phi.view(), 1);
  const buffer<int> sites = sparse ? gyroid_sites(where, grid, period) : buffer<int>();
  const shape extents = sparse ? sites.shape() : grid;
  buffer<double> found[3], truth[3];
  lattice_arrays plain{phi.data(), side, sites.data(), extents.size(), {}};
  for (int k = 0; k < 3; ++k) {
    found[k] = {where, extents};
    truth[k] = {where, extents};
    plain.out[k] = truth[k].data();
  }
  const index_t spread = where.is_gpu() ? 256 : 1;
  const index_t threads = detail::round_up(plain.count, 4 * spread) / 4;
  const double limit = median_seconds(where, [&] {
    for_each_index(where, threads, centre_copier{plain, spread});
  });
  for (int k = 0; k < 3; ++k) {
    fill(where, found[k], 0);
    fill(where, truth[k], 0);
  }
  const double peer = median_seconds(where, [&] {
    sparse ? for_each_index(where, plain.count, plain_gradient{plain})
           : plain_dense_gradient(where, {plain});
  });

  const vector_view<double> gradient{found[0], found[1], found[2]};
  const lattice_gradient_plan plan(where, phi, sites);
  const double seconds = median_seconds(
      where, [&] { sparse ? plan.run(phi, gradient) : lattice_gradient(where, phi, gradient); });
  for (int k = 0; k < 3; ++k) {
    require(holds_everywhere(where, plain.count, nearly_equal{found[k].data(), truth[k].data()}),
            "lattice_gradient");
  }
  report({sparse ? "period " + std::to_string(period) : "",
          seconds,
          limit,
          {{"plain-kernel", peer}},
          std::to_string((200 * plain.count / grid.size() + 1) / 2) + "% of " +
              std::to_string(side) + "^3"});
}

}  // namespace

std::vector<benchmark> lattice_benchmarks() {
  // A shorter period gives shorter runs of sites along x.
  const auto sparse = [](const executor& where, const reporter& report) {
    for (const int period : {64, 256}) time_gradient(where, report, period);
  };
  const auto dense = [](const executor& where, const reporter& report) {
    time_gradient(where, report, 0);
  };
  return {{"lattice-sparse", sparse}, {"lattice-dense", dense}};
}

}  // namespace gridwright::bench
