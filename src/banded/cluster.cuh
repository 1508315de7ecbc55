// The barrier of a cluster of blocks. It orders their shared memory alone: the usual one also waits
// for global memory, which took a tenth of a solve's time. Before Hopper these are never reached.
#pragma once

#include <cooperative_groups.h>

// The narrow fences came with PTX 8.6.
#define GRIDWRIGHT_NARROW_FENCES (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208)

namespace gridwright::detail::banded {

__device__ __forceinline__ void cluster_arrive() {
#if __CUDA_ARCH__ >= 900 && GRIDWRIGHT_NARROW_FENCES
  asm volatile(
      "fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" ::
          : "memory");
#elif __CUDA_ARCH__ >= 900
  cooperative_groups::cluster_group::barrier_arrive();
#endif
}

__device__ __forceinline__ void cluster_wait() {
#if __CUDA_ARCH__ >= 900
  cooperative_groups::cluster_group::barrier_wait();
#endif
}

/// The same place in the shared memory of another block of the cluster.
template <class T>
__device__ __forceinline__ T* in_block(T* own, [[maybe_unused]] int rank) {
#if __CUDA_ARCH__ >= 900
  return cooperative_groups::cluster_group::map_shared_rank(own, rank);
#else
  return own;
#endif
}

}  // namespace gridwright::detail::banded
