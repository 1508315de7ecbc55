// Chooses the time steps, and judges their outcome. It reads nothing but the public `progress` and
// the step's own measures, so a resumed run has the same bits.
#pragma once

#include "phase_field/measures.hpp"
#include "phase_field/stepper.hpp"

namespace gridwright::phase_field::detail {

class step_control {
 public:
  step_control(const settings& given, const stepper& method, double epsilon);

  /// Takes in a survey's bounds, and sets when the next is due.
  void update_bounds(progress& state, const std::vector<field_progress>& found) const;

  /// Before the first step, which must not go far towards this time.
  void choose_first_step(progress& state, double target) const;

  /// Whether the outcome of the next step must be measured.
  [[nodiscard]] bool wants_measures(const progress& state) const;

  /// Whether a level is finite, and has no more energy than the last that was measured.
  [[nodiscard]] bool is_sound(const progress& state, const measures& found) const;

  /// Sets the next step, and says whether this one stands.
  bool judge(progress& state, double step, const std::optional<measures>& found) const;

  /// Whether the steps have become too short to get anywhere.
  [[nodiscard]] static bool has_stalled(const progress& state);

  [[nodiscard]] std::vector<double> refunds(const progress& state) const;

 private:
  /// The step's error over what is aimed for.
  [[nodiscard]] double excess(const progress& state, double step, const measures& found) const;
  /// The method's inertia for a field, by how much it matters.
  [[nodiscard]] double inertia(const progress& state, double step, const measures& found,
                               int field) const;
  [[nodiscard]] double longest_step(const progress& state) const;

  const settings& given_;
  const stepper& method_;
  double epsilon_;
  bool is_gradient_flow_;
  bool names_time_;
};

}  // namespace gridwright::phase_field::detail
