// The two ways to take a step.
#pragma once

#include "phase_field/levels.hpp"

namespace gridwright::phase_field::detail {

/// A bound on the rates at which the waves of the grid decay.
double fastest_rate(const settings& given, const progress& state);

struct step_request {
  double step;
  double omega;  ///< the step over the last, or 0 for the first
  /// For each field, what to add to every cell, since rounding has taken it from the mean.
  std::vector<double> refunds;
  int attempt;  ///< how many tries of this step have failed
};

/// How a method's steps may be chosen.
struct method_traits {
  /// The step to aim for, over the solution's own time scale.
  double tolerance;
  /// The most by which the step grows at once, as a power of `rung`.
  int most_rungs;
  /// Beyond this multiple of the fastest wave's time, rounding spoils a step.
  double longest;
};

class stepper {
 public:
  virtual ~stepper() = default;

  [[nodiscard]] virtual method_traits traits() const = 0;

  /// Works out the next level, with its halos.
  virtual void compute_next(const progress& state, const step_request& request) = 0;

  /// How many times the last step went over the grid.
  [[nodiscard]] virtual int stages() const { return 1; }

  /// What stabilised the last step acts as a force against the correction. This is its factor, for
  /// a wave of that squared number.
  [[nodiscard]] virtual double inertia(int /*field*/, double /*squared_number*/) const { return 0; }
};

/// Whether the semi-implicit steps suit a model; legendre_steps.cpp says why they may not.
bool suits_factored_steps(const settings& given, bool has_mask);

/// Semi-implicit.
template <class T>
std::unique_ptr<stepper> factored_stepper(levels<T>& arrays);

/// Explicit and stabilised, for any model.
template <class T>
std::unique_ptr<stepper> legendre_stepper(levels<T>& arrays);

}  // namespace gridwright::phase_field::detail
