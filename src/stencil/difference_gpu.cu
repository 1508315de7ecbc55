// Differences whose weights change from place to place, on the GPU.
//
// A sum of derivatives takes one pass: on an even grid as a correlation whose ghosts are
// extrapolated, and on an uneven one in a kernel of its own. Anything else is a correlation in the
// middle, and is summed term by term at the edges. The choice does not depend on the region or the
// sides, so a rank's cells get the bits that they have in the whole grid.
#include <algorithm>
#include <optional>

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

/// Nothing if the formulas are so long that a tile would be mostly halo.
template <class Real>
std::optional<edge_polynomials<Real>> polynomials_of(const difference_terms<Real>& tables) {
  edge_polynomials<Real> edges;
  for (const difference_term<Real>& term : std::span(tables.terms, tables.count)) {
    for (int k = 0; k < 3; ++k) {
      const formula_table<Real>& table = term.along[k];
      if (table.count == 1) continue;
      edges.count = table.edge_count;
      edges.is_one_sided[k][0] = table.low > 0;
      edges.is_one_sided[k][1] = table.high > 0;
    }
  }
  if (edges.count > (tables.count == 3 ? 6 : edges.most)) return std::nullopt;
  // The difference of order `count` is 0, so these are binomial coefficients.
  for (int j = 0, binomial = 1; j < edges.count; ++j) {
    binomial = binomial * (edges.count - j) / (j + 1);
    edges.weights[j] = static_cast<Real>(j % 2 == 0 ? binomial : -binomial);
  }
  return edges;
}

}  // namespace

template <class Real>
stencil_runner<Real> difference_on_gpu(const stencil_problem<Real>& like,
                                       const difference_operator<Real>& formulas) {
  if (formulas.edges.empty()) return taps_runner(like, formulas.central);
  if (formulas.is_axis_sum && formulas.central.empty()) {
    if (stencil_runner<Real> run = axis_sum_on_gpu(formulas.tables)) return run;
  } else if (formulas.is_axis_sum) {
    if (const auto edges = polynomials_of(formulas.tables)) {
      return any_taps_on_gpu(like.where, formulas.central, *edges);
    }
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
