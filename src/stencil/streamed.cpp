// A stencil call on host arrays that pass through the GPU.
#include "core/gpu.hpp"
#include "stencil/prepare.hpp"
#include "stencil/slab_stream.hpp"

namespace gridwright::detail::stencil {
namespace {

template <class T>
stencil_problem<T> problem_on_slab(stencil_call<T> call, const axis_list& grid, const slab& now) {
  std::vector<stencil_input> inputs(call.inputs.begin(), call.inputs.end());
  const std::vector<number_view> arrays = now.in_whole_grid(now.inputs);
  for (std::size_t k = 0; k < inputs.size(); ++k) inputs[k].array = arrays[k];
  const std::vector<number_view> outputs = now.in_whole_grid(now.outputs);
  call.inputs = inputs;
  call.outputs = outputs;
  stencil_problem<T> problem = lay_out_stencil(call, grid);
  if (now.kernel_axis < 0) return problem;
  problem.region.begin[now.kernel_axis] = now.first;
  problem.region.end[now.kernel_axis] = now.last;
  for (field<T>& input : problem.inputs) input.rule[now.kernel_axis].ghosts_present = true;
  return problem;
}

}  // namespace

template <class T>
void stream_stencil(const stencil_call<T>& call, const stencil_runner<T>& run) {
  if (call.where.is_cpu()) {
    stencil_call<T> resident = call;
    resident.memory_cap = 0;
    const stencil_problem<T> problem = prepare_stencil(resident);
    if (problem.region.size() > 0) run(problem);
    return;
  }
  const stencil_problem<T> whole = describe_stencil(call);
  const auto check_on_host = [&call](const argument& named) {
    if (locate(named.array.data).kind == residence::device) {
      fail(call.operation, named, " is in a GPU's memory, expected a host array");
    }
  };
  for (std::size_t i = 0; i < call.inputs.size(); ++i) check_on_host(input_argument(call, i));
  for (std::size_t i = 0; i < call.outputs.size(); ++i) check_on_host(output_argument(call, i));
  if (whole.region.size() == 0) return;

  const axis_list grid = grid_axes(call.operation, call.inputs[0].array.extents, call.axes);
  slab_request request{call.operation,
                       call.where,
                       call.memory_cap,
                       {},
                       {call.outputs.begin(), call.outputs.end()},
                       grid,
                       whole.region,
                       {},
                       contiguous_axis(whole),
                       [&whole](int input, int axis, index_t at) {
                         return whole.inputs[input].rule[axis].resolve(at).source;
                       }};
  for (const stencil_input& input : call.inputs) request.inputs.push_back(input.array);
  for (const field<T>& input : whole.inputs) request.reaches.push_back(input.reach);
  stream_slabs(request, [&](const slab& now) { run(problem_on_slab(call, grid, now)); });
}

template void stream_stencil(const stencil_call<float>&, const stencil_runner<float>&);
template void stream_stencil(const stencil_call<double>&, const stencil_runner<double>&);

}  // namespace gridwright::detail::stencil
