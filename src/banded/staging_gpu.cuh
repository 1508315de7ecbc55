// Moves a block's tile between the arrays and shared memory, whichever way the arrays lie.
#pragma once

#include <cuda_pipeline.h>

#include "banded/tiling.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright::detail::banded {

/// How the arrays lie, with a bit for each: b's is the lowest, and the diagonals' follow.
struct array_forms {
  unsigned in_words;  ///< it lies as the tile does, and can be read in aligned 16-byte words
  unsigned along;     ///< it is best read along its lines, and not across them
  unsigned repeated;  ///< the lines that share a word of the tile have the same value
  bool alike;         ///< all are in words
  bool x_along;
};

/// A tile's right side and diagonals in shared memory, placed as `tile_layout` describes.
template <class T, class Side, int K, int Diagonals>
class staged_tile {
 public:
  __device__ __forceinline__ staged_tile(const banded_problem<T>& problem,
                                         const banded_tiling& tiling, const array_forms& forms,
                                         unsigned block)
      : problem_(problem), tiling_(tiling), forms_(forms), block_(block) {
    // Blocks that run together take neighbouring memory.
    const auto per_line = static_cast<unsigned>(tiling.tiles_per_line);
    const bool along_line = tiling.clustered || tiling.contiguous;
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
  __device__ __forceinline__ Side* at(int line, int row) const {
    return shared_memory<Side>() + offset_of(line, row);
  }

  /// The same row's entry on the lowest diagonal. The others follow at `diagonal_pitch`.
  __device__ __forceinline__ T* entry_at(int line, int row) const {
    return shared_memory<T>() + tiling_.diagonals_at + offset_of(line, row);
  }

  /// Copies the tile into shared memory, and ends with a block barrier.
  __device__ __forceinline__ void load() const {
    if constexpr (Diagonals == 0) {
      fetch_arrays<1>(&problem_.b, 0, at(0, 0), false);
    } else if (parts == 1 && forms_.alike && fills_words<T>()) {
      fetch_together();
      if (!follows_its_node()) fetch_margins();
    } else {
      fetch_apart(problem_, tiling_, forms_, block_);
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    if (Diagonals > 0 && !problem_.periodic && has_corners()) {
      trim_corners();
      __syncthreads();
    }
  }

  /// Starts the addends on their way to the L2 cache, which has more room than the tiles leave.
  __device__ __forceinline__ void prefetch_addends() const {
    const int line_step = forms_.x_along ? 1 : 64 / sizeof(Side),
              row_step = 64 / sizeof(Side) / line_step;
    const int across = ceil_div(lines, line_step), along = ceil_div(rows_, row_step);
    const bool x_along = forms_.x_along;
#pragma unroll 1
    for (int k = threadIdx.x; k < across * along; k += blockDim.x) {
      const line_place place =
          problem_.place_of(first_line + (x_along ? k / along : k % across) * line_step);
      const index_t row = first_row + (x_along ? k % along : k / across) * row_step;
      for (int i = 0; i < problem_.addend_count; ++i) {
        const line_array<const T>& addend = problem_.addends[i];
        prefetch_to_l2(addend.line(place) + row * addend.along);
      }
    }
  }

  /// Stores the lines whose flag is not 0.
  __device__ __forceinline__ void store(const T* wanted) const {
    const share own = share_of<Side, 1>(forms_.x_along);
    for (int line = own.line; line < lines; line += own.line_step) {
      if (wanted[line] == 0) continue;
      const line_place place = problem_.place_of(first_line + line);
      if (problem_.addend_count == 0) store_line<0, 9>(place, at(line, own.row), own);
      if (problem_.addend_count == 1)
        store_line<1, (Diagonals == 0 ? 17 : 9) / wide + wide / 2>(place, at(line, own.row), own);
      if (problem_.addend_count == 2)
        store_line<2, (Diagonals == 0 ? 17 : 6) / wide + wide / 2>(place, at(line, own.row), own);
    }
  }

  index_t first_line;
  index_t first_segment;
  index_t first_row;
  int number;  ///< along its lines
  int lines;
  int segments;

 private:
  static constexpr int parts = sizeof(Side) / sizeof(T);
  static constexpr int wide = sizeof(Side) > 8 ? 2 : 1;

  /// An element of b, x or an addend, which is aligned to its size.
  struct alignas(sizeof(Side)) cell {
    Side value;
  };

  /// The lines and rows that a thread moves, such that a warp's are neighbours in memory.
  struct share {
    int line;
    int line_step;
    int row;
    int row_bits;
    int row_step = 1 << row_bits;
  };

  __device__ __forceinline__ int offset_of(int line, int row) const {
    return line * tiling_.line_pitch + (tiling_.front + row) * tiling_.row_pitch;
  }

  /// A thread moves Width neighbours at a time.
  template <class Element, int Width>
  __device__ __forceinline__ share share_of(bool along) const {
    constexpr int width_bits = Width / 2;
    const int thread = threadIdx.x * Width;
    const int all = tiling_.line_bits + tiling_.segment_bits + width_bits;
    if (!along)
      return {thread & (tiling_.lines() - 1), tiling_.lines(), thread >> tiling_.line_bits,
              all - tiling_.line_bits};
    // A line gets at least enough threads for a cache line.
    const int run = min(32 - __clz(rows_ - 1), min(sizeof(Element) == 16  ? 3
                                                   : sizeof(Element) == 8 ? 4
                                                                          : 5,
                                                   all));
    const int bits = max(all - tiling_.line_bits, run);
    return {thread >> bits, 1 << (all - bits), thread & ((1 << bits) - 1), bits};
  }

  /// Whether the tile's runs of neighbours in memory are whole 16-byte words.
  template <class Element>
  __device__ __forceinline__ bool fills_words() const {
    const index_t steps = tiling_.contiguous
                              ? tiling_.line_pitch | tiling_.front | first_row | rows_
                              : tiling_.row_pitch | lines;
    return steps % (16 / sizeof(Element)) == 0;
  }

  /// An element of the lowest diagonal's array. The other arrays follow at `array_pitch`.
  __device__ __forceinline__ T* stored_at(int line, int index) const {
    return shared_memory<T>() + parts * tiling_.array_pitch + offset_of(line, index);
  }

  /// Whether the node before the tile is just the K elements before it in each diagonal's array.
  /// If not, `fetch_margins` brings what the tile's own stretch of those arrays lacks.
  __device__ __forceinline__ bool follows_its_node() const {
    return first_row > 0 && !problem_.by_column;
  }

  /// The usual case, in one loop for all the arrays.
  __device__ __forceinline__ void fetch_together() const {
    constexpr int word = 16 / sizeof(T);
    const auto source = [this](int i) -> auto& {
      return i == 0 ? problem_.b : problem_.diagonals[i - 1];
    };
    const share own = share_of<T, word>(tiling_.contiguous);
    const int first = own.row - (!follows_its_node() ? 0 : tiling_.contiguous ? word : K);
    for (int line = own.line; line < lines; line += own.line_step) {
      const line_place place = problem_.place_of(first_line + line);
      const T* from[1 + Diagonals];
      GRIDWRIGHT_UNROLL
      for (int i = 0; i <= Diagonals; ++i) {
        from[i] = source(i).line(place) + (first_row + first) * source(i).along;
      }
      T* to = shared_memory<T>() + offset_of(line, first);
#pragma unroll 2
      for (int row = first; row < rows_;
           row += own.row_step, to += tiling_.row_pitch << own.row_bits) {
        GRIDWRIGHT_UNROLL
        for (int i = 0; i <= Diagonals; ++i) {
          if (i > 0 || row >= 0) __pipeline_memcpy_async(to + i * tiling_.array_pitch, from[i], 16);
          from[i] = walk(from[i], source(i).along * index_t{sizeof(T)} << own.row_bits);
        }
      }
    }
  }

  /// Any other case. Inlined, this made the usual one a seventh slower on an H200.
  __device__ __noinline__ static void fetch_apart(const banded_problem<T>& problem,
                                                  const banded_tiling& tiling,
                                                  const array_forms& forms, unsigned block) {
    const staged_tile tile(problem, tiling, forms, block);
    if (forms.repeated != 0) tile.spread_diagonals();
    tile.fetch_arrays<1>(&problem.b, 0, tile.at(0, 0), false);
    tile.fetch_arrays<Diagonals>(problem.diagonals, 1, tile.stored_at(0, 0),
                                 tile.follows_its_node());
    if (!tile.follows_its_node()) tile.fetch_margins();
  }

  /// Fetches Count arrays, whose bits in `array_forms` start at `first_bit`. Only 16-byte
  /// asynchronous copies bypass the L1 cache. The tiles leave too little of it to keep enough
  /// smaller loads in flight, so each array that can comes in words.
  template <int Count, class Element>
  __device__ __forceinline__ void fetch_arrays(const line_array<const T>* arrays, int first_bit,
                                               Element* target, bool with_node) const {
    constexpr int word = 16 / sizeof(Element);
    unsigned left = ((1 << Count) - 1) & ~(Count > 1 ? forms_.repeated >> first_bit : 0);
    if constexpr (word > 1) {
      const unsigned in_words = fills_words<Element>() ? forms_.in_words >> first_bit & left : 0;
      if (in_words != 0)
        fetch<Count, word>(arrays, in_words, tiling_.contiguous, target, with_node);
      left -= in_words;
    }
#pragma unroll 1
    while (left != 0) {
      const unsigned along = forms_.along >> first_bit & left;
      const unsigned wanted = along != 0 ? along : left;
      fetch<Count, 1>(arrays, wanted, along != 0, target, with_node);
      left -= wanted;
    }
  }

  template <int Count, int Width, class Element>
  __device__ __forceinline__ void fetch(const line_array<const T>* arrays, unsigned wanted,
                                        bool along, Element* target, bool with_node) const {
    const share own = share_of<Element, Width>(along);
    const int node_rows = !with_node ? 0 : Width > 1 && along ? Width : K;
    const int first = own.row - node_rows;
    for (int line = own.line; line < lines; line += own.line_step) {
      const line_place place = problem_.place_of(first_line + line);
      const T* from[Count];
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Count; ++i) {
        from[i] = arrays[i].line(place) + (first_row + first) * arrays[i].along;
      }
      Element* to = target + line * tiling_.line_pitch + first * tiling_.row_pitch;
#pragma unroll(Count == 1 ? 4 : 2)
      for (int row = first; row < rows_;
           row += own.row_step, to += tiling_.row_pitch << own.row_bits) {
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < Count; ++i) {
          if (Count == 1 || (wanted >> i & 1) != 0) {
            __pipeline_memcpy_async(to + i * tiling_.array_pitch, from[i], Width * sizeof(Element));
          }
          from[i] = walk(from[i], arrays[i].along * index_t{sizeof(T)} << own.row_bits);
        }
      }
    }
  }

  /// Fills in the diagonals that are the same for neighbouring lines, a word at a time. That is
  /// faster than an asynchronous copy for each value, if it comes before those of the other arrays.
  __device__ __forceinline__ void spread_diagonals() const {
    constexpr int word = 16 / sizeof(T);
    constexpr int batch = 5;
    struct alignas(16) whole_word {
      T values[word];
    };
    const share own = share_of<T, word>(false);
    if (own.line >= lines) return;
    const line_place place = problem_.place_of(first_line + own.line);
#pragma unroll 1
    for (int first = own.row - (follows_its_node() ? K : 0); first < rows_;
         first += batch * own.row_step) {
      T values[Diagonals][batch];
      GRIDWRIGHT_UNROLL
      for (int d = 0; d < Diagonals; ++d) {
        if ((forms_.repeated >> (1 + d) & 1) == 0) continue;
        const line_array<const T>& diagonal = problem_.diagonals[d];
        const T* from = diagonal.line(place) + (first_row + first) * diagonal.along;
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < batch;
             ++i, from = walk(from, diagonal.along * index_t{sizeof(T)} << own.row_bits)) {
          values[d][i] = first + i * own.row_step < rows_ ? *from : 0;
        }
      }
      GRIDWRIGHT_UNROLL
      for (int d = 0; d < Diagonals; ++d) {
        if ((forms_.repeated >> (1 + d) & 1) == 0) continue;
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < batch; ++i) {
          const int row = first + i * own.row_step;
          whole_word all;
          for (T& each : all.values) each = values[d][i];
          if (row < rows_)
            *reinterpret_cast<whole_word*>(stored_at(own.line, row) + d * tiling_.array_pitch) =
                all;
        }
      }
    }
  }

  /// Whether any of a line's first K or last K rows is staged here.
  __device__ __forceinline__ bool has_corners() const {
    return first_row < 2 * K || first_row + rows_ + K > problem_.length;
  }

  /// Fetches the entries that lie before or after the tile's stretch of each diagonal's array. The
  /// node before a line's first tile is its last rows.
  __device__ __forceinline__ void fetch_margins() const {
    for (int k = threadIdx.x; k < lines * 2 * K; k += blockDim.x) {
      const int line = k / (2 * K), which = k % (2 * K);
      const line_place place = problem_.place_of(first_line + line);
      GRIDWRIGHT_UNROLL
      for (int d = 0; d < Diagonals; ++d) {
        const int before = problem_.by_column ? 2 * K - d : K;
        if (which >= max(before, K)) continue;
        const int row = which - K + (which < before ? 0 : rows_);
        const index_t in_line = first_row + row + (first_row + row < 0 ? problem_.length : 0);
        __pipeline_memcpy_async(entry_at(line, row) + d * tiling_.diagonal_pitch,
                                problem_.entry(d, place, in_line), sizeof(T));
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
            entry_at(line, static_cast<int>(row))[(K + d) * tiling_.diagonal_pitch] = 0;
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
  __device__ __forceinline__ void store_line(const line_place& place, const Side* from,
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
      Side extra[2][Batch];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < Addends; ++k) {
        GRIDWRIGHT_UNROLL
        for (int i = 0; i < Batch; ++i, addends[k] = walk(addends[k], step(problem_.addends[k]))) {
          extra[k][i] = (i < left ? *reinterpret_cast<const cell*>(addends[k]) : cell{}).value;
        }
      }
      Side values[Batch];
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Batch; ++i, from += tiling_.row_pitch << own.row_bits) {
        values[i] = (i < left ? *reinterpret_cast<const cell*>(from) : cell{}).value;
        GRIDWRIGHT_UNROLL
        for (int k = 0; k < Addends; ++k)
          values[i] = subtract_product(values[i], -problem_.scales[k], extra[k][i]);
      }
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < Batch; ++i, to = walk(to, step(problem_.x))) {
        if (i < left) *reinterpret_cast<cell*>(to) = {values[i]};
      }
    }
  }

  const banded_problem<T>& problem_;
  const banded_tiling& tiling_;
  const array_forms& forms_;
  unsigned block_;
  int rows_;
};

}  // namespace gridwright::detail::banded
