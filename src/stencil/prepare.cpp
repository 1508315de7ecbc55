#include "stencil/prepare.hpp"

#include <algorithm>
#include <cmath>

#include "core/axes.hpp"
#include "stencil/scales.hpp"

namespace gridwright {

boundaries boundaries::with(int axis, boundary low, boundary high) const {
  if (axis < 0 || axis >= max_rank) {
    detail::fail("boundaries", "axis is ", axis, ", expected 0 to ", max_rank - 1);
  }
  boundaries changed = *this;
  changed.sides_[axis] = {low, high};
  changed.named_.least_rank = std::max(named_.least_rank, axis + 1);
  return changed;
}

boundaries boundaries::with_periodic(const per_axis<bool>& flags) const {
  boundaries changed = *this;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (flags[axis]) changed.sides_[axis].fill(boundary::wrap());
  }
  changed.named_.flags = std::max(named_.flags, flags.count());
  return changed;
}

namespace detail::stencil {
namespace {

using kind = boundary::kind;

template <class T>
strided<T> in_kernel_axes(const raw_view& array, const axis_list& grid) {
  strided<T> result{static_cast<T*>(array.data), {}, {}};
  for (int axis = 0; axis < grid.size(); ++axis) {
    result.stride[kernel_axis(axis, grid.size())] = array.steps[grid[axis]];
  }
  return result;
}

/// Gives the problem the arrays' other axes.
template <class T>
void add_batch(const stencil_call<T>& call, const axis_list& grid, stencil_problem<T>& problem) {
  std::vector<int> others;
  for (int axis = 0; axis < call.inputs[0].array.extents.rank(); ++axis) {
    if (std::ranges::count(grid, axis) == 0) others.push_back(axis);
  }
  std::vector<raw_view> arrays;
  for (const stencil_input& input : call.inputs)
    arrays.push_back(with_axes(input.array, axis_list(others)));
  for (const raw_view& output : call.outputs)
    arrays.push_back(with_axes(output, axis_list(others)));
  merge_axes_in_memory_order(arrays);
  const shape& extents = arrays[0].extents;
  if (extents.size() == 0) problem.region = {};
  std::vector<batch_axis>& axes = problem.further;
  for (int axis = 0; axis < extents.rank() && extents.size() > 1; ++axis) {
    batch_axis& each = axes.emplace_back(batch_axis{extents[axis], {}, {}});
    for (int i = 0; i < problem.input_count; ++i) each.input_stride[i] = arrays[i].steps[axis];
    for (int i = 0; i < problem.output_count; ++i) {
      each.output_stride[i] = arrays[problem.input_count + i].steps[axis];
    }
  }
  const auto give_to_kernels = [&](int slot, auto axis) {
    if (axis->extent >= index_t{1} << 31) return;
    problem.grids[slot] = axis->extent;
    for (int i = 0; i < problem.input_count; ++i) {
      problem.inputs[i].batch_stride[slot] = axis->input_stride[i];
    }
    for (int i = 0; i < problem.output_count; ++i) {
      problem.outputs[i].batch_stride[slot] = axis->output_stride[i];
    }
    axes.erase(axis);
  };
  const index_t column_stride = problem.inputs[0].stride[contiguous_axis(problem)];
  if (axes.size() > 1 ||
      (axes.size() == 1 && std::abs(axes[0].input_stride[0]) < std::abs(column_stride))) {
    give_to_kernels(1, axes.end() - 1);
  }
  if (!axes.empty()) give_to_kernels(0, std::ranges::max_element(axes, {}, &batch_axis::extent));
}

template <class T>
field<T> make_field(const stencil_call<T>& call, const axis_list& grid,
                    const stencil_input& input) {
  const boundaries& sides = input.own_boundary ? *input.own_boundary : call.boundary;
  field<T> result{in_kernel_axes<const T>(input.array, grid),
                  {},
                  input.pointwise ? halo{} : call.reach,
                  input.pointwise,
                  true,
                  2};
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
    const auto rule = rule_of<T>(sides, axis, input.array.extents[grid[axis]], call.spacing[axis]);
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
box region_of(const stencil_call<T>& call, const axis_list& grid) {
  const shape& extents = call.inputs[0].array.extents;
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
        std::max(region.begin[k], extents[grid[axis]] - (trim_high ? call.reach.above[k] : 0));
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
  const auto [least_rank, flags] = access::internals(sides);
  if (least_rank > rank) {
    fail(operation, "boundary names axis ", least_rank - 1, ", expected 0 to ", rank - 1);
  }
  if (flags != 1 && flags != rank) {
    fail(operation, "periodic has ", flags, " values, expected one or one for each of ", rank,
         " axes");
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

axis_list grid_axes(const char* operation, const shape& extents, const axis_list& named) {
  if (named.size() > max_rank) {
    fail(operation, "axes names ", named.size(), " axes, expected at most ", max_rank);
  }
  if (!named.empty()) return checked_axes(operation, named, extents.rank());
  if (extents.rank() > max_rank) {
    fail(operation, "input has shape ", extents, ", expected at most ", max_rank,
         " axes, or the option axes to name the grid's");
  }
  constexpr int all[] = {0, 1, 2};
  return axis_list(std::span(all).first(extents.rank()));
}

template <class T>
stencil_problem<T> lay_out_stencil(const stencil_call<T>& call, const axis_list& grid) {
  stencil_problem<T> problem{
      call.where,
      call.rank,
      call.reach,
      region_of(call, grid),
      static_cast<int>(call.inputs.size()),
      static_cast<int>(call.outputs.size()),
      {},
      std::vector<strided<T>>(std::max<std::size_t>(call.outputs.size(), 1))};
  problem.inputs.reserve(call.inputs.size());
  for (const stencil_input& input : call.inputs) {
    problem.inputs.push_back(make_field(call, grid, input));
    problem.input_types.push_back(input.array.type());
  }
  for (int i = 0; i < problem.output_count; ++i) {
    problem.outputs[i] = in_kernel_axes<T>(call.outputs[i], grid);
  }
  if (problem.output_count > 0) problem.output_type = call.outputs[0].type();
  if (call.inputs[0].array.extents.rank() > call.rank) add_batch(call, grid, problem);
  return problem;
}

template <class T>
stencil_problem<T> describe_stencil(const stencil_call<T>& call) {
  const char* operation = call.operation;
  const shape& extents = call.inputs[0].array.extents;
  const axis_list grid = grid_axes(operation, extents, call.axes);
  if (grid.size() != call.rank && call.axes.empty()) {
    fail(operation, "input has shape ", extents, ", expected the stencil's ", call.rank, " axes");
  }
  if (grid.size() != call.rank) {
    fail(operation, "axes names ", grid.size(), " axes, expected the stencil's ", call.rank);
  }
  check_spacing(operation, call.spacing, call.rank);
  check_boundaries(operation, call.boundary, call.rank, call.allows_one_sided);
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    check_shape(operation, input_argument(call, i), extents);
    if (const auto& own = call.inputs[i].own_boundary) {
      check_boundaries(operation, *own, call.rank, false);
    }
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
  }
  return lay_out_stencil(call, grid);
}

template <class T>
stencil_problem<T> prepare_stencil(const stencil_call<T>& call) {
  if (call.memory_cap > 0) {
    fail(call.operation, "memory_cap is ", call.memory_cap,
         ", expected 0 in a call that is not streamed");
  }
  stencil_problem<T> problem = describe_stencil(call);
  placement arrays(call.operation, call.where, max_axes);
  for (std::size_t i = 0; i < call.inputs.size(); ++i) arrays.add(input_argument(call, i));
  for (std::size_t i = 0; i < call.outputs.size(); ++i) arrays.add(output_argument(call, i));
  problem.where = arrays.settle();
  return problem;
}

template stencil_problem<float> lay_out_stencil(const stencil_call<float>&, const axis_list&);
template stencil_problem<double> lay_out_stencil(const stencil_call<double>&, const axis_list&);
template stencil_problem<float> describe_stencil(const stencil_call<float>&);
template stencil_problem<double> describe_stencil(const stencil_call<double>&);
template stencil_problem<float> prepare_stencil(const stencil_call<float>&);
template stencil_problem<double> prepare_stencil(const stencil_call<double>&);

}  // namespace detail::stencil
}  // namespace gridwright
