// A formula's adjoint, compiled and run: it turns the results' cotangents into the fields'.
#pragma once

#include "expression/derivatives.hpp"
#include "expression/formula_loop.hpp"
#include "stencil/transposed.hpp"

namespace gridwright::detail::formulas {

/// There is a gradient for each field that has a bit in `wanted`, with that field's shape.
struct adjoint_arrays {
  array_span fields;
  array_span cotangents;
  array_span gradients;
};

/// A total's cotangent is one number.
enum class formula_use { stored, summed, looped };

template <class T>
class adjoint_program {
 public:
  adjoint_program(const executor& where, formula_results results, const adjoint_arrays& like,
                  std::uint64_t wanted, const stencil_options& options, formula_use use);

  /// A run is `begin`, a step back, and `finish`. A loop takes each of its steps back, on the
  /// fields that that step was given. Its gradient may be the same view as that field's cotangent.
  void begin(const adjoint_arrays& arrays, index_t steps = 1);
  void step_back(const adjoint_arrays& arrays, std::span<const double> parameters);
  void finish(const adjoint_arrays& arrays);

  /// Whether a step back depends on any of the first so many fields.
  [[nodiscard]] bool reads_any_of(std::size_t count) const;

 private:
  struct sum_array {
    padded_layout layout;
    stencil::transposed_runner fold;
    int gradient = -1;  ///< that the sum is written straight to
    /// An evolving field's cotangent goes back and forth between two arrays.
    scratch<T> memory[2] = {};
  };

  void lay_out_sums(const adjoint_arrays& like);
  void reserve();
  [[nodiscard]] int gradient_of(int input) const;
  [[nodiscard]] std::size_t sum_of_field(int field) const;
  [[nodiscard]] bool evolves(std::size_t sum) const;
  [[nodiscard]] bool accumulates(std::size_t sum) const;
  [[nodiscard]] number_view sum_view(std::size_t sum, const adjoint_arrays& arrays,
                                     bool is_earlier = false) const;
  [[nodiscard]] number_view spread(const number_view& array, const adjoint_field& field) const;
  [[nodiscard]] std::vector<number_view> inputs_of(const adjoint_arrays& arrays) const;
  [[nodiscard]] std::vector<number_view> outputs_of(int round, const adjoint_arrays& arrays) const;

  executor where_;
  formula_use use_;
  std::uint64_t wanted_;
  shaped_formula forward_;
  adjoint_formula adjoint_;
  std::vector<number_view> like_;
  scratch<T> zero_;
  scratch<double> partial_sums_;
  index_t steps_left_ = 0;
  std::vector<sum_array> sums_;
  std::map<int, program<T>> rounds_;
};

/// The gradient through a time loop. It takes the steps again, keeps some of their fields as
/// checkpoints, and from the last checkpoint to the first recomputes the fields that follow it.
template <class T>
class adjoint_loop {
 public:
  adjoint_loop(const executor& where, const formula_results& results, const adjoint_arrays& like,
               std::uint64_t wanted, std::vector<int> counting, const iterate_options& options);

  void run(const adjoint_arrays& arrays, index_t steps, std::span<const double> parameters);

 private:
  executor where_;
  std::vector<int> counting_;
  std::function<void(index_t)> progress_;
  adjoint_program<T> backward_;
  std::optional<formula_loop<T>> forward_;  ///< unless the steps back need no fields
  stencil::spare_fields slots_;
};

}  // namespace gridwright::detail::formulas
