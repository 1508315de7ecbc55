// The GPU's banded kernels. A line that fits in a tile is read once and written once. A longer one
// is read twice: the first pass summarises each tile, a join solves for the nodes between tiles,
// and the second pass repeats the elimination and substitutes back.
#pragma once

#include <cuda_pipeline.h>

#include "banded/pivoted.hpp"
#include "banded/systems_gpu.cuh"
#include "banded/tiling.hpp"
#include "gridwright/detail/cuda.cuh"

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

/// A block's tile. In shared memory each array's line has K rows of the node before it in front.
template <class System>
class banded_tile {
  using T = typename System::value_type;
  using summary = typename System::summary;
  static constexpr int K = System::K;
  static constexpr int slot_size = (sizeof(summary) / sizeof(T)) | 1;

 public:
  __device__ __forceinline__ banded_tile(const banded_job<System>& job, unsigned block)
      : job_(job), problem_(job.problem), tiling_(job.tiling) {
    // Blocks that run together take neighbouring memory.
    const auto per_line = static_cast<unsigned>(tiling_.tiles_per_line);
    const unsigned groups = gridDim.x / per_line;
    const bool contiguous = problem_.b.along == 1;
    tile_ = contiguous ? block % per_line : block / groups;
    first_line_ = index_t{contiguous ? block / per_line : block % groups} << tiling_.line_bits;
    lines_ = static_cast<int>(lesser<index_t>(problem_.lines - first_line_, tiling_.lines()));
    first_segment_ = index_t{tile_} << tiling_.segment_bits;
    segments_ = static_cast<int>(
        lesser<index_t>(tiling_.segments.count - first_segment_, tiling_.segments_per_tile()));
    first_row_ = tiling_.segments.begin(first_segment_, K);
    rows_ = row_of(segments_);
    line_ = threadIdx.x & (tiling_.lines() - 1);
    segment_ = threadIdx.x >> tiling_.line_bits;
  }

  __device__ __forceinline__ void run(banded_pass pass) const {
    load();
    const bool active = line_ < lines_ && segment_ < segments_;
    const index_t line = first_line_ + line_;
    const int begin = row_of(segment_);
    const staged_segment<T> own{rows_of(0, line_) + begin, array_pitch(),
                                row_of(segment_ + 1) - begin, first_row_ + begin};
    __pipeline_wait_prior(0);
    __syncthreads();

    // Thread j merges across node j, at the level of its lowest set bit, into the slot to its left.
    summary mine;
    typename System::prepared factors;
    typename System::node record;
    if (active) {
      mine = job_.system.sweep(problem_, own);
      factors = job_.system.prepare(first_segment_ + segment_);
      if (segment_ % 2 == 0 && segments_ > 1) slot(segment_) = mine;
    }
    const int level = active ? segment_ & -segment_ : 0;
    int half = 1;
    for (; half < segments_; half *= 2) {
      __syncthreads();
      if (level != half) continue;
      summary left = slot(segment_ - half);
      if (half > 1) mine = slot(segment_);
      record = job_.system.merge(problem_, factors, left, mine);
      slot(segment_ - half) = left;
    }
    __syncthreads();
    if (active && segment_ == 0) {
      if (segments_ > 1) mine = slot(0);
      finish_tile(pass, line, mine);
    }
    if (pass == banded_pass::first) return;

    for (half /= 2; half > 0; half /= 2) {
      __syncthreads();
      if (level != half) continue;
      T x[3 * K];
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) {
        x[c] = node(segment_ - half)[c];
        x[2 * K + c] = node(lesser(segment_ + half, segments_))[c];
      }
      job_.system.recover(factors, record, x);
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) own.rows[c - K] = x[K + c];
    }
    __syncthreads();
    if (active) substitute_back(own);
    __syncthreads();
    store();
  }

 private:
  /// The lines and rows that a thread moves, such that a warp's are neighbours in memory.
  struct share {
    int line;
    int line_step;
    int row;
    int row_step;
  };

  __device__ __forceinline__ share share_of(index_t along) const {
    const int thread = threadIdx.x;
    if (along != 1) return {line_, tiling_.lines(), segment_, tiling_.segments_per_tile()};
    const int row_bits = lesser(32 - __clz(rows_ - 1), lesser(5, 31 - __clz(tiling_.threads())));
    const int bits = greater(tiling_.segment_bits, row_bits);
    return {thread >> bits, tiling_.threads() >> bits, thread & ((1 << bits) - 1), 1 << bits};
  }

  __device__ __forceinline__ int row_of(int segment) const {
    return static_cast<int>(tiling_.segments.begin(first_segment_ + segment, K) - first_row_);
  }
  __device__ __forceinline__ int array_pitch() const { return tiling_.pitch << tiling_.line_bits; }
  __device__ __forceinline__ T* rows_of(int array, int line) const {
    return shared_memory<T>() + array * array_pitch() + line * tiling_.pitch + K;
  }
  __device__ __forceinline__ T* node(int segment) const {
    return rows_of(0, line_) + row_of(segment) - K;
  }

  // After the arrays come a flag for each line that is to be stored, and the even segments' slots.
  __device__ __forceinline__ T* wanted() const {
    return shared_memory<T>() + (1 + System::diagonals) * array_pitch();
  }
  __device__ __forceinline__ summary& slot(int segment) const {
    return *reinterpret_cast<summary*>(wanted() + tiling_.lines() +
                                       ((segment / 2 << tiling_.line_bits) + line_) * slot_size);
  }

  __device__ __forceinline__ void load() const {
    GRIDWRIGHT_UNROLL
    for (int array = 0; array <= System::diagonals; ++array) {
      const line_array<const T>& source = array == 0 ? problem_.b : problem_.diagonals[array - 1];
      const share own = share_of(source.along);
      for (int line = own.line; line < lines_; line += own.line_step) {
        const T* start = source.line(problem_.place_of(first_line_ + line));
        const T* from = start + (first_row_ + own.row) * source.along;
        T* to = rows_of(array, line);
#pragma unroll 4
        for (int row = own.row; row < rows_; row += own.row_step) {
          __pipeline_memcpy_async(to + row, from, sizeof(T));
          from += own.row_step * source.along;
        }
        const index_t before = (first_row_ == 0 ? problem_.length : first_row_) - K;
        for (int row = own.row; array > 0 && row < K; row += own.row_step) {
          __pipeline_memcpy_async(to + row - K, start + (before + row) * source.along, sizeof(T));
        }
      }
    }
    __pipeline_commit();
  }

  __device__ __forceinline__ void finish_tile(banded_pass pass, index_t line,
                                              const summary& whole) const {
    if (pass == banded_pass::first) {
      job_.slots[tile_ * problem_.lines + line].summary = whole;
      return;
    }
    T x[K] = {};
    if (pass == banded_pass::only) {
      wanted()[line_] = job_.close(line, whole, x);
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) node(0)[c] = x[c];
    } else {
      const index_t next = tile_ + 1 == tiling_.tiles_per_line ? 0 : tile_ + 1;
      wanted()[line_] = System::diagonals == 0 || !problem_.may_pivot || !job_.unsafe[line];
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) {
        node(0)[c] = job_.nodes[(tile_ * problem_.lines + line) * K + c];
        x[c] = job_.nodes[(next * problem_.lines + line) * K + c];
      }
    }
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < K; ++c) node(segments_)[c] = x[c];
  }

  __device__ __forceinline__ void substitute_back(const staged_segment<T>& own) const {
    T x[2 * K];
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < K; ++c) {
      x[c] = own.rows[c - K];
      x[K + c] = own.rows[own.count - K + c];
    }
#pragma unroll 4
    for (int i = own.count - K - 1; i >= 0; --i) {
      T upper[2 * K];
      job_.system.upper_of(own, i, upper);
      const T found = substitute<K>(upper, own.rows[i], x, K - 1);
      x[2 * K - 1] = x[K];
      own.rows[i] = x[K] = found;
    }
  }

  __device__ __forceinline__ void store() const {
    const share own = share_of(problem_.x.along);
    for (int line = own.line; line < lines_; line += own.line_step) {
      if (wanted()[line] == 0) continue;
      const line_place place = problem_.place_of(first_line_ + line);
      switch (problem_.addend_count) {
        case 0:
          store_line<0>(place, rows_of(0, line), own);
          break;
        case 1:
          store_line<1>(place, rows_of(0, line), own);
          break;
        default:
          store_line<2>(place, rows_of(0, line), own);
      }
    }
  }

  // An addend may be the output, so the compiler cannot move its loads ahead of stores by itself.
  template <int Addends>
  __device__ __forceinline__ void store_line(const line_place& place, const T* from,
                                             const share& own) const {
    constexpr int batch = 8;
    const auto start = [&](const auto& array) {
      return array.line(place) + (first_row_ + own.row) * array.along;
    };
    T* to = start(problem_.x);
    const T* addends[2] = {start(problem_.addends[0]), start(problem_.addends[1])};
    for (int row = own.row; row < rows_; row += batch * own.row_step) {
      T extra[2][batch];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < Addends; ++k) {
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < batch; ++i, addends[k] += own.row_step * problem_.addends[k].along) {
          extra[k][i] = row + i * own.row_step < rows_ ? *addends[k] : 0;
        }
      }
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < batch; ++i, to += own.row_step * problem_.x.along) {
        if (row + i * own.row_step >= rows_) continue;
        T value = from[row + i * own.row_step];
        GRIDWRIGHT_UNROLL
        for (int k = 0; k < Addends; ++k) value = fma(problem_.scales[k], extra[k][i], value);
        *to = value;
      }
    }
  }

  const banded_job<System>& job_;
  const banded_problem<T>& problem_;
  const banded_tiling& tiling_;
  index_t first_line_;
  index_t first_segment_;
  index_t first_row_;
  unsigned tile_;
  int lines_;
  int segments_;
  int rows_;
  int line_;
  int segment_;
};

template <class System>
__global__ void __launch_bounds__(banded_tiling::most_threads, System::blocks_per_processor)
    banded_tile_kernel(const __grid_constant__ banded_job<System> job, banded_pass pass) {
  // The second pass starts with the tiles that the first left in the cache.
  const unsigned block = pass == banded_pass::second ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  banded_tile<System>(job, block).run(pass);
}

/// The same merges as within a tile, over the tiles of a line. A block takes 2^line_bits lines.
template <class System>
__global__ void __launch_bounds__(banded_tiling::most_threads)
    banded_join_kernel(const __grid_constant__ banded_job<System> job, int line_bits) {
  using T = typename System::value_type;
  constexpr int K = System::K;
  const index_t lines = job.problem.lines;
  const index_t tiles = job.tiling.tiles_per_line;
  const index_t line = (index_t{blockIdx.x} << line_bits) + (threadIdx.x & ((1 << line_bits) - 1));
  const index_t worker = line < lines ? threadIdx.x >> line_bits : tiles;
  const index_t workers = blockDim.x >> line_bits;
  const auto slot = [&](index_t tile) -> auto& { return job.slots[tile * lines + line]; };
  const auto node = [&](index_t tile) { return job.nodes + (tile * lines + line) * K; };
  const auto prepare = [&](index_t tile) {
    return job.system.prepare(tile << job.tiling.segment_bits);
  };

  index_t half = 1;
  for (; half < tiles; half *= 2) {
    for (index_t j = half * (2 * worker + 1); j < tiles; j += 2 * half * workers) {
      auto left = slot(j - half).summary;
      const auto right = slot(j).summary;
      slot(j).node = job.system.merge(job.problem, prepare(j), left, right);
      slot(j - half).summary = left;
    }
    __syncthreads();
  }
  if (worker == 0) {
    T x[K] = {};
    job.close(line, slot(0).summary, x);
    for (int c = 0; c < K; ++c) node(0)[c] = x[c];
  }
  for (half /= 2; half > 0; half /= 2) {
    __syncthreads();
    for (index_t j = half * (2 * worker + 1); j < tiles; j += 2 * half * workers) {
      T x[3 * K];
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) {
        x[c] = node(j - half)[c];
        x[2 * K + c] = node(j + half < tiles ? j + half : 0)[c];
      }
      job.system.recover(prepare(j), slot(j).node, x);
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < K; ++c) node(j)[c] = x[K + c];
    }
  }
}

template <class T>
struct pivoting_job {
  banded_problem<T> problem;
  T* pool;
  index_t workers;
  T* shared_factors;   ///< null if each line has its own matrix
  const bool* unsafe;  ///< null if every line is to be solved
  unsigned long long* singular;
};

template <class T, int K, bool Periodic>
__global__ void banded_pivoting_kernel(const __grid_constant__ pivoting_job<T> job) {
  const index_t worker = index_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (worker >= job.workers) return;
  const bool factored = job.shared_factors != nullptr;
  const spaced<T> work{job.pool + worker, job.workers};
  const spaced<T> factors = factored ? spaced<T>{job.shared_factors, 1}
                                     : spaced<T>{&work[job.problem.length], job.workers};
  const pivoted_line<T, K, Periodic> method(job.problem, factors, work);
  for (index_t line = worker; line < job.problem.lines; line += job.workers) {
    if (job.unsafe != nullptr && !job.unsafe[line]) continue;
    if (!method.run(job.problem.place_of(line), factored)) {
      atomicMin(job.singular, static_cast<unsigned long long>(line));
    }
  }
}

}  // namespace gridwright::detail
