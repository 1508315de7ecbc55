// Differences whose weights change from place to place: at one-sided edges, and on uneven grids.
#pragma once

#include "stencil/linear.hpp"
#include "stencil/taps.hpp"

namespace gridwright::detail::stencil {

/// The values that one position's formula reads along an axis.
template <class T>
struct formula {
  index_t first;
  int count;
  const T* weights;
};

/// The formulas of one derivative along one axis. The first `low` and the last `high` positions
/// read the `edge_count` values nearest their end; the rest read `count` from `below` before them.
template <class T>
struct formula_table {
  [[nodiscard]] GRIDWRIGHT_INLINE formula<T> at(index_t i) const {
    if (i < low) return {0, edge_count, weights + i};
    if (i >= size - high) return {size - edge_count, edge_count, weights + (rows - (size - i))};
    return {i - below, count, weights + (uneven ? i : low)};
  }

  const T* weights;  ///< weight k of row r is at k * rows + r
  index_t rows;      ///< one per position if uneven; otherwise the middle shares one
  index_t size;
  int low;
  int high;
  int below;
  int count;
  int edge_count;
  bool uneven;
};

/// A multiple of a product of derivatives, one per kernel axis. Order 0 is the identity.
template <class T>
struct difference_term {
  T factor;
  formula_table<T> along[3];
};

/// A difference operator, with its tables in the memory of the device that runs it.
template <class Real>
struct difference_terms {
  /// One output, term by term. This is slow.
  [[nodiscard]] GRIDWRIGHT_INLINE Real at(const linear_problem<Real>& problem,
                                          const linear_cell& cell) const {
    index_t stride[3] = {};
    for (int i = 0; i < problem.axis_count; ++i) {
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < 3; ++k)
        stride[k] = problem.axes[i].grid == k ? problem.axes[i].input_stride : stride[k];
    }
    Real sum = 0;
    for (int t = 0; t < count; ++t) {
      const auto& along = terms[t].along;
      const formula<Real> z = along[0].at(cell.at[0]);
      const formula<Real> y = along[1].at(cell.at[1]);
      const formula<Real> x = along[2].at(cell.at[2]);
      const bool inside = is_inside(z, problem.rule[0]) && is_inside(y, problem.rule[1]) &&
                          is_inside(x, problem.rule[2]);
      for (int i = 0; i < z.count; ++i) {
        for (int j = 0; j < y.count; ++j) {
          const Real outer =
              terms[t].factor * z.weights[i * along[0].rows] * y.weights[j * along[1].rows];
          for (int k = 0; k < x.count; ++k) {
            const index_t offset = cell.input_grid + (z.first + i) * stride[0] +
                                   (y.first + j) * stride[1] + (x.first + k) * stride[2];
            const Real value = inside ? load_stored<Real>(problem.input, problem.input_type, offset)
                                      : problem.sample(cell, z.first + i, y.first + j, x.first + k);
            sum = std::fma(outer * x.weights[k * along[2].rows], value, sum);
          }
        }
      }
    }
    return sum;
  }

  GRIDWRIGHT_INLINE static bool is_inside(const formula<Real>& reads, const axis_rule<Real>& rule) {
    return reads.first >= 0 && reads.first + reads.count <= rule.size;
  }

  int count;
  difference_term<Real> terms[6];
};

/// An operator in both of its forms. The cells of `middle` have central formulas on an even grid,
/// so there it is a correlation; `edges` hold the rest of the region. On an uneven grid the middle
/// is empty. On one device, a cell's bits may depend on which of the two it lies in, but on nothing
/// else about the region, since ranks that share a grid must get the bits of the whole.
template <class Real>
struct difference_operator {
  difference_terms<Real> tables;
  tap_list<Real> central;
  box middle;
  std::vector<box> edges;
  bool is_axis_sum;  ///< each term is a derivative along one axis, with a factor of 1
};

/// Each gives a function that applies the operator to a problem whose region is the middle and the
/// edges together. That is not empty.
template <class Real>
stencil_runner<Real> difference_on_cpu(const difference_operator<Real>& formulas);
template <class Real>
stencil_runner<Real> difference_on_gpu(const stencil_problem<Real>& like,
                                       const difference_operator<Real>& formulas);

/// The longest formula that a GPU thread holds in registers: a second derivative of accuracy 4.
inline constexpr int most_held_taps = 6;

/// The same for a sum of derivatives along the axes, and for any region. It is fastest if its taps
/// can be held, its arrays are of Real, and its ghosts are copies. If it `overlaps`, it may run
/// beside the launch before it, which must be of another region of the same call.
template <class Real>
stencil_runner<Real> axis_sum_on_gpu(const difference_operator<Real>& formulas, bool overlaps);

}  // namespace gridwright::detail::stencil
