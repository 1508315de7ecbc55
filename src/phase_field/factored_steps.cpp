// Variable-step BDF2, with the implicit part factored by axis. With e = u + omega (u - previous),
// alpha = (1 + 2 omega) / (1 + omega) and s = step / alpha:
//
//   L_z L_y L_x v = s rate(e) - (omega / alpha) (u - previous),   next = e + v
//
// The product stands for I - s d(rate)/du, with each field's bounds in place of its coefficients.
// It only damps v, which is of second order, so the scheme is so too.
#include <cmath>
#include <limits>

#include "cahn_hilliard/line_filter.hpp"
#include "cahn_hilliard/row_solver.hpp"
#include "core/gpu.hpp"
#include "phase_field/stepper.hpp"

namespace gridwright::phase_field::detail {
namespace {

/// One axis's L is scale (I + first A + second B), or for a conserved field the same with A B in
/// place of B. A is minus the second difference, and B is that with the held walls.
struct axis_factor {
  friend bool operator==(const axis_factor&, const axis_factor&) = default;

  axis_factor() = default;
  axis_factor(const settings& given, int field, const field_progress& bounds, double s)
      : is_conserved(given.fields[field].conserved) {
    const double gradient = s * bounds.mobility * given.fields[field].kappa;
    scale = 1 + s * (bounds.reaction + (is_conserved ? 0 : bounds.stiffness));
    first = is_conserved ? s * bounds.stiffness : 0;
    second = is_conserved ? gradient * cahn_hilliard::detail::theta_for(given.cells.rank())
                          : gradient / scale;
  }

  /// Without the scale, for a wave of this squared number.
  [[nodiscard]] double symbol(double wave) const {
    return 1 + wave * (first + second * (is_conserved ? wave : 1));
  }

  bool is_conserved = false;
  double scale = 0;  ///< of the whole product
  double first = 0;
  double second = 0;
};

/// The rows of an axis's L that a process's own cells have.
template <class T>
class axis_matrix {
 public:
  axis_matrix(const settings& given, const window& place, int field, int axis,
              const axis_factor& factor, double scale)
      : reach_(factor.is_conserved ? 2 : 1) {
    const index_t last = given.cells[axis] - 1;
    const double area = spacing(given, axis) * spacing(given, axis);
    const bool holds[] = {held_value(given, axis, false, field) != nullptr,
                          held_value(given, axis, true, field) != nullptr};
    const auto difference = [&](index_t row, bool minds_held) {
      std::array<double, 3> entries{-1 / area, 2 / area, -1 / area};
      for (const int side : {0, 1}) {
        if (given.periodic[axis] || row != side * last) continue;
        entries[2 * side] = 0;
        entries[1] += (minds_held && holds[side] ? 1 : -1) / area;
      }
      return entries;
    };
    for (index_t i = 0; i < place.own_extents[axis]; ++i) {
      const index_t row = place.own_begin[axis] + i;
      const auto plain = difference(row, false);
      double entries[5] = {0, 0, 1, 0, 0};
      for (int j = 0; j < 3; ++j) {
        entries[j + 1] += factor.first * plain[j];
        const double outer = factor.is_conserved ? plain[j] : j == 1 ? 1 : 0;
        const auto inner = difference(row + j - 1, true);
        for (int k = 0; k < 3; ++k) entries[j + k] += factor.second * outer * inner[k];
      }
      for (int d = 2 - reach_; d <= 2 + reach_; ++d)
        diagonals_[d].push_back(static_cast<T>(scale * entries[d]));
    }
  }

  [[nodiscard]] bands<T> rows() const {
    const auto& d = diagonals_;
    return reach_ == 2 ? bands<T>(d[0], d[1], d[2], d[3], d[4]) : bands<T>(d[1], d[2], d[3]);
  }

 private:
  int reach_;
  std::vector<T> diagonals_[5];
};

template <class T>
class factored_steps final : public stepper {
 public:
  explicit factored_steps(levels<T>& arrays)
      : arrays_(arrays), residual_(plan_residual(arrays)), fields_(arrays.given.fields.size()) {
    for (int i = 0; i < std::ssize(fields_); ++i) fields_[i].rows = row_solver_for(i);
  }

  [[nodiscard]] method_traits traits() const override {
    return {0.03, 1, 0.01 / std::numeric_limits<T>::epsilon()};
  }

  void compute_next(const progress& state, const step_request& request) override {
    const double omega = request.omega, alpha = (1 + 2 * omega) / (1 + omega);
    const double s = request.step / alpha;
    std::vector<double> parameters{state.time + request.step, omega, -omega / alpha, s};
    parameters.insert(parameters.end(), request.refunds.begin(), request.refunds.end());
    residual_.run(arrays_.inputs({&arrays_.current, &arrays_.previous}),
                  arrays_.outputs(arrays_.next), parameters);
    for (int i = 0; i < std::ssize(fields_); ++i) {
      const auto own = [&](level<T>& of) { return arrays_.cells.own.of(of[i].view()); };
      factor(i, {arrays_.given, i, state.fields[i], s}, own(arrays_.next));
      const std::vector<line_solver<T>>& solvers = fields_[i].solvers;
      int axis = arrays_.given.cells.rank() - 1;
      if (fields_[i].takes_rows) fields_[i].rows->solve(own(arrays_.next));
      for (axis -= fields_[i].takes_rows; axis > 0; --axis)
        solvers[axis].solve(own(arrays_.next), {});
      // The smaller addend goes first. The other way, a change of one bit would never die out.
      solvers[0].solve(own(arrays_.next), {static_cast<T>(-omega), own(arrays_.previous),
                                           static_cast<T>(1 + omega), own(arrays_.current)});
    }
    arrays_.fill_halos(arrays_.next);
  }

  [[nodiscard]] double inertia(int field, double squared_number) const override {
    const axis_factor& factor = fields_[field].factor;
    const int rank = arrays_.given.cells.rank();
    return factor.scale * std::pow(factor.symbol(squared_number / rank), rank) - 1;
  }

 private:
  using row_solver = cahn_hilliard::detail::row_solver<T>;

  struct factored_field {
    axis_factor factor;
    std::vector<line_solver<T>> solvers;
    /// Faster than the last axis's banded solve, where it suits the grid and the step.
    std::unique_ptr<row_solver> rows;
    bool takes_rows = false;
  };

  std::unique_ptr<row_solver> row_solver_for([[maybe_unused]] int field) const {
    if constexpr (gridwright::detail::has_cuda) {
      const settings& given = arrays_.given;
      const int last = given.cells.rank() - 1;
      const bool suits =
          arrays_.cells.where.is_gpu() && last > 0 && given.fields[field].conserved &&
          arrays_.cells.padded == given.cells && arrays_.cells.own.extents == given.cells &&
          !held_value(given, last, false, field) && !held_value(given, last, true, field);
      if (suits)
        return cahn_hilliard::detail::row_solver_on_gpu<T>(arrays_.cells.where, given.cells,
                                                           given.periodic[last]);
    }
    return nullptr;
  }

  static formula_plan<T> plan_residual(levels<T>& arrays) {
    equations grid = arrays.new_equations();
    const expressions now = grid.level(), before = grid.level();
    const expression omega = grid.parameter(), history = grid.parameter(), s = grid.parameter();
    expressions ahead, residuals;
    for (std::size_t i = 0; i < now.size(); ++i)
      ahead.push_back(now[i] + omega * (now[i] - before[i]));
    for (int i = 0; i < std::ssize(now); ++i)
      residuals.push_back((history * (now[i] - before[i]) + grid.parameter()) +
                          s * grid.rate(i, ahead));
    return arrays.plan(residuals, {&arrays.current, &arrays.previous});
  }

  void factor(int field, const axis_factor& wanted, view<const T> like) {
    factored_field& own = fields_[field];
    if (own.factor == wanted) return;
    own.factor = {};
    const settings& given = arrays_.given;
    const double area = std::pow(spacing(given, given.cells.rank() - 1), 2);
    const cahn_hilliard::detail::axis_operator along_rows(wanted.second / (area * area),
                                                          wanted.first / area);
    own.takes_rows = own.rows && cahn_hilliard::detail::line_filter::is_stable(
                                     along_rows, std::numeric_limits<T>::epsilon());
    if (own.takes_rows) own.rows->factor(along_rows);
    for (int axis = 0; axis < given.cells.rank() - own.takes_rows; ++axis) {
      const axis_matrix<T> matrix(given, arrays_.cells.place, field, axis, wanted,
                                  axis == 0 ? wanted.scale : 1);
      if (axis < std::ssize(own.solvers)) {
        own.solvers[axis].refactor(matrix.rows());
      } else {
        own.solvers.push_back(arrays_.cells.factor(matrix.rows(), like,
                                                   {axis, given.periodic[axis], pivoting::never}));
      }
    }
    own.factor = wanted;
  }

  levels<T>& arrays_;
  formula_plan<T> residual_;
  std::vector<factored_field> fields_;
};

}  // namespace

template <class T>
std::unique_ptr<stepper> factored_stepper(levels<T>& arrays) {
  return std::make_unique<factored_steps<T>>(arrays);
}

template std::unique_ptr<stepper> factored_stepper(levels<float>&);
template std::unique_ptr<stepper> factored_stepper(levels<double>&);

}  // namespace gridwright::phase_field::detail
