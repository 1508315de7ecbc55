// A formula's passes on arrays of given shapes: their regions, the arrays between them, and their
// kernels.
#pragma once

#include "expression/kernel.hpp"
#include "expression/shapes.hpp"
#include "gridwright/detail/bound_stencil.hpp"

namespace gridwright::detail::formulas {

using array_span = std::span<const number_view>;

/// The results of a formula, in a copy of its graph.
struct formula_results {
  explicit formula_results(const std::vector<expression>& given);

  graph source;
  std::vector<node_id> nodes;
};

template <class T>
class program {
 public:
  /// Without outputs, it adds the results up.
  program(const executor& where, formula_results results, array_span inputs, array_span outputs,
          const stencil_options& options);

  void run(array_span inputs, array_span outputs, std::span<const double> parameters);

  /// Where the last run left its totals. The host can read them once the stream has come so far.
  [[nodiscard]] std::span<const double> totals() const {
    return {sums_ ? sums_->target().total : nullptr, sums_ ? results_.nodes.size() : 0};
  }
  [[nodiscard]] const executor& where() const { return where_; }

 private:
  /// What a pass stores for later ones.
  struct stored_array {
    pass_kind kind;
    number_view array;
    scratch<T> memory;
    stencil::box needed;  ///< by the passes that read it
  };

  struct step {
    pass work;
    shape extents;
    stencil::box region;
    kernel<T> code;
  };

  /// All that depends on which parameters are wide.
  struct variant {
    std::vector<step> steps;
    std::map<int, stored_array> stored;  ///< by the arrays' numbers
  };

  void check_arrays(array_span inputs, array_span outputs);
  variant make_variant(const std::vector<bool>& wide_parameters) const;
  [[nodiscard]] shape extents_of(const pass& work, const variant& made) const;
  [[nodiscard]] shape extents_of_array(int array, const variant& made) const;
  [[nodiscard]] stencil::box region_of(const step& now, const variant& made) const;
  void allocate(stored_array& stored, const step& writer) const;
  void check_reach_of_walls(const step& now, const variant& made) const;
  [[nodiscard]] stencil::stencil_problem<T> problem_of(const step& now, const variant& made,
                                                       array_span inputs, array_span outputs,
                                                       std::span<const double> parameters) const;
  void run_step(const step& now, const variant& made, const stencil::stencil_problem<T>& problem,
                std::vector<slot>& slots);

  executor where_;
  formula_results results_;
  stencil_options options_;
  field_uses uses_;
  std::vector<number_view> like_inputs_;
  std::vector<number_view> like_outputs_;
  call_shapes shapes_;
  std::vector<int> groups_;  ///< see `schedule_request`
  int swapped_ = 2;
  std::optional<stencil::sum_workspace> sums_;
  std::map<std::vector<bool>, variant> variants_;
};

}  // namespace gridwright::detail::formulas
