// A thread for each site, reading straight from global memory. A block takes a long stretch of the
// list, so that the rows that its sites share are still in the first-level cache.
#include <cstdlib>

#include "gridwright/detail/cuda.cuh"
#include "lattice/sites.hpp"

namespace gridwright::detail {
namespace {

/// Kept out of line, so that its registers do not count against the usual path.
template <class T, class Formula>
__device__ __noinline__ void apply_at_edge(const site_task<T>& task, const Formula& formula,
                                           index_t entry) {
  const position at = task.locate(entry);
  const auto results = formula(edge_field<T, Formula::reach>(task.phi, at));
#pragma unroll
  for (int k = 0; k < Formula::results; ++k) *task.output(k, entry, at) = results[k];
}

template <class T, class Formula, int Least>
__global__ void __launch_bounds__(256, Least)
    sites_kernel(const __grid_constant__ site_task<T> task, const __grid_constant__ Formula formula,
                 const box inner, int stretch) {
  await_earlier_kernels();
  const index_t first = task.begin + index_t{blockIdx.x} * stretch;
  const index_t end = lesser(first + stretch, task.end);
  index_t entry = first + threadIdx.x;
  // The next site is fetched while this one is worked out.
  for (auto site = entry < end ? task.sites.bits_at_offset(entry) : 0; entry < end;
       entry += blockDim.x) {
    const position at = coordinates_of(site, task.phi.rule[1].size, task.phi.rule[2].size);
    if (entry + blockDim.x < end) site = task.sites.bits_at_offset(entry + blockDim.x);
    if (!holds(inner, at)) {
      apply_at_edge(task, formula, entry);
      continue;
    }
    const auto results = formula(task.around(at));
#pragma unroll
    for (int k = 0; k < Formula::results; ++k) __stcs(task.output(k, entry, at), results[k]);
  }
}

int tune(const char* name, int fallback) { return getenv(name) ? atoi(getenv(name)) : fallback; }

}  // namespace

template <class T, class Formula>
void apply_at_sites_on_gpu(const executor& where, const site_task<T>& task,
                           const Formula& formula) {
  const index_t count = task.end - task.begin;
  const int threads = 256;
  const int stretch =
      threads * static_cast<int>(clamped<index_t>(count >> 20, 1, tune("STRETCH", 8)));
  const int least = tune("LEAST", 4);
  launch(where,
         least == 2   ? sites_kernel<T, Formula, 2>
         : least == 3 ? sites_kernel<T, Formula, 3>
         : least == 4 ? sites_kernel<T, Formula, 4>
                      : sites_kernel<T, Formula, 6>,
         {ceil_div<index_t>(count, stretch), threads, 0, 1, true}, task, formula,
         task.inner_box(Formula::reach), stretch);
}

template void apply_at_sites_on_gpu(const executor&, const site_task<float>&,
                                    const gradient_formula<float, 1>&);
template void apply_at_sites_on_gpu(const executor&, const site_task<float>&,
                                    const gradient_formula<float, 2>&);
template void apply_at_sites_on_gpu(const executor&, const site_task<float>&,
                                    const even_formula<float, 1>&);
template void apply_at_sites_on_gpu(const executor&, const site_task<double>&,
                                    const gradient_formula<double, 1>&);
template void apply_at_sites_on_gpu(const executor&, const site_task<double>&,
                                    const gradient_formula<double, 2>&);
template void apply_at_sites_on_gpu(const executor&, const site_task<double>&,
                                    const even_formula<double, 1>&);
template void apply_at_sites_on_gpu(const executor&, const site_task<double>&,
                                    const even_formula<double, 2>&);

}  // namespace gridwright::detail
