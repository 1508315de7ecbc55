// A phase-field run's part of a split grid.
#include "gridwright/mpi/phase_field.hpp"

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "mpi/banded.hpp"
#include "mpi/halo.hpp"
#include "mpi/solvers.hpp"
#include "phase_field/domain.hpp"

namespace gridwright::mpi {
namespace {

namespace general = phase_field::detail;

halo_options halos_of(const split& grid, const phase_field::settings& given) {
  halo_options options{detail::distributed::solver_halo_widths(grid)};
  for (int axis = 0; axis < given.cells.rank(); ++axis) {
    if (given.periodic[axis]) options.boundary = options.boundary.with(axis, boundary::wrap());
  }
  return options;
}

template <class T>
class split_domain final : public general::domain<T> {
 public:
  split_domain(const executor& its_executor, const split& grid, const phase_field::settings& given)
      : general::domain<T>(its_executor, given),
        all_(detail::access::internals(grid.ranks())),
        halo_(its_executor, grid, halos_of(grid, given)) {
    this->padded = halo_.padded;
    this->seen = {halo_.whole.window.begin, halo_.whole.window.extents};
    this->own = {halo_.own.window.begin, halo_.own.window.extents};
    this->place = {halo_.whole.origin, grid.own().begin, grid.own().extents};
    for (int axis = 0; axis < given.cells.rank(); ++axis)
      this->wraps[axis] = given.periodic[axis] && grid.ranks_along(axis).size() == 1;
  }

  void together(double argument, const std::function<void()>& call) override {
    detail::distributed::step_together(all_, general::operation, argument, call);
  }

  void fill_halos(std::span<const detail::raw_view> arrays) override { halo_.exchange(arrays, {}); }

  std::vector<general::shared_numbers> gather(const general::shared_numbers& numbers) override {
    return all_.gather(numbers);
  }

  general::line_solver<T> factor(const bands<T>& matrix, view<const T> like,
                                 const banded_options& options) override {
    return general::as_line_solver<T>(std::make_shared<detail::distributed::split_solver<T>>(
        this->where, halo_.grid, matrix, like, options));
  }

 private:
  detail::distributed::ranks& all_;
  detail::distributed::halo_exchange halo_;
};

}  // namespace

template <class T>
phase_field::solver<T> phase_field_solver(const executor& where, const split& grid,
                                          const phase_field::settings& given,
                                          const phase_field::initial_state<T>& start) {
  std::optional<phase_field::solver<T>> made;
  grid.ranks().together([&] {
    phase_field::check(given);
    detail::distributed::check_solver_block(general::operation, grid, given.cells);
    if (start.fields.empty()) detail::fail(general::operation, "the start has no fields");
    const phase_field::progress from = start.state.value_or(phase_field::progress{});
    detail::distributed::fingerprint print(
        sizeof(T), given.length, given.origin, given.temperature, given.seed,
        given.step.value_or(0), start.time, start.mask.data() != nullptr, start.state.has_value(),
        from.time, from.last_step, from.next_step, from.energy, from.steps, from.next_survey);
    for (int axis = 0; axis < given.cells.rank(); ++axis) print.add(given.periodic[axis]);
    for (const phase_field::field& each : given.fields) print.add(each.conserved).add(each.kappa);
    detail::access::internals(grid.ranks())
        .agree_on(general::operation, "the settings or the state", print);
    const executor chosen = where.is_automatic() ? detail::place(general::operation, where,
                                                                 {"the field", start.fields[0]})
                                                 : where;
    made = detail::access::make<phase_field::solver<T>>(
        std::make_unique<split_domain<T>>(chosen, grid, given), given, start);
  });
  return std::move(*made);
}

template phase_field::solver<float> phase_field_solver(const executor&, const split&,
                                                       const phase_field::settings&,
                                                       const phase_field::initial_state<float>&);
template phase_field::solver<double> phase_field_solver(const executor&, const split&,
                                                        const phase_field::settings&,
                                                        const phase_field::initial_state<double>&);

}  // namespace gridwright::mpi
