#include "cahn_hilliard/controller.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

namespace gridwright::cahn_hilliard::detail {
namespace {

using gridwright::detail::message;

constexpr double growth = 1.1;

/// The step aimed for, over the solution's own time scale. In a large box F is a sum over many
/// domains, whose errors in timing average out. In a small one a single domain's end shows in F.
double relative_tolerance(const scales& sizes) {
  return 0.03 * std::clamp(std::pow(sizes.relative_size(), 0.25), 0.6, 1.0);
}

}  // namespace

step_controller::step_controller(const scales& sizes)
    : scales_(sizes), fixed_(sizes.given().step), tolerance_(relative_tolerance(sizes)) {
  const settings& given = sizes.given();
  const double finest = sizes.finest_spacing();
  // At longer steps the factored operator slows interfaces down, which no local estimate sees. With
  // this cap PFHub 1b stays within 1% to t = 10^6.
  const double relaxation = relaxation_time(given);
  longest_step_ = 128 * relaxation;
  if (sizes.epsilon() * given.kappa / (stiffness(given) * finest * finest) > 1e-4) {
    throw argument_error(message("cahn-hilliard: at a spacing of ", finest,
                                 " rounding swamps the chemical potential; use ",
                                 sizes.in_float() ? "double precision or " : "", "a coarser grid"));
  }
  // The factors barely damp the finest diagonal waves at a large step, so a run starts at a step
  // that resolves their decay.
  first_step_ =
      std::min(std::pow(finest, 4) / (64 * given.mobility * given.kappa), relaxation / 64);
  // The first step is only first order, so it is kept far below the rest.
  if (fixed_) first_step_ = std::min(first_step_, *fixed_ / 16);
}

progress step_controller::start(const measures& found) const {
  return {.next_step = first_step_,
          .start_energy = found.energy,
          .start_mean = found.mean,
          .least_energy = found.energy,
          .mean = found.mean,
          .energy = found.energy};
}

bool step_controller::wants_measures(const progress& state, bool lands) const {
  return !fixed_ || lands || (state.steps + 1) % steps_in_a_round == 0;
}

double step_controller::source(const progress& state) const {
  if (state.energy_time != state.time) return 0;
  // The scheme conserves mass, but on a very fine grid the rounded factors do not quite. A loss
  // that is no more than a few roundings can wait, so that steps need not wait for their measures.
  const double lost = state.start_mean - state.mean;
  const bool can_wait =
      !fixed_ && std::abs(lost) <= 16 * scales_.value_rounding({.mean = state.mean});
  return can_wait && state.steps % steps_in_a_round != 0 ? 0 : lost / 2;
}

int step_controller::like_steps(const progress& state, double step, double target) {
  if (step != state.last_step) return 0;
  const auto in_round = static_cast<double>(steps_in_a_round - 1 - state.steps % steps_in_a_round);
  return static_cast<int>(std::clamp((target - state.time) / step - 3, 0.0, in_round));
}

bool step_controller::judge(progress& state, double step,
                            const std::optional<measures>& found) const {
  // A step that was cut short says nothing of whether a longer one would do.
  const bool full = step >= state.next_step * (1 - 1e-6);
  if (fixed_) {
    if (found) check_energy(state, found->energy, state.time + step);
    state.next_step = std::min(std::max(state.next_step, step * growth), *fixed_);
    return true;
  }
  // The correction is about c'' step (step + last) / 2, and the change c' step. Their ratio gives
  // the step over the solution's own time scale, so small waves are followed as closely as large
  // ones.
  const double bend =
      state.steps == 0 ? 0 : found->correction * 2 * step / (step + state.last_step);
  const double negligible = 2e-7 * found->spread + 4 * scales_.value_rounding(*found);
  const double excess = bend / (tolerance_ * found->change + negligible);
  const bool energy_fell =
      found->energy <= state.energy + scales_.energy_rounding(state.energy, *found);
  if (!energy_fell || !(excess <= 4)) {
    state.next_step = step / 2;
    if (state.next_step < first_step_ * 1e-9 || state.time + state.next_step == state.time) {
      throw unstable_error(
          message("cahn-hilliard: the run blew up at t = ", state.time,
                  ": no step lowers the free energy; try a finer grid or double precision"));
    }
    return false;
  }
  // Each new length costs a factoring, so the step holds while the error is near its aim.
  const double limit = ripple_limit(*found);
  if (excess > 1 || step > limit) {
    state.next_step = std::min(state.next_step, step / growth);
  } else if (full && excess * growth * growth < 1 && step * growth <= limit) {
    state.next_step = std::min(step * growth, longest_step_);
  }
  return true;
}

double step_controller::ripple_limit(const measures& found) const {
  const auto ripples = scales_.growth(found);
  const double rounding = scales_.value_rounding(found);
  if (!ripples || found.spread < rounding) return INFINITY;
  // Every e-fold's error stays in the ripples. The one that is n from the end may add 0.01 / n^2,
  // so that the sum is bounded however small they began.
  const double accurate = 0.1 / ripples->folds / std::sqrt(ripples->error_constant);
  // But more steps gather more rounding, which below this length is the larger error.
  const double balanced = std::pow(rounding / found.spread / (8 * ripples->error_constant), 0.4);
  return std::max(accurate, balanced) / ripples->rate;
}

void step_controller::check_energy(const progress& state, double energy, double time) const {
  // Sound fixed steps can raise the energy a little, most of all as it nears 0.
  const double slack = 1e-3 * state.least_energy + 1e-6 * state.start_energy +
                       scales_.energy_rounding(state.start_energy, {.mean = state.start_mean});
  if (energy <= state.least_energy + slack) return;
  throw unstable_error(message("cahn-hilliard: the run blew up between t = ", state.energy_time,
                               " and ", time, " (the free energy rose from ", state.least_energy,
                               " to ", std::isfinite(energy) ? message(energy) : "infinity",
                               "); start a new run with automatic steps, or try a step below ",
                               state.next_step / 4));
}

}  // namespace gridwright::cahn_hilliard::detail
