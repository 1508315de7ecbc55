// A user's stencil function as the step of a time loop.
#pragma once

#include <algorithm>

#include "gridwright/detail/bound_stencil.hpp"
#include "gridwright/detail/time_loop.hpp"

#ifdef __CUDACC__
#include "gridwright/detail/pass_gpu.cuh"
#endif

namespace gridwright::detail {
namespace stencil {

/// The function with the number of one step. It is held by value only if it must go to a GPU.
template <class Held, class... Parameters>
struct numbered_step {
  static constexpr bool for_c_order = is_for_c_order<std::remove_cvref_t<Held>>;

  GRIDWRIGHT_FOR_EITHER_DEVICE
  GRIDWRIGHT_INLINE auto operator()(const Parameters&... arguments, position at) const {
    return call_in_step(function, at, step, arguments...);
  }

  Held function;
  step_number step;
};

template <class Shape>
inline constexpr bool is_star = false;
template <int... Radius>
inline constexpr bool is_star<star_reach<Radius...>> = true;

template <class... Axes>
footprint<Axes...> box_of(const footprint<Axes...>&);

}  // namespace stencil

template <class Function, class... Parameters>
inline constexpr bool is_host_function<stencil::numbered_step<const Function&, Parameters...>> =
    true;

namespace stencil {
inline namespace GRIDWRIGHT_COMPILER {

template <class Shape, class Function, class List>
class bound_step;

template <class Shape, class Function, class T, bool... Pointwise>
class bound_step<Shape, Function, input_list<T, Pointwise...>> final : public step_kernel<T> {
  using list = input_list<T, Pointwise...>;
  using box_type = decltype(box_of(Shape{}));
  using signature = typename list::template signature_for<box_type>;
#ifdef __CUDACC__
  static constexpr bool has_gpu_code = !is_host_function<Function>;
#else
  static constexpr bool has_gpu_code = false;
#endif
  static constexpr bool takes_step = !signature::template accepts<Function>;
  using numbered = numbered_step<std::conditional_t<has_gpu_code, Function, const Function&>,
                                 typename signature::template parameter<Pointwise>...>;
  using one_step = std::conditional_t<takes_step, numbered, Function>;
  using single = bound_stencil<box_type, one_step, list>;
  static constexpr int results = single::results;
  static_assert(results <= signature::inputs,
                "gridwright: the results of a step replace its first inputs, so it returns no more "
                "values than it takes");
  /// What the function costs is not known. This is about what a Laplacian of each input would.
  static constexpr int operations = (2 * Shape::rank + 1) * signature::neighbourhoods + 1;

 public:
  bound_step(const Function& function, const list& given, const iterate_options& options)
      : function_(function), inputs_(given), options_(options), sides_(sides_of(options)) {}

  template <class Outputs>
  void iterate(const executor& asked, Outputs&& given, index_t steps, spare_fields& spare) {
    on_every_rank(options_, [&] { iterate_here(asked, single::targets(given), steps, spare); });
  }

  void iterate_here(const executor& asked, array_span outputs, index_t steps, spare_fields& spare) {
    std::array<number_view, signature::inputs> inputs;
    std::ranges::transform(inputs_.items, inputs.begin(), &stencil_input::array);
    const bool stays_on_host = !has_gpu_code && asked.is_automatic() && options_.memory_cap;
    where_ = place_loop(operation, stays_on_host ? executor::cpu() : asked, inputs, options_);
    if (!has_gpu_code && where_.is_gpu()) refuse_host_function(operation);
    for (stencil_input& each : inputs_.items)
      each.array = window_of(operation, each.array, options_);
    grid_ = check_step_inputs(call({}, options_.axes), options_);
    std::array<int, max_rank> radius{};
    for (int axis = 0; axis < Shape::rank; ++axis)
      radius[axis] = radius_of(halo_of(box_type{}), kernel_axis(axis, Shape::rank));
    run_time_loop<T>({operation, where_, inputs, outputs, grid_, radius, steps, options_}, *this,
                     spare);
  }

  std::optional<stencil_problem<T>> problem_of(array_span inputs, array_span outputs) override {
    for (int i = 0; i < signature::inputs; ++i) inputs_.items[i].array = inputs[i];
    return lay_out_stencil(call(outputs, grid_), grid_);
  }

  pass_choice choose(const stencil_problem<T>& given) override {
    pass_choice found;
    along_memory<box_type, one_step>(
        given, [&]([[maybe_unused]] auto axis, const stencil_problem<T>& problem) {
          if (problem.where.is_cpu()) found = choose_pass_on_cpu(problem, operations);
#ifdef __CUDACC__
          if constexpr (fuses_on_gpu) {
            if (problem.where.is_gpu()) found = on_gpu<decltype(axis)::value>::choose(problem);
          }
#endif
        });
    return found;
  }

  void run(const stencil_problem<T>& given, const pass_steps& steps) override {
    if (steps.count == 1) return single(operation, at_step(steps.first), inputs_).run(given);
    along_memory<box_type, one_step>(given, [&](auto axis, const stencil_problem<T>& problem) {
      constexpr int swapped = decltype(axis)::value;
      if (problem.where.is_cpu()) return run_on_cpu<swapped>(problem, with_swap(steps, swapped));
#ifdef __CUDACC__
      if constexpr (fuses_on_gpu)
        on_gpu<swapped>::run(problem, with_swap(steps, swapped), function_);
#endif
    });
  }

 private:
  static constexpr const char* operation = "iterate_stencil";

#ifdef __CUDACC__
  static constexpr bool fuses_on_gpu =
      has_gpu_code && signature::inputs <= step_outline::most_inputs;
  template <int Axis, class Swapped = typename signature::template with_swap<Axis>>
  using on_gpu = gpu_passes<
      step_form<Swapped, results, is_star<Shape> ? 0 : radius_of(Swapped::reach(), 0), operations>,
      Function>;
#endif

  [[nodiscard]] stencil_call<T> call(array_span outputs, const axis_list& axes) const {
    return {operation, where_,           Shape::rank, halo_of(box_type{}), inputs_.items, outputs,
            sides_,    options_.spacing, axes};
  }

  [[nodiscard]] decltype(auto) at_step(index_t step) const {
    if constexpr (takes_step) {
      return numbered{function_, {step}};
    } else {
      return (function_);
    }
  }

  template <int Axis>
  void run_on_cpu(const stencil_problem<T>& problem, const pass_steps& steps) const {
    using row = function_row<typename signature::template with_swap<Axis>, one_step>;
    std::vector<row_kernel<T>> kernels(steps.count, {row::run, &function_, results});
    std::vector<numbered> functions;
    if constexpr (takes_step) {
      functions.reserve(steps.count);
      for (int i = 0; i < steps.count; ++i)
        kernels[i].context = &functions.emplace_back(at_step(steps.first + i));
    }
    std::array<int, signature::inputs> feeders;
    for (int i = 0; i < signature::inputs; ++i) feeders[i] = i < results ? i : -1;
    run_pass_on_cpu<T>(problem, steps, kernels, feeders);
  }

  const Function& function_;
  list inputs_;
  const iterate_options& options_;
  boundaries sides_;
  executor where_;
  axis_list grid_;
};

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace stencil
}  // namespace gridwright::detail
