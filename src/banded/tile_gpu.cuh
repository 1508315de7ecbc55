// One block's solve of its tile.
#pragma once

#include "banded/cluster.cuh"
#include "banded/staging_gpu.cuh"
#include "banded/systems_gpu.cuh"

namespace gridwright::detail::banded {

enum class banded_pass { only, first, second };

/// A tile's summary, which the join turns into the record of the node before the tile.
template <class System>
union tile_slot {
  typename System::summary summary;
  typename System::node node;
};

template <class System>
struct banded_params {
  using T = typename System::value_type;
  using Side = typename System::side;

  /// Solves for a line's last node, and says whether to store the line. An unsafe one is
  /// flagged for the pivoting kernel instead. If pivoting is off, it is reported as singular
  /// and stored as NaN.
  __device__ __forceinline__ bool close(index_t line, const typename System::prepared& factors,
                                        const typename System::summary& whole,
                                        Side (&x)[System::K]) const {
    const bool safe = system.close(problem, factors, whole, x);
    if constexpr (System::diagonals == 0) return true;
    if (problem.may_pivot) {
      unsafe[line] = !safe;
      return safe;
    }
    if (!safe) {
      atomicMin(singular, static_cast<unsigned long long>(problem.numbering.in_c_order(line)));
      for (Side& each : x) each = each * not_a_number<T>();
    }
    return true;
  }

  banded_problem<T> problem;
  System system;
  banded_tiling tiling;
  array_forms forms;
  tile_slot<System>* slots;  ///< by tile, then line
  Side* nodes;               ///< the K values before each tile, likewise
  bool* unsafe;
  unsigned long long* singular;
};

template <class System>
class banded_tile {
  using T = typename System::value_type;
  using Side = typename System::side;
  using summary = typename System::summary;
  using node = typename System::node;
  using prepared = typename System::prepared;
  static constexpr int K = System::K;
  GRIDWRIGHT_INLINE static constexpr tile_layout layout() {
    return {K, sizeof(Side) / sizeof(T), System::diagonals == 0};
  }
  static_assert(layout().arrays == sizeof(Side) / sizeof(T) + System::diagonals &&
                layout().factors_per_row == System::factors_per_row &&
                layout().slot_size == (sizeof(summary) / sizeof(T) | 1));

 public:
  __device__ __forceinline__ banded_tile(const banded_params<System>& params, unsigned block)
      : params_(params),
        tile_(params.problem, params.tiling, params.forms, block),
        line_(thread_number(params.tiling) & (params.tiling.lines() - 1)),
        segment_(thread_number(params.tiling) >> params.tiling.line_bits) {}

  __device__ __forceinline__ void run(banded_pass pass) const {
    // The shared factors are asked for first. Loads return in order, so one made during the solve
    // would wait behind other blocks' whole tiles.
    const int segments = tile_.segments;
    const int tiles =
        params_.tiling.clustered ? static_cast<int>(params_.tiling.tiles_per_line) : 0;
    prepared factors;
    prepared tile_factors;
    if (takes_part(segments)) factors = params_.system.prepare(tile_.first_segment + segment_);
    if (takes_part(tiles))
      tile_factors = params_.system.prepare(index_t{segment_} << params_.tiling.segment_bits);
    const T* row_factors = params_.system.stage_factors(
        shared_memory<T>() + params_.tiling.factors_at, tile_.first_row, tile_.row_of(segments));
    await_earlier_kernels();
    tile_.load();

    summary sums;
    if (takes_part(segments))
      sums = params_.system.sweep(params_.problem, own_segment(row_factors));
    const node record = merge_up(segments, factors, sums);

    const auto node_at = [this](int j) {
      return spaced<Side, int>{tile_.at(line_, tile_.row_of(j) - K), params_.tiling.row_pitch};
    };
    if (pass == banded_pass::first) {
      if (takes_part(1)) params_.slots[place_in_join(tile_.number)].summary = sums;
      return;
    }
    if (pass == banded_pass::second) {
      fetch_ends(node_at);
    } else if (tiles > 0) {
      join_cluster(tiles, tile_factors, sums, node_at);
    } else {
      close(segments, factors, sums, node_at);
    }
    // Asked for any earlier, they hold up the loads of other tiles.
    if (System::diagonals == 0 && tiles > 0 && params_.problem.addend_count > 0)
      tile_.prefetch_addends();
    recover_down(segments, factors, record, node_at);
    if (takes_part(segments)) params_.system.substitute(own_segment(row_factors));
    __syncthreads();
    tile_.store(wanted());
    // No block may leave while another can still read its shared memory.
    if (tiles > 0) cluster_wait();
  }

 private:
  __device__ __forceinline__ static int thread_number(const banded_tiling& tiling) {
    constexpr int side_bits = 3;  // Eight words fill the banks.
    const int differing = (threadIdx.x >> side_bits ^ threadIdx.x >> tiling.line_bits) &
                          ((1 << tiling.swapped_bits) - 1);
    return threadIdx.x ^ differing << side_bits ^ differing << tiling.line_bits;
  }

  /// Worked out at each use. Kept through the merges, it makes the tridiagonal kernel spill.
  __device__ __forceinline__ staged_segment<T, Side> own_segment(const T* row_factors) const {
    const int begin = tile_.row_of(segment_);
    return {tile_.at(line_, begin),
            tile_.entry_at(line_, begin),
            params_.tiling.row_pitch,
            params_.tiling.diagonal_pitch,
            tile_.row_of(segment_ + 1) - begin,
            row_factors + begin * System::factors_per_row};
  }

  // A tree merges so many neighbouring elements: a tile's segments, or a cluster's tiles. Thread j
  // has element j, and merges across the node before it at the level of j's lowest set bit.
  __device__ __forceinline__ bool takes_part(int elements) const {
    return line_ < tile_.lines && segment_ < elements;
  }
  __device__ __forceinline__ int level_in(int elements) const {
    return takes_part(elements) ? segment_ & -segment_ : 0;
  }

  __device__ __forceinline__ T* wanted() const {
    return shared_memory<T>() + layout().tail_at(params_.tiling.array_pitch);
  }
  __device__ __forceinline__ summary* posted() const {
    return reinterpret_cast<summary*>(wanted() + layout().posted(params_.tiling.line_bits, line_));
  }
  __device__ __forceinline__ summary& slot(int element) const {
    return *reinterpret_cast<summary*>(wanted() +
                                       layout().slot(params_.tiling.line_bits, element, line_));
  }

  /// Leaves the summary of all the elements with each line's first thread.
  __device__ __forceinline__ node merge_up(int elements, const prepared& factors,
                                           summary& sums) const {
    node record{};
    const int level = level_in(elements);
    if (elements == 1) return record;
    if (takes_part(elements) && level != 1) slot(segment_) = sums;
    for (int half = 1; half < elements; half *= 2) {
      __syncthreads();
      if (level != half) continue;
      summary left = slot(segment_ - half);
      if (half > 1) sums = slot(segment_);
      record = params_.system.merge(params_.problem, factors, left, sums);
      slot(segment_ - half) = left;
    }
    __syncthreads();
    if (takes_part(1)) sums = slot(0);
    return record;
  }

  /// `node_at(j)` is where node j's values go. The two ends' must be there.
  template <class NodeAt>
  __device__ __forceinline__ void recover_down(int elements, const prepared& factors,
                                               const node& record, const NodeAt& node_at) const {
    const int level = level_in(elements);
    const auto before = node_at(segment_ - level);
    const auto after = node_at(min(segment_ + level, elements));
    const auto own = node_at(segment_);
    for (int half = (1 << (32 - __clz(elements - 1))) / 2; half > 0; half /= 2) {
      __syncthreads();
      if (level != half) continue;
      Side x[3 * K];
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) {
        x[c] = before[c];
        x[2 * K + c] = after[c];
      }
      params_.system.recover(factors, record, x);
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) own[c] = x[K + c];
    }
    __syncthreads();
  }

  /// The elements are a whole line, whose two ends are one node.
  template <class NodeAt>
  __device__ __forceinline__ void close(int elements, const prepared& factors, const summary& sums,
                                        const NodeAt& node_at) const {
    if (!takes_part(1)) return;
    Side x[K] = {};
    wanted()[line_] = params_.close(tile_.first_line + line_, factors, sums, x);
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < K; ++c) node_at(0)[c] = node_at(elements)[c] = x[c];
  }

  /// Each block of the cluster solves for all the nodes between tiles, and keeps its own two.
  template <class NodeAt>
  __device__ __forceinline__ void join_cluster(int tiles, const prepared& factors, summary& sums,
                                               const NodeAt& node_at) const {
    if (takes_part(1)) *posted() = sums;
    cluster_arrive();
    cluster_wait();
    if (takes_part(tiles)) sums = *in_block(posted(), segment_);
    const node record = merge_up(tiles, factors, sums);
    cluster_arrive();
    // The nodes take the slots' place.
    __syncthreads();
    const auto between_tiles = [this](int j) {
      return reinterpret_cast<Side*>(wanted() + layout().node(params_.tiling.line_bits, j, line_));
    };
    close(tiles, factors, sums, between_tiles);
    recover_down(tiles, factors, record, between_tiles);
    set_ends(node_at, between_tiles);
  }

  template <class NodeAt, class BetweenTiles>
  __device__ __forceinline__ void set_ends(const NodeAt& node_at,
                                           const BetweenTiles& between_tiles) const {
    if (!takes_part(1)) return;
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < K; ++c) {
      node_at(0)[c] = between_tiles(tile_.number)[c];
      node_at(tile_.segments)[c] = between_tiles(tile_.number + 1)[c];
    }
  }

  __device__ __forceinline__ index_t place_in_join(index_t tile) const {
    return (tile == params_.tiling.tiles_per_line ? 0 : tile) * params_.problem.lines +
           tile_.first_line + line_;
  }

  template <class NodeAt>
  __device__ __forceinline__ void fetch_ends(const NodeAt& node_at) const {
    set_ends(node_at, [this](int tile) { return params_.nodes + place_in_join(tile) * K; });
    if (!takes_part(1)) return;
    wanted()[line_] = System::diagonals == 0 || !params_.problem.may_pivot ||
                      !params_.unsafe[tile_.first_line + line_];
  }

  const banded_params<System>& params_;
  staged_tile<T, Side, K, System::diagonals> tile_;
  int line_;
  int segment_;
};

}  // namespace gridwright::detail::banded
