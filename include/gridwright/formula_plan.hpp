// Expressions as stencils, compiled at run time. Link `gridwright::expression`.
#pragma once

#include "gridwright/detail/argument.hpp"
#include "gridwright/executor.hpp"
#include "gridwright/expression.hpp"
#include "gridwright/iterate_options.hpp"

namespace gridwright {
namespace detail::formulas {

template <class T>
class program;
template <class T>
class formula_loop;

}  // namespace detail::formulas

/// Arrays of any number types, given one by one or as a range. Like a view, it does not own them.
template <bool Writable>
class array_list {
 public:
  array_list() = default;

  template <class... Arrays>
  requires(...&& detail::number_array<Arrays>) array_list(Arrays&&... arrays) {
    (add(arrays), ...);
  }

  // NOLINTBEGIN(bugprone-forwarding-reference-overload): the constraint rules out a copy
  template <class Range>
  requires detail::number_array<std::ranges::range_value_t<Range>> array_list(Range&& arrays) {
    for (auto&& each : arrays) add(each);
  }
  // NOLINTEND(bugprone-forwarding-reference-overload)

  template <detail::number_array Array>
  void add(Array&& array) {
    using value = detail::value_of<Array>;
    items_.emplace_back(view<std::conditional_t<Writable, value, const value>>(array));
  }

 private:
  friend struct detail::access;

  [[nodiscard]] std::span<const detail::number_view> internals() const { return items_; }

  std::vector<detail::number_view> items_;
};

using input_arrays = array_list<false>;
using output_arrays = array_list<true>;

/// Stores the results of a formula at every cell, with arithmetic in T, which is float or double.
///
/// The inputs are the formula's fields, in their order. They broadcast as NumPy's arrays do. Along
/// each of the grid's axes, inputs and outputs may differ by one cell, as on a staggered grid: a
/// position means the same index in each. The grid is the arrays' last axes, as many as a shift has
/// offsets, unless the options name others. The outputs have one type. One may be the same view as
/// an input that is never shifted, if all have one shape.
///
/// Making the plan compiles it, with the system's C++ compiler or with NVRTC, unless the code is in
/// the cache on disk. It throws `compile_error` if that fails.
template <class T>
class formula_plan {
 public:
  /// Every run must have arrays of these shapes and types. It is fastest in these layouts.
  formula_plan(const executor& where, const std::vector<expression>& results,
               const input_arrays& inputs, const output_arrays& outputs,
               const stencil_options& options = {});
  formula_plan(formula_plan&&) noexcept;
  formula_plan& operator=(formula_plan&&) noexcept;
  ~formula_plan();

  /// Neither waits for a GPU nor allocates on it. But a plan in float compiles again when it first
  /// meets a parameter beyond that type's range, which it keeps in double. So may a plan on a GPU,
  /// once, for arrays in other layouts.
  void run(const input_arrays& inputs, const output_arrays& outputs,
           const std::vector<double>& parameters = {});

 private:
  std::unique_ptr<detail::formulas::program<T>> program_;
};

/// What so many runs of a `formula_plan` give, with the same bits, if each one's k results replace
/// the first k inputs; see `iterate_stencil`. It holds one spare copy of those.
template <class T>
class iterate_formula_plan {
 public:
  /// `step_numbers` are parameters of the formula. Each starts at the value that a run gives it,
  /// and grows by 1 with every step.
  iterate_formula_plan(const executor& where, const std::vector<expression>& results,
                       const input_arrays& inputs, const iterate_options& options = {},
                       const std::vector<expression>& step_numbers = {});
  iterate_formula_plan(iterate_formula_plan&&) noexcept;
  iterate_formula_plan& operator=(iterate_formula_plan&&) noexcept;
  ~iterate_formula_plan();

  /// An output has the shape and the type of the input that it replaces, and may be the same view.
  void run(const input_arrays& inputs, const output_arrays& outputs, index_t steps,
           const std::vector<double>& parameters = {});

 private:
  std::unique_ptr<detail::formulas::formula_loop<T>> loop_;
};

/// Adds a formula's results, rounded to T, over the grid in double, as `sum_stencil_plan` does.
/// On a staggered grid, a result has the cells or the faces on which its reads are centred.
template <class T>
class sum_formula_plan {
 public:
  sum_formula_plan(const executor& where, const std::vector<expression>& results,
                   const input_arrays& inputs, const stencil_options& options = {});
  sum_formula_plan(sum_formula_plan&&) noexcept;
  sum_formula_plan& operator=(sum_formula_plan&&) noexcept;
  ~sum_formula_plan();

  void run(const input_arrays& inputs, const std::vector<double>& parameters = {});

  /// Waits for the last run, and gives a total for each result.
  [[nodiscard]] std::vector<double> totals() const;

 private:
  std::unique_ptr<detail::formulas::program<T>> program_;
};

}  // namespace gridwright
