// What the kernels for weights and differences are given: one input and one output, each of any
// stored type, with the axes of the grid and of the batch in the input's memory order.
#pragma once

#include "gridwright/detail/stencil_problem.hpp"
#include "stencil/stored.hpp"

namespace gridwright::detail::stencil {

struct linear_axis {
  [[nodiscard]] GRIDWRIGHT_INLINE index_t extent() const { return end - begin; }
  [[nodiscard]] GRIDWRIGHT_INLINE bool is_batch() const { return grid < 0; }

  friend bool operator==(const linear_axis&, const linear_axis&) = default;

  /// The outputs to compute. A batch axis begins at 0.
  index_t begin;
  index_t end;
  index_t input_stride;
  index_t output_stride;
  /// Its place in the reach, the rules, a tap's offsets and a term's formulas. An axis that the
  /// stencil does not reach along counts as a batch axis, and has none.
  int grid = -1;
};

/// One output: its place on the grid, and the offsets of its grid of the batch.
struct linear_cell {
  index_t at[3];
  index_t input_grid;
  index_t output;
};

template <class Real>
struct linear_problem {
  [[nodiscard]] GRIDWRIGHT_INLINE index_t size() const {
    index_t product = 1;
    for (int i = 0; i < axis_count; ++i) product *= axes[i].extent();
    return product;
  }

  /// The outputs are numbered in memory order.
  template <class Index>
  [[nodiscard]] GRIDWRIGHT_INLINE linear_cell cell(Index number) const {
    linear_cell found{};
    for (int i = axis_count - 1; i >= 0; --i) {
      const linear_axis& axis = axes[i];
      const Index rest = number / static_cast<Index>(axis.extent());
      const index_t at = axis.begin + (number - rest * static_cast<Index>(axis.extent()));
      number = rest;
      found.output += at * axis.output_stride;
      if (axis.is_batch()) found.input_grid += at * axis.input_stride;
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < 3; ++k) found.at[k] = axis.grid == k ? at : found.at[k];
    }
    return found;
  }

  /// The input at any place on a cell's grid, ghosts included. This is slow.
  [[nodiscard]] GRIDWRIGHT_INLINE Real sample(const linear_cell& of, index_t plane, index_t row,
                                              index_t column) const {
    const ghost<Real> z = rule[0].resolve(plane);
    const ghost<Real> y = rule[1].resolve(row);
    const ghost<Real> x = rule[2].resolve(column);
    index_t offset = of.input_grid;
    for (int i = 0; i < axis_count; ++i) {
      const int k = axes[i].grid;
      offset += axes[i].input_stride * (k == 0   ? z.source
                                        : k == 1 ? y.source
                                        : k == 2 ? x.source
                                                 : 0);
    }
    return x.after(y)(z(load_stored<Real>(input, input_type, offset)));
  }

  executor where;
  const void* input;
  void* output;
  number_type input_type;
  number_type output_type;
  halo reach;
  axis_rule<Real> rule[3];
  bool only_copies;  ///< no side gives a ghost a scale or an offset
  /// Slowest first, and at least one. Neighbouring batch axes are merged where they can be.
  int axis_count;
  linear_axis axes[max_axes];
};

/// The region must not be empty.
template <class Real>
linear_problem<Real> in_memory_order(const stencil_problem<Real>& problem);

}  // namespace gridwright::detail::stencil
