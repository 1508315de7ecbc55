// Launches the GPU's kernel for time loops.
#pragma once

#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/pass_kernel.cuh"
#include "gridwright/detail/time_loop.hpp"

namespace gridwright::detail::stencil {

/// A step whose first inputs are replaced by its results, in their order.
template <class Signature, int Outputs, int SideReach, int Operations>
struct step_form : Signature {
  static constexpr int outputs = Outputs;
  static constexpr step_outline outline = [] {
    step_outline step{Signature::rank,   sizeof(typename Signature::value_type),
                      Signature::inputs, Outputs,
                      SideReach,         Operations};
    for (int input = 0; input < Signature::inputs; ++input)
      step.reaches[input] = Signature::halo_for(input);
    return Signature::rank == 1 ? step.flattened() : step;
  }();

  GRIDWRIGHT_INLINE static constexpr int feeds(int input) { return input < Outputs ? input : -1; }
};

/// The kernel of one form, if any GPU would run it.
template <class Form, class Function, class = std::make_integer_sequence<int, Form::inputs>>
struct pass_launcher;

template <class Form, class Function, int... Input>
struct pass_launcher<Form, Function, std::integer_sequence<int, Input...>> {
  using T = typename Form::value_type;
  static constexpr bool exists = policy_of(Form::outline, 900).levels >
                                 (Form::outline.is_flat ? 0 : 1);

  static auto kernel() { return pass_kernel<Form, pass_tuning<Form>, Function, Input...>; }

  static void run(const stencil_problem<T>& problem, const pass_steps& steps,
                  const Function& function) {
    if constexpr (exists) {
      const int device = problem.where.device();
      const pass_policy policy = policy_of(Form::outline, compiled_architecture(kernel(), device));
      launch_shape size{.threads = policy.threads(),
                        .shared_bytes = std::size_t(pass_bytes(Form::outline, policy)),
                        .starts_early = true};
      const int resident = Form::outline.is_flat ? 1 : resident_blocks(kernel(), size, device);
      const tiled_pass<T> tiled(problem, steps, Form::outline, policy, resident);
      pass_outputs<T, Form::outputs> outputs{};
      std::ranges::copy(tiled.outputs, outputs.fields);
      size.blocks = tiled.grid.count();
      launch(problem.where, kernel(), size,
             pass_inputs<T, Form::inputs>{{tiled.inputs[Input]...}, tiled.grid}, function, outputs);
    }
  }
};

/// Both kinds of tile of a step.
template <class Form, class Function>
struct gpu_passes {
  using T = typename Form::value_type;
  using own = pass_launcher<Form, Function>;
  using flat = std::conditional_t<Form::rank == 2, pass_launcher<flat_form<Form>, Function>, own>;

  static pass_choice choose(const stencil_problem<T>& problem) {
    if constexpr (own::exists || flat::exists) {
      const auto kernel = std::conditional_t<own::exists, own, flat>::kernel();
      return choose_pass_on_gpu(problem, Form::outline,
                                compiled_architecture(kernel, problem.where.device()));
    } else {
      return {};
    }
  }

  static void run(const stencil_problem<T>& problem, const pass_steps& steps,
                  const Function& function) {
    for_each_launch<T>(problem, [&](const stencil_problem<T>& part) {
      (steps.marches ? own::run : flat::run)(part, steps, function);
    });
  }
};

}  // namespace gridwright::detail::stencil
