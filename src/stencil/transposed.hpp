// The transposes of weights and differences, which carry a gradient back through them.
//
// Such an operator is a sum of terms, each a product of one matrix for each axis. Away from the
// walls its transpose is a correlation with the weights reversed. Near them, what a ghost or a
// one-sided formula took from a cell must go back to that cell.
#pragma once

#include <map>

#include "gridwright/difference.hpp"
#include "stencil/correlation.hpp"
#include "stencil/difference.hpp"

namespace gridwright::detail::stencil {

/// The tables are on the host. The boundaries' amounts play no part.
struct separable_operator {
  const char* operation;
  executor where;
  shape extents;
  axis_list grid;
  boundaries sides;
  std::vector<difference_term<double>> terms;
  /// So many of the operator's outputs lie beyond the grid, by the kernels' axes.
  halo beyond = {};
};

/// The terms' weights away from the walls of an even grid, at their offsets times `direction`.
template <class T>
tap_list<T> central_taps(const std::vector<difference_term<double>>& terms, int direction) {
  const auto weight = [](const formula_table<double>& table, int k) {
    return table.weights[table.low + k * table.rows];
  };
  std::map<std::array<int, 3>, double> weights;
  for (const auto& [factor, along] : terms) {
    const auto& [z, y, x] = along;
    for (int i = 0; i < z.count; ++i) {
      for (int j = 0; j < y.count; ++j) {
        for (int k = 0; k < x.count; ++k) {
          weights[{direction * (i - z.below), direction * (j - y.below),
                   direction * (k - x.below)}] +=
              factor * weight(z, i) * weight(y, j) * weight(x, k);
        }
      }
    }
  }
  tap_list<T> taps;
  for (const auto& [at, sum] : weights) {
    if (sum != 0) taps.push_back({{at[0], at[1], at[2]}, static_cast<T>(sum)});
  }
  return taps;
}

/// The matrix that reads one value, at an offset.
formula_table<double> shift_table(index_t size, int offset);

/// Takes real arrays, which may have more axes after the operator's.
using transposed_runner = std::function<void(const number_view& input, const number_view& output)>;

/// Computes the transpose only at the cells where it is not that correlation, with 0 beyond the
/// walls that do not wrap. If each such cell reads no other, the arrays may be the same.
transposed_runner transposed_edges(const separable_operator& forward);

template <class T>
transposed_runner transposed(const separable_operator& forward, const number_view& like);

template <class T>
transposed_runner transposed(const correlation<T>& forward, const field_view& like);
transposed_runner transposed(const difference& forward, const field_view& like);

}  // namespace gridwright::detail::stencil
