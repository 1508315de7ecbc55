// The launch of a kernel that has a block for each tile, and no loop over them.
#pragma once

#include "core/fail.hpp"
#include "gridwright/detail/call_context.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright::detail::algorithms {

/// The kernel must call `await_earlier_kernels`. Only a view that repeats its elements can have too
/// many tiles.
inline launch_shape early_launch(const call_context& work, index_t tiles, int threads,
                                 std::size_t shared_bytes = 0) {
  if (tiles > INT32_MAX) {
    fail(work.operation(), "the input has ", tiles, " tiles, expected fewer than 2^31 on a GPU");
  }
  return {.blocks = tiles, .threads = threads, .shared_bytes = shared_bytes, .starts_early = true};
}

}  // namespace gridwright::detail::algorithms
