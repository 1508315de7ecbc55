// Moves a block's tile between the arrays and shared memory, whichever way the arrays lie.
#pragma once

#include <cuda_pipeline.h>

#include "banded/tiling.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright::detail {

/// In shared memory the right side comes first and then any diagonals, each line by line. A line
/// has the K rows of the node before it in front.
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
    lines = static_cast<int>(lesser<index_t>(problem.lines - first_line, tiling.lines()));
    first_segment = index_t{number} << tiling.segment_bits;
    segments = static_cast<int>(
        lesser<index_t>(tiling.segments.count - first_segment, tiling.segments_per_tile()));
    first_row = tiling.segments.begin(first_segment, K);
    rows_ = static_cast<int>(tiling.segments.begin(first_segment + segments, K) - first_row);
  }

  /// Where a segment starts within the tile.
  __device__ __forceinline__ int row_of(int segment) const {
    return segment >= segments
               ? rows_
               : lesser(segment * static_cast<int>(tiling_.segments.rows), rows_ - K);
  }

  __device__ __forceinline__ int array_pitch() const { return tiling_.pitch << tiling_.line_bits; }

  __device__ __forceinline__ T* rows_of(int array, int line) const {
    return shared_memory<T>() + array * array_pitch() + line * tiling_.pitch + K;
  }

  __device__ __forceinline__ T* end_of_arrays() const { return rows_of(1 + Diagonals, 0) - K; }

  /// Ends with a barrier.
  __device__ __forceinline__ void load() const {
    const share own = share_of(problem_.b.along);
    for (int line = own.line; line < lines; line += own.line_step) {
      const line_place place = problem_.place_of(first_line + line);
      GRIDWRIGHT_UNROLL
      for (int array = 0; array <= Diagonals; ++array) {
        const line_array<const T>& source = array == 0 ? problem_.b : problem_.diagonals[array - 1];
        const T* start = source.line(place);
        const T* from = start + (first_row + own.row) * source.along;
        const index_t step = own.row_step * source.along * index_t{sizeof(T)};
        T* to = rows_of(array, line);
#pragma unroll 4
        for (int row = own.row; row < rows_; row += own.row_step, from = walk(from, step)) {
          __pipeline_memcpy_async(to + row, from, sizeof(T));
        }
        const index_t before = (first_row == 0 ? problem_.length : first_row) - K;
#pragma unroll 1
        for (int row = own.row; array > 0 && row < K; row += own.row_step) {
          __pipeline_memcpy_async(to + row - K, start + (before + row) * source.along, sizeof(T));
        }
      }
    }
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
    const share own = share_of(problem_.x.along);
    for (int line = own.line; line < lines; line += own.line_step) {
      if (wanted[line] == 0) continue;
      const line_place place = problem_.place_of(first_line + line);
      if (problem_.addend_count == 0) store_line<0, 4>(place, rows_of(0, line), own);
      if (problem_.addend_count == 1) store_line<1, 16>(place, rows_of(0, line), own);
      if (problem_.addend_count == 2)
        store_line<2, Diagonals == 0 ? 17 : 9>(place, rows_of(0, line), own);
    }
  }

  index_t first_line;
  index_t first_segment;
  index_t first_row;
  int number;  ///< along its lines
  int lines;
  int segments;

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
    const int all = tiling_.thread_bits;
    if (along != 1) {
      const int bits = lesser(tiling_.line_bits, all);
      return {thread & ((1 << bits) - 1), 1 << bits, thread >> bits, 1 << (all - bits)};
    }
    const int bits = greater(all - tiling_.line_bits,
                             lesser(32 - __clz(rows_ - 1), lesser(sizeof(T) == 8 ? 4 : 5, all)));
    return {thread >> bits, 1 << (all - bits), thread & ((1 << bits) - 1), 1 << bits};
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
          if (row >= -K && row < rows_) rows_of(1 + K + d, line)[row] = 0;
        };
        clear(-distance, inward - first_row);
        clear(distance, problem_.length - 1 - inward - first_row);
        // In front of the first tile are the line's last rows.
        if (first_row == 0) clear(distance, -1 - inward);
      }
    }
  }

  // An addend may be the output, so the compiler cannot move its loads ahead of stores by itself.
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
    from += own.row;
    for (int left = (rows_ - own.row + own.row_step - 1) >> (31 - __clz(own.row_step)); left > 0;
         left -= Batch) {
      T extra[2][Batch];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < Addends; ++k) {
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < Batch; ++i, addends[k] = walk(addends[k], step(problem_.addends[k]))) {
          extra[k][i] = i < left ? *addends[k] : 0;
        }
      }
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Batch; ++i, from += own.row_step, to = walk(to, step(problem_.x))) {
        T value = i < left ? *from : 0;
        GRIDWRIGHT_UNROLL
        for (int k = 0; k < Addends; ++k) value = fma(problem_.scales[k], extra[k][i], value);
        if (i < left) *to = value;
      }
    }
  }

  const banded_problem<T>& problem_;
  const banded_tiling& tiling_;
  int rows_;
};

}  // namespace gridwright::detail
