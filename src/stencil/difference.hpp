// Differences whose weights change from place to place: at one-sided edges, and on uneven grids.
#pragma once

#include "gridwright/detail/stencil_problem.hpp"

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

/// The arrays hold T, and the weights and the sums are `Real`.
template <class T, class Real>
struct varying_difference {
  [[nodiscard]] GRIDWRIGHT_INLINE T at(index_t plane, index_t row, index_t column) const {
    Real sum = 0;
    for (int t = 0; t < term_count; ++t) {
      const auto& along = terms[t].along;
      const formula<Real> z = along[0].at(plane);
      const formula<Real> y = along[1].at(row);
      const formula<Real> x = along[2].at(column);
      const bool inside = is_inside(z, 0) && is_inside(y, 1) && is_inside(x, 2);
      for (int i = 0; i < z.count; ++i) {
        for (int j = 0; j < y.count; ++j) {
          const Real outer =
              terms[t].factor * z.weights[i * along[0].rows] * y.weights[j * along[1].rows];
          for (int k = 0; k < x.count; ++k) {
            const Real value = inside ? *input.at(z.first + i, y.first + j, x.first + k)
                                      : input.sample(z.first + i, y.first + j, x.first + k);
            sum = std::fma(outer * x.weights[k * along[2].rows], value, sum);
          }
        }
      }
    }
    return static_cast<T>(sum);
  }

  [[nodiscard]] GRIDWRIGHT_INLINE bool is_inside(const formula<Real>& reads, int axis) const {
    return reads.first >= 0 && reads.first + reads.count <= input.rule[axis].size;
  }

  field<T, Real> input;
  strided<T> output;
  int term_count;
  difference_term<Real> terms[6];
};

template <class T, class Real>
void run_difference_on_cpu(const executor& where, const varying_difference<T, Real>& params,
                           const box& region);
template <class T, class Real>
void run_difference_on_gpu(const executor& where, const varying_difference<T, Real>& params,
                           const box& region);

}  // namespace gridwright::detail::stencil
