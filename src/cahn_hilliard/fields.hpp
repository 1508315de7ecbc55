// The three time levels of a run, and the work on them. One process holds them whole, or several a
// block each.
#pragma once

#include <functional>
#include <vector>

#include "cahn_hilliard/operators.hpp"
#include "gridwright/banded.hpp"

namespace gridwright::cahn_hilliard::detail {

/// s and S in each axis's L = I + s (theta kappa d^4 - S d^2).
struct implicit_weights {
  double s;
  double stabiliser;
};

/// What will probably follow a step: so many more of its length, without a source. Fields may work
/// those out ahead.
struct outlook {
  int like_steps = 0;
  /// What each is measured against, if each is.
  std::optional<baseline> measured = {};
};

template <class T>
class fields {
 public:
  virtual ~fields() = default;

  /// Runs a public call whose argument every process must give alike.
  virtual void together(double /*argument*/, const std::function<void()>& call) { call(); }

  /// Factors each axis's L. It throws `singular_error` if rounding has spoilt one.
  virtual void factor(const implicit_weights& weights) = 0;

  /// Works out the next level.
  virtual void compute_next(const step_weights& weights, const outlook& then) = 0;

  virtual measures measure_next(const baseline& from) = 0;
  virtual measures measure_current(double centre) = 0;

  /// Makes the next level the current one.
  virtual void accept() = 0;

  [[nodiscard]] virtual view<const T> current() const = 0;
  [[nodiscard]] virtual view<const T> previous() const = 0;
};

/// In 3D the factors' cross terms need theta above 1.12, or fine grids blow up at small steps.
constexpr double theta_for(int rank) { return rank == 3 ? 1.25 : 1; }

/// One axis's L = I + fourth d^4 - second d^2, where d^2 is the second difference.
struct axis_operator {
  axis_operator(double its_fourth, double its_second) : fourth(its_fourth), second(its_second) {}
  axis_operator(const settings& given, int axis, const implicit_weights& weights) {
    const double area = spacing(given, axis) * spacing(given, axis);
    fourth = weights.s * theta_for(given.cells.rank()) * given.kappa / (area * area);
    second = weights.s * weights.stabiliser / area;
  }

  double fourth;
  double second;
};

/// The diagonals of one axis's L.
template <class T>
class implicit_matrix {
 public:
  implicit_matrix(const settings& given, int axis, const implicit_weights& weights) {
    const auto [fourth, second] = axis_operator(given, axis, weights);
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

  [[nodiscard]] bands<T> rows(index_t first, index_t count) const {
    const auto part = [&](int d) { return view<const T>(diagonals_[d].data() + first, count); };
    return {part(0), part(1), part(2), part(3), part(4)};
  }

 private:
  std::vector<T> diagonals_[5];
};

/// Factors an axis's L, for the first time if the list does not reach it yet.
template <class T>
void factor_axis(std::vector<banded_factor<T>>& factors, const executor& where,
                 const settings& given, int axis, const implicit_weights& weights,
                 view<const T> like) {
  const implicit_matrix<T> matrix(given, axis, weights);
  const bands<T> rows = matrix.rows(0, given.cells[axis]);
  if (axis < std::ssize(factors)) {
    factors[axis].refactor(rows);
  } else {
    factors.emplace_back(where, rows, like,
                         banded_options{.axis = axis, .periodic = given.periodic});
  }
}

/// Turns the residual in `next` into the next level. The last solve adds the extrapolation.
template <class T, class Factors>
void solve_axes(Factors& factors, double omega, view<T> next, view<const T> current,
                view<const T> previous) {
  for (std::size_t axis = factors.size() - 1; axis > 0; --axis) factors[axis].solve(next, next, {});
  // The smaller addend goes first. The other way, a change of one bit would never die out.
  factors[0].solve(next, next,
                   {static_cast<T>(-omega), previous, static_cast<T>(1 + omega), current});
}

}  // namespace gridwright::cahn_hilliard::detail
