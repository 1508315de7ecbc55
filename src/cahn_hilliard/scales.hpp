// The sizes that a run's steps and results are judged by: its rounding, and how fast ripples grow.
#pragma once

#include "cahn_hilliard/operators.hpp"

namespace gridwright::cahn_hilliard::detail {

/// The fastest-growing wave on a nearly uniform field, by the linearised equation.
struct ripple_growth {
  /// The relative error in its amplitude after one e-fold in steps of this length.
  [[nodiscard]] double error_per_reduction(double step) const {
    return error_constant * (rate * step) * (rate * step);
  }

  double rate;
  double folds;  ///< the e-folds that are left until the phases have separated
  double error_constant;
};

class scales {
 public:
  /// `epsilon` is that of the fields' type.
  scales(const settings& given, double epsilon) : given_(given), epsilon_(epsilon) {}

  [[nodiscard]] const settings& given() const { return given_; }
  [[nodiscard]] double epsilon() const { return epsilon_; }
  [[nodiscard]] bool in_float() const { return epsilon_ > 1e-10; }

  [[nodiscard]] double finest_spacing() const;
  [[nodiscard]] double coarsest_spacing() const;
  [[nodiscard]] double volume() const;

  /// The box's size, on a scale where 1 holds enough domains for their errors to average out.
  [[nodiscard]] double relative_size() const;

  /// The free energy of small ripples in a well, whose root mean square is `size`.
  [[nodiscard]] double energy_of_ripples(double size) const;

  /// What one step's rounding does to a value: about one unit in its last place.
  [[nodiscard]] double value_rounding(const measures& found) const;

  /// The free energy of a field at rest in a well, which would be 0 without rounding.
  [[nodiscard]] double resting_energy(const measures& found) const;

  /// How far rounding alone can raise the free energy from this value.
  [[nodiscard]] double energy_rounding(double energy, const measures& found) const;

  /// Nothing if the uniform mixture is stable in this box, or the field is far from uniform.
  [[nodiscard]] std::optional<ripple_growth> growth(const measures& found) const;

 private:
  settings given_;
  double epsilon_;
};

}  // namespace gridwright::cahn_hilliard::detail
