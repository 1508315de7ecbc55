// Notices when a run's results cannot be trusted to 1%, and says why.
#pragma once

#include <string>
#include <vector>

#include "cahn_hilliard/scales.hpp"

namespace gridwright::cahn_hilliard::detail {

class accuracy_monitor {
 public:
  /// Notes what the settings alone show.
  explicit accuracy_monitor(const scales& sizes);

  /// Looks at the step that has led to this state.
  void inspect(const progress& state, const measures& found);

  /// Also looks at a step that lands on a time that the user asked for, before the state takes it.
  void inspect_landing(const progress& before, double step, const measures& found);

  /// Each cause is noted once.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  enum class cause {
    coarse_grid,
    long_step,
    rounded_field,
    rounded_steps,
    rounded_energy,
    late_event
  };

  void inspect_growth(const progress& state, const measures& found, const ripple_growth& growth);

  template <class... Parts>
  void note(cause why, const Parts&... parts);

  scales scales_;
  unsigned noted_ = 0;  ///< a bit for each cause
  std::vector<std::string> notes_;
};

}  // namespace gridwright::cahn_hilliard::detail
