// Launches the GPU's stencil kernel.
#pragma once

#include <utility>

#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/stencil_kernel.cuh"
#include "gridwright/detail/stencil_problem.hpp"
#include "gridwright/detail/stencil_tiling.hpp"

namespace gridwright::detail::stencil {

/// Each architecture's code is compiled with its own policy, and the host asks which code a GPU
/// runs. That code may run on a later GPU with less shared memory, such as Hopper's on an RTX card.
/// `Compact` tiles fit those too.
template <class Signature, bool ConstantOffsets, bool Compact = false>
struct stencil_tuning {
  static constexpr tile_policy policy_for(int architecture) {
    const int budget = shared_budget(architecture);
    return fitted_policy<Signature>(Compact ? min(budget, shared_budget(860)) : budget,
                                    ConstantOffsets);
  }

#ifdef __CUDA_ARCH__
  static constexpr tile_policy policy = policy_for(__CUDA_ARCH__);
#else
  static constexpr tile_policy policy = policy_for(900);  // Only the kernel's declaration reads it.
#endif
};

/// Whether any of these architectures has tiles too large for some GPU that runs its code.
template <class Signature, bool ConstantOffsets, int... Architecture>
inline constexpr bool needs_compact_tiles =
    (... || (shared_budget(Architecture) > shared_budget(860) &&
             shared_bytes_for<Signature>(stencil_tuning<Signature, ConstantOffsets>::policy_for(
                 Architecture)) > shared_budget(860)));

template <class Signature, bool ConstantOffsets, bool Compact = false, class Function, class Sink,
          int... Input>
void launch_tiles(const stencil_problem<typename Signature::value_type>& problem,
                  const Function& function, const Sink& sink,
                  std::integer_sequence<int, Input...> inputs) {
  using tuning = stencil_tuning<Signature, ConstantOffsets, Compact>;
  const int device = problem.where.device();
  const auto kernel = stencil_kernel<Signature, tuning, Function, Sink, Input...>;
  const tile_policy policy = tuning::policy_for(compiled_architecture(kernel, device));
  const int bytes = shared_bytes_for<Signature>(policy);
  if constexpr (!Compact && needs_compact_tiles<Signature, ConstantOffsets, __CUDA_ARCH_LIST__>) {
    if (bytes > limits_of(device).shared_bytes_per_block) {
      return launch_tiles<Signature, ConstantOffsets, true>(problem, function, sink, inputs);
    }
  }
  const tiled_inputs<typename Signature::value_type, Signature::inputs> params{
      {problem.inputs[Input]...},
      tile_region(problem.region, problem.grids, policy, bytes, device)};
  const index_t tiles = params.grid.count();
  const index_t blocks =
      Sink::one_tile_per_block ? tiles : min<index_t>(tiles, sum_target::most_parts);
  launch(problem.where, kernel,
         launch_shape{.blocks = blocks,
                      .threads = policy.threads(),
                      .shared_bytes = std::size_t(bytes),
                      .starts_early = true},
         params, function, sink);
}

/// With `ConstantOffsets`, the function reads its neighbours at offsets known at compile time.
template <class Signature, bool ConstantOffsets = false, class Function>
void store_stencil_on_gpu(const stencil_problem<typename Signature::value_type>& problem,
                          const Function& function) {
  constexpr int outputs = result_count<typename Signature::template result<Function>>;
  store_sink<typename Signature::value_type, outputs> sink{};
  for (int i = 0; i < outputs; ++i) sink.outputs[i] = problem.outputs[i];
  launch_tiles<Signature, ConstantOffsets>(problem, function, sink,
                                           std::make_integer_sequence<int, Signature::inputs>{});
}

template <class Signature, class Function>
void sum_stencil_on_gpu(const stencil_problem<typename Signature::value_type>& problem,
                        const Function& function, const sum_target& target) {
  constexpr int outputs = result_count<typename Signature::template result<Function>>;
  launch_tiles<Signature, false>(problem, function,
                                 sum_sink<typename Signature::value_type, outputs>{target},
                                 std::make_integer_sequence<int, Signature::inputs>{});
}

}  // namespace gridwright::detail::stencil
