// One process's part of the grid. As it stands, the class is the whole grid. The MPI library
// derives one that is split.
#pragma once

#include <functional>

#include "gridwright/banded.hpp"
#include "gridwright/boundary.hpp"
#include "phase_field/equations.hpp"

namespace gridwright::phase_field::detail {

/// A box within a process's arrays.
struct array_box {
  template <class T>
  [[nodiscard]] view<T> of(view<T> array) const {
    for (int axis = 0; axis < extents.rank(); ++axis)
      array = array.slice(axis, begin[axis], begin[axis] + extents[axis]);
    return array;
  }

  cell_place begin;
  shape extents;
};

/// Solves along one axis of the whole grid.
template <class T>
struct line_solver {
  std::function<void(const bands<T>&)> refactor;
  std::function<void(view<T> in_place, const addends<T>&)> solve;
};

template <class T, class Factor>
line_solver<T> as_line_solver(std::shared_ptr<Factor> factor) {
  return {[factor](const bands<T>& matrix) { factor->refactor(matrix); },
          [factor](view<T> x, const addends<T>& plus) { factor->solve(x, x, plus); }};
}

/// The numbers that each process gives to the others at once.
using shared_numbers = std::array<double, 6 * most_fields>;

template <class T>
class domain {
 public:
  domain(const executor& its_executor, const settings& given)
      : where(its_executor),
        padded(given.cells),
        seen{{}, given.cells},
        own(seen),
        place{.own_extents = given.cells},
        wraps{given.periodic[0], given.periodic[1], given.periodic[2]} {}
  virtual ~domain() = default;

  /// Runs a public call whose argument every process must give alike.
  virtual void together(double /*argument*/, const std::function<void()>& call) { call(); }

  /// The arrays are padded.
  virtual void fill_halos(std::span<const gridwright::detail::raw_view> /*arrays*/) {}

  /// Every process's numbers, in the same order for all.
  virtual std::vector<shared_numbers> gather(const shared_numbers& numbers) { return {numbers}; }

  /// The matrix has the rows of this process's own cells.
  virtual line_solver<T> factor(const bands<T>& matrix, view<const T> like,
                                const banded_options& options) {
    return as_line_solver<T>(std::make_shared<banded_factor<T>>(where, matrix, like, options));
  }

  /// How formulas extend the cells that are seen. Beyond a halo that does not matter.
  [[nodiscard]] boundaries sides() const {
    boundaries all;
    for (int axis = 0; axis < padded.rank(); ++axis)
      all = all.with(axis, wraps[axis] ? boundary::wrap() : boundary::reflect());
    return all;
  }

  executor where;
  shape padded;
  array_box seen;  ///< its own cells and their halos
  array_box own;
  window place;  ///< of the cells that are seen
  /// The periodic axes that are not split.
  std::array<bool, max_rank> wraps;
};

}  // namespace gridwright::phase_field::detail
