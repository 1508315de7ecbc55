// Launches the GPU's stencil kernel.
#pragma once

#include <utility>

#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/stencil_kernel.cuh"
#include "gridwright/detail/stencil_problem.hpp"
#include "gridwright/detail/stencil_tiling.hpp"

namespace gridwright::detail {

template <class Signature, bool ConstantOffsets = false>
struct default_tuning {
  static constexpr tile_policy policy =
      fitted_policy<Signature>(shared_budget<__CUDA_ARCH_LIST__>(), ConstantOffsets);
};

template <class Signature, class Tuning, class Function, class Sink, int... Input>
void launch_tiles(const stencil_problem<typename Signature::value_type>& problem,
                  const Function& function, const Sink& sink,
                  std::integer_sequence<int, Input...>) {
  constexpr tile_policy policy = Tuning::policy;
  constexpr int bytes = shared_bytes_for<Signature>(policy);
  const tiled_inputs<typename Signature::value_type, Signature::inputs> job{
      {problem.inputs[Input]...},
      tile_region(problem.region, policy, bytes, problem.where.device())};
  const index_t tiles = job.grid.count();
  const index_t blocks =
      Sink::one_tile_per_block ? tiles : lesser<index_t>(tiles, sum_target::most_parts);
  launch(problem.where, stencil_kernel<Signature, Tuning, Function, Sink, Input...>,
         {blocks, policy.threads(), bytes, 1, true}, job, function, sink);
}

template <class Signature, class Tuning = default_tuning<Signature>, class Function>
void store_stencil_on_gpu(const stencil_problem<typename Signature::value_type>& problem,
                          const Function& function) {
  constexpr int outputs = result_count<typename Signature::template result<Function>>;
  store_sink<typename Signature::value_type, outputs> sink{};
  for (int i = 0; i < outputs; ++i) sink.outputs[i] = problem.outputs[i];
  launch_tiles<Signature, Tuning>(problem, function, sink,
                                  std::make_integer_sequence<int, Signature::inputs>{});
}

template <class Signature, class Function>
void sum_stencil_on_gpu(const stencil_problem<typename Signature::value_type>& problem,
                        const Function& function, const sum_target& target) {
  constexpr int outputs = result_count<typename Signature::template result<Function>>;
  launch_tiles<Signature, default_tuning<Signature>>(
      problem, function, sum_sink<typename Signature::value_type, outputs>{target},
      std::make_integer_sequence<int, Signature::inputs>{});
}

}  // namespace gridwright::detail
