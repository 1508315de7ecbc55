// Reductions of each line of a sequence, on either device.
//
// A reduction is a function object with a plain `state`, and:
//   identity()                 the state of no elements
//   reduce_range(begin, end)   the state of some positions, on the CPU
//   reduce_share(begin, end)   a GPU thread's share of the same; its whole block calls it
//   combine(a, b)              the state of both, which must not depend on their order
//   store(line, state)         writes a line's result
#pragma once

#include "gridwright/detail/for_each.hpp"

namespace gridwright::detail {

template <class Reduction>
void reduce_on_cpu(call_context& work, const line_set& lines, const Reduction& reduction) {
  const int threads = work.threads_for(lines.size());
  const line_parts cut(lines, threads, 1024);
  const call_context::scope temporary(work);
  auto* partial = work.allocate<typename Reduction::state>(cut.parts > 1 ? cut.pieces() : 0);
  parallel_for(threads, cut.pieces(), [&](index_t, index_t first, index_t last) {
    for (index_t which = first; which < last; ++which) {
      const auto piece = cut[which];
      const auto state = reduction.reduce_range(piece.begin, piece.end);
      if (cut.parts == 1) {
        reduction.store(piece.line, state);
      } else {
        partial[which] = state;
      }
    }
  });
  for (index_t line = 0; cut.parts > 1 && line < cut.count; ++line) {
    auto state = reduction.identity();
    for (index_t part = 0; part < cut.parts; ++part) {
      state = reduction.combine(state, partial[line * cut.parts + part]);
    }
    reduction.store(line, state);
  }
}

#ifdef __CUDACC__

inline constexpr int reduce_threads = 256;

template <class Reduction>
__device__ __forceinline__ auto reduce_in_block(const Reduction& reduction,
                                                typename Reduction::state state) {
  return block_reduce(state, [&](const auto& a, const auto& b) { return reduction.combine(a, b); });
}

template <class Reduction>
__global__ void __launch_bounds__(reduce_threads)
    reduce_kernel(const __grid_constant__ Reduction reduction, const line_parts cut,
                  typename Reduction::state* partial) {
  await_earlier_kernels();
  for (index_t which = blockIdx.x; which < cut.pieces(); which += gridDim.x) {
    const auto piece = cut[which];
    const auto state = reduce_in_block(reduction, reduction.reduce_share(piece.begin, piece.end));
    if (threadIdx.x != 0) continue;
    if (cut.parts == 1) {
      reduction.store(piece.line, state);
    } else {
      partial[which] = state;
    }
  }
}

template <class Reduction>
__global__ void __launch_bounds__(1024)
    combine_parts_kernel(const __grid_constant__ Reduction reduction, const line_parts cut,
                         const typename Reduction::state* partial) {
  await_earlier_kernels();
  for (index_t line = blockIdx.x; line < cut.count; line += gridDim.x) {
    auto state = reduction.identity();
    for (index_t part = threadIdx.x; part < cut.parts; part += blockDim.x) {
      state = reduction.combine(state, partial[line * cut.parts + part]);
    }
    state = reduce_in_block(reduction, state);
    if (threadIdx.x == 0) reduction.store(line, state);
  }
}

/// The smallest block, a power of two from one warp to `most` threads, that covers `length`
/// elements with `items` for each thread.
inline int threads_covering(index_t length, int items, int most) {
  int threads = warp_size;
  while (threads < most && index_t{threads} * items < length) threads *= 2;
  return threads;
}

template <class Reduction>
void combine_parts(call_context& work, const line_parts& cut, const Reduction& reduction,
                   const typename Reduction::state* partial) {
  if (cut.parts == 1) return;
  launch(work.where(), combine_parts_kernel<Reduction>,
         block_per_piece(cut.count, threads_covering(cut.parts, 2, 1024)), reduction, cut, partial);
}

template <class Reduction>
void reduce_on_gpu(call_context& work, const line_set& lines, const Reduction& reduction) {
  const line_parts cut(lines, 4096, 16 * reduce_threads);
  const call_context::scope temporary(work);
  auto* partial = work.allocate<typename Reduction::state>(cut.parts > 1 ? cut.pieces() : 0);
  launch(work.where(), reduce_kernel<Reduction>,
         block_per_piece(cut.pieces(), threads_covering(cut.length, 32, reduce_threads)), reduction,
         cut, partial);
  combine_parts(work, cut, reduction, partial);
}

#endif

inline namespace GRIDWRIGHT_COMPILER {

/// Runs a reduction on the call's device. `Function` is the type of any user's function that it
/// calls, so that one with no GPU code is refused on a GPU.
template <class Function = void, class Reduction>
void reduce(call_context& work, const line_set& lines, const Reduction& reduction) {
  if (!work.on_gpu()) return reduce_on_cpu(work, lines, reduction);
  if constexpr (reaches_gpu<Function>) {
#ifdef __CUDACC__
    reduce_on_gpu(work, lines, reduction);
#endif
  } else {
    refuse_host_function(work.operation());
  }
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright::detail
