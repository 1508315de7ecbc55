#include "gridwright/formula_plan.hpp"

#include "expression/program.hpp"

namespace gridwright {

template <class T>
formula_plan<T>::formula_plan(const executor& where, const std::vector<expression>& results,
                              const input_arrays& inputs, const output_arrays& outputs,
                              const stencil_options& options) {
  const detail::formulas::array_span written = detail::access::internals(outputs);
  detail::formulas::check_count("outputs", written.size(), results.size());
  program_ = std::make_unique<detail::formulas::program<T>>(
      where, detail::formulas::formula_results(results), detail::access::internals(inputs), written,
      options);
}

template <class T>
formula_plan<T>::formula_plan(formula_plan&&) noexcept = default;
template <class T>
formula_plan<T>& formula_plan<T>::operator=(formula_plan&&) noexcept = default;
template <class T>
formula_plan<T>::~formula_plan() = default;

template <class T>
void formula_plan<T>::run(const input_arrays& inputs, const output_arrays& outputs,
                          const std::vector<double>& parameters) {
  program_->run(detail::access::internals(inputs), detail::access::internals(outputs), parameters);
}

template <class T>
sum_formula_plan<T>::sum_formula_plan(const executor& where, const std::vector<expression>& results,
                                      const input_arrays& inputs, const stencil_options& options)
    : program_(std::make_unique<detail::formulas::program<T>>(
          where, detail::formulas::formula_results(results), detail::access::internals(inputs),
          detail::formulas::array_span(), options)) {}

template <class T>
sum_formula_plan<T>::sum_formula_plan(sum_formula_plan&&) noexcept = default;
template <class T>
sum_formula_plan<T>& sum_formula_plan<T>::operator=(sum_formula_plan&&) noexcept = default;
template <class T>
sum_formula_plan<T>::~sum_formula_plan() = default;

template <class T>
void sum_formula_plan<T>::run(const input_arrays& inputs, const std::vector<double>& parameters) {
  program_->run(detail::access::internals(inputs), {}, parameters);
}

template <class T>
std::vector<double> sum_formula_plan<T>::totals() const {
  program_->where().synchronize();
  std::vector<double> found;
  for (const double* each : program_->totals()) found.push_back(*each);
  return found;
}

template class formula_plan<float>;
template class formula_plan<double>;
template class sum_formula_plan<float>;
template class sum_formula_plan<double>;

}  // namespace gridwright
