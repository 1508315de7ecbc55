// The benchmarks' own kernels. nvcc compiles them if it is there.
#pragma once

#include <vector>

#include "gridwright/boundary.hpp"
#include "harness.hpp"

namespace gridwright::bench {

struct stencil_shape {
  bool operator==(const stencil_shape&) const = default;

  int rank;
  int radius;
  bool star;
  bool cubic = false;  ///< the weights apply to c^3 - c
};

/// 3 by 3 weights, in C order, on c^3 - c.
template <class T>
void cubic_stencil(const executor& where, view<const T> input, const std::vector<T>& weights,
                   view<T> output, const boundaries& sides);

/// The peer that users write for themselves, on a periodic grid. `weights` is the whole box.
void plain_stencil(const executor& where, view<const double> input, view<const double> weights,
                   view<double> output, const stencil_shape& form);

}  // namespace gridwright::bench
