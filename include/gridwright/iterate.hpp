// Time loops: many steps of one stencil, of which several are taken in each pass over memory.
#pragma once

#include "gridwright/detail/bound_step.hpp"
#include "gridwright/iterate_options.hpp"
#include "gridwright/stencil.hpp"
#include "gridwright/stencil_function.hpp"

namespace gridwright {
namespace detail::stencil {

template <class T>
class weights_loop;

template <class T>
std::shared_ptr<weights_loop<T>> make_weights_loop(const executor& where, const field_view& like,
                                                   view<const T> weights,
                                                   const iterate_options& options, bool reserves);
template <class T>
void run_weights_loop(weights_loop<T>& made, const field_view& input, const field_view& output,
                      index_t steps);

}  // namespace detail::stencil

/// A loop of a function, which holds the spare copy of its evolving fields.
class iterate_stencil_plan {
 public:
  /// `like` is an array or `outputs`. It tells an automatic executor where the arrays live. Runs
  /// that stream need a plan whose options have a `memory_cap` too.
  template <class Outputs>
  iterate_stencil_plan(const executor& where, Outputs&& like, const iterate_options& options = {}) {
    const auto arrays = detail::stencil::as_outputs<detail::value_of<Outputs>>(like);
    where_ = detail::stencil::place_loop("iterate_stencil", where, arrays, options);
    if (!options.memory_cap) spare_.like(where_, arrays);
  }

  /// As `iterate_stencil`. It neither waits for a GPU nor allocates on it, unless the outputs are
  /// larger than the plan's. Each run may have another function and other options.
  template <class Footprint, class Function, class Inputs, class Outputs,
            class = detail::stencil::this_compiler>
  void run(Footprint, const Function& function, const Inputs& in, Outputs&& out, index_t steps,
           const iterate_options& options = {}) {
    const auto list = detail::stencil::as_inputs(in);
    detail::stencil::bound_step<Footprint, Function, std::remove_const_t<decltype(list)>>(
        function, list, options)
        .iterate(where_, out, steps, spare_);
  }

 private:
  executor where_;
  detail::stencil::spare_fields spare_;
};

/// A loop of weights, which holds their analysis and the spare copy of the field. T is the type of
/// the weights and of the arithmetic.
template <class T>
class iterate_weights_plan {
 public:
  template <detail::stencil::field_array Array>
  iterate_weights_plan(const executor& where, const Array& like, view<const T> weights,
                       const iterate_options& options = {})
      : loop_(detail::stencil::make_weights_loop(where, detail::to_read(like), weights, options,
                                                 true)) {}

  /// As `iterate_stencil`. It neither waits for a GPU nor allocates on it.
  template <detail::stencil::field_array Input, detail::stencil::field_array Output>
  void run(const Input& input, Output&& output, index_t steps) {
    detail::stencil::run_weights_loop(*loop_, detail::to_read(input), detail::to_write(output),
                                      steps);
  }

 private:
  std::shared_ptr<detail::stencil::weights_loop<T>> loop_;
};

template <class Array, class Weights>
iterate_weights_plan(const executor&, const Array&, const Weights&, const iterate_options& = {})
    -> iterate_weights_plan<detail::value_of<Weights>>;

/// What so many calls of `correlate` give, each on the result of the last, with the same bits.
///
/// The output has the input's type, and may be the same view. Cells that an `interior` side leaves
/// out keep the input's values. The call does not wait for a GPU.
template <detail::stencil::field_array Input, detail::stencil::field_array Weights,
          detail::stencil::field_array Output>
void iterate_stencil(const executor& where, const Input& input, const Weights& weights,
                     Output&& output, index_t steps, const iterate_options& options = {}) {
  static_assert(std::floating_point<detail::value_of<Weights>>,
                "gridwright: weights hold float or double");
  const auto loop = detail::stencil::make_weights_loop(where, detail::to_read(input),
                                                       detail::to_read(weights), options, false);
  detail::stencil::run_weights_loop(*loop, detail::to_read(input), detail::to_write(output), steps);
}

inline namespace GRIDWRIGHT_COMPILER {

/// What so many calls of `apply_stencil` give, if each one's k results replace the first k inputs.
/// The other inputs stay. An output may be the same view as the input that it replaces.
///
/// After any `position`, the function may take a `step_number`. It is also called for cells around
/// a tile, whose neighbours are other values of the fields, and those results are dropped. Cells
/// that an `interior` side leaves out keep their values. The call does not wait for a GPU.
template <class Footprint, class Function, class Inputs, class Outputs,
          class = decltype(detail::stencil::box_of(Footprint{}))>
void iterate_stencil(const executor& where, Footprint, const Function& function, const Inputs& in,
                     Outputs&& out, index_t steps, const iterate_options& options = {}) {
  const auto list = detail::stencil::as_inputs(in);
  detail::stencil::spare_fields spare;
  detail::stencil::bound_step<Footprint, Function, std::remove_const_t<decltype(list)>>(
      function, list, options)
      .iterate(where, out, steps, spare);
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright
