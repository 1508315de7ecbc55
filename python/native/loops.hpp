// What the time loops of weights and of traced stencils share.
#pragma once

#include <chrono>

#include "gridwright/iterate_options.hpp"
#include "options.hpp"
#include "plan.hpp"

namespace gridwright::python {

/// A cap for streaming, if any, and whether to flush subnormal numbers.
using loop_settings = std::tuple<std::optional<std::size_t>, bool>;

/// With a cap, the arrays are on the host, and the loop takes a GPU if there is one.
inline executor executor_of_loop(const executor& where, const loop_settings& settings) {
  return std::get<0>(settings) ? executor() : where;
}

/// The loop lets Python handle its signals, such as Ctrl-C, about twenty times a second.
inline iterate_options as_loop_options(const sides& edges, const numbers& spacing,
                                       const std::vector<int>& axes,
                                       const loop_settings& settings) {
  using clock = std::chrono::steady_clock;
  return {.boundary = as_boundaries(edges),
          .spacing = as_per_axis(spacing),
          .memory_cap = std::get<0>(settings),
          .axes = axis_list(axes),
          .flushes_subnormals = std::get<1>(settings),
          .progress = [due = clock::time_point()](index_t) mutable {
            if (clock::now() < due) return;
            const nb::gil_scoped_acquire acquired;
            if (PyErr_CheckSignals() != 0) throw nb::python_error();
            due = clock::now() + std::chrono::milliseconds(50);
          }};
}

}  // namespace gridwright::python
