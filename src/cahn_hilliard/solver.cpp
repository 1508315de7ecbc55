// Variable-step BDF2, with the implicit part factored by axis:
//
//   L_z L_y L_x v = r,   L = I + s (theta kappa d^4 - S d^2),   next = c + omega (c - p) + v
#include <cmath>
#include <limits>
#include <vector>

#include "cahn_hilliard/accuracy.hpp"
#include "cahn_hilliard/controller.hpp"
#include "cahn_hilliard/whole_fields.hpp"
#include "core/fail.hpp"
#include "core/time_steps.hpp"
#include "gridwright/detail/profile_range.hpp"

namespace gridwright::cahn_hilliard {
namespace {

using gridwright::detail::fail;

constexpr const char* operation = "cahn-hilliard";

void check_positive(const char* name, double value) {
  if (!(value > 0) || std::isinf(value)) {
    fail(operation, name, " is ", value, ", expected a positive, finite number");
  }
}

}  // namespace

double relaxation_time(const settings& given) {
  return given.kappa / (given.mobility * std::pow(detail::stiffness(given), 2));
}

void check(const settings& given) {
  const int rank = given.cells.rank();
  if (rank < 2 || rank > max_rank)
    fail(operation, "the grid has shape ", given.cells, ", expected 2 or 3 axes");
  for (int axis = 0; axis < rank; ++axis) {
    if (given.cells[axis] < 5) {
      fail(operation, "the grid has shape ", given.cells, ", expected at least 5 cells a side");
    }
    check_positive("a length", given.length[axis]);
  }
  check_positive("mobility", given.mobility);
  check_positive("kappa", given.kappa);
  check_positive("barrier", given.barrier);
  if (given.step) check_positive("step", *given.step);
  if (!(detail::gap(given) > 0) || std::isinf(detail::gap(given))) {
    fail(operation, "wells are ", given.wells[0], " and ", given.wells[1],
         ", expected two finite numbers, the lower first");
  }
  if (!std::isnormal(detail::step_controller({given, 0}).start({}).next_step)) {
    fail(operation, "the lengths and the model give a time scale that a double cannot hold");
  }
}

template <class T>
class solver<T>::run {
 public:
  run(std::unique_ptr<detail::fields<T>> its_levels, const settings& given,
      const std::optional<progress>& state)
      : levels(std::move(its_levels)),
        settings_(given),
        controller_({given, std::numeric_limits<T>::epsilon()}),
        monitor_({given, std::numeric_limits<T>::epsilon()}) {
    if (state) {
      check_positive("the next step", state->next_step);
      state_ = *state;
      return;
    }
    // The first pass finds the centre for the second.
    const detail::measures found =
        levels->measure_current(static_cast<T>(levels->measure_current(0).mean));
    if (!std::isfinite(found.energy)) {
      fail(operation, "the starting field's free energy is ", found.energy,
           ", expected a finite one");
    }
    state_ = controller_.start(found);
  }

  void step_towards(double target) {
    const gridwright::detail::profile_range traced(operation);
    if (!(target > state_.time)) {
      fail(operation, "the time to reach is ", target, ", expected one after ", state_.time);
    }
    for (;;) {
      const double step = gridwright::detail::step_to_try(state_, target);
      const bool lands = step == target - state_.time;
      const double omega = compute_next(step, target);
      std::optional<detail::measures> found;
      if (controller_.wants_measures(state_, lands)) {
        found = levels->measure_next({omega, centre()});
      }
      if (!controller_.judge(state_, step, found)) continue;

      if (lands && found) monitor_.inspect_landing(state_, step, *found);
      levels->accept();
      state_.time = lands ? target : state_.time + step;
      state_.last_step = step;
      ++state_.steps;
      if (!found) return;
      state_.energy_time = state_.time;
      state_.energy = found->energy;
      state_.least_energy = std::min(state_.least_energy, found->energy);
      state_.mean = found->mean;
      monitor_.inspect(state_, *found);
      return;
    }
  }

  double free_energy() {
    if (state_.energy_time == state_.time) return state_.energy;
    const double energy = levels->measure_current(centre()).energy;
    controller_.check_energy(state_, energy, state_.time);
    return energy;
  }

  [[nodiscard]] const progress& state() const { return state_; }
  [[nodiscard]] const std::vector<std::string>& notes() const { return monitor_.notes(); }

  const std::unique_ptr<detail::fields<T>> levels;

 private:
  [[nodiscard]] double centre() const { return static_cast<T>(state_.start_mean); }

  /// Works out the next level, and gives omega.
  double compute_next(double step, double target) {
    const double omega = gridwright::detail::step_ratio<T>(step, state_.last_step);
    const double alpha = (1 + 2 * omega) / (1 + omega);
    const double s = settings_.mobility * step / alpha;
    if (s != factored_for_) factor(s);

    detail::outlook then{controller_.like_steps(state_, step, target)};
    if (!settings_.step) then.measured = {omega, centre()};
    levels->compute_next({omega, alpha, s, controller_.source(state_)}, then);
    return omega;
  }

  void factor(double s) {
    factored_for_ = 0;
    try {
      levels->factor({s, detail::stabiliser(settings_, state_.start_mean)});
    } catch (const singular_error&) {
      fail<unstable_error>(
          operation, "the run stopped at t = ", state_.time,
          ": the step is too large for this precision on so fine a grid; try a smaller step");
    }
    factored_for_ = s;
  }

  settings settings_;
  detail::step_controller controller_;
  detail::accuracy_monitor monitor_;
  progress state_;
  double factored_for_ = 0;
};

template <class T>
solver<T>::solver(const executor& where, const settings& given, view<const T> start)
    : solver(detail::whole_fields<T>(where, given, start, start), given, std::nullopt) {}

template <class T>
solver<T>::solver(const executor& where, const settings& given, view<const T> current,
                  view<const T> previous, const progress& state)
    : solver(detail::whole_fields<T>(where, given, current, previous), given, state) {}

template <class T>
solver<T>::solver(std::unique_ptr<detail::fields<T>> levels, const settings& given,
                  const std::optional<progress>& state)
    : run_(std::make_unique<run>(std::move(levels), given, state)) {}

template <class T>
solver<T>::solver(solver&&) noexcept = default;
template <class T>
solver<T>& solver<T>::operator=(solver&&) noexcept = default;
template <class T>
solver<T>::~solver() = default;

template <class T>
void solver<T>::step_towards(double time) {
  run_->levels->together(time, [&] { run_->step_towards(time); });
}

template <class T>
void solver<T>::advance_to(double time) {
  run_->levels->together(time, [&] {
    if (std::isinf(time)) fail(operation, "the time to reach is ", time, ", expected a finite one");
    while (state().time != time) run_->step_towards(time);
  });
}

template <class T>
double solver<T>::free_energy() {
  double energy = 0;
  run_->levels->together(0, [&] { energy = run_->free_energy(); });
  return energy;
}

template <class T>
const progress& solver<T>::state() const {
  return run_->state();
}

template <class T>
const std::vector<std::string>& solver<T>::notes() const {
  return run_->notes();
}

template <class T>
view<const T> solver<T>::concentration() const {
  return run_->levels->current();
}

template <class T>
view<const T> solver<T>::previous() const {
  return run_->levels->previous();
}

template class solver<float>;
template class solver<double>;

}  // namespace gridwright::cahn_hilliard
