// Differences whose weights change from place to place, on the GPU.
//
// A sum of derivatives along the axes has a kernel of its own, which mostly takes the whole region.
// Otherwise the middle is a correlation, with the same bits, and that kernel takes the edges. Mixed
// derivatives are summed term by term there. So a rank's cells get the bits that they have in the
// whole grid.
#include <algorithm>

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

template <class Real>
stencil_runner<Real> term_by_term(const difference_terms<Real>& tables) {
  return [tables](const stencil_problem<Real>& problem) {
    const linear_problem<Real> linear = in_memory_order(problem);
    launch(problem.where, terms_kernel<Real>,
           {ceil_div<index_t>(linear.size(), difference_threads), difference_threads}, linear,
           tables, linear.size());
  };
}

/// A staged tile is faster where values must be widened or changed, or are each read many times.
template <class Real>
bool is_best_staged(const difference_operator<Real>& formulas,
                    const stencil_problem<Real>& problem) {
  const auto is_long = [](const formula_table<Real>& table) {
    return table.count > most_held_taps;
  };
  return !formulas.is_axis_sum || std::ranges::any_of(formulas.tables.terms[0].along, is_long) ||
         problem.input_types[0] != type_of<Real>() || problem.output_type != type_of<Real>() ||
         !problem.inputs[0].only_copies;
}

}  // namespace

template <class Real>
stencil_runner<Real> difference_on_gpu(const stencil_problem<Real>& like,
                                       const difference_operator<Real>& formulas) {
  if (formulas.edges.empty()) return taps_runner(like, formulas.central);
  const auto directly = [&](bool overlaps) {
    return formulas.is_axis_sum ? axis_sum_on_gpu(formulas, overlaps)
                                : term_by_term(formulas.tables);
  };
  if (formulas.central.empty()) return directly(false);
  stencil_problem<Real> middle = like;
  middle.region = formulas.middle;
  return [formulas, at_once = directly(false), at_edge = directly(formulas.middle.size() > 0),
          correlate = taps_runner(middle, formulas.central)](stencil_problem<Real> problem) {
    if (!is_best_staged(formulas, problem)) return at_once(problem);
    problem.region = formulas.middle;
    correlate(problem);
    for (const box& edge : formulas.edges) {
      problem.region = edge;
      at_edge(problem);
    }
  };
}

template stencil_runner<float> difference_on_gpu(const stencil_problem<float>&,
                                                 const difference_operator<float>&);
template stencil_runner<double> difference_on_gpu(const stencil_problem<double>&,
                                                  const difference_operator<double>&);

}  // namespace gridwright::detail::stencil
