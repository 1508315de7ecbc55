#include <cmath>

#include "core/host.hpp"
#include "functions.hpp"
#include "gridwright/detail/simd.hpp"

#ifdef __CUDACC__
#include "gridwright/detail/cuda.cuh"
#endif

namespace gridwright::bench {
namespace {

template <int Taps, bool Cubic>
struct plain_job {
  GRIDWRIGHT_INLINE static int wrap(int i, int n) { return i < 0 ? i + n : i >= n ? i - n : i; }

  GRIDWRIGHT_INLINE const double* row_of(int z, int y, int k) const {
    return input + (wrap(z + offset[k][0], n[0]) * n[1] + wrap(y + offset[k][1], n[1])) * n[2];
  }

  template <class Read>
  GRIDWRIGHT_INLINE double sum_of(const Read& read) const {
    double sum = 0;
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < Taps; ++k) {
      const double c = read(k);
      sum = std::fma(weight[k], Cubic ? std::fma(c * c, c, -c) : c, sum);
    }
    return sum;
  }

  GRIDWRIGHT_INLINE void compute(int z, int y, int x) const {
    output[(z * n[1] + y) * n[2] + x] =
        sum_of([&](int k) { return row_of(z, y, k)[wrap(x + offset[k][2], n[2])]; });
  }

  /// Only the ends of a row wrap, so the compiler vectorises the rest.
  GRIDWRIGHT_INLINE void compute_row(int z, int y, int radius) const {
    const double* rows[Taps];
    for (int k = 0; k < Taps; ++k) rows[k] = row_of(z, y, k) + offset[k][2];
    double* to = output + (z * n[1] + y) * n[2];
    const auto inner = [&](index_t x) { to[x] = sum_of([&](int k) { return rows[k][x]; }); };
    const index_t end = n[2] - radius;
#pragma omp simd
    for (index_t x = radius; x < end; ++x) inner(x);
    for (int x = 0; x < radius; ++x) {
      compute(z, y, x);
      compute(z, y, n[2] - 1 - x);
    }
  }

  const double* input;
  double* output;
  int n[3];
  int offset[Taps][3];
  double weight[Taps];
};

#ifdef __CUDACC__
template <class Job>
__global__ void plain_kernel(const __grid_constant__ Job job) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < job.n[2] && y < job.n[1]) job.compute(blockIdx.z, y, x);
}
#endif

template <int Taps, bool Cubic = false>
void run_plain(const executor& where, view<const double> input, view<const double> weights,
               view<double> output) {
  plain_job<Taps, Cubic> job{input.data(), output.data(), {1, 1, 1}, {}, {}};
  const int skipped = 3 - input.rank();
  const int side = static_cast<int>(weights.extent(0));
  for (int axis = skipped; axis < 3; ++axis)
    job.n[axis] = static_cast<int>(input.extent(axis - skipped));
  for (int at = 0, k = 0; at < weights.size(); ++at) {
    if (weights.data()[at] == 0) continue;
    for (int axis = 2, rest = at; axis >= skipped; --axis, rest /= side)
      job.offset[k][axis] = rest % side - side / 2;
    job.weight[k++] = weights.data()[at];
  }
#ifdef __CUDACC__
  if (where.is_gpu()) {
    const dim3 blocks(detail::ceil_div(job.n[2], 64), detail::ceil_div(job.n[1], 4), job.n[0]);
    plain_kernel<<<blocks, dim3(64, 4), 0, where.stream()>>>(job);
    return detail::check_cuda(cudaGetLastError(), "the plain stencil");
  }
#endif
  const detail::simd_level level = detail::active_simd_level();
  const int rows = job.n[0] * job.n[1];
  detail::in_parallel(where.threads(), rows, [&](int, index_t first, index_t last) {
    detail::with_simd(level, [&](auto) {
      const auto own = job;
      for (auto row = static_cast<int>(first); row < last; ++row)
        own.compute_row(row / own.n[1], row % own.n[1], side / 2);
    });
  });
}

}  // namespace

void plain_stencil(const executor& where, view<const double> input, view<const double> weights,
                   view<double> output, bool cubic) {
  const auto taps =
      weights.size() - std::count(weights.data(), weights.data() + weights.size(), 0.0);
  if (taps == 7) return run_plain<7>(where, input, weights, output);
  if (taps == 9) return (cubic ? run_plain<9, true> : run_plain<9>)(where, input, weights, output);
  if (taps == 25) return run_plain<25>(where, input, weights, output);
  require(taps == 27, "the plain stencil has no form for these weights");
  run_plain<27>(where, input, weights, output);
}

}  // namespace gridwright::bench
