// The precompiled part of a stencil call: its checks, and streaming.
#pragma once

#include <optional>
#include <span>

#include "gridwright/detail/stencil_problem.hpp"
#include "gridwright/view.hpp"

namespace gridwright::detail::stencil {

struct stencil_input {
  number_view array;
  bool pointwise = false;
  std::optional<boundaries> own_boundary = {};
};

/// T is the type of the arithmetic.
template <class T>
struct stencil_call {
  const char* operation;
  executor where;
  int rank;
  halo reach;
  std::span<const stencil_input> inputs;
  std::span<const number_view> outputs;
  boundaries boundary;
  const per_axis<double>& spacing;
  axis_list axes = {};
  std::size_t memory_cap = 0;
  bool allows_one_sided = false;
};

/// The problem of a call whose arrays are already checked.
template <class T>
stencil_problem<T> lay_out_stencil(const stencil_call<T>& call, const axis_list& grid);

/// Checks a call on arrays that live where it runs.
template <class T>
stencil_problem<T> prepare_stencil(const stencil_call<T>& call);

/// Checks a call on host arrays, and runs it slab by slab on the executor's stream.
template <class T>
void stream_stencil(const stencil_call<T>& call, const stencil_runner<T>& run);

}  // namespace gridwright::detail::stencil
