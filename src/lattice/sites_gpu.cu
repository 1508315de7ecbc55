// A thread for each site, reading straight from global memory. A block takes a long stretch of the
// list, so that the rows that its sites share are still in the first-level cache.
#include <algorithm>

#include "gridwright/detail/cuda.cuh"
#include "lattice/sites.hpp"

namespace gridwright::detail::lattice {
namespace {

// On an H200, 8 sites per thread beat 2, 16 and 32, and 4 blocks per SM beat 2, 3 and 6. A site
// makes 36 loads, so in narrow pores the L1 cache is the limit: 93% busy, with memory at 35%.
constexpr int site_threads = 256;
constexpr int most_per_thread = 8;

/// Takes either the sites near a face or the rest, so that the first's registers and branches do
/// not slow the second.
template <class T, class Formula, bool NearFace>
__global__ void __launch_bounds__(site_threads, NearFace ? 1 : 4)
    sites_kernel(const __grid_constant__ site_task<T> task, const Formula formula, const box inner,
                 int stretch) {
  await_earlier_kernels();
  const index_t first = task.begin + index_t{blockIdx.x} * stretch;
  const index_t end = min(first + stretch, task.end);
  index_t entry = first + threadIdx.x;
  // The next site is fetched while this one is worked out.
  for (auto site = entry < end ? task.sites.bits_at_offset(entry) : 0; entry < end;
       entry += site_threads) {
    const position at = coordinates_of(site, task.phi.rule[1].size, task.phi.rule[2].size);
    if (entry + site_threads < end) site = task.sites.bits_at_offset(entry + site_threads);
    if (holds(inner, at) == NearFace) continue;
    values<T, Formula::results> results;
    if constexpr (NearFace) {
      results = formula(edge_field<T, Formula::reach>(task.phi, at));
    } else {
      results = formula(task.around(at));
    }
#pragma unroll
    for (int k = 0; k < Formula::results; ++k) __stcs(task.output(k, entry, at), results[k]);
  }
}

/// Whether a checked site can lie outside the inner box.
template <class T>
bool may_reach_faces(const field<T>& phi) {
  return phi.stride[2] != 1 || std::ranges::any_of(phi.rule, [](const axis_rule<T>& rule) {
           return rule.low_mode != boundary::kind::interior ||
                  rule.high_mode != boundary::kind::interior;
         });
}

}  // namespace

template <class T, class Formula>
void apply_at_sites_on_gpu(const executor& where, const site_task<T>& task,
                           const Formula& formula) {
  const index_t count = task.end - task.begin;
  const int stretch =
      site_threads * static_cast<int>(clamp<index_t>(count >> 20, 1, most_per_thread));
  const launch_shape size{
      .blocks = ceil_div<index_t>(count, stretch), .threads = site_threads, .starts_early = true};
  const box inner = task.inner_box(Formula::reach);
  launch(where, sites_kernel<T, Formula, false>, size, task, formula, inner, stretch);
  if (may_reach_faces(task.phi))
    launch(where, sites_kernel<T, Formula, true>, size, task, formula, inner, stretch);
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

}  // namespace gridwright::detail::lattice
