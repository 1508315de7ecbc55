#include "gridwright/formula_plan.hpp"

#include "core/fail.hpp"
#include "expression/formula_loop.hpp"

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
iterate_formula_plan<T>::iterate_formula_plan(const executor& where,
                                              const std::vector<expression>& results,
                                              const input_arrays& inputs,
                                              const iterate_options& options,
                                              const std::vector<expression>& step_numbers) {
  namespace formulas = detail::formulas;
  detail::stencil::on_every_rank(options, [&] {
    std::vector<int> counting;
    for (const expression& each : step_numbers) {
      const formulas::handle& part = detail::access::internals(each);
      if (part.owner != formulas::graph_of(results) ||
          (*part.owner)[part.node].what != formulas::operation::parameter) {
        detail::fail("iterate", "step number ", counting.size(), " is no parameter of the formula");
      }
      counting.push_back((*part.owner)[part.node].number);
    }
    loop_ = std::make_unique<formulas::formula_loop<T>>(where, formulas::formula_results(results),
                                                        detail::access::internals(inputs), counting,
                                                        options);
    loop_->prepare(detail::access::internals(inputs));
  });
}

template <class T>
iterate_formula_plan<T>::iterate_formula_plan(iterate_formula_plan&&) noexcept = default;
template <class T>
iterate_formula_plan<T>& iterate_formula_plan<T>::operator=(iterate_formula_plan&&) noexcept =
    default;
template <class T>
iterate_formula_plan<T>::~iterate_formula_plan() = default;

template <class T>
void iterate_formula_plan<T>::run(const input_arrays& inputs, const output_arrays& outputs,
                                  index_t steps, const std::vector<double>& parameters) {
  loop_->iterate(detail::access::internals(inputs), detail::access::internals(outputs), steps,
                 parameters);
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
template class iterate_formula_plan<float>;
template class iterate_formula_plan<double>;
template class sum_formula_plan<float>;
template class sum_formula_plan<double>;

}  // namespace gridwright
