// Chooses the time steps, and judges their outcome.
#pragma once

#include "cahn_hilliard/scales.hpp"

namespace gridwright::cahn_hilliard::detail {

/// Fixed steps are measured only so often, and mass that rounding has taken is given back so often.
inline constexpr int steps_in_a_round = 32;

class step_controller {
 public:
  explicit step_controller(const scales& sizes);

  /// The state at time 0.
  [[nodiscard]] progress start(const measures& found) const;

  /// Whether the outcome of this step must be measured.
  [[nodiscard]] bool wants_measures(const progress& state, bool lands) const;

  /// Sets the next step, and says whether this one stands. Throws if the run has blown up.
  bool judge(progress& state, double step, const std::optional<measures>& found) const;

  /// Throws unless the energy is one that a gradient flow could have reached.
  void check_energy(const progress& state, double energy, double time) const;

  /// The mass to give back in this step, for each cell.
  [[nodiscard]] double source(const progress& state) const;

  /// How many steps after this one will be like it, unless their measures say otherwise.
  [[nodiscard]] static int like_steps(const progress& state, double step, double target);

 private:
  /// The longest step that follows growing ripples, which the error estimate may not see.
  [[nodiscard]] double ripple_limit(const measures& found) const;

  scales scales_;
  std::optional<double> fixed_;
  double tolerance_;
  double first_step_;
  double longest_step_;
};

}  // namespace gridwright::cahn_hilliard::detail
