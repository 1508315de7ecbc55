// Differences whose weights change from place to place, on the GPU. A sum of derivatives has a
// kernel of its own. A product of them is a correlation in the middle, and is summed term by term
// at the edges.
#include "gridwright/detail/cuda.cuh"
#include "stencil/difference.hpp"

namespace gridwright::detail::stencil {
namespace {

constexpr int difference_threads = 256;

template <class Real>
__global__ void __launch_bounds__(difference_threads)
    terms_kernel(const __grid_constant__ linear_problem<Real> problem,
                 const __grid_constant__ difference_terms<Real> tables, index_t count) {
  const index_t number = index_t{blockIdx.x} * difference_threads + threadIdx.x;
  if (number >= count) return;
  const linear_cell cell =
      count >> 32 == 0 ? problem.cell(static_cast<unsigned>(number)) : problem.cell(number);
  store_stored(problem.output, problem.output_type, cell.output, tables.at(problem, cell));
}

}  // namespace

template <class Real>
stencil_runner<Real> difference_on_gpu(const stencil_problem<Real>& like,
                                       const difference_operator<Real>& formulas) {
  if (formulas.edges.empty()) return taps_runner(like, formulas.central);
  if (formulas.is_axis_sum) {
    if (stencil_runner<Real> run = axis_sum_on_gpu(formulas.tables)) return run;
  }
  stencil_problem<Real> middle = like;
  middle.region = formulas.middle;
  return
      [formulas, correlate = taps_runner(middle, formulas.central)](stencil_problem<Real> problem) {
        problem.region = formulas.middle;
        correlate(problem);
        for (const box& edge : formulas.edges) {
          problem.region = edge;
          const linear_problem<Real> linear = in_memory_order(problem);
          launch(problem.where, terms_kernel<Real>,
                 {ceil_div<index_t>(linear.size(), difference_threads), difference_threads}, linear,
                 formulas.tables, linear.size());
        }
      };
}

template stencil_runner<float> difference_on_gpu(const stencil_problem<float>&,
                                                 const difference_operator<float>&);
template stencil_runner<double> difference_on_gpu(const stencil_problem<double>&,
                                                  const difference_operator<double>&);

}  // namespace gridwright::detail::stencil
