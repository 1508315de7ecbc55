// The Cahn-Hilliard fields on a split grid. A step exchanges the newest field's halo once. The
// solve along each split axis also sends its lines' end values out, and gets corrections back.
#include "gridwright/mpi/cahn_hilliard.hpp"

#include <deque>
#include <utility>

#include "cahn_hilliard/fields.hpp"
#include "core/checks.hpp"
#include "mpi/banded.hpp"
#include "mpi/halo.hpp"
#include "mpi/solvers.hpp"

namespace gridwright::mpi {
namespace {

namespace model = cahn_hilliard::detail;

constexpr const char* model_operation = "cahn-hilliard";

template <class T>
class split_fields final : public model::fields<T> {
 public:
  split_fields(const executor& where, const split& grid, const cahn_hilliard::settings& given,
               view<const T> current, view<const T> previous)
      : where_(where),
        all_(detail::access::internals(grid.ranks())),
        settings_(given),
        halo_(where, grid, {detail::distributed::solver_halo_widths(grid), model::walls_of(given)}),
        operators_(where, given) {
    for (level* each : {&current_, &previous_, &next_})
      each->values = buffer<T>(where, halo_.padded);
    copy(where, current, halo_.own(current_.values));
    copy(where, previous, halo_.own(previous_.values));
  }

  void together(double argument, const std::function<void()>& call) override {
    detail::distributed::step_together(all_, model_operation, argument, call);
  }

  void factor(const model::implicit_weights& weights) override {
    const block& own = halo_.grid.own();
    for (int axis = 0; axis < settings_.cells.rank(); ++axis) {
      const model::implicit_matrix<T> matrix(settings_, axis, weights);
      const bands<T> rows = matrix.rows(own.begin[axis], own.extents[axis]);
      if (axis < std::ssize(factors_)) {
        factors_[axis].refactor(rows);
      } else {
        factors_.emplace_back(where_, halo_.grid, rows, halo_.own(next_.values),
                              banded_options{.axis = axis, .periodic = settings_.periodic});
      }
    }
  }

  void compute_next(const model::step_weights& weights, const model::outlook&) override {
    const auto residual = [&](const piece& part) {
      operators_.residual(weights, part(current_.values), part(previous_.values),
                          part(next_.values), part.boundary);
    };
    const auto stale = without_halos({&current_, &previous_});
    stale.empty() ? residual(halo_.whole) : halo_.apply(stale, residual);
    next_.has_halo = false;
    model::solve_axes<T>(factors_, weights.omega, halo_.own(next_.values), current(), previous());
  }

  model::measures measure_next(const model::baseline& from) override {
    return measure(from, next_, previous_);
  }
  model::measures measure_current(double centre) override {
    return measure({0, centre}, current_, current_);
  }

  void accept() override {
    std::swap(previous_, current_);
    std::swap(current_, next_);
  }

  [[nodiscard]] view<const T> current() const override { return halo_.own(current_.values); }
  [[nodiscard]] view<const T> previous() const override { return halo_.own(previous_.values); }

 private:
  struct level {
    buffer<T> values;
    bool has_halo = false;
  };

  /// The arrays whose halos are out of date. It marks them as filled, so the caller must do that.
  static std::vector<detail::raw_view> without_halos(std::initializer_list<level*> levels) {
    std::vector<detail::raw_view> stale;
    for (level* each : levels) {
      if (!std::exchange(each->has_halo, true)) stale.emplace_back(each->values.view());
    }
    return stale;
  }

  model::measures measure(const model::baseline& from, level& newest, const level& oldest) {
    if (const auto stale = without_halos({&newest}); !stale.empty()) halo_.exchange(stale, {});
    // Each cell takes the gradient across its far faces, so the piece needs one more above it.
    const piece part = halo_.piece_of({}, halo_.extents, {}, {1, 1, 1});
    const model::cell_sums own = operators_.add_up(from, part(newest.values), part(current_.values),
                                                   part(oldest.values), part.boundary);
    // Adding in rank order gives every rank the same bits, and so the same next step.
    model::cell_sums total{};
    for (const model::cell_sums& each : all_.gather(own)) {
      for (std::size_t i = 0; i < total.size(); ++i) total[i] += each[i];
    }
    return model::measures_of(settings_, from, total);
  }

  executor where_;
  detail::distributed::ranks& all_;
  cahn_hilliard::settings settings_;
  detail::distributed::halo_exchange halo_;
  model::operators<T> operators_;
  level current_, previous_, next_;
  std::deque<detail::distributed::split_solver<T>> factors_;
};

template <class T>
cahn_hilliard::solver<T> make_solver(const executor& asked, const split& grid,
                                     const cahn_hilliard::settings& given, view<const T> current,
                                     view<const T> previous,
                                     const std::optional<cahn_hilliard::progress>& state) {
  std::optional<cahn_hilliard::solver<T>> made;
  grid.ranks().together([&] {
    cahn_hilliard::check(given);
    detail::distributed::check_solver_block(model_operation, grid, given.cells);
    const shape& own = grid.own().extents;
    detail::check_shape(model_operation, {"the field", current}, own);
    detail::check_shape(model_operation, {"the previous field", previous}, own);
    const cahn_hilliard::progress from = state.value_or(cahn_hilliard::progress{});
    detail::access::internals(grid.ranks())
        .agree_on(
            model_operation, "the settings or the state",
            detail::distributed::fingerprint(
                sizeof(T), given.length, given.periodic, given.mobility, given.kappa, given.barrier,
                given.wells, given.step.value_or(0), state.has_value(), from.time, from.last_step,
                from.next_step, from.energy, from.energy_time, from.steps));
    const executor where = asked.is_automatic()
                               ? detail::place(model_operation, asked, {"the field", current})
                               : asked;
    made = detail::access::make<cahn_hilliard::solver<T>>(
        std::make_unique<split_fields<T>>(where, grid, given, current, previous), given, state);
  });
  return std::move(*made);
}

}  // namespace

template <class T>
cahn_hilliard::solver<T> cahn_hilliard_solver(const executor& where, const split& grid,
                                              const cahn_hilliard::settings& given,
                                              view<const T> start) {
  return make_solver(where, grid, given, start, start, {});
}

template <class T>
cahn_hilliard::solver<T> cahn_hilliard_solver(const executor& where, const split& grid,
                                              const cahn_hilliard::settings& given,
                                              view<const T> current, view<const T> previous,
                                              const cahn_hilliard::progress& state) {
  return make_solver(where, grid, given, current, previous, state);
}

template cahn_hilliard::solver<float> cahn_hilliard_solver(const executor&, const split&,
                                                           const cahn_hilliard::settings&,
                                                           view<const float>);
template cahn_hilliard::solver<float> cahn_hilliard_solver(const executor&, const split&,
                                                           const cahn_hilliard::settings&,
                                                           view<const float>, view<const float>,
                                                           const cahn_hilliard::progress&);
template cahn_hilliard::solver<double> cahn_hilliard_solver(const executor&, const split&,
                                                            const cahn_hilliard::settings&,
                                                            view<const double>);
template cahn_hilliard::solver<double> cahn_hilliard_solver(const executor&, const split&,
                                                            const cahn_hilliard::settings&,
                                                            view<const double>, view<const double>,
                                                            const cahn_hilliard::progress&);

}  // namespace gridwright::mpi
