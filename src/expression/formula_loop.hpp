// A formula as the step of a time loop.
#pragma once

#include "expression/program.hpp"

namespace gridwright::detail::formulas {

template <class T>
class formula_loop final : stencil::step_kernel<T> {
 public:
  /// The outputs are like the first inputs. Each of the `counting` parameters grows by 1 a step.
  formula_loop(const executor& asked, formula_results results, array_span inputs,
               std::vector<int> counting, const iterate_options& options);

  /// Compiles the kernel that fuses steps, and allocates the spare fields.
  void prepare(array_span inputs);

  void iterate(array_span inputs, array_span outputs, index_t steps,
               std::span<const double> parameters);

 private:
  using problem_type = stencil::stencil_problem<T>;

  std::optional<problem_type> problem_of(array_span inputs, array_span outputs) override;
  stencil::pass_choice choose(const problem_type& problem) override;
  void run(const problem_type& problem, const stencil::pass_steps& steps) override;
  void run_apart(array_span inputs, array_span outputs, index_t step) override;

  [[nodiscard]] program<T> make_program(formula_results results, array_span inputs) const;
  void use(array_span inputs, std::span<const double> parameters);
  [[nodiscard]] std::vector<double> parameters_at(index_t step) const;

  iterate_options options_;
  executor where_;
  std::vector<int> counting_;
  std::vector<number_view> like_;
  program<T> program_;
  stencil::spare_fields spare_;
  std::map<std::vector<bool>, fused_kernel<T>> fused_;  ///< by the wide parameters

  // Of the run in hand.
  std::vector<number_view> inputs_;
  std::vector<double> parameters_;
  const typename program<T>::variant* variant_ = nullptr;
  const fused_kernel<T>* kernel_ = nullptr;
  bool is_one_pass_ = false;
};

}  // namespace gridwright::detail::formulas
