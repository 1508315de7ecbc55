#include "stencil/difference.hpp"

namespace gridwright::detail::stencil {

template <class Real>
stencil_runner<Real> difference_on_cpu(const difference_operator<Real>& formulas) {
  return [formulas, correlate = taps_on_cpu(formulas.central)](stencil_problem<Real> problem) {
    problem.region = formulas.middle;
    if (problem.region.size() > 0) correlate(problem);
    for (const box& edge : formulas.edges) {
      problem.region = edge;
      const linear_problem<Real> linear = in_memory_order(problem);
      for (index_t i = 0; i < linear.size(); ++i) {
        const linear_cell cell = linear.cell(i);
        store_stored(linear.output, linear.output_type, cell.output,
                     formulas.tables.at(linear, cell));
      }
    }
  };
}

template stencil_runner<float> difference_on_cpu(const difference_operator<float>&);
template stencil_runner<double> difference_on_cpu(const difference_operator<double>&);

}  // namespace gridwright::detail::stencil
