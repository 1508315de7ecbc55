#include "stencil/prepare.hpp"

#include <algorithm>
#include <cmath>

#include "stencil/scales.hpp"

namespace gridwright {

boundaries boundaries::with(int axis, boundary low, boundary high) const {
  if (axis < 0 || axis >= max_rank) {
    detail::fail("boundaries", "axis is ", axis, ", expected 0 to ", max_rank - 1);
  }
  boundaries changed = *this;
  changed.sides_[axis] = {low, high};
  changed.least_rank_ = std::max(least_rank_, axis + 1);
  return changed;
}

namespace detail::stencil {
namespace {

using kind = boundary::kind;

template <class T>
strided<T> in_kernel_axes(const view<T>& array) {
  strided<T> result{array.data(), {}};
  for (int axis = 0; axis < array.rank(); ++axis) {
    result.stride[kernel_axis(axis, array.rank())] = array.stride(axis);
  }
  return result;
}

template <class T>
field<T> make_field(const stencil_call<T>& call, const stencil_input<T>& input) {
  const boundaries& sides = input.own_boundary ? *input.own_boundary : call.boundary;
  field<T> result{in_kernel_axes(input.array), {}, input.pointwise, true};
  for (axis_rule<T>& rule : result.rule) rule.size = 1;
  for (int axis = 0; axis < call.rank; ++axis) {
    const boundary low = sides.low(axis);
    const boundary high = sides.high(axis);
    if (input.own_boundary &&
        ((low.mode == kind::interior && call.boundary.low(axis).mode != kind::interior) ||
         (high.mode == kind::interior && call.boundary.high(axis).mode != kind::interior))) {
      fail(call.operation, "an input's own boundary is interior on axis ", axis,
           ", expected that only where the call's is");
    }
    const auto rule = rule_of<T>(sides, axis, input.array.extent(axis), call.spacing[axis]);
    for (const auto& [side, held] : {std::pair(low, rule.low_amount), {high, rule.high_amount}}) {
      if (!has_amount(side)) continue;
      result.only_copies = false;
      if (std::isfinite(side.amount) && std::isinf(side.mode == kind::value ? 2 * held : held)) {
        fail(call.operation, "a boundary of ", side.amount, " gives values too large for ",
             float_name<T>, "; use other units");
      }
    }
    result.rule[kernel_axis(axis, call.rank)] = rule;
  }
  return result;
}

template <class T>
box region_of(const stencil_call<T>& call, const shape& extents) {
  box region{{0, 0, 0}, {1, 1, 1}};
  for (int axis = 0; axis < call.rank; ++axis) {
    const int k = kernel_axis(axis, call.rank);
    const bool trim_low = call.boundary.low(axis).mode == kind::interior;
    const bool trim_high = call.boundary.high(axis).mode == kind::interior;
    const auto check_halo = [&](const boundary& side, int reach) {
      if (side.mode != kind::interior || side.amount == 0 || reach < side.amount) return;
      fail(call.operation, "the stencil reaches ", reach, " cells along axis ", axis,
           ", expected at most the halo's width of ", side.amount - 1);
    };
    check_halo(call.boundary.low(axis), call.reach.below[k]);
    check_halo(call.boundary.high(axis), call.reach.above[k]);
    region.begin[k] = trim_low ? call.reach.below[k] : 0;
    region.end[k] =
        std::max(region.begin[k], extents[axis] - (trim_high ? call.reach.above[k] : 0));
  }
  return region;
}

}  // namespace

void check_spacing(const char* operation, const per_axis<double>& spacing, int rank) {
  check_axis_count(operation, "spacing", spacing, rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (!(spacing[axis] > 0) || std::isinf(spacing[axis])) {
      fail(operation, "spacing is ", spacing[axis], ", expected a positive, finite number");
    }
  }
}

void check_boundaries(const char* operation, const boundaries& sides, int rank,
                      bool allows_one_sided) {
  if (const int named = access::internals(sides); named > rank) {
    fail(operation, "boundary names axis ", named - 1, ", expected 0 to ", rank - 1);
  }
  for (int axis = 0; axis < rank; ++axis) {
    const kind low = sides.low(axis).mode;
    const kind high = sides.high(axis).mode;
    if ((low == kind::wrap) != (high == kind::wrap)) {
      fail(operation, "boundary wraps one side of axis ", axis, ", expected both or neither");
    }
    if (!allows_one_sided && (low == kind::one_sided || high == kind::one_sided)) {
      fail(operation, "boundary is one_sided on axis ", axis,
           ", expected another: only derivatives take it");
    }
  }
}

template <class T>
stencil_problem<T> describe_stencil(const stencil_call<T>& call) {
  const char* operation = call.operation;
  const shape& extents = call.inputs[0].array.shape();
  if (extents.rank() != call.rank) {
    fail(operation, "input has shape ", extents, ", expected the stencil's ", call.rank, " axes");
  }
  check_spacing(operation, call.spacing, call.rank);
  check_boundaries(operation, call.boundary, call.rank, call.allows_one_sided);

  stencil_problem<T> problem{call.where,
                             call.rank,
                             call.reach,
                             region_of(call, extents),
                             static_cast<int>(call.inputs.size()),
                             static_cast<int>(call.outputs.size()),
                             {},
                             {}};
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    check_shape(operation, input_argument(call, i), extents);
    if (const auto& own = call.inputs[i].own_boundary) {
      check_boundaries(operation, *own, call.rank, false);
    }
    problem.inputs[i] = make_field(call, call.inputs[i]);
  }
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    const argument output = output_argument(call, i);
    check_shape(operation, output, extents);
    check_writable(operation, output);
    for (std::size_t j = 0; j < i; ++j) check_apart(operation, output, output_argument(call, j));
    for (std::size_t j = 0; j < call.inputs.size(); ++j) {
      (call.inputs[j].pointwise ? check_apart_or_same : check_apart)(operation, output,
                                                                     input_argument(call, j));
    }
    problem.outputs[i] = in_kernel_axes(call.outputs[i]);
  }
  return problem;
}

template <class T>
stencil_problem<T> prepare_stencil(const stencil_call<T>& call) {
  if (call.memory_cap > 0) {
    fail(call.operation, "memory_cap is ", call.memory_cap,
         ", expected 0 in a call that is not streamed");
  }
  stencil_problem<T> problem = describe_stencil(call);
  placement arrays(call.operation, call.where);
  for (std::size_t i = 0; i < call.inputs.size(); ++i) arrays.add(input_argument(call, i));
  for (std::size_t i = 0; i < call.outputs.size(); ++i) arrays.add(output_argument(call, i));
  problem.where = arrays.settle();
  return problem;
}

template stencil_problem<float> describe_stencil(const stencil_call<float>&);
template stencil_problem<double> describe_stencil(const stencil_call<double>&);
template stencil_problem<float> prepare_stencil(const stencil_call<float>&);
template stencil_problem<double> prepare_stencil(const stencil_call<double>&);

}  // namespace detail::stencil
}  // namespace gridwright
