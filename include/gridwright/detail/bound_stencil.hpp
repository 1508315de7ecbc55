// A user's stencil function with its arrays, on its way to either device's kernel.
#pragma once

#include <array>
#include <memory>

#include "gridwright/buffer.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "gridwright/detail/scratch.hpp"
#include "gridwright/detail/stencil_call.hpp"
#include "gridwright/detail/stencil_cpu.hpp"
#include "gridwright/host_only.hpp"

#ifdef __CUDACC__
#include "gridwright/detail/stencil_gpu.cuh"
#endif

namespace gridwright::detail::stencil {

template <class T, bool... Pointwise>
struct input_list {
  using value_type = T;
  template <class Footprint>
  using signature_for = signature<T, Footprint, 2, Pointwise...>;

  std::array<stencil_input, sizeof...(Pointwise)> items;
};

template <class T, std::size_t N>
struct output_list {
  using value_type = T;

  std::array<number_view, N> items;
};

template <class T, bool... Pointwise>
input_list<T, Pointwise...> as_inputs(const input_list<T, Pointwise...>& list) {
  return list;
}

template <class Array>
input_list<value_of<Array>, false> as_inputs(const Array& array) {
  return {{stencil_input{to_read(array)}}};
}

template <class T, bool... Pointwise>
input_list<T, Pointwise...> join(const input_list<T, Pointwise>&... singles) {
  return {{singles.items[0]...}};
}

template <class T, class Outputs>
auto as_outputs(Outputs&& given) {
  if constexpr (requires { given.items; }) {
    static_assert(std::is_same_v<value_of<Outputs>, T>,
                  "gridwright: a stencil function's inputs and outputs have one type");
    return given.items;
  } else {
    return std::array<number_view, 1>{view<T>(given)};
  }
}

template <class Function>
concept is_for_c_order = requires {
  requires Function::for_c_order;
};

/// Calls `body(axis, problem)` with the kernel axis that lies along memory as a constant, and the
/// problem with that one as its column.
template <class Footprint, class Function, class T, class Body>
void along_memory(const stencil_problem<T>& problem, const Body& body) {
  if constexpr (Footprint::rank > 1 && !is_for_c_order<Function>) {
    const int axis = contiguous_axis(problem);
    if (axis == 0) return body(std::integral_constant<int, 0>{}, with_swap(problem, 0));
    if constexpr (Footprint::rank == 3) {
      if (axis == 1) return body(std::integral_constant<int, 1>{}, with_swap(problem, 1));
    }
  }
  body(std::integral_constant<int, 2>{}, problem);
}

inline namespace GRIDWRIGHT_COMPILER {

/// Gives a template outside this namespace a symbol for each compiler.
struct this_compiler {};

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
                "gridwright: a stencil has at most 64 inputs and 64 results");

  bound_stencil(const char* operation, const Function& function, const Inputs& given)
      : traced_(operation), operation_(operation), function_(function), inputs_(as_inputs(given)) {}

  template <class Outputs>
  static auto targets(Outputs&& given) {
    const auto arrays = as_outputs<T>(given);
    static_assert(std::tuple_size_v<decltype(arrays)> == results,
                  "gridwright: a stencil function returns one value for each output");
    return arrays;
  }

  [[nodiscard]] stencil_call<T> call(const executor& where, std::span<const number_view> arrays,
                                     const stencil_options& options) const {
    return {operation_,           where,           Footprint::rank,
            halo_of(Footprint{}), inputs_.items,   arrays,
            edges_of(options),    options.spacing, options.axes,
            options.memory_cap};
  }

  /// Stores the results, or adds them up if given a target for sums. The function is compiled once
  /// for each axis that may lie along memory.
  template <class... Target>
  void run(const stencil_problem<T>& problem, const Target&... sums) const {
    along_memory<Footprint, Function>(problem, [&](auto axis, const stencil_problem<T>& swapped) {
      run_swapped<decltype(axis)::value>(swapped, sums...);
    });
  }

  void stream(const stencil_call<T>& checked) const {
    if (!has_gpu_code && checked.where.is_gpu()) refuse_host_function(operation_);
    stream_stencil<T>(checked, [this](const stencil_problem<T>& slab) { run(slab); });
  }

  static executor streaming_executor(const executor& asked) {
    if (!asked.is_automatic()) return asked;
    return has_gpu_code ? executor::best() : executor::cpu();
  }

 private:
  template <int Axis, class... Target>
  void run_swapped(const stencil_problem<T>& whole, Target... sums) const {
    using swapped = typename signature::template with_swap<Axis>;
    if (!has_gpu_code && whole.where.is_gpu()) refuse_host_function(operation_);
    for_each_launch<T>(whole, [&](const stencil_problem<T>& problem) {
      if (problem.where.is_cpu()) {
        run_stencil_on_cpu<T>(problem, {function_row<swapped, Function>::run, &function_, results},
                              &sums...);
#ifdef __CUDACC__
      } else if constexpr (has_gpu_code && sizeof...(Target) == 0) {
        store_stencil_on_gpu<swapped>(problem, function_);
      } else if constexpr (has_gpu_code) {
        sum_stencil_on_gpu<swapped>(problem, function_, sums...);
#endif
      }
      ((sums.adds = true), ...);
    });
  }

  profile_range traced_;
  const char* operation_;
  const Function& function_;
  list inputs_;
};

}  // namespace GRIDWRIGHT_COMPILER

/// The memory behind a `sum_stencil_plan`.
class sum_workspace {
 public:
  /// It keeps the totals of so many runs.
  sum_workspace(const executor& where, const raw_view& like, int runs = 1);

  [[nodiscard]] const executor& where() const { return where_; }
  [[nodiscard]] const sum_target& target() const { return target_; }

  /// Makes the target that of one of those runs.
  void select(int run);

  [[nodiscard]] std::vector<std::vector<double>> all_totals(int count) const;

  /// Makes the totals 0, in the stream's order.
  void clear() const;

 private:
  executor where_;
  scratch<double> parts_;
  buffer<double> total_;  // Pinned beside a GPU, so that the host reads it without a copy.
  sum_target target_;
};

}  // namespace gridwright::detail::stencil
