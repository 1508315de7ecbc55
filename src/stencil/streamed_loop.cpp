// A slab comes with the layers that its steps reach together, and each pass over it stores only
// those that the later ones need.
#include "stencil/streamed_loop.hpp"

#include "core/axes.hpp"
#include "core/fail.hpp"
#include "stencil/pass_plan.hpp"
#include "stencil/slab_stream.hpp"

namespace gridwright::detail::stencil {
namespace {

template <class T>
slab_request request_of(const loop_call& call, const stencil_problem<T>& given, int steps) {
  const int swapped = given.inputs[0].swapped, rank = call.grid.size();
  const stencil_problem<T> whole = with_swap(given, swapped);
  slab_request request{call.operation,
                       call.where,
                       call.options.memory_cap.value_or(0),
                       {call.inputs.begin(), call.inputs.end()},
                       {call.outputs.begin(), call.outputs.end()},
                       call.grid,
                       whole.region,
                       {},
                       swapped == 2 ? contiguous_axis(whole) : swapped,
                       {},
                       steps};
  halo reach{};
  std::array<bool, 3> wraps{};
  for (int axis = 0; axis < rank; ++axis) {
    const int k = kernel_axis(axis, rank);
    reach.below[k] = reach.above[k] = call.radius[axis];
    wraps[k] = has_edges(whole, k, true);
    if (wraps[k] && has_edges(whole, k, false))
      fail(call.operation, "memory_cap is set, but only some inputs wrap along axis ", axis);
  }
  request.reaches.assign(call.inputs.size(), reach);
  request.source_of = [wraps,
                       size = std::array{whole.inputs[0].rule[0].size, whole.inputs[0].rule[1].size,
                                         whole.inputs[0].rule[2].size}](int, int k, index_t at) {
    if (wraps[k]) return (at % size[k] + size[k]) % size[k];
    return at >= 0 && at < size[k] ? at : slab_request::no_source;
  };
  return request;
}

template <class T>
class slab_stepper {
 public:
  slab_stepper(const loop_call& call, step_kernel<T>& kernel, const slab_request& request,
               const pass_steps& steps)
      : call_(call), kernel_(kernel), request_(request), steps_(steps) {}

  void operator()(const slab& now) {
    if (!choice_) choice_ = kernel_.choose(problem_of(now, now.inputs, now.outputs, 0));
    // Cells that an `interior` side leaves out must be there for every pass to read.
    const box& computed = steps_.computed;
    const bool has_margins =
        std::ranges::max(computed.begin) > 0 || std::ranges::min(computed.end) < INT64_MAX / 2;
    for (int set = 0; set < 2 && has_margins && steps_.count > (set + 1) * choice_->depth; ++set) {
      for (std::size_t i = 0; i < now.spare[set].size(); ++i)
        copy_raw(call_.where, now.inputs[i].array, now.spare[set][i].array);
    }
    std::vector<placed_array> current = now.inputs;
    for (int done = 0, set = 0; done < steps_.count; set ^= 1) {
      const int count = min(choice_->depth, steps_.count - done),
                left = steps_.count - done - count;
      const std::vector<placed_array>& target = left == 0 ? now.outputs : now.spare[set];
      take_pass(now, current, target, {steps_.first + done, count, choice_->marches, computed},
                left);
      std::ranges::copy(target, current.begin());
      done += count;
    }
  }

 private:
  [[nodiscard]] int cut_axis(const slab& now, const stencil_problem<T>& problem) const {
    return swapped_axis(now.kernel_axis, problem.inputs[0].swapped);
  }

  [[nodiscard]] bool wraps(const slab& now) const {
    return request_.source_of(0, now.kernel_axis, -1) != slab_request::no_source;
  }

  /// The slab's own layers, at positions that are less by `shift`.
  [[nodiscard]] stencil_problem<T> problem_of(const slab& now, std::span<const placed_array> inputs,
                                              std::span<const placed_array> outputs,
                                              index_t shift) const {
    stencil_problem<T> problem =
        kernel_.problem_of(now.in_whole_grid(inputs, shift), now.in_whole_grid(outputs, shift))
            .value();
    if (now.kernel_axis < 0) return problem;
    const int k = cut_axis(now, problem);
    problem.region.begin[k] = now.first;
    problem.region.end[k] = now.last;
    for (field<T>& input : problem.inputs) input.rule[k].ghosts_present = wraps(now);
    return problem;
  }

  /// Layers beyond the ends of a periodic axis are computed at their places in the grid, so that a
  /// function sees those.
  void take_pass(const slab& now, std::span<const placed_array> inputs,
                 std::span<const placed_array> outputs, const pass_steps& steps, int left) {
    if (now.kernel_axis < 0) return kernel_.run(problem_of(now, inputs, outputs, 0), steps);
    const index_t beyond = index_t{left} * request_.reaches[0].below[now.kernel_axis];
    index_t begin = now.first - beyond, end = now.last + beyond;
    if (!wraps(now)) {
      begin = max(begin, request_.region.begin[now.kernel_axis]);
      end = min(end, request_.region.end[now.kernel_axis]);
    }
    while (begin < end) {
      const index_t shift = begin - request_.source_of(0, now.kernel_axis, begin);
      stencil_problem<T> problem = problem_of(now, inputs, outputs, shift);
      const int k = cut_axis(now, problem);
      problem.region.begin[k] = begin - shift;
      begin = min(end, shift + now.layers_in_grid);
      problem.region.end[k] = begin - shift;
      kernel_.run(problem, steps);
    }
  }

  const loop_call& call_;
  step_kernel<T>& kernel_;
  const slab_request& request_;
  const pass_steps& steps_;
  std::optional<pass_choice> choice_;
};

}  // namespace

template <class T>
int steps_in_a_trip(const loop_call& call, const stencil_problem<T>& whole) {
  // Past this the link's share is small, and a longer trip would only keep `progress` waiting.
  constexpr index_t most = 2048;
  const slab_cut cut(request_of(call, whole, 1));
  index_t fitting = cut.most_steps();
  // Halos that are deeper than the grid would repeat most of the work.
  for (int axis = 0; axis < call.grid.size() && cut.cuts_grid(); ++axis) {
    if (call.grid[axis] != cut.axis || call.radius[axis] == 0) continue;
    fitting = clamp<index_t>(call.inputs[0].extents[cut.axis] / call.radius[axis] / 4, 1, fitting);
  }
  const index_t steps = max<index_t>(call.steps, 1), depth = min(fitting, most);
  return static_cast<int>((steps - 1) / ((steps - 1) / depth + 1) + 1);
}

template <class T>
void stream_steps(const loop_call& call, step_kernel<T>& kernel, const stencil_problem<T>& whole,
                  const pass_steps& steps) {
  const slab_request request = request_of(call, whole, steps.count);
  stream_slabs(request, slab_stepper<T>(call, kernel, request, steps));
}

template int steps_in_a_trip(const loop_call&, const stencil_problem<float>&);
template int steps_in_a_trip(const loop_call&, const stencil_problem<double>&);
template void stream_steps(const loop_call&, step_kernel<float>&, const stencil_problem<float>&,
                           const pass_steps&);
template void stream_steps(const loop_call&, step_kernel<double>&, const stencil_problem<double>&,
                           const pass_steps&);

}  // namespace gridwright::detail::stencil
