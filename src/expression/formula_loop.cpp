#include "expression/formula_loop.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"

namespace gridwright::detail::formulas {
namespace {

constexpr const char* loop_operation = "iterate";

/// A kernel is given one value for each wall, which must then serve all its steps.
bool has_counting_walls(const graph& source, const pass& work, std::span<const int> counting) {
  std::vector<node_id> amounts;
  for (const pass_input& input : work.inputs) {
    for (int side = 0; side < 2 * max_rank && input.walls >= 0; ++side) {
      const node_id amount = source.walls(input.walls).sides[side / 2][side % 2].amount;
      if (amount != no_node) amounts.push_back(amount);
    }
  }
  return !amounts.empty() && std::ranges::any_of(source.reachable(amounts), [&](node_id id) {
    return source[id].what == operation::parameter &&
           std::ranges::count(counting, source[id].number) > 0;
  });
}

std::array<int, max_rank> radius_of_step(const shaped_formula& formula) {
  std::array<int, max_rank> radius{};
  for (int axis = 0; axis < formula.shapes.grid.size(); ++axis) {
    index_t most = max(-formula.results.lowest_margin[axis], formula.results.highest_margin[axis]);
    for (const node_id root : formula.results.nodes) {
      const auto [first, last] = formula.places.inner_range(root, axis);
      most = std::max({most, first, formula.shapes.least[formula.shapes.grid[axis]] - last});
    }
    radius[axis] = static_cast<int>(most);
  }
  return radius;
}

}  // namespace

template <class T>
formula_loop<T>::formula_loop(const executor& asked, formula_results results, array_span inputs,
                              std::vector<int> counting, const iterate_options& options)
    : options_(options),
      where_(stencil::place_loop(loop_operation, asked, inputs, options)),
      counting_(std::move(counting)),
      like_(inputs.begin(), inputs.end()),
      program_(make_program(std::move(results), inputs)) {
  // A formula of constants alone has no parameters.
  std::erase_if(counting_, [this](int each) {
    return each >= program_.formula_.results.source.parameter_count;
  });
}

template <class T>
program<T> formula_loop<T>::make_program(formula_results results, array_span inputs) const {
  stencil::check_no_origin(loop_operation, options_);
  const std::size_t count = results.nodes.size();
  if (count > inputs.size()) {
    fail(loop_operation, "a step has ", count, " results, expected at most one for each of its ",
         inputs.size(), " arrays");
  }
  std::vector<number_view> windows;
  for (const number_view& each : inputs)
    windows.push_back(stencil::window_of(loop_operation, each, options_));
  return {where_,
          std::move(results),
          windows,
          std::span(windows).first(count),
          {stencil::sides_of(options_), options_.spacing, 0, options_.axes},
          true};
}

template <class T>
void formula_loop<T>::use(array_span inputs, std::span<const double> parameters) {
  check_count("inputs", inputs.size(), like_.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    check_as_planned(loop_operation, "input", inputs, like_, i);
  stencil::place_loop(loop_operation, where_, inputs, options_);
  const std::vector<bool> wide = program_.wide_among(parameters);
  program_.takes_broadcast_ = false;
  variant_ = &program_.variant_for(wide);
  parameters_.assign(parameters.begin(), parameters.end());
  inputs_.assign(inputs.begin(), inputs.end());
  const shaped_formula& formula = program_.formula_;
  const placed_pass& first = variant_->layout.passes[0];
  is_one_pass_ = variant_->layout.passes.size() == 1 && !formula.shapes.is_staggered() &&
                 !has_counting_walls(formula.results.source, first.work, counting_) &&
                 std::ranges::none_of(counting_, [&](int each) { return wide[each]; });
  if (!is_one_pass_) return;
  if (!fused_.contains(wide)) {
    kernel_request request = program_.request_for(
        first.work, wide,
        program_.problem_of(first, *variant_, program_.like_inputs_, program_.like_outputs_, {}));
    if (where_.is_cpu()) fused_[wide] = fused_kernel_on_cpu<T>(request);
    request.counting_parameters = counting_;
    if constexpr (has_cuda) {
      if (where_.is_gpu()) fused_[wide] = fused_kernel_on_gpu<T>(request, where_.device());
    }
  }
  kernel_ = &fused_[wide];
  // A streamed slab has fewer layers than the plan, and must not be broadcast to those.
  if (!options_.memory_cap) return;
  for (number_view& each : inputs_) each = formula.shapes.broadcast(each);
  program_.takes_broadcast_ = true;
}

template <class T>
void formula_loop<T>::prepare(array_span inputs) {
  if (options_.memory_cap) return;
  use(inputs, std::vector<double>(program_.formula_.results.source.parameter_count));
  const auto problem = problem_of(program_.like_inputs_, program_.like_outputs_);
  if (problem && problem->region.size() > 0) choose(*problem);
  spare_.like(where_, inputs.first(program_.like_outputs_.size()));
}

template <class T>
void formula_loop<T>::iterate(array_span inputs, array_span outputs, index_t steps,
                              std::span<const double> parameters) {
  stencil::on_every_rank(options_, [&] {
    check_count("outputs", outputs.size(), program_.like_outputs_.size());
    use(inputs, parameters);
    const shaped_formula& formula = program_.formula_;
    stencil::run_time_loop<T>({loop_operation, where_, inputs_, outputs, formula.shapes.grid,
                               radius_of_step(formula), steps, options_},
                              *this, spare_);
  });
}

template <class T>
std::vector<double> formula_loop<T>::parameters_at(index_t step) const {
  std::vector<double> values = parameters_;
  for (const int each : counting_) values[each] += static_cast<double>(step);
  return values;
}

template <class T>
auto formula_loop<T>::problem_of(array_span inputs, array_span outputs)
    -> std::optional<problem_type> {
  if (!is_one_pass_) return std::nullopt;
  problem_type problem =
      program_.problem_of(variant_->layout.passes[0], *variant_, inputs, outputs, parameters_);
  if (outputs[0].extents.size() == 0) problem.region = {};
  return problem;
}

template <class T>
stencil::pass_choice formula_loop<T>::choose(const problem_type& problem) {
  return kernel_->choose ? kernel_->choose(problem) : stencil::pass_choice{};
}

template <class T>
void formula_loop<T>::run(const problem_type& problem, const stencil::pass_steps& steps) {
  const bool counts_itself = steps.count > 1 && where_.is_gpu();
  const auto slots_at = [&](index_t step) {
    const std::vector<double> values = parameters_at(step);
    std::vector<slot> slots =
        program_.slots_of(*variant_, variant_->layout.passes[0].work, inputs_, values);
    for (const int each : counting_) {
      if (counts_itself) slots[each].wide = values[each];
    }
    return slots;
  };
  if (steps.count > 1) return kernel_->run(problem, steps, slots_at);
  const std::vector<slot> slots = slots_at(steps.first);
  stencil::for_each_launch<T>(problem, [&](const problem_type& part) {
    variant_->kernels[0](part, slots.data(), nullptr);
  });
}

template <class T>
void formula_loop<T>::run_apart(array_span inputs, array_span outputs, index_t step) {
  program_.run_passes(inputs, outputs, parameters_at(step));
}

template class formula_loop<float>;
template class formula_loop<double>;

}  // namespace gridwright::detail::formulas
