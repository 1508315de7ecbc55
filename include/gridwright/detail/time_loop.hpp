// The precompiled part of a time loop: its checks, its spare fields, and the order of its passes.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "gridwright/detail/pass_tuning.hpp"
#include "gridwright/detail/scratch.hpp"
#include "gridwright/detail/stencil_call.hpp"
#include "gridwright/detail/stencil_cpu.hpp"
#include "gridwright/iterate_options.hpp"

namespace gridwright::detail::stencil {

using array_span = std::span<const number_view>;

/// How a problem's steps are best fused.
struct pass_choice {
  int depth = 1;
  bool marches = true;  ///< or else the GPU's tiles are flat
};

/// The steps of one pass. The problem's region is what the last of them stores.
struct pass_steps {
  index_t first;
  int count;
  bool marches;
  /// Cells outside it keep their values. It has no end but at an `interior` side.
  box computed;
};

inline pass_steps with_swap(pass_steps steps, int axis) {
  std::swap(steps.computed.begin[axis], steps.computed.begin[2]);
  std::swap(steps.computed.end[axis], steps.computed.end[2]);
  return steps;
}

/// One kind of step: weights, a function or a formula. The arrays are checked already.
template <class T>
class step_kernel {
 public:
  virtual ~step_kernel() = default;

  /// Nothing if a step takes several kernels.
  [[nodiscard]] virtual std::optional<stencil_problem<T>> problem_of(array_span inputs,
                                                                     array_span outputs) = 0;
  [[nodiscard]] virtual pass_choice choose(const stencil_problem<T>& problem) = 0;
  virtual void run(const stencil_problem<T>& problem, const pass_steps& steps) = 0;

  /// Takes a step that has no one problem.
  virtual void run_apart(array_span /*inputs*/, array_span /*outputs*/, index_t /*step*/) {}
};

/// The first inputs evolve into the outputs, and the others are fixed.
struct loop_call {
  const char* operation;
  executor where;
  array_span inputs;
  array_span outputs;
  axis_list grid;
  std::array<int, max_rank> radius;  ///< of one step, by the grid's axes
  index_t steps;
  const iterate_options& options;
};

/// Where the loop runs. It throws if that cannot reach the arrays.
executor place_loop(const char* operation, const executor& asked, array_span arrays,
                    const iterate_options& options);

/// The cells of an array that a step sees, and the boundaries of those. Under MPI they are the
/// block with its halos, and otherwise all.
number_view window_of(const char* operation, const number_view& array,
                      const iterate_options& options);
boundaries sides_of(const iterate_options& options);

/// Under MPI, a failure of one rank's loop then ends the others' too.
void on_every_rank(const iterate_options& options, const std::function<void()>& loop);

void check_no_origin(const char* operation, const iterate_options& options);

/// Checks a function's call that has no outputs, and gives the grid's axes.
template <class T>
axis_list check_step_inputs(const stencil_call<T>& call, const iterate_options& options);

/// A loop's one spare copy of its evolving fields.
class spare_fields {
 public:
  /// Arrays like these. It allocates only if it must grow.
  std::vector<number_view> like(const executor& where, array_span arrays);

 private:
  bool is_on_gpu_ = false;
  scratch<char> memory_;
};

template <class T>
void run_time_loop(const loop_call& call, step_kernel<T>& kernel, spare_fields& spare);

/// A step takes about so many operations for each cell.
template <class T>
pass_choice choose_pass_on_cpu(const stencil_problem<T>& problem, int operations);

/// There is a kernel for each step. `feeders` has the result that replaces each input, or -1.
template <class T>
void run_pass_on_cpu(const stencil_problem<T>& whole, const pass_steps& steps,
                     std::span<const row_kernel<T>> kernels, std::span<const int> feeders);

/// The architecture is that of the code that the GPU runs, as its `__CUDA_ARCH__`.
template <class T>
pass_choice choose_pass_on_gpu(const stencil_problem<T>& problem, const step_outline& step,
                               int architecture);

/// The arguments of the GPU's kernel, of which an SM holds `resident` blocks.
template <class T>
struct tiled_pass {
  tiled_pass(const stencil_problem<T>& problem, const pass_steps& steps, const step_outline& step,
             const pass_policy& policy, int resident);

  std::vector<field<T>> inputs;
  std::vector<strided<T>> outputs;
  pass_grid grid;
};

}  // namespace gridwright::detail::stencil
