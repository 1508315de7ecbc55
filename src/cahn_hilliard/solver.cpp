// Variable-step BDF2, with the implicit part factored by axis:
//
//   L_z L_y L_x v = r,   L = I + s (theta kappa d^4 - S d^2),   next = c + omega (c - p) + v
//
// A 2D step moves nine fields through memory: three for r, two for the first solve, and four for
// the last, which adds the extrapolation as it stores.
#include <cmath>
#include <limits>
#include <vector>

#include "cahn_hilliard/controller.hpp"
#include "core/checks.hpp"
#include "core/fail.hpp"
#include "gridwright/banded.hpp"
#include "gridwright/buffer.hpp"

namespace gridwright::cahn_hilliard {
namespace {

using gridwright::detail::fail;

constexpr const char* operation = "cahn-hilliard";

void check_positive(const char* name, double value) {
  if (!(value > 0) || std::isinf(value)) {
    fail(operation, name, " is ", value, ", expected a positive, finite number");
  }
}

/// The diagonals of one axis's L.
template <class T>
class implicit_matrix {
 public:
  implicit_matrix(const settings& given, int axis, double s) {
    // In 3D the factors' cross terms need theta above 1.12, or fine grids blow up at small steps.
    const double theta = given.cells.rank() == 3 ? 1.25 : 1;
    const double area = detail::spacing(given, axis) * detail::spacing(given, axis);
    const double fourth = s * theta * given.kappa / (area * area);
    const double second = s * detail::stiffness(given) / area;
    const double row[5] = {fourth, -4 * fourth - second, 1 + 6 * fourth + 2 * second,
                           -4 * fourth - second, fourth};
    const index_t n = given.cells[axis];
    for (int d = 0; d < 5; ++d) diagonals_[d].assign(n, static_cast<T>(row[d]));
    if (given.periodic) return;
    // Beyond a wall the cells repeat in reverse, so their entries fold back.
    diagonals_[2][0] = diagonals_[2][n - 1] = static_cast<T>(row[2] + row[1]);
    diagonals_[3][0] = diagonals_[1][1] = static_cast<T>(row[1] + row[0]);
    diagonals_[1][n - 1] = diagonals_[3][n - 2] = static_cast<T>(row[1] + row[0]);
  }

  [[nodiscard]] bands<T> as_bands() const {
    return {diagonals_[0], diagonals_[1], diagonals_[2], diagonals_[3], diagonals_[4]};
  }

 private:
  std::vector<T> diagonals_[5];
};

}  // namespace

double relaxation_time(const settings& given) {
  return given.kappa / (given.mobility * std::pow(detail::stiffness(given), 2));
}

void check(const settings& given) {
  const int rank = given.cells.rank();
  if (rank < 2) fail(operation, "the grid has shape ", given.cells, ", expected 2 or 3 axes");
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
  if (!std::isnormal(detail::step_controller(given, 0).start({}).next_step)) {
    fail(operation, "the lengths and the model give a time scale that a double cannot hold");
  }
}

template <class T>
class solver<T>::run {
 public:
  run(const executor& asked, const settings& given, view<const T> current, view<const T> previous)
      : settings_((check(given), given)),
        where_(asked.is_automatic()
                   ? gridwright::detail::place(operation, asked, {"the field", current})
                   : asked),
        controller_(given, std::numeric_limits<T>::epsilon()),
        operators_(where_, given) {
    gridwright::detail::check_shape(operation, {"the field", current}, given.cells);
    gridwright::detail::check_shape(operation, {"the previous field", previous}, given.cells);
    current_ = to_buffer(where_, current);
    previous_ = to_buffer(where_, previous);
    next_ = buffer<T>(where_, given.cells);
  }

  void start() {
    const detail::measures found = measure();
    if (!std::isfinite(found.energy)) {
      fail(operation, "the starting field's free energy is ", found.energy,
           ", expected a finite one");
    }
    state_ = controller_.start(found);
  }

  void resume(const progress& state) {
    check_positive("the next step", state.next_step);
    state_ = state;
  }

  void step_towards(double target) {
    if (!(target > state_.time)) {
      fail(operation, "the time to reach is ", target, ", expected one after ", state_.time);
    }
    for (;;) {
      const double step = controller_.propose(state_, target);
      const bool lands = step == target - state_.time;
      const double omega = take(step);
      std::optional<detail::measures> found;
      if (controller_.wants_measures(state_, lands)) {
        found = operators_.measure(omega, next_, current_, previous_);
      }
      if (!controller_.judge(state_, step, found)) continue;

      std::swap(previous_, current_);
      std::swap(current_, next_);
      state_.time = lands ? target : state_.time + step;
      state_.last_step = step;
      ++state_.steps;
      if (!found) return;
      state_.energy_time = state_.time;
      state_.energy = found->energy;
      state_.least_energy = std::min(state_.least_energy, found->energy);
      state_.mean = found->mean;
      return;
    }
  }

  double free_energy() {
    if (state_.energy_time == state_.time) return state_.energy;
    const double energy = measure().energy;
    controller_.check_energy(state_, energy, state_.time);
    return energy;
  }

  [[nodiscard]] const progress& state() const { return state_; }
  [[nodiscard]] view<const T> current() const { return current_; }
  [[nodiscard]] view<const T> previous() const { return previous_; }

 private:
  detail::measures measure() { return operators_.measure(0, current_, current_, current_); }

  /// Leaves the field after one step in `next_`, and gives omega.
  double take(double step) {
    // Rounded so that 1 + omega is exact in T. Otherwise each step would scale the mass.
    const T of_current = static_cast<T>(1 + (state_.last_step > 0 ? step / state_.last_step : 0));
    const double omega = of_current - 1;
    const double alpha = (1 + 2 * omega) / (1 + omega);
    const double s = settings_.mobility * step / alpha;
    if (s != factored_for_) factor(s);

    // The scheme conserves mass, but on a very fine grid the rounded factors do not quite.
    const double lost = state_.energy_time == state_.time ? state_.start_mean - state_.mean : 0;
    operators_.residual({omega, alpha, s, lost / 2}, current_, previous_, next_);
    for (std::size_t axis = factors_.size() - 1; axis > 0; --axis)
      factors_[axis].solve(next_, next_);
    // The smaller addend goes first. The other way, a change of one bit would never die out.
    factors_[0].solve(next_, next_, {1 - of_current, previous_, of_current, current_});
    return omega;
  }

  void factor(double s) {
    factored_for_ = 0;
    try {
      for (int axis = 0; axis < settings_.cells.rank(); ++axis) {
        const implicit_matrix<T> matrix(settings_, axis, s);
        if (axis < std::ssize(factors_)) {
          factors_[axis].refactor(matrix.as_bands());
        } else {
          factors_.emplace_back(where_, matrix.as_bands(), next_,
                                banded_options{.axis = axis, .periodic = settings_.periodic});
        }
      }
    } catch (const singular_error&) {
      throw unstable_error(gridwright::detail::message(
          "the run stopped at t = ", state_.time,
          ": the step is too large for this precision on so fine a grid; try a smaller step"));
    }
    factored_for_ = s;
  }

  settings settings_;
  executor where_;
  detail::step_controller controller_;
  detail::operators<T> operators_;
  progress state_;
  buffer<T> current_;
  buffer<T> previous_;
  buffer<T> next_;
  std::vector<banded_factor<T>> factors_;
  double factored_for_ = 0;
};

template <class T>
solver<T>::solver(const executor& where, const settings& given, view<const T> start)
    : run_(std::make_unique<run>(where, given, start, start)) {
  run_->start();
}

template <class T>
solver<T>::solver(const executor& where, const settings& given, view<const T> current,
                  view<const T> previous, const progress& state)
    : run_(std::make_unique<run>(where, given, current, previous)) {
  run_->resume(state);
}

template <class T>
solver<T>::solver(solver&&) noexcept = default;
template <class T>
solver<T>& solver<T>::operator=(solver&&) noexcept = default;
template <class T>
solver<T>::~solver() = default;

template <class T>
void solver<T>::step_towards(double time) {
  run_->step_towards(time);
}

template <class T>
void solver<T>::advance_to(double time) {
  if (std::isinf(time)) fail(operation, "the time to reach is ", time, ", expected a finite one");
  while (state().time != time) step_towards(time);
}

template <class T>
double solver<T>::free_energy() {
  return run_->free_energy();
}

template <class T>
const progress& solver<T>::state() const {
  return run_->state();
}

template <class T>
view<const T> solver<T>::concentration() const {
  return run_->current();
}

template <class T>
view<const T> solver<T>::previous() const {
  return run_->previous();
}

template class solver<float>;
template class solver<double>;

}  // namespace gridwright::cahn_hilliard
