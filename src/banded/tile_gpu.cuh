// One block's solve of its tile.
#pragma once

#include <cooperative_groups.h>

#include "banded/staging_gpu.cuh"
#include "banded/systems_gpu.cuh"

namespace gridwright::detail {

enum class banded_pass { only, first, second };

/// A tile's summary, which the join turns into the record of the node before the tile.
template <class System>
union tile_slot {
  typename System::summary summary;
  typename System::node node;
};

template <class System>
struct banded_job {
  using T = typename System::value_type;

  /// Gives a line's verdict. An unsafe line that may not pivot is reported and becomes NaN.
  __device__ __forceinline__ bool close(index_t line, const typename System::summary& whole,
                                        T (&x)[System::K]) const {
    const bool safe = system.close(problem, whole, x);
    if constexpr (System::diagonals == 0) return true;
    if (problem.may_pivot) {
      unsafe[line] = !safe;
      return safe;
    }
    if (!safe) {
      atomicMin(singular, static_cast<unsigned long long>(line));
      for (T& each : x) each = not_a_number<T>();
    }
    return true;
  }

  banded_problem<T> problem;
  System system;
  banded_tiling tiling;
  tile_slot<System>* slots;  ///< by tile, then line
  T* nodes;                  ///< the K values before each tile, likewise
  bool* unsafe;
  unsigned long long* singular;
};

template <class System>
class banded_tile {
  using T = typename System::value_type;
  using summary = typename System::summary;
  using node = typename System::node;
  static constexpr int K = System::K;
  static constexpr int V = System::lines;
  static constexpr int slot_size = (sizeof(summary) / sizeof(T)) | 1;

 public:
  __device__ __forceinline__ banded_tile(const banded_job<System>& job, unsigned block)
      : job_(job),
        tile_(job.problem, job.tiling, block),
        line_(threadIdx.x * V & (job.tiling.lines() - 1)),
        segment_(threadIdx.x * V >> job.tiling.line_bits) {}

  __device__ __forceinline__ void run(banded_pass pass) const {
    tile_.load();
    const int begin = tile_.row_of(segment_);
    const staged_segment<T> own{tile_.rows_of(0, line_) + begin, job_.tiling.pitch,
                                tile_.array_pitch(), tile_.row_of(segment_ + 1) - begin,
                                tile_.first_row + begin};
    const tree segments{tile_.segments, tile_.first_segment + segment_};
    summary sums[V];
    node records[V];
    if (takes_part(segments)) job_.system.sweep(job_.problem, own, sums);
    merge_up(segments, sums, records);

    const auto node_at = [this](int line, int j) {
      return tile_.rows_of(0, line) + tile_.row_of(j) - K;
    };
    if (pass == banded_pass::first) return save(sums);
    if (pass == banded_pass::second) {
      fetch_ends(node_at);
    } else if (job_.tiling.clustered) {
      join_cluster(sums, node_at);
    } else {
      close(segments, sums, node_at);
    }
    recover_down(segments, records, node_at);
    if (takes_part(segments)) job_.system.substitute(own);
    __syncthreads();
    tile_.store(wanted());
#if __CUDA_ARCH__ >= 900
    // No block may leave while another can still read its shared memory.
    if (job_.tiling.clustered) cooperative_groups::cluster_group::barrier_wait();
#endif
  }

 private:
  /// Neighbouring elements to merge: a tile's segments, or a cluster's tiles. Thread j has element
  /// j, and merges across the node before it at the level of j's lowest set bit.
  struct tree {
    int count;
    index_t own_node;  ///< its number along the whole line
  };

  __device__ __forceinline__ bool takes_part(const tree& elements) const {
    return line_ < tile_.lines && segment_ < elements.count;
  }

  __device__ __forceinline__ int level_in(const tree& elements) const {
    return takes_part(elements) ? segment_ & -segment_ : 0;
  }

  /// Calls `visit(v)` for each of a line's first threads' lines that the batch has.
  template <class Visit>
  __device__ __forceinline__ void for_own_lines(const Visit& visit) const {
    GRIDWRIGHT_UNROLL
    for (int v = 0; v < V; ++v) {
      if (segment_ == 0 && line_ + v < tile_.lines) visit(v);
    }
  }

  // After the arrays come a flag for each line that is to be stored, each line's summary for the
  // cluster, and the slots in which the even elements' summaries meet.
  __device__ __forceinline__ T* wanted() const { return tile_.end_of_arrays(); }
  __device__ __forceinline__ summary* posted(int line) const {
    return reinterpret_cast<summary*>(wanted() + job_.tiling.lines() + line * slot_size);
  }
  __device__ __forceinline__ summary& slot(int line, int element) const {
    return *posted(((element / 2 + 1) << job_.tiling.line_bits) + line);
  }

  /// Leaves the summary of all the elements with the first thread of each line.
  __device__ __forceinline__ void merge_up(const tree& elements, summary (&sums)[V],
                                           node (&records)[V]) const {
    if (elements.count == 1) return;
    const int level = level_in(elements);
    typename System::prepared factors;
    if (level > 0) factors = job_.system.prepare(elements.own_node);
    GRIDWRIGHT_UNROLL
    for (int v = 0; v < V; ++v) {
      if (takes_part(elements) && level != 1) slot(line_ + v, segment_) = sums[v];
    }
    for (int half = 1; half < elements.count; half *= 2) {
      __syncthreads();
      if (level != half) continue;
      GRIDWRIGHT_UNROLL
      for (int v = 0; v < V; ++v) {
        summary left = slot(line_ + v, segment_ - half);
        if (half > 1) sums[v] = slot(line_ + v, segment_);
        records[v] = job_.system.merge(job_.problem, factors, left, sums[v]);
        slot(line_ + v, segment_ - half) = left;
      }
    }
    __syncthreads();
    GRIDWRIGHT_UNROLL
    for (int v = 0; v < V; ++v) sums[v] = slot(line_ + v, 0);
  }

  /// `node_at(line, j)` is where node j's values go. The two ends' must be there.
  template <class NodeAt>
  __device__ __forceinline__ void recover_down(const tree& elements, const node (&records)[V],
                                               const NodeAt& node_at) const {
    const int level = level_in(elements);
    typename System::prepared factors;
    if (level > 0) factors = job_.system.prepare(elements.own_node);
    const T* before = node_at(line_, greater(segment_ - level, 0));
    const T* after = node_at(line_, lesser(segment_ + level, elements.count));
    T* own = node_at(line_, segment_);
    const auto line_pitch = node_at(line_ + 1, 0) - node_at(line_, 0);
    for (int half = (1 << (32 - __clz(elements.count - 1))) / 2; half > 0; half /= 2) {
      __syncthreads();
      if (level != half) continue;
      GRIDWRIGHT_UNROLL
      for (int v = 0; v < V; ++v) {
        T x[3 * K];
        GRIDWRIGHT_UNROLL
        for (int c = 0; c < K; ++c) {
          x[c] = before[v * line_pitch + c];
          x[2 * K + c] = after[v * line_pitch + c];
        }
        job_.system.recover(factors, records[v], x);
        GRIDWRIGHT_UNROLL
        for (int c = 0; c < K; ++c) own[v * line_pitch + c] = x[K + c];
      }
    }
    __syncthreads();
  }

  /// The elements are a whole line, whose two ends are one node.
  template <class NodeAt>
  __device__ __forceinline__ void close(const tree& elements, const summary (&sums)[V],
                                        const NodeAt& node_at) const {
    for_own_lines([&](int v) {
      T x[K] = {};
      wanted()[line_ + v] = job_.close(tile_.first_line + line_ + v, sums[v], x);
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c)
        node_at(line_ + v, 0)[c] = node_at(line_ + v, elements.count)[c] = x[c];
    });
  }

  /// Each block of the cluster solves for all the nodes between tiles, and keeps its own two.
  template <class NodeAt>
  __device__ __forceinline__ void join_cluster(summary (&sums)[V], const NodeAt& node_at) const {
#if __CUDA_ARCH__ >= 900
    using cluster = cooperative_groups::cluster_group;
    for_own_lines([&](int v) { *posted(line_ + v) = sums[v]; });
    cluster::sync();
    const tree tiles{static_cast<int>(job_.tiling.tiles_per_line),
                     index_t{segment_} << job_.tiling.segment_bits};
    GRIDWRIGHT_UNROLL
    for (int v = 0; v < V; ++v) {
      if (takes_part(tiles)) sums[v] = *cluster::map_shared_rank(posted(line_ + v), segment_);
    }
    cluster::barrier_arrive();
    node records[V];
    merge_up(tiles, sums, records);
    __syncthreads();
    const auto between_tiles = [this](int line, int j) {
      return reinterpret_cast<T*>(&slot(0, 0)) + ((j << job_.tiling.line_bits) + line) * K;
    };
    close(tiles, sums, between_tiles);
    recover_down(tiles, records, between_tiles);
    set_ends(node_at, between_tiles);
#endif
  }

  template <class NodeAt, class BetweenTiles>
  __device__ __forceinline__ void set_ends(const NodeAt& node_at,
                                           const BetweenTiles& between_tiles) const {
    for_own_lines([&](int v) {
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) {
        node_at(line_ + v, 0)[c] = between_tiles(line_ + v, tile_.number)[c];
        node_at(line_ + v, tile_.segments)[c] = between_tiles(line_ + v, tile_.number + 1)[c];
      }
    });
  }

  __device__ __forceinline__ index_t place_in_join(int line, index_t tile) const {
    return (tile == job_.tiling.tiles_per_line ? 0 : tile) * job_.problem.lines + tile_.first_line +
           line;
  }

  __device__ __forceinline__ void save(const summary (&sums)[V]) const {
    for_own_lines(
        [&](int v) { job_.slots[place_in_join(line_ + v, tile_.number)].summary = sums[v]; });
  }

  template <class NodeAt>
  __device__ __forceinline__ void fetch_ends(const NodeAt& node_at) const {
    set_ends(node_at,
             [this](int line, int tile) { return job_.nodes + place_in_join(line, tile) * K; });
    for_own_lines([&](int v) {
      wanted()[line_ + v] = System::diagonals == 0 || !job_.problem.may_pivot ||
                            !job_.unsafe[tile_.first_line + line_ + v];
    });
  }

  const banded_job<System>& job_;
  staged_tile<T, K, System::diagonals> tile_;
  int line_;
  int segment_;
};

}  // namespace gridwright::detail
