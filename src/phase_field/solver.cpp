#include <algorithm>
#include <cmath>
#include <limits>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/time_steps.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "phase_field/control.hpp"

namespace gridwright::phase_field {
namespace {

namespace core = gridwright::detail;

using core::fail;
using detail::equations;
using detail::expressions;
using detail::operation;

bool is_finite(const field_progress& bounds) {
  return std::isfinite(bounds.mobility + bounds.stiffness + bounds.reaction);
}

template <class T>
void check_arrays(const settings& given, const shape& own, const initial_state<T>& start) {
  const std::vector<std::string>& names = given.variables.fields();
  const auto check_count = [&](const char* what, std::size_t count) {
    if (count != names.size())
      fail(operation, "the start has ", count, what, ", expected ", names.size());
  };
  check_count(" fields", start.fields.size());
  if (start.state) {
    check_count(" previous fields", start.previous.size());
    check_count(" fields in its state", start.state->fields.size());
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    core::check_shape(operation, {names[i].c_str(), start.fields[i]}, own);
    if (start.state) core::check_shape(operation, {"a previous field", start.previous[i]}, own);
  }
  if (start.mask.data() != nullptr) core::check_shape(operation, {"the mask", start.mask}, own);
  if (!std::isfinite(start.time))
    fail(operation, "the time is ", start.time, ", expected a finite one");
}

template <class T>
std::unique_ptr<detail::domain<T>> whole_grid(const executor& asked, const settings& given,
                                              const initial_state<T>& start) {
  check(given);
  check_arrays(given, given.cells, start);
  return std::make_unique<detail::domain<T>>(
      asked.is_automatic() ? core::place(operation, asked, {"the field", start.fields[0]}) : asked,
      given);
}

}  // namespace

template <class T>
class solver<T>::run {
 public:
  run(std::unique_ptr<detail::domain<T>> its_cells, const settings& given,
      const initial_state<T>& start)
      : cells(std::move(its_cells)),
        model(given),
        arrays(*cells, model, start.mask.data() != nullptr),
        measurer_(arrays),
        method_(detail::suits_factored_steps(model, arrays.has_mask()) ? factored_stepper(arrays)
                                                                       : legendre_stepper(arrays)),
        control_(model, *method_, std::numeric_limits<T>::epsilon()) {
    if (arrays.has_mask()) {
      copy(cells->where, start.mask, cells->own.of(arrays.mask.view()));
      cells->fill_halos(std::array{core::raw_view(arrays.mask.view())});
    }
    load(start.fields, arrays.current);
    load(start.state ? start.previous : start.fields, arrays.previous);
    if (start.state) {
      state = *start.state;
    } else {
      begin(start.time);
    }
  }

  void step_towards(double target) {
    const core::profile_range traced(operation);
    if (!(target > state.time))
      fail(operation, "the time to reach is ", target, ", expected one after ", state.time);
    if (state.first_step == 0) control_.choose_first_step(state, target);
    for (int attempt = 0; !try_step(target, attempt); ++attempt) recover();
    if (state.steps >= state.next_survey) survey();
  }

  /// A level that the steps have not measured may have blown up.
  detail::measures measure() {
    detail::measures found = measurer_.of_current(state);
    // Sound fixed steps can raise the energy a little.
    progress lenient = state;
    lenient.energy += 1e-3 * std::abs(state.start_energy - state.energy);
    if (state.energy_time != state.time && !control_.is_sound(lenient, found)) report_blow_up();
    return found;
  }

  [[nodiscard]] view<const T> own_cells(const detail::level<T>& of, int field) const {
    if (field < 0 || field >= std::ssize(of))
      fail(operation, "the field's number is ", field, ", expected 0 to ", of.size() - 1);
    return cells->own.of(of[field].view());
  }

  const std::unique_ptr<detail::domain<T>> cells;
  const settings model;
  detail::levels<T> arrays;
  progress state;

 private:
  void load(const std::vector<view<const T>>& fields, detail::level<T>& into) {
    for (std::size_t i = 0; i < fields.size(); ++i)
      copy(cells->where, fields[i], cells->own.of(into[i].view()));
    arrays.fill_halos(into);
    if (!arrays.has_mask()) return;
    equations grid = arrays.new_equations();
    expressions kept = grid.level();
    for (expression& each : kept) each = grid.inside(each);
    arrays.plan(kept, {&into}).run(arrays.inputs({&into}), arrays.outputs(into), {0});
  }

  void begin(double time) {
    state.time = state.start_time = state.energy_time = time;
    state.fields.resize(model.fields.size());
    // The second pass measures from the means that the first has found.
    for (int pass = 0; pass < 2; ++pass) {
      const detail::measures found = measurer_.of_current(state);
      if (found.volume == 0) fail(operation, "the mask is empty, expected at least one cell");
      if (!found.is_finite()) refuse_start();
      keep(found);
      for (field_progress& each : state.fields) {
        each.start_mean = each.mean;
        if (pass == 0) each.scale = 0;
      }
    }
    state.start_energy = state.energy;
    const std::vector<field_progress> bounds = measurer_.survey(time);
    if (!std::ranges::all_of(bounds, is_finite) || measurer_.has_negative_mobility(time))
      refuse_start();
    control_.update_bounds(state, bounds);
  }

  [[noreturn]] void refuse_start() {
    const std::vector<std::string>& names = model.variables.fields();
    using cell_value = typename detail::measurer<T>::cell_value;
    // `is_bad` is a condition.
    const auto refuse_where = [&](const char* subject, bool has_name, const char* complaint,
                                  const cell_value& is_bad) {
      const auto found = measurer_.locate(is_bad, state.time);
      for (std::size_t i = 0; i < found.size(); ++i) {
        if (found[i].value != 1) continue;
        fail(operation, subject, has_name ? names[i] : "", complaint, " at the start, at ",
             detail::place_of(model, found[i].cell));
      }
    };
    const auto refuse_unless_finite = [&](const char* subject, bool has_name,
                                          const cell_value& value) {
      refuse_where(subject, has_name, " is not finite",
                   [&](const equations& grid, int i, const expressions& u) {
                     return !expression::call("isfinite", {value(grid, i, u)});
                   });
    };
    const auto mobility = [&](const equations& grid, int i, const expressions& u) {
      return grid.at(model.fields[i].mobility, u);
    };
    refuse_unless_finite("", true,
                         [](const equations&, int i, const expressions& u) { return u[i]; });
    refuse_unless_finite("the energy", false, [](const equations& grid, int, const expressions& u) {
      return grid.density(u);
    });
    refuse_unless_finite("the mobility of ", true, mobility);
    refuse_where("the mobility of ", true, " is negative",
                 [&](const equations& grid, int i, const expressions& u) {
                   return mobility(grid, i, u) < 0;
                 });
    refuse_unless_finite("the source of ", true, &equations::reaction);
    refuse_unless_finite("the energy's second derivative in ", true, &equations::stiffness);
    fail(operation, "the start's sums are not finite in this precision; use other units");
  }

  void keep(const detail::measures& found) {
    state.energy = found.energy;
    state.energy_time = state.time;
    for (std::size_t i = 0; i < state.fields.size(); ++i) {
      state.fields[i].mean = found.fields[i].mean;
      state.fields[i].scale = std::max(state.fields[i].scale, found.fields[i].departure);
    }
  }

  bool try_step(double target, int attempt) {
    if (control_.has_stalled(state)) report_stall();
    const double step = core::step_to_try(state, target);
    const bool lands = step == target - state.time;
    const double omega = core::step_ratio<T>(step, state.last_step);
    const double time = lands ? target : state.time + step;
    method_->compute_next(state, {step, omega, control_.refunds(state), attempt});
    std::optional<detail::measures> found;
    if (lands || control_.wants_measures(state)) found = measurer_.of_next(state, time, omega);
    if (!control_.judge(state, step, found)) return false;
    arrays.accept();
    state.time = time;
    state.last_step = step;
    ++state.steps;
    if (found) keep(*found);
    return true;
  }

  /// After a step that did not stand, the next few are each measured and surveyed.
  void recover() {
    if (state.energy_time != state.time) keep(measure());
    survey();
    state.survey_interval = 1;
    state.next_survey = state.steps + 1;
  }

  void survey() {
    const std::vector<field_progress> bounds = measurer_.survey(state.time);
    if (!std::ranges::all_of(bounds, is_finite)) report_stall();
    control_.update_bounds(state, bounds);
  }

  [[noreturn]] void report_blow_up() const {
    fail<unstable_error>(
        operation, "the run blew up between t = ", state.energy_time, " and ", state.time,
        "; the energy was stiffest at ", detail::place_of(model, measurer_.stiffest_cell()),
        "; start a new run with automatic steps, or try a step below ", state.last_step / 4);
  }

  [[noreturn]] void report_stall() {
    const auto found = measurer_.locate(
        [](const equations& grid, int i, const expressions& u) { return abs(grid.rate(i, u)); },
        state.time);
    const auto fastest = std::ranges::max_element(found, {}, [](const detail::cell_extreme& each) {
      return std::isnan(each.value) ? HUGE_VAL : each.value;
    });
    fail<unstable_error>(operation, "the run cannot go on from t = ", state.time, ": ",
                         model.variables.fields()[fastest - found.begin()],
                         " grows without bound or leaves the formulas' domain near ",
                         detail::place_of(model, fastest->cell));
  }

  detail::measurer<T> measurer_;
  std::unique_ptr<detail::stepper> method_;
  detail::step_control control_;
};

template <class T>
solver<T>::solver(const executor& where, const settings& given, const initial_state<T>& start)
    : solver(whole_grid(where, given, start), given, start) {}

template <class T>
solver<T>::solver(std::unique_ptr<detail::domain<T>> cells, const settings& given,
                  const initial_state<T>& start) {
  check_arrays(given, cells->own.extents, start);
  run_ = std::make_unique<run>(std::move(cells), given, start);
}

template <class T>
solver<T>::solver(solver&&) noexcept = default;
template <class T>
solver<T>& solver<T>::operator=(solver&&) noexcept = default;
template <class T>
solver<T>::~solver() = default;

template <class T>
void solver<T>::step_towards(double time) {
  run_->cells->together(time, [&] { run_->step_towards(time); });
}

template <class T>
void solver<T>::advance_to(double time) {
  run_->cells->together(time, [&] {
    if (std::isinf(time)) fail(operation, "the time to reach is ", time, ", expected a finite one");
    while (state().time != time) run_->step_towards(time);
  });
}

template <class T>
double solver<T>::free_energy() {
  double energy = state().energy;
  if (state().energy_time != state().time)
    run_->cells->together(0, [&] { energy = run_->measure().energy; });
  return energy;
}

template <class T>
std::vector<double> solver<T>::means() {
  std::vector<double> found;
  if (state().energy_time == state().time) {
    for (const field_progress& each : state().fields) found.push_back(each.mean);
    return found;
  }
  run_->cells->together(0, [&] {
    for (const detail::field_measures& each : run_->measure().fields) found.push_back(each.mean);
  });
  return found;
}

template <class T>
const progress& solver<T>::state() const {
  return run_->state;
}

template <class T>
view<const T> solver<T>::current(int field) const {
  return run_->own_cells(run_->arrays.current, field);
}

template <class T>
view<const T> solver<T>::previous(int field) const {
  return run_->own_cells(run_->arrays.previous, field);
}

template class solver<float>;
template class solver<double>;

}  // namespace gridwright::phase_field
