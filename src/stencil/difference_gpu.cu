#include "gridwright/detail/cuda.cuh"
#include "stencil/difference.hpp"

namespace gridwright::detail::stencil {
namespace {

constexpr int difference_threads = 256;

template <class T, class Real, class Index>
__global__ void __launch_bounds__(difference_threads)
    difference_kernel(const __grid_constant__ varying_difference<T, Real> params,
                      const box region) {
  const Index at = Index{blockIdx.x} * difference_threads + threadIdx.x;
  if (at >= region.size()) return;
  const Index line = at / static_cast<Index>(region.extent(2));
  const Index layer = line / static_cast<Index>(region.extent(1));
  const index_t plane = region.begin[0] + layer;
  const index_t row = region.begin[1] + (line - layer * region.extent(1));
  const index_t column = region.begin[2] + (at - line * region.extent(2));
  *params.output.at(plane, row, column) = params.at(plane, row, column);
}

}  // namespace

template <class T, class Real>
void run_difference_on_gpu(const executor& where, const varying_difference<T, Real>& params,
                           const box& region) {
  launch(where,
         region.size() >> 31 == 0 ? difference_kernel<T, Real, unsigned>
                                  : difference_kernel<T, Real, index_t>,
         {ceil_div<index_t>(region.size(), difference_threads), difference_threads}, params,
         region);
}

template void run_difference_on_gpu(const executor&, const varying_difference<float, float>&,
                                    const box&);
template void run_difference_on_gpu(const executor&, const varying_difference<float, double>&,
                                    const box&);
template void run_difference_on_gpu(const executor&, const varying_difference<double, double>&,
                                    const box&);

}  // namespace gridwright::detail::stencil
