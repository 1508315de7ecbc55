// A periodic stencil as a careful user writes it: the taps are unrolled at compile time, indices
// have 32 bits, and each wrapped offset is worked out once. It uses no shared memory.
#include <algorithm>
#include <cmath>

#include "functions.hpp"
#include "portable_loops.hpp"

namespace gridwright::bench {
namespace {

/// A box or a star of weights. A grid of two axes is held as (z, 1, x).
template <int Rank, int Radius, bool Star, bool Cubic = false>
struct plain_weights {
  static constexpr int radius = Radius, width = 2 * Radius + 1;
  static constexpr int radius_y = Rank == 3 ? Radius : 0, width_y = 2 * radius_y + 1;

  /// `read(z, y, x)` takes a position in the box of weights.
  template <class Read>
  GRIDWRIGHT_INLINE double apply(const Read& read) const {
    double sum = 0;
    const auto add = [&](int z, int y, int x) {
      const double c = read(z, y, x);
      sum =
          std::fma(values[(z * width_y + y) * width + x], Cubic ? std::fma(c * c, c, -c) : c, sum);
    };
    if constexpr (Star) {
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < width; ++k) {
        add(radius, radius, k);
        if (k == radius) continue;
        add(radius, k, radius);
        add(k, radius, radius);
      }
    } else {
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < width * width_y * width; ++k)
        add(k / width / width_y, k / width % width_y, k % width);
    }
    return sum;
  }

  double values[width * width_y * width];
};

/// The offsets of `Count` neighbours in a row, from `first` on, along a periodic axis.
template <int Count>
struct wrapped_offsets {
  GRIDWRIGHT_INLINE wrapped_offsets(int first, int extent, int stride) {
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < Count; ++k) {
      const int i = first + k;
      at[k] = (i < 0 ? i + extent : i >= extent ? i - extent : i) * stride;
    }
  }

  int at[Count];
};

/// A GPU thread computes so many neighbours along z, which share their loads.
constexpr int outputs_per_thread = 4;

/// The CPU goes through all planes for so many rows at a time, which then stay in its cache.
constexpr int band_height = 16;

#ifdef __CUDACC__
template <class Weights>
__global__ void __launch_bounds__(256)
    plain_stencil_kernel(const double* __restrict__ input, double* __restrict__ output, int nz,
                         int ny, int nx, const __grid_constant__ Weights weights) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = Weights::radius_y > 0 ? blockIdx.y * blockDim.y + threadIdx.y : 0;
  const int z = blockIdx.z * outputs_per_thread;
  const wrapped_offsets<Weights::width + outputs_per_thread - 1> planes(z - Weights::radius, nz,
                                                                        ny * nx);
  const wrapped_offsets<Weights::width_y> rows(y - Weights::radius_y, ny, nx);
  const wrapped_offsets<Weights::width> columns(x - Weights::radius, nx, 1);
  double sums[outputs_per_thread];
#pragma unroll
  for (int own = 0; own < outputs_per_thread; ++own) {
    sums[own] = weights.apply([&](int i, int j, int k) {
      return input[planes.at[own + i] + rows.at[j] + columns.at[k]];
    });
  }
#pragma unroll
  for (int own = 0; own < outputs_per_thread; ++own)
    output[((z + own) * ny + y) * nx + x] = sums[own];
}
#endif

/// Only the ends of a row wrap along x, so the compiler vectorises the rest.
template <class Weights>
GRIDWRIGHT_INLINE void plain_stencil_row(const double* input, double* output, int nz, int ny,
                                         int nx, const Weights& weights, int z, int y) {
  constexpr int radius = Weights::radius;
  const wrapped_offsets<Weights::width> planes(z - radius, nz, ny * nx);
  const wrapped_offsets<Weights::width_y> rows(y - Weights::radius_y, ny, nx);
  double* to = output + (z * ny + y) * nx;
  const auto inner = [&](index_t x) {
    to[x] = weights.apply(
        [&](int i, int j, int k) { return (input + planes.at[i] + rows.at[j])[x + k - radius]; });
  };
  const index_t end = nx - radius;
#pragma omp simd
  for (index_t x = radius; x < end; ++x) inner(x);
  for (int x = nx - radius; x != radius; x = x + 1 == nx ? 0 : x + 1) {
    const wrapped_offsets<Weights::width> columns(x - radius, nx, 1);
    to[x] = weights.apply(
        [&](int i, int j, int k) { return input[planes.at[i] + rows.at[j] + columns.at[k]]; });
  }
}

template <class Weights>
void run_plain(const executor& where, view<const double> input, view<const double> values,
               view<double> output) {
  Weights weights{};
  std::copy_n(values.data(), values.size(), weights.values);
  const auto nz = static_cast<int>(input.extent(0));
  const auto nx = static_cast<int>(input.extent(input.rank() - 1));
  const auto ny = static_cast<int>(input.size() / nz / nx);
  const int band = Weights::radius_y > 0 ? band_height : 1;
  require(nz % outputs_per_thread == 0 && ny % band == 0 && nx % 256 == 0,
          "the plain stencil takes whole blocks");
#ifdef __CUDACC__
  if (where.is_gpu()) {
    const dim3 threads = Weights::radius_y > 0 ? dim3(64, 4) : dim3(256);
    const dim3 blocks(nx / threads.x, ny / threads.y, nz / outputs_per_thread);
    plain_stencil_kernel<<<blocks, threads, 0, where.stream()>>>(input.data(), output.data(), nz,
                                                                 ny, nx, weights);
    return check_launch("the plain stencil");
  }
#endif
  for_each_vectorised(where, index_t{nz} * ny, [=](index_t which) {
    const auto row = static_cast<int>(which);
    plain_stencil_row(input.data(), output.data(), nz, ny, nx, weights, row / band % nz,
                      row / band / nz * band + row % band);
  });
}

}  // namespace

void plain_stencil(const executor& where, view<const double> input, view<const double> weights,
                   view<double> output, const stencil_shape& form) {
  const auto run = [&]<int Rank, int Radius, bool Star, bool Cubic>(
                       plain_weights<Rank, Radius, Star, Cubic> kind) {
    if (form != stencil_shape{Rank, Radius, Star, Cubic}) return false;
    run_plain<decltype(kind)>(where, input, weights, output);
    return true;
  };
  require(run(plain_weights<2, 1, false>{}) || run(plain_weights<2, 2, false>{}) ||
              run(plain_weights<2, 1, false, true>{}) || run(plain_weights<3, 1, true>{}) ||
              run(plain_weights<3, 1, false>{}) || run(plain_weights<3, 4, true>{}),
          "the plain stencil has no form for these weights");
}

}  // namespace gridwright::bench
