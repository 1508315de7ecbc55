// A stencil problem in the forms that kernels take.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "stencil/linear.hpp"

namespace gridwright::detail::stencil {
namespace {

template <class T>
T* advanced(T* data, index_t elements, const number_type& stored) {
  using byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  return reinterpret_cast<T*>(reinterpret_cast<byte*>(data) + elements * stored.size);
}

}  // namespace

template <class T>
void for_each_launch(const stencil_problem<T>& problem, const stencil_runner<T>& run) {
  if (problem.region.size() == 0) return;
  if (problem.further.empty()) return run(problem);
  stencil_problem<T> part = problem;
  const batch_axis axis = part.further.back();
  part.further.pop_back();
  for (index_t at = 0; at < axis.extent; ++at) {
    for (int i = 0; i < problem.input_count; ++i) {
      part.inputs[i].data =
          advanced(problem.inputs[i].data, at * axis.input_stride[i], problem.input_types[i]);
    }
    for (int i = 0; i < problem.output_count; ++i) {
      part.outputs[i].data =
          advanced(problem.outputs[i].data, at * axis.output_stride[i], problem.output_type);
    }
    for_each_launch(part, run);
  }
}

template <class T>
int contiguous_axis(const stencil_problem<T>& problem) {
  const field<T>& input = problem.inputs[0];
  int best = 2;
  for (int axis = 1; axis >= 0; --axis) {
    const index_t step = std::abs(input.stride[axis]);
    if (input.rule[axis].size > 1 && step > 0 && step < std::abs(input.stride[best])) best = axis;
  }
  // Beyond two walls that each add an amount, the kernels would round in another order.
  const auto adds = [](const axis_rule<T>& rule) {
    return std::ranges::any_of(std::array{rule.low_mode, rule.high_mode}, [](boundary_kind side) {
      return side == boundary_kind::value || side == boundary_kind::gradient;
    });
  };
  return best == 0 && problem.rank == 3 && std::ranges::count_if(input.rule, adds) > 1 ? 2 : best;
}

template <class T>
stencil_problem<T> with_swap(stencil_problem<T> problem, int axis) {
  const auto exchange = [axis](auto& values) { std::swap(values[axis], values[2]); };
  problem.reach = swapped_halo(problem.reach, axis);
  exchange(problem.region.begin);
  exchange(problem.region.end);
  for (field<T>& input : problem.inputs) {
    input.reach = swapped_halo(input.reach, axis);
    exchange(input.stride);
    exchange(input.rule);
    input.swapped = axis;
  }
  for (strided<T>& output : problem.outputs) exchange(output.stride);
  return problem;
}

template <class Real>
linear_problem<Real> in_memory_order(const stencil_problem<Real>& problem) {
  const field<Real>& input = problem.inputs[0];
  const strided<Real>& output = problem.outputs[0];
  linear_problem<Real> result{problem.where,
                              input.data,
                              output.data,
                              problem.input_types[0],
                              problem.output_type,
                              problem.reach,
                              {input.rule[0], input.rule[1], input.rule[2]},
                              input.only_copies,
                              0,
                              {}};
  linear_axis* const axes = result.axes;
  int count = 0;
  const auto add = [&](const linear_axis& axis) {
    if (axis.is_batch() && axis.extent() == 1) return;
    const auto step = [](const linear_axis& of) {
      return of.input_stride == 0 ? INT64_MAX : std::abs(of.input_stride);
    };
    int at = count++;
    for (; at > 0 && step(axes[at - 1]) < step(axis); --at) axes[at] = axes[at - 1];
    axes[at] = axis;
  };
  for (const batch_axis& axis : problem.further) {
    add({0, axis.extent, axis.input_stride[0], axis.output_stride[0]});
  }
  add({0, problem.grids[0], input.batch_stride[0], output.batch_stride[0]});
  for (int k = 0; k < 3; ++k) {
    const index_t begin = problem.region.begin[k], end = problem.region.end[k];
    if (problem.reach.below[k] + problem.reach.above[k] > 0) {
      add({begin, end, input.stride[k], output.stride[k], k});
      continue;
    }
    result.input =
        static_cast<const char*>(result.input) + begin * input.stride[k] * result.input_type.size;
    result.output =
        static_cast<char*>(result.output) + begin * output.stride[k] * result.output_type.size;
    add({0, end - begin, input.stride[k], output.stride[k]});
  }
  add({0, problem.grids[1], input.batch_stride[1], output.batch_stride[1]});

  for (const linear_axis axis : std::span(axes, count)) {
    linear_axis* before = result.axis_count > 0 ? &axes[result.axis_count - 1] : nullptr;
    if (before != nullptr && before->is_batch() && axis.is_batch() &&
        before->input_stride == axis.input_stride * axis.end &&
        before->output_stride == axis.output_stride * axis.end) {
      *before = {0, before->end * axis.end, axis.input_stride, axis.output_stride};
    } else {
      axes[result.axis_count++] = axis;
    }
  }
  if (count == 0) axes[result.axis_count++] = {0, 1, 1, 1};
  return result;
}

template void for_each_launch(const stencil_problem<float>&, const stencil_runner<float>&);
template void for_each_launch(const stencil_problem<double>&, const stencil_runner<double>&);
template int contiguous_axis(const stencil_problem<float>&);
template int contiguous_axis(const stencil_problem<double>&);
template stencil_problem<float> with_swap(stencil_problem<float>, int);
template stencil_problem<double> with_swap(stencil_problem<double>, int);
template linear_problem<float> in_memory_order(const stencil_problem<float>&);
template linear_problem<double> in_memory_order(const stencil_problem<double>&);

}  // namespace gridwright::detail::stencil
