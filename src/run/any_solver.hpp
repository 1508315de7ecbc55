// Either solver, as a run sees it.
#pragma once

#include <variant>

#include "gridwright/cahn_hilliard.hpp"
#include "gridwright/phase_field.hpp"

namespace gridwright::run {

/// In the order of `solver_kind`.
using solver_state = std::variant<cahn_hilliard::progress, phase_field::progress>;

/// What both kinds of state have.
struct moment {
  moment() = default;

  template <class Progress>
  explicit moment(const Progress& state)
      : time(state.time),
        last_step(state.last_step),
        energy(state.energy),
        energy_time(state.energy_time),
        steps(state.steps) {}

  explicit moment(const solver_state& state)
      : moment(std::visit([](const auto& own) { return moment(own); }, state)) {}

  double time = 0;
  double last_step = 0;
  double energy = 0;
  double energy_time = 0;
  index_t steps = 0;
};

template <class T>
class any_solver {
 public:
  any_solver(cahn_hilliard::solver<T> own) : solver_(std::move(own)) {}
  any_solver(phase_field::solver<T> own) : solver_(std::move(own)) {}

  void step_towards(double time) {
    std::visit([=](auto& own) { own.step_towards(time); }, solver_);
  }

  [[nodiscard]] double free_energy() {
    return std::visit([](auto& own) { return own.free_energy(); }, solver_);
  }

  [[nodiscard]] moment now() const {
    return std::visit([](const auto& own) { return moment(own.state()); }, solver_);
  }

  [[nodiscard]] solver_state state() const {
    return std::visit([](const auto& own) { return solver_state(own.state()); }, solver_);
  }

  /// At the time of the last energy.
  [[nodiscard]] std::vector<double> means() const {
    if (const auto* own = quartic()) return {own->state().mean};
    std::vector<double> found;
    for (const auto& each : general().state().fields) found.push_back(each.mean);
    return found;
  }

  [[nodiscard]] std::span<const std::string> notes() const {
    return quartic() != nullptr ? std::span(quartic()->notes()) : std::span<const std::string>();
  }

  [[nodiscard]] int field_count() const {
    return quartic() != nullptr ? 1 : static_cast<int>(general().state().fields.size());
  }

  /// The fields come first, and then each as it was one step earlier.
  [[nodiscard]] view<const T> array(int number) const {
    if (const auto* own = quartic()) return number == 0 ? own->concentration() : own->previous();
    const int count = field_count();
    return number < count ? general().current(number) : general().previous(number - count);
  }

 private:
  [[nodiscard]] const cahn_hilliard::solver<T>* quartic() const { return std::get_if<0>(&solver_); }
  [[nodiscard]] const phase_field::solver<T>& general() const { return std::get<1>(solver_); }

  std::variant<cahn_hilliard::solver<T>, phase_field::solver<T>> solver_;
};

}  // namespace gridwright::run
