// The benchmarks' own kernels. nvcc compiles them if it is there.
#pragma once

#include <vector>

#include "gridwright/boundary.hpp"
#include "harness.hpp"

namespace gridwright::bench {

/// 3 by 3 weights, in C order, on c^3 - c.
template <class T>
void cubic_stencil(const executor& where, view<const T> input, const std::vector<T>& weights,
                   view<T> output, const boundaries& sides);

/// The peer that users write for themselves: one thread or loop trip per output, with the offsets
/// wrapped. Weights have an odd side, and zeros are skipped. `cubic` applies them to c^3 - c.
void plain_stencil(const executor& where, view<const double> input, view<const double> weights,
                   view<double> output, bool cubic);

}  // namespace gridwright::bench
