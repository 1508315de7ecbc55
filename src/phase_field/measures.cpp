#include "phase_field/measures.hpp"

#include <algorithm>
#include <cmath>

#include "gridwright/algorithms/reduce.hpp"

namespace gridwright::phase_field::detail {
namespace {

/// The energy, its size and the count of cells come before the fields' sums.
constexpr std::size_t common_sums = 3, sums_per_field = 5;
static_assert(common_sums + sums_per_field * most_fields <= shared_numbers().size());

/// NaN is the greatest, and the lower cell wins a tie.
bool is_greater(const cell_extreme& a, const cell_extreme& b) {
  if (std::isnan(a.value) != std::isnan(b.value)) return std::isnan(a.value);
  return a.value > b.value || (!(a.value < b.value) && a.cell < b.cell);
}

}  // namespace

bool measures::is_finite() const {
  return std::isfinite(energy) && std::ranges::all_of(fields, [](const field_measures& each) {
           return std::isfinite(each.departure);
         });
}

template <class T>
measurer<T>::measurer(levels<T>& arrays)
    : arrays_(arrays),
      maxima_(arrays.cells.where, std::ssize(arrays.given.fields)),
      places_(arrays.cells.where, std::ssize(arrays.given.fields)),
      space_(arrays.cells.where) {
  const int count = static_cast<int>(arrays.given.fields.size());
  equations grid = arrays.new_equations();
  const expressions next = grid.level(), now = grid.level(), before = grid.level();
  const expression omega = grid.parameter(), density = grid.density(next);
  expressions terms{density, abs(density), 1};
  for (int i = 0; i < count; ++i) {
    const expression departure = next[i] - grid.parameter(), change = next[i] - now[i];
    const expression correction = change - omega * (now[i] - before[i]);
    terms.insert(terms.end(), {departure, departure * departure, change * change,
                               correction * correction, grid.squared_gradient(change)});
  }
  for (expression& each : terms) each = grid.counted(each);
  const input_arrays like = arrays.inputs({&arrays.next, &arrays.current, &arrays.previous});
  // More at once would crowd a kernel's registers.
  for (std::ptrdiff_t first = 0, most = 33; first < std::ssize(terms); first += most) {
    const auto last = terms.begin() + std::min(first + most, std::ssize(terms));
    sums_.emplace_back(arrays.cells.where, expressions(terms.begin() + first, last), like,
                       stencil_options{.boundary = arrays.cells.sides()});
  }

  equations other = arrays.new_equations();
  const expressions u = other.level();
  const expression which = other.parameter();
  expressions chosen;
  for (int i = 0; i < count; ++i) {
    const expression bounds[] = {other.stiffness(i, u), other.mobility(i, u), other.reaction(i, u),
                                 -other.at(arrays.given.fields[i].mobility, u)};
    for (std::size_t k = 0; k < known_.size(); ++k) {
      if (const auto value = constant_of(bounds[k])) known_[k].push_back({*value, 0});
    }
    chosen.push_back(other.inside(where(which < 2, where(which == 0, bounds[0], bounds[1]),
                                        where(which == 2, bounds[2], bounds[3]))));
  }
  const auto is_known = [count](const auto& values) { return std::ssize(values) == count; };
  if (!std::ranges::all_of(known_, is_known)) bounds_ = arrays.plan(chosen, {&arrays.current});
}

template <class T>
measures measurer<T>::add_up(const std::vector<const level<T>*>& read, const progress& state,
                             double time, double omega) {
  std::vector<double> parameters{time, omega};
  for (const field_progress& each : state.fields)
    parameters.push_back(static_cast<T>(each.start_mean));
  const input_arrays inputs = arrays_.inputs(read);
  for (sum_formula_plan<T>& plan : sums_) plan.run(inputs, parameters);
  shared_numbers own{}, total{};
  double* place = own.data();
  for (const sum_formula_plan<T>& plan : sums_) place = std::ranges::copy(plan.totals(), place).out;
  for (const shared_numbers& each : arrays_.cells.gather(own))
    std::ranges::transform(total, each, total.begin(), std::plus());

  const double cell = cell_volume(arrays_.given), cells = total[2];
  measures found{total[0] * cell, total[1] * cell, cells * cell, {}};
  for (std::size_t i = 0; i < state.fields.size(); ++i) {
    const double* sums = total.data() + common_sums + sums_per_field * i;
    const auto root = [&](int k) { return std::sqrt(sums[k] / cells); };
    found.fields.push_back(
        {parameters[2 + i] + sums[0] / cells, root(1), root(2), root(3), root(4)});
  }
  return found;
}

template <class T>
measures measurer<T>::of_next(const progress& state, double time, double omega) {
  return add_up({&arrays_.next, &arrays_.current, &arrays_.previous}, state, time, omega);
}

template <class T>
measures measurer<T>::of_current(const progress& state) {
  return add_up({&arrays_.current, &arrays_.current, &arrays_.current}, state, state.time, 0);
}

template <class T>
std::vector<cell_extreme> measurer<T>::greatest_of_next() {
  domain<T>& cells = arrays_.cells;
  const index_t count = maxima_.size();
  for (index_t i = 0; i < count; ++i) {
    extremes(space_, cells.own.of(arrays_.next[i].view()),
             {.maximum = maxima_.view().slice(0, i, i + 1),
              .argmax = places_.view().slice(0, i, i + 1)});
  }
  const std::vector<T> maxima = to_vector(cells.where, maxima_);
  const std::vector<index_t> places = to_vector(cells.where, places_);
  shared_numbers own{};
  for (index_t i = 0; i < count; ++i) {
    index_t cell = 0, rest = places[i], step = 1;
    for (int axis = cells.padded.rank() - 1; axis >= 0; step *= arrays_.given.cells[axis--]) {
      cell += step * (cells.place.own_begin[axis] + rest % cells.own.extents[axis]);
      rest /= cells.own.extents[axis];
    }
    own[2 * i] = maxima[i];
    own[2 * i + 1] = static_cast<double>(cell);
  }
  std::vector<cell_extreme> found(count, {-HUGE_VAL, INT64_MAX});
  for (const shared_numbers& each : cells.gather(own)) {
    for (index_t i = 0; i < count; ++i)
      found[i] =
          std::min(found[i], {each[2 * i], static_cast<index_t>(each[2 * i + 1])}, is_greater);
  }
  return found;
}

template <class T>
std::vector<cell_extreme> measurer<T>::greatest(bound which, double time) {
  const int number = static_cast<int>(which);
  if (std::ssize(known_[number]) == maxima_.size()) return known_[number];
  bounds_->run(arrays_.inputs({&arrays_.current}), arrays_.outputs(arrays_.next),
               {time, static_cast<double>(number)});
  return greatest_of_next();
}

template <class T>
std::vector<field_progress> measurer<T>::survey(double time) {
  const auto stiffness = greatest(bound::stiffness, time),
             mobility = greatest(bound::mobility, time), reaction = greatest(bound::reaction, time);
  const cell_extreme stiffest = std::ranges::min(stiffness, is_greater);
  if (!std::isnan(stiffest.value)) stiffest_cell_ = stiffest.cell;
  std::vector<field_progress> found;
  for (std::size_t i = 0; i < stiffness.size(); ++i) {
    found.push_back({.mobility = mobility[i].value,
                     .stiffness = stiffness[i].value,
                     .reaction = reaction[i].value});
  }
  return found;
}

template <class T>
bool measurer<T>::has_negative_mobility(double time) {
  return std::ranges::min(greatest(bound::negative_mobility, time), is_greater).value > 0;
}

template <class T>
std::vector<cell_extreme> measurer<T>::locate(const cell_value& value, double time) {
  equations grid = arrays_.new_equations();
  const expressions u = grid.level();
  expressions results;
  for (int i = 0; i < std::ssize(u); ++i)
    results.push_back(grid.as_result(grid.inside(value(grid, i, u), -HUGE_VAL)));
  arrays_.plan(results, {&arrays_.current})
      .run(arrays_.inputs({&arrays_.current}), arrays_.outputs(arrays_.next), {time});
  return greatest_of_next();
}

template class measurer<float>;
template class measurer<double>;

}  // namespace gridwright::phase_field::detail
