// Stencils given by a user's function, which is inlined into the library's kernels.
#pragma once

#include <vector>

#include "gridwright/boundary.hpp"
#include "gridwright/detail/bound_stencil.hpp"
#include "gridwright/host_only.hpp"
#include "gridwright/neighbourhood.hpp"

namespace gridwright {

/// Up to 64 inputs of one type and shape, in the order of the function's parameters. Like a
/// view, the list does not own them.
template <class... Arrays>
auto inputs(const Arrays&... arrays) {
  return detail::stencil::join(detail::stencil::as_inputs(arrays)...);
}

/// Up to 64 outputs, in the order of the function's `values`.
template <class First, class... Rest>
detail::stencil::output_list<detail::value_of<First>, 1 + sizeof...(Rest)> outputs(First&& first,
                                                                                   Rest&&... rest) {
  using target = view<detail::value_of<First>>;
  return {{target(first), target(rest)...}};
}

/// An input that the function takes as a plain value, at the output's own position. None of its
/// neighbours are read, so it may be the same view as an output.
template <class Array>
detail::stencil::input_list<detail::value_of<Array>, true> pointwise(const Array& array) {
  return {{detail::stencil::stencil_input{detail::to_read(array), true}}};
}

/// An input with boundaries of its own. They cannot be `interior`, which only the call's options
/// may ask for.
template <class Array>
detail::stencil::input_list<detail::value_of<Array>, false> with_boundary(const Array& array,
                                                                          const boundaries& own) {
  return {{detail::stencil::stencil_input{detail::to_read(array), false, own}}};
}

/// Adds a stencil function's results, rounded to the fields' type, over the grid in double. The
/// bits are the same from run to run and for any number of threads, but differ between devices.
class sum_stencil_plan {
 public:
  /// `like`, an array or `inputs`, tells an automatic executor where the arrays live. With
  /// several `slots` for totals, as many runs can be queued before any is waited for.
  template <class Inputs>
  sum_stencil_plan(const executor& where, const Inputs& like, int slots = 1)
      : workspace_(where, detail::stencil::as_inputs(like).items[0].array, slots) {}

  /// Chooses the slot that `run` writes and `totals` reads.
  void use_slot(int slot) { workspace_.select(slot); }

  /// Neither waits for a GPU nor allocates on it. The plan holds only memory, so each run may have
  /// another function and other options.
  template <class... Axes, class Function, class Inputs, class = detail::stencil::this_compiler>
  void run(footprint<Axes...>, const Function& function, const Inputs& in,
           const stencil_options& options = {}) {
    const detail::stencil::bound_stencil<footprint<Axes...>, Function, Inputs> stencil(
        "sum_stencil", function, in);
    const auto problem =
        detail::stencil::prepare_stencil(stencil.call(workspace_.where(), {}, options));
    if (problem.region.size() == 0) {
      workspace_.clear();
    } else {
      stencil.run(problem, workspace_.target());
    }
    count_ = stencil.results;
  }

  /// Waits for the last run, and gives a total for each of its function's results.
  [[nodiscard]] std::vector<double> totals() const {
    workspace_.where().synchronize();
    return {workspace_.target().total, workspace_.target().total + count_};
  }

  /// The same for every slot, with one wait. A slot that no such run has written holds anything.
  [[nodiscard]] std::vector<std::vector<double>> totals_by_slot() const {
    workspace_.where().synchronize();
    return workspace_.all_totals(count_);
  }

 private:
  detail::stencil::sum_workspace workspace_;
  int count_ = 0;
};

inline namespace GRIDWRIGHT_COMPILER {

/// output = function(neighbourhood of each input..., [position]) at every point.
///
/// The function returns one value, or `values` for several outputs. It must not throw, and must be
/// pure: it may be called more than once at a point. To run on a GPU it needs
/// `GRIDWRIGHT_FUNCTION`, and a file that nvcc compiles. An output may overlap no input, except a
/// `pointwise` one that is the same view. The call neither waits for a GPU nor allocates on it, so
/// it needs no plan. On a GPU it throws if a tile of each input, with the cells around it that the
/// footprint reads, does not fit in a thread block's shared memory.
///
/// The function is compiled once for each of the grid's axes, so that any of them may lie along
/// memory. A function object with `static constexpr bool for_c_order = true` is compiled for the
/// last alone; other layouts then give the same results, slowly.
template <class... Axes, class Function, class Inputs, class Outputs>
void apply_stencil(const executor& where, footprint<Axes...>, const Function& function,
                   const Inputs& in, Outputs&& out, const stencil_options& options = {}) {
  const detail::stencil::bound_stencil<footprint<Axes...>, Function, Inputs> stencil(
      "apply_stencil", function, in);
  stencil.run(detail::stencil::prepare_stencil(stencil.call(where, stencil.targets(out), options)));
}

/// `apply_stencil` for host arrays, as `correlate_streamed` is to `correlate`. It waits.
template <class... Axes, class Function, class Inputs, class Outputs>
void apply_stencil_streamed(const executor& where, footprint<Axes...>, const Function& function,
                            const Inputs& in, Outputs&& out, const stencil_options& options = {}) {
  const detail::stencil::bound_stencil<footprint<Axes...>, Function, Inputs> stencil(
      "apply_stencil_streamed", function, in);
  stencil.stream(stencil.call(stencil.streaming_executor(where), stencil.targets(out), options));
}

/// Builds a `sum_stencil_plan`, runs it and waits.
template <class... Axes, class Function, class Inputs>
std::vector<double> sum_stencil(const executor& where, footprint<Axes...> shape,
                                const Function& function, const Inputs& in,
                                const stencil_options& options = {}) {
  sum_stencil_plan plan(where, in);
  plan.run(shape, function, in, options);
  return plan.totals();
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright
