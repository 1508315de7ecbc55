// Variable-step BDF2, with the implicit part factored by axis:
//
//   L_z L_y L_x v = r,   L = I + s (theta kappa d^4 - S d^2),   next = c + omega (c - p) + v
//
// A 2D step moves nine fields through memory: three for r, two for the first solve, and four for
// the last, which adds the extrapolation as it stores.
#include <cmath>
#include <limits>
#include <vector>

#include "cahn_hilliard/accuracy.hpp"
#include "cahn_hilliard/controller.hpp"
#include "cahn_hilliard/fields.hpp"
#include "core/checks.hpp"
#include "core/fail.hpp"
#include "gridwright/buffer.hpp"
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

template <class T>
class whole_fields final : public detail::fields<T> {
 public:
  whole_fields(const executor& asked, const settings& given, view<const T> current,
               view<const T> previous)
      : settings_((check(given), given)),
        where_(asked.is_automatic()
                   ? gridwright::detail::place(operation, asked, {"the field", current})
                   : asked),
        operators_(where_, given) {
    gridwright::detail::check_shape(operation, {"the field", current}, given.cells);
    gridwright::detail::check_shape(operation, {"the previous field", previous}, given.cells);
    current_ = to_buffer(where_, current);
    previous_ = to_buffer(where_, previous);
    next_ = buffer<T>(where_, given.cells);
  }

  void factor(const detail::implicit_weights& weights) override {
    for (int axis = 0; axis < settings_.cells.rank(); ++axis) {
      const detail::implicit_matrix<T> matrix(settings_, axis, weights);
      const bands<T> rows = matrix.rows(0, settings_.cells[axis]);
      if (axis < std::ssize(factors_)) {
        factors_[axis].refactor(rows);
      } else {
        factors_.emplace_back(where_, rows, next_,
                              banded_options{.axis = axis, .periodic = settings_.periodic});
      }
    }
  }

  void compute_next(const detail::step_weights& weights) override {
    operators_.residual(weights, current_, previous_, next_, detail::walls_of(settings_));
    detail::solve_axes<T>(factors_, weights.omega, next_, current_, previous_);
  }

  detail::measures measure_next(const detail::baseline& from) override {
    return measure(from, next_, previous_);
  }
  detail::measures measure_current(double centre) override {
    return measure({0, centre}, current_, current_);
  }

  void accept() override {
    std::swap(previous_, current_);
    std::swap(current_, next_);
  }

  [[nodiscard]] view<const T> current() const override { return current_; }
  [[nodiscard]] view<const T> previous() const override { return previous_; }

 private:
  detail::measures measure(const detail::baseline& from, view<const T> newest,
                           view<const T> oldest) {
    return detail::measures_of(
        settings_, from,
        operators_.add_up(from, newest, current_, oldest, detail::walls_of(settings_)));
  }

  settings settings_;
  executor where_;
  detail::operators<T> operators_;
  buffer<T> current_;
  buffer<T> previous_;
  buffer<T> next_;
  std::vector<banded_factor<T>> factors_;
};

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
      const double step = controller_.propose(state_, target);
      const bool lands = step == target - state_.time;
      const double omega = compute_next(step);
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
  double compute_next(double step) {
    // Rounded so that 1 + omega is exact in T. Otherwise each step would scale the mass.
    const T of_current = static_cast<T>(1 + (state_.last_step > 0 ? step / state_.last_step : 0));
    const double omega = of_current - 1;
    const double alpha = (1 + 2 * omega) / (1 + omega);
    const double s = settings_.mobility * step / alpha;
    if (s != factored_for_) factor(s);

    // The scheme conserves mass, but on a very fine grid the rounded factors do not quite.
    const double lost = state_.energy_time == state_.time ? state_.start_mean - state_.mean : 0;
    levels->compute_next({omega, alpha, s, lost / 2});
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
    : solver(std::make_unique<whole_fields<T>>(where, given, start, start), given, std::nullopt) {}

template <class T>
solver<T>::solver(const executor& where, const settings& given, view<const T> current,
                  view<const T> previous, const progress& state)
    : solver(std::make_unique<whole_fields<T>>(where, given, current, previous), given, state) {}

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
