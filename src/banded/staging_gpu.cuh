// Moves a block's tile between the arrays and shared memory, whichever way the arrays lie.
#pragma once

#include <cuda_pipeline.h>

#include "banded/tiling.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright::detail::banded {

/// A tile's right side and diagonals in shared memory, placed as `tile_layout` describes.
template <class T, int K, int Diagonals>
class staged_tile {
 public:
  __device__ __forceinline__ staged_tile(const banded_problem<T>& problem,
                                         const banded_tiling& tiling, unsigned block)
      : problem_(problem), tiling_(tiling) {
    // Blocks that run together take neighbouring memory.
    const auto per_line = static_cast<unsigned>(tiling.tiles_per_line);
    const bool along_line = tiling.clustered || problem.b.along == 1;
    const unsigned divisor = along_line ? per_line : gridDim.x / per_line;
    number = static_cast<int>(along_line ? block % divisor : block / divisor);
    first_line = index_t{along_line ? block / divisor : block % divisor} << tiling.line_bits;
    lines = static_cast<int>(min<index_t>(problem.lines - first_line, tiling.lines()));
    first_segment = index_t{number} << tiling.segment_bits;
    segments = static_cast<int>(
        min<index_t>(tiling.segments.count - first_segment, tiling.segments_per_tile()));
    first_row = tiling.segments.begin(first_segment, K);
    rows_ = static_cast<int>(tiling.segments.begin(first_segment + segments, K) - first_row);
  }

  /// Where a segment starts within the tile.
  __device__ __forceinline__ int row_of(int segment) const {
    return segment >= segments ? rows_
                               : min(segment * static_cast<int>(tiling_.segments.rows), rows_ - K);
  }

  /// A row of the right side. The K rows before the first are those of the node before the tile.
  __device__ __forceinline__ T* at(int line, int row) const {
    return shared_memory<T>() + line * tiling_.line_pitch +
           (tiling_.front + row) * tiling_.row_pitch;
  }

  /// Copies the tile into shared memory, and ends with a block barrier.
  __device__ __forceinline__ void load() const {
    // Only 16-byte asynchronous copies bypass the L1 cache. The tiles leave too little of it to
    // keep enough smaller loads in flight.
    is_in_words() ? fetch<word>() : fetch<1>();
    if (Diagonals > 0 && first_row == 0) fetch_last_rows();
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    if (Diagonals > 0 && !problem_.periodic &&
        (first_row < 2 * K || first_row + rows_ + K > problem_.length)) {
      trim_corners();
      __syncthreads();
    }
  }

  /// Stores the lines whose flag is not 0.
  __device__ __forceinline__ void store(const T* wanted) const {
    const share own = share_of<1>(problem_.x.along == 1);
    for (int line = own.line; line < lines; line += own.line_step) {
      if (wanted[line] == 0) continue;
      const line_place place = problem_.place_of(first_line + line);
      if (problem_.addend_count == 0) store_line<0, 9>(place, at(line, own.row), own);
      if (problem_.addend_count == 1)
        store_line<1, Diagonals == 0 ? 17 : 9>(place, at(line, own.row), own);
      if (problem_.addend_count == 2)
        store_line<2, Diagonals == 0 ? 17 : 6>(place, at(line, own.row), own);
    }
  }

  index_t first_line;
  index_t first_segment;
  index_t first_row;
  int number;  ///< along its lines
  int lines;
  int segments;

 private:
  static constexpr int word = 16 / sizeof(T);

  /// The lines and rows that a thread moves, such that a warp's are neighbours in memory.
  struct share {
    int line;
    int line_step;
    int row;
    int row_bits;
    int row_step = 1 << row_bits;
  };

  __device__ __forceinline__ const line_array<const T>& source(int array) const {
    return array == 0 ? problem_.b : problem_.diagonals[array - 1];
  }

  /// A thread moves Width neighbours at a time.
  template <int Width>
  __device__ __forceinline__ share share_of(bool along) const {
    constexpr int width_bits = Width / 2;
    const int thread = threadIdx.x * Width;
    const int all = tiling_.line_bits + tiling_.segment_bits + width_bits;
    if (!along)
      return {thread & (tiling_.lines() - 1), tiling_.lines(), thread >> tiling_.line_bits,
              all - tiling_.line_bits};
    // A line gets at least enough threads for a cache line.
    const int run = min(32 - __clz(rows_ - 1), min(sizeof(T) == 8 ? 4 : 5, all));
    const int bits = max(all - tiling_.line_bits, run);
    return {thread >> bits, 1 << (all - bits), thread & ((1 << bits) - 1), bits};
  }

  __device__ __forceinline__ bool lies_along() const {
    return tiling_.row_pitch == 1 && tiling_.line_pitch > 1;
  }

  __device__ __forceinline__ bool is_in_words() const {
    const index_t steps = lies_along() ? tiling_.line_pitch | tiling_.front | first_row | rows_
                                       : tiling_.row_pitch | lines;
    return steps % word == 0 && (lies_along() ? problem_.words_along : problem_.words_across);
  }

  template <int Width>
  __device__ __forceinline__ void fetch() const {
    const share own = share_of<Width>(Width > 1 ? lies_along() : problem_.b.along == 1);
    const int node_rows = Width > 1 && lies_along() ? Width : K;
    const int first = own.row - (Diagonals > 0 && first_row > 0 ? node_rows : 0);
    for (int line = own.line; line < lines; line += own.line_step) {
      const line_place place = problem_.place_of(first_line + line);
      const T* from[1 + Diagonals];
      GRIDWRIGHT_UNROLL
      for (int array = 0; array <= Diagonals; ++array) {
        from[array] = source(array).line(place) + (first_row + first) * source(array).along;
      }
      T* to = at(line, first);
#pragma unroll(Diagonals == 0 ? 4 : 2)
      for (int row = first; row < rows_;
           row += own.row_step, to += tiling_.row_pitch << own.row_bits) {
        GRIDWRIGHT_UNROLL
        for (int array = 0; array <= Diagonals; ++array) {
          if (array > 0 || Diagonals == 0 || row >= 0) {
            __pipeline_memcpy_async(to + array * tiling_.array_pitch, from[array],
                                    Width * sizeof(T));
          }
          from[array] = walk(from[array], source(array).along * index_t{sizeof(T)} << own.row_bits);
        }
      }
    }
  }

  /// The node before a line's first tile is its last rows.
  __device__ __forceinline__ void fetch_last_rows() const {
    for (int k = threadIdx.x; k < lines * K; k += blockDim.x) {
      const line_place place = problem_.place_of(first_line + k / K);
      const int row = k % K - K;
      GRIDWRIGHT_UNROLL
      for (int array = 1; array <= Diagonals; ++array) {
        __pipeline_memcpy_async(
            at(k / K, row) + array * tiling_.array_pitch,
            source(array).line(place) + (problem_.length + row) * source(array).along, sizeof(T));
      }
    }
  }

  /// Zeroes the entries outside a matrix that is not periodic, in the rows staged here.
  __device__ __forceinline__ void trim_corners() const {
    for (int line = threadIdx.x; line < lines; line += blockDim.x) {
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < K * K; ++k) {
        const int inward = k / K;
        const int distance = 1 + k % K;
        if (distance <= inward) continue;
        const auto clear = [&](int d, index_t row) {
          if (row >= -K && row < rows_)
            at(line, static_cast<int>(row))[(1 + K + d) * tiling_.array_pitch] = 0;
        };
        clear(-distance, inward - first_row);
        clear(distance, problem_.length - 1 - inward - first_row);
        // In front of the first tile are the line's last rows.
        if (first_row == 0) clear(distance, -1 - inward);
      }
    }
  }

  // Loads a batch of addends before it stores any result. An addend may alias the output, so the
  // compiler cannot move those loads ahead by itself.
  template <int Addends, int Batch>
  __device__ __forceinline__ void store_line(const line_place& place, const T* from,
                                             const share& own) const {
    const auto start = [&](const auto& array) {
      return array.line(place) + (first_row + own.row) * array.along;
    };
    const auto step = [&](const auto& array) {
      return own.row_step * array.along * index_t{sizeof(T)};
    };
    T* to = start(problem_.x);
    const T* addends[2] = {start(problem_.addends[0]), start(problem_.addends[1])};
    for (int left = (rows_ - own.row + own.row_step - 1) >> own.row_bits; left > 0; left -= Batch) {
      T extra[2][Batch];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < Addends; ++k) {
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < Batch; ++i, addends[k] = walk(addends[k], step(problem_.addends[k]))) {
          extra[k][i] = i < left ? *addends[k] : 0;
        }
      }
      T values[Batch];
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Batch; ++i, from += tiling_.row_pitch << own.row_bits) {
        values[i] = i < left ? *from : 0;
        GRIDWRIGHT_UNROLL
        for (int k = 0; k < Addends; ++k)
          values[i] = fma(problem_.scales[k], extra[k][i], values[i]);
      }
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Batch; ++i, to = walk(to, step(problem_.x))) {
        if (i < left) *to = values[i];
      }
    }
  }

  const banded_problem<T>& problem_;
  const banded_tiling& tiling_;
  int rows_;
};

}  // namespace gridwright::detail::banded
