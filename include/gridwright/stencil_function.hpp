// Stencils given by a user's function, which is inlined into the library's kernels.
#pragma once

#include <array>
#include <memory>

#include "gridwright/buffer.hpp"
#include "gridwright/detail/stencil_call.hpp"
#include "gridwright/detail/stencil_cpu.hpp"
#include "gridwright/host_only.hpp"
#include "gridwright/neighbourhood.hpp"

#ifdef __CUDACC__
#include "gridwright/detail/stencil_gpu.cuh"
#endif

namespace gridwright {

struct stencil_options {
  boundaries boundary = {};
  /// Only `boundary::gradient` uses it.
  per_axis<double> spacing = 1.0;
};

namespace detail {

template <class T, bool... Pointwise>
struct input_list {
  using value_type = T;
  template <class Footprint>
  using signature_for = signature<T, Footprint, Pointwise...>;

  std::array<stencil_input<T>, sizeof...(Pointwise)> items;
};

template <class T, std::size_t N>
struct output_list {
  std::array<view<T>, N> items;
};

template <class T, bool... Pointwise>
input_list<T, Pointwise...> as_inputs(const input_list<T, Pointwise...>& list) {
  return list;
}

template <class Array>
input_list<value_of<Array>, false> as_inputs(const Array& array) {
  return {{stencil_input<value_of<Array>>{array}}};
}

template <class T, bool... Pointwise>
input_list<T, Pointwise...> join(const input_list<T, Pointwise>&... singles) {
  return {{singles.items[0]...}};
}

template <class T, class Outputs>
auto as_outputs(Outputs&& given) {
  if constexpr (requires { given.items; }) {
    return given.items;
  } else {
    return std::array<view<T>, 1>{view<T>(given)};
  }
}

}  // namespace detail

/// Up to eight inputs of one type and shape, in the order of the function's parameters.
template <class... Arrays>
auto inputs(const Arrays&... arrays) {
  return detail::join(detail::as_inputs(arrays)...);
}

/// Up to eight outputs, in the order of the function's `values`.
template <class First, class... Rest>
detail::output_list<detail::value_of<First>, 1 + sizeof...(Rest)> outputs(First&& first,
                                                                          Rest&&... rest) {
  using target = view<detail::value_of<First>>;
  return {{target(first), target(rest)...}};
}

/// An input that the function takes as a plain value, at the output's own position. It needs no
/// halo, and may be the same view as an output.
template <class Array>
detail::input_list<detail::value_of<Array>, true> pointwise(const Array& array) {
  return {{detail::stencil_input<detail::value_of<Array>>{array, true}}};
}

/// An input with boundaries of its own. Only the call's can be `interior`.
template <class Array>
detail::input_list<detail::value_of<Array>, false> with_boundary(const Array& array,
                                                                 const boundaries& own) {
  return {{detail::stencil_input<detail::value_of<Array>>{array, false, own}}};
}

namespace detail {
inline namespace GRIDWRIGHT_COMPILER {

/// A footprint, a function and its inputs, bound together.
template <class Footprint, class Function, class Inputs>
class bound_stencil {
  using list = decltype(as_inputs(std::declval<Inputs>()));
  using T = typename list::value_type;
  using signature = typename list::template signature_for<Footprint>;
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "gridwright: a stencil's arrays hold float or double");
  static_assert(signature::template accepts<Function>,
                "gridwright: a stencil function takes a neighbourhood<T, rank> for each input (a T "
                "for a pointwise one), and then perhaps a position");
#ifdef __CUDACC__
  static constexpr bool has_gpu_code = !is_host_function<Function>;
#else
  static constexpr bool has_gpu_code = false;
#endif

 public:
  static constexpr int results = result_count<typename signature::template result<Function>>;
  static_assert(results > 1 ||
                    std::is_arithmetic_v<typename signature::template result<Function>> ||
                    std::is_same_v<typename signature::template result<Function>, values<T, 1>>,
                "gridwright: a stencil function returns a number, or gridwright::values");
  static_assert(signature::inputs <= max_fields && results <= max_fields,
                "gridwright: a stencil has at most eight inputs and eight results");

  bound_stencil(const char* operation, const Function& function, const Inputs& given)
      : operation_(operation), function_(function), inputs_(as_inputs(given)) {}

  template <class Outputs>
  static auto targets(Outputs&& given) {
    const auto arrays = as_outputs<T>(given);
    static_assert(std::tuple_size_v<decltype(arrays)> == results,
                  "gridwright: a stencil function returns one value for each output");
    return arrays;
  }

  [[nodiscard]] stencil_call<T> call(const executor& where, std::span<const view<T>> arrays,
                                     const stencil_options& options) const {
    return {operation_,    where,  Footprint::rank,  halo_of(Footprint{}),
            inputs_.items, arrays, options.boundary, options.spacing};
  }

  /// Stores the results, or adds them up if given a target for sums.
  template <class... Target>
  void run(const stencil_problem<T>& problem, const Target&... sums) const {
    if (problem.where.is_cpu()) {
      run_stencil_on_cpu<T>(problem, {function_row<signature, Function>::run, &function_},
                            &sums...);
    } else if constexpr (!has_gpu_code) {
      refuse_host_function(operation_);
#ifdef __CUDACC__
    } else if constexpr (sizeof...(Target) == 0) {
      if (problem.region.size() > 0) store_stencil_on_gpu<signature>(problem, function_);
    } else {
      sum_stencil_on_gpu<signature>(problem, function_, sums...);
#endif
    }
  }

  void stream(const stencil_call<T>& checked, std::size_t memory_cap) const {
    if (!has_gpu_code && checked.where.is_gpu()) refuse_host_function(operation_);
    stream_stencil<T>(checked, memory_cap, [this](const stencil_problem<T>& slab) { run(slab); });
  }

  static executor streaming_executor(const executor& asked) {
    if (!asked.is_automatic()) return asked;
    return has_gpu_code ? executor::best() : executor::cpu();
  }

 private:
  const char* operation_;
  const Function& function_;
  list inputs_;
};

}  // namespace GRIDWRIGHT_COMPILER

/// The memory behind a `stencil_sum_plan`.
class sum_workspace {
 public:
  sum_workspace(const executor& where, const raw_view& like);

  [[nodiscard]] const executor& where() const { return where_; }
  [[nodiscard]] const sum_target& target() const { return target_; }

  /// Makes the totals 0, in the stream's order.
  void clear() const;

 private:
  executor where_;
  std::shared_ptr<void> parts_;
  allocation total_;
  sum_target target_;
};

}  // namespace detail

inline namespace GRIDWRIGHT_COMPILER {

/// output = function(neighbourhood of each input..., [position]) at every point.
///
/// The function returns one value, or `values` for several outputs. It must not throw, and must be
/// pure: it may be called more than once at a point. To run on a GPU it needs
/// `GRIDWRIGHT_FUNCTION`, and a file that nvcc compiles. An output may overlap no input, except a
/// `pointwise` one that is the same view. The call neither waits for a GPU nor allocates on it, so
/// it needs no plan. On a GPU it throws if the footprint's halo does not fit in a block's shared
/// memory.
template <class... Axes, class Function, class Inputs, class Outputs>
void apply_stencil(const executor& where, footprint<Axes...>, const Function& function,
                   const Inputs& in, Outputs&& out, const stencil_options& options = {}) {
  const detail::bound_stencil<footprint<Axes...>, Function, Inputs> stencil("apply_stencil",
                                                                            function, in);
  stencil.run(detail::prepare_stencil(stencil.call(where, stencil.targets(out), options)));
}

/// `apply_stencil` for host arrays, as `correlate_streamed` is to `correlate`. It waits.
template <class... Axes, class Function, class Inputs, class Outputs>
void apply_stencil_streamed(const executor& where, footprint<Axes...>, const Function& function,
                            const Inputs& in, Outputs&& out, std::size_t memory_cap = 0,
                            const stencil_options& options = {}) {
  const detail::bound_stencil<footprint<Axes...>, Function, Inputs> stencil(
      "apply_stencil_streamed", function, in);
  stencil.stream(stencil.call(stencil.streaming_executor(where), stencil.targets(out), options),
                 memory_cap);
}

/// Adds a stencil function's results, rounded to the fields' type, over the grid in double. The
/// bits are the same from run to run and for any number of threads, but differ between devices.
class stencil_sum_plan {
 public:
  /// `like` tells an automatic executor where the arrays live.
  template <class Array>
  stencil_sum_plan(const executor& where, const Array& like)
      : workspace_(where, view<const detail::value_of<Array>>(like)) {}

  /// Neither waits for a GPU nor allocates on it.
  template <class... Axes, class Function, class Inputs>
  void run(footprint<Axes...>, const Function& function, const Inputs& in,
           const stencil_options& options = {}) {
    const detail::bound_stencil<footprint<Axes...>, Function, Inputs> stencil("sum_stencil",
                                                                              function, in);
    const auto problem = detail::prepare_stencil(stencil.call(workspace_.where(), {}, options));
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

 private:
  detail::sum_workspace workspace_;
  int count_ = 0;
};

/// Builds a `stencil_sum_plan`, runs it and waits.
template <class... Axes, class Function, class Inputs>
std::vector<double> sum_stencil(const executor& where, footprint<Axes...> shape,
                                const Function& function, const Inputs& in,
                                const stencil_options& options = {}) {
  stencil_sum_plan plan(where, detail::as_inputs(in).items[0].array);
  plan.run(shape, function, in, options);
  return plan.totals();
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright
