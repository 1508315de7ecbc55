#include "phase_field/control.hpp"

#include <algorithm>
#include <cmath>

namespace gridwright::phase_field::detail {
namespace {

/// Steps change by powers of this, so that a difference in rounding seldom changes them.
constexpr double rung = 1.1;

/// Between surveys. Fixed steps also shorten the interval to a tenth of the solution's time scale.
constexpr index_t longest_interval = 32, longest_fixed_interval = 128;

/// The work of the inertia's force may be this share of what a step dissipates. A slow rate is then
/// wrong by as much at worst.
constexpr double inertia_share = 0.003;

double rung_below(double step) {
  return std::pow(rung, std::floor(std::log(step) / std::log(rung)));
}

}  // namespace

double fastest_rate(const settings& given, const progress& state) {
  const double wave = laplacian_bound(given);
  double fastest = 0;
  for (std::size_t i = 0; i < given.fields.size(); ++i) {
    const field& own = given.fields[i];
    const field_progress& bounds = state.fields[i];
    const double rate = bounds.mobility * own.kappa * wave + bounds.stiffness;
    fastest = std::max(fastest, (own.conserved ? wave : 1) * rate + bounds.reaction);
  }
  return fastest;
}

step_control::step_control(const settings& given, const stepper& method, double epsilon)
    : given_(given),
      method_(method),
      epsilon_(epsilon),
      is_gradient_flow_(is_gradient_flow(given)),
      names_time_(names(given, "t")) {}

void step_control::update_bounds(progress& state, const std::vector<field_progress>& found) const {
  bool is_steady = true;
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const auto bound :
         {&field_progress::mobility, &field_progress::stiffness, &field_progress::reaction}) {
      // Each new bound costs a factoring, and the steps are stable for a little more.
      double& kept = state.fields[i].*bound;
      const double now = found[i].*bound;
      is_steady = is_steady && now <= 1.15 * kept;
      if (now > 1.05 * kept || now < 0.7 * kept) kept = now > 0 ? rung * rung_below(now) : 0;
    }
  }
  const index_t longest = given_.step ? longest_fixed_interval : longest_interval;
  const index_t most = std::clamp<index_t>(2 * longest / method_.stages(), 1, longest);
  state.survey_interval = std::clamp<index_t>(
      is_steady ? 2 * state.survey_interval : state.survey_interval / 4, 1, most);
  state.next_survey = state.steps + state.survey_interval;
}

void step_control::choose_first_step(progress& state, double target) const {
  // A long step barely damps the finest waves, so a run starts with one that follows their decay.
  state.first_step = std::min(0.5 / fastest_rate(given_, state), (target - state.time) / 1000);
  // Nothing sets a time scale, so any step will do.
  if (std::isinf(state.first_step)) state.first_step = given_.step.value_or(1);
  if (given_.step) {
    // BDF2's first step is only of first order, so it is kept far below the rest.
    state.first_step = std::min(state.first_step, *given_.step / 16);
    if (given_.temperature > 0) state.first_step = *given_.step;
  }
  state.next_step = std::min(state.first_step, longest_step(state));
}

bool step_control::wants_measures(const progress& state) const {
  return !given_.step || given_.temperature > 0 || state.steps + 1 >= state.next_survey;
}

bool step_control::is_sound(const progress& state, const measures& found) const {
  if (!found.is_finite()) return false;
  // The terms of the energy may cancel, and are about as large as its curvature makes them.
  double size = found.energy_size, rounding = epsilon_;
  for (std::size_t i = 0; i < found.fields.size(); ++i) {
    const field_progress& bounds = state.fields[i];
    const double value = std::hypot(bounds.start_mean, found.fields[i].departure);
    if (bounds.mobility > 0)
      size += bounds.stiffness / bounds.mobility * value * value * found.volume;
    // Rounding has moved the mean, and a step of any length gives some of that back.
    if (keeps_mean(given_.fields[i]) && value > 0)
      rounding += std::abs(bounds.mean - bounds.start_mean) / value;
  }
  return !is_gradient_flow_ || found.energy <= state.energy + 2 * rounding * size;
}

double step_control::inertia(const progress& state, double step, const measures& found,
                             int field) const {
  const field_measures& own = found.fields[field];
  const bool is_conserved = given_.fields[field].conserved;
  const double wave = std::pow(own.change_slope / own.change, 2);
  // A single wave would dissipate this much. An interface that must wait for diffusion across its
  // domain dissipates far more, and its inertia matters less.
  const double of_wave = own.change * own.change * found.volume /
                         (step * state.fields[field].mobility * (is_conserved ? wave : 1));
  const double dissipated = state.energy - found.energy;
  const double part = !is_gradient_flow_     ? (is_conserved ? 0.05 : 1)
                      : of_wave < dissipated ? of_wave / dissipated
                                             : 1;
  // If it counted for still less the steps would ring, and be no longer for that.
  return method_.inertia(field, wave) * std::max(part, inertia_share);
}

double step_control::excess(const progress& state, double step, const measures& found) const {
  double changes = 0, bends = 0, forces = 0;
  for (int i = 0; i < std::ssize(found.fields); ++i) {
    const field_measures& own = found.fields[i];
    // Each field counts by its own scale, so small waves are followed as closely as large ones.
    const double scale = std::max(state.fields[i].scale, own.departure);
    const double rounding = epsilon_ * (std::abs(state.fields[i].start_mean) + scale);
    if (!(own.change > 0)) continue;
    const auto add = [&](double& sum, double size, double negligible) {
      sum += std::pow(std::max(size - negligible, 0.0) / (scale + rounding), 2);
    };
    // What has all but died away may grow again once time has changed the model.
    const double negligible = (names_time_         ? 1e-12
                               : is_gradient_flow_ ? 2e-7
                                                   : 1e-5) *
                                  scale +
                              4 * rounding;
    // The correction is about u'' step (step + last) / 2, and the change u' step.
    const double bend = own.correction * 2 * step / (step + state.last_step);
    add(changes, own.change, 4 * rounding);
    add(bends, bend / method_.traits().tolerance, negligible / method_.traits().tolerance);
    add(forces, std::max(bend - 4 * rounding, 0.0) * inertia(state, step, found, i) / inertia_share,
        16 * negligible);
  }
  const double errors = std::max(bends, forces);
  return errors > 0 ? std::sqrt(errors / changes) : 0;
}

double step_control::longest_step(const progress& state) const {
  const double shortest_time = 1 / fastest_rate(given_, state);
  const double sound = method_.traits().longest * shortest_time;
  if (given_.step) return std::min(*given_.step, sound);
  // Every wave then has its thermal variance, to within 8% for the finest.
  if (given_.temperature > 0 && std::isfinite(sound)) return rung_below(0.5 * shortest_time);
  // A field at rest gives no warning of a source that is about to start.
  const double watchful = std::max(state.first_step, 0.05 * (state.time - state.start_time));
  return std::min(sound, names_time_ ? watchful : HUGE_VAL);
}

bool step_control::judge(progress& state, double step, const std::optional<measures>& found) const {
  const bool is_sound_step = !found || is_sound(state, *found);
  // A source that jumps looks as rough to a short step as to a long one.
  const bool is_judged = found && is_sound_step && given_.temperature == 0 && state.steps > 0 &&
                         step > state.first_step / 100;
  double error = is_judged ? excess(state, step, *found) : 0;
  if (given_.step) {
    // A step cannot be taken back once the next has begun, so rough ones are all measured.
    const double calm = state.next_step < longest_step(state) / rung ? 1 : 8 / error;
    if (static_cast<double>(state.survey_interval) > calm / 2)
      state.survey_interval = static_cast<index_t>(std::min(calm, 1e3)) / 2;
    error = 0;
  }
  if (!is_sound_step || !(error <= 4)) {
    state.next_step = step / 2;
    return false;
  }
  if (error > 1) {
    state.next_step = std::min(state.next_step, step / std::pow(rung, error > 1.5 ? 3 : 1));
  } else if (step >= state.next_step * (1 - 1e-6)) {
    // A step that was cut short says nothing of whether a longer one would do. Each new length
    // costs a factoring, so the step holds while the error is near its aim.
    const double room = std::floor(std::log(0.75 / error) / std::log(rung));
    const double most = given_.step ? 1 : method_.traits().most_rungs;
    state.next_step *= std::pow(rung, std::clamp(room, 0.0, most));
  }
  state.next_step = std::min(state.next_step, longest_step(state));
  return true;
}

bool step_control::has_stalled(const progress& state) {
  return !(state.next_step > state.first_step * 1e-9) || state.time + state.next_step == state.time;
}

std::vector<double> step_control::refunds(const progress& state) const {
  std::vector<double> amounts(state.fields.size());
  for (std::size_t i = 0; i < amounts.size() && state.energy_time == state.time; ++i) {
    const field_progress& own = state.fields[i];
    if (keeps_mean(given_.fields[i])) amounts[i] = (own.start_mean - own.mean) / 2;
  }
  return amounts;
}

}  // namespace gridwright::phase_field::detail
