// A formula's passes, compiled for arrays of given shapes and types, and run on them.
#pragma once

#include "expression/kernel.hpp"
#include "expression/layout.hpp"
#include "gridwright/detail/bound_stencil.hpp"

namespace gridwright::detail::formulas {

using stencil::array_span;

std::vector<shape> shapes_of(array_span arrays);

void check_count(const char* what, std::size_t found, std::size_t expected);

/// Checks that one of some arrays has the shape and the type of the plan's, and names it.
argument check_as_planned(const char* operation, const char* name, array_span all, array_span like,
                          std::size_t i);

template <class T>
class program {
 public:
  /// Without outputs, it adds the results up. A time loop checks its arrays itself.
  program(const executor& where, formula_results results, array_span inputs, array_span outputs,
          const stencil_options& options, bool is_for_loop = false);

  void run(array_span inputs, array_span outputs, std::span<const double> parameters);

  /// The same on arrays that are checked already.
  void run_passes(array_span inputs, array_span outputs, std::span<const double> parameters);

  /// Where each result's total lies. The host can read it once the stream has come so far.
  [[nodiscard]] const std::vector<double*>& totals() const { return totals_; }
  [[nodiscard]] const executor& where() const { return where_; }

 private:
  template <class>
  friend class formula_loop;

  /// All that depends on which parameters are wide.
  struct variant {
    /// It allocates only at first, unless the memory is borrowed for each run.
    void reserve(const executor& where) const {
      buffers.resize(layout.buffer_sizes.size());
      for (std::size_t i = 0; i < buffers.size(); ++i)
        buffers[i].reserve(where, layout.buffer_sizes[i]);
    }

    pass_layout layout;
    mutable std::vector<scratch<T>> buffers = {};
    std::vector<kernel<T>> kernels = {};
  };

  void check_arrays(array_span inputs, array_span outputs);
  [[nodiscard]] std::vector<bool> wide_among(std::span<const double> parameters) const;
  [[nodiscard]] const variant& variant_for(const std::vector<bool>& wide_parameters);
  [[nodiscard]] kernel_request request_for(const pass& work,
                                           const std::vector<bool>& wide_parameters,
                                           const stencil::stencil_problem<T>& like) const;
  [[nodiscard]] std::vector<slot> slots_of(const variant& made, const pass& work, array_span inputs,
                                           std::span<const double> parameters) const;
  [[nodiscard]] std::uint64_t single_numbers() const;
  [[nodiscard]] variant make_variant(const std::vector<bool>& wide_parameters) const;
  [[nodiscard]] number_view stored_view(const variant& made, int array) const;
  [[nodiscard]] stencil::stencil_input input_of(const placed_pass& now, const pass_input& input,
                                                const variant& made, array_span inputs,
                                                std::span<const double> parameters) const;
  [[nodiscard]] stencil::stencil_problem<T> problem_of(const placed_pass& now, const variant& made,
                                                       array_span inputs, array_span outputs,
                                                       std::span<const double> parameters) const;

  executor where_;
  shaped_formula formula_;
  stencil_options options_;
  std::vector<number_view> like_inputs_;
  std::vector<number_view> like_outputs_;
  int swapped_ = 2;
  bool takes_broadcast_ = false;  ///< whether the inputs come with all the call's extents
  std::optional<stencil::sum_workspace> sums_;
  std::vector<double*> totals_;
  std::map<std::vector<bool>, variant> variants_;
};

}  // namespace gridwright::detail::formulas
