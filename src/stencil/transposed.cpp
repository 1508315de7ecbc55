#include "stencil/transposed.hpp"

namespace gridwright::detail::stencil {

formula_table<double> shift_table(index_t size, int offset) {
  static constexpr double one = 1;
  return {&one, 1, size, 0, 0, -offset, 1, 0, false};
}

template <class T>
transposed_runner transposed(const separable_operator& forward, const number_view& like) {
  boundaries sides;
  for (int axis = 0; axis < forward.grid.size(); ++axis) {
    const auto low = forward.sides.low(axis).mode, high = forward.sides.high(axis).mode;
    if (low == boundary::kind::interior || high == boundary::kind::interior)
      fail(forward.operation, "boundary is interior, which has no transpose");
    sides = sides.with(axis, low == boundary::kind::wrap ? boundary::wrap() : boundary::constant());
  }
  if (forward.extents.size() == 0) return [](const number_view&, const number_view&) {};
  transposed_runner edges = transposed_edges(forward);
  const auto is_uneven = [](const difference_term<double>& term) {
    return std::ranges::any_of(term.along, &formula_table<double>::uneven);
  };
  if (std::ranges::any_of(forward.terms, is_uneven)) return edges;

  const tap_list<T> taps = central_taps<T>(forward.terms, -1);
  halo reach{};
  for (const tap<T>& each : taps) {
    for (int k = 0; k < 3; ++k) {
      reach.below[k] = std::max(reach.below[k], -each.offset[k]);
      reach.above[k] = std::max(reach.above[k], each.offset[k]);
    }
  }
  const auto problem = [operation = forward.operation, where = forward.where, grid = forward.grid,
                        reach, sides](const number_view& input, array_span output) {
    const stencil_input only{input};
    return prepare_stencil<T>(
        {operation, where, grid.size(), reach, {&only, 1}, output, sides, 1.0, grid});
  };
  return [problem, middle = taps_runner(problem(like, {}), taps), edges = std::move(edges)](
             const number_view& input, const number_view& output) {
    middle(problem(input, {&output, 1}));
    edges(input, output);
  };
}

template <class T>
transposed_runner transposed(const correlation<T>& forward, const field_view& like) {
  const stencil_input input{like.parts};
  const stencil_call<T> call = forward.call(input, {}, forward.sides());
  const stencil_problem<T> problem = describe_stencil(call);
  separable_operator own{call.operation, call.where, like.extents, call.axes, call.boundary, {}};
  for (const tap<T>& each : forward.taps()) {
    difference_term<double>& term = own.terms.emplace_back();
    term.factor = each.weight;
    for (int k = 0; k < 3; ++k)
      term.along[k] = shift_table(problem.inputs[0].rule[k].size, each.offset[k]);
  }
  return transposed<T>(own, like.parts);
}

template transposed_runner transposed<float>(const separable_operator&, const number_view&);
template transposed_runner transposed<double>(const separable_operator&, const number_view&);
template transposed_runner transposed(const correlation<float>&, const field_view&);
template transposed_runner transposed(const correlation<double>&, const field_view&);

}  // namespace gridwright::detail::stencil
