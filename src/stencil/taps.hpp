// Weights as a list of taps, and the kernels that apply such a list. A tap is one non-zero
// weight with its offset.
#pragma once

#include <span>
#include <vector>

#include "gridwright/detail/time_loop.hpp"

namespace gridwright::detail::stencil {

template <class T>
struct tap {
  int offset[3];  ///< in the kernels' axes
  T weight;
};

/// Taps are in C order, which is the order of their addition on every path.
template <class T>
using tap_list = std::vector<tap<T>>;

/// Each of these analyses the taps, and gives a function that applies them to a problem's input.
template <class T>
stencil_runner<T> taps_on_cpu(const tap_list<T>& taps);

/// A kernel with the footprint fixed at compile time; empty unless the taps make a common shape.
template <class T>
stencil_runner<T> shaped_taps_on_gpu(const tap_list<T>& taps, int rank);

/// Whether a problem has the types, the layout and the size that such a kernel is made for.
template <class T>
bool suits_shaped_taps(const stencil_problem<T>& problem);

/// The tiled kernel for any taps, types and layout.
template <class T>
stencil_runner<T> any_taps_on_gpu(const executor& where, const tap_list<T>& taps);

/// Several steps of some taps in one pass. Both take a problem with the caller's order of axes.
template <class T>
struct fused_taps {
  std::function<pass_choice(const stencil_problem<T>&)> choose;
  std::function<void(const stencil_problem<T>&, const pass_steps&)> run;
};

template <class T>
fused_taps<T> fused_taps_on_cpu(const tap_list<T>& taps);

/// Empty unless the taps lie within a common shape.
template <class T>
fused_taps<T> fused_taps_on_gpu(const tap_list<T>& taps, int rank);

/// The best of the single steps for a problem.
template <class T>
stencil_runner<T> taps_runner(const stencil_problem<T>& problem, const tap_list<T>& taps);

}  // namespace gridwright::detail::stencil
