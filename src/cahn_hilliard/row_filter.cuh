// A `line_filter` along a row that one block holds, with 64 bytes in each thread's registers. Each
// thread runs over its own cells, a warp joins its threads by a scan, and the warps meet at the
// row's one barrier.
//
// Loads return in order, so any other in a march would wait behind the next row's. That is why the
// tables are in shared memory, and why no register may spill.
#pragma once

#include <cuda_pipeline.h>

#include "cahn_hilliard/line_filter.hpp"
#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/scratch.hpp"

namespace gridwright::cahn_hilliard::detail {

namespace core = gridwright::detail;
using core::warp_size;

template <class T>
struct filter_params {
  static constexpr int items = 64 / sizeof(T);
  static constexpr int most_warps = 16;
  /// The coupling's rows are padded to this.
  static constexpr int side = 4 * most_warps;
  static constexpr int coupling_at = 4 * warp_size;

  GRIDWRIGHT_INLINE static constexpr int table_size(int warps) {
    return coupling_at + 4 * warps * side;
  }

  int rows;
  int columns;
  bool periodic;
  T a;
  T b;
  T gain;
  T taps[4];
  transition<T> doublings[5];  ///< over 1, 2, 4, 8 and 16 threads' cells
  /// The transitions over 0 to 31 threads' cells, entry by entry, and then the coupling of the
  /// warps.
  const T* tables;
};

template <class T>
class block_filter {
 public:
  static constexpr int items = filter_params<T>::items, in_word = 16 / sizeof(T), words = 4;
  static constexpr int side = filter_params<T>::side;

  struct alignas(16) word {
    T at[in_word];
  };

  using state = filter_state<T>;

  /// Shared memory has the warps' states of two rows, the tables, and each warp's own staging.
  template <class Staging>
  static constexpr std::size_t shared_bytes(int warps) {
    return (2 * side + filter_params<T>::table_size(warps)) * sizeof(T) + warps * sizeof(Staging);
  }

  /// The tables arrive with the first row that the caller fetches.
  __device__ __forceinline__ explicit block_filter(const filter_params<T>& params)
      : params_(params) {
    for (int k = threadIdx.x; k < 2 * side; k += blockDim.x) core::shared_memory<T>()[k] = 0;
    for (int k = threadIdx.x * in_word; k < table_size(); k += blockDim.x * in_word)
      __pipeline_memcpy_async(tables() + k, params_.tables + k, 16);
    __syncthreads();
  }

  /// Or else the compiler works out every address before a loop over rows, and spills them.
  __device__ __forceinline__ void begin_row() {
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane_));
    __builtin_assume(lane_ >= 0 && lane_ < warp_size);
  }

  template <class Staging>
  __device__ __forceinline__ static Staging& staged() {
    return reinterpret_cast<Staging*>(tables() + table_size())[warp()];
  }

  __device__ __forceinline__ int lane() const { return lane_; }
  __device__ __forceinline__ static int warp() { return threadIdx.x / warp_size; }
  __device__ __forceinline__ static int first_column() { return warp() * warp_size * items; }
  __device__ __forceinline__ int lanes() const {
    return min((params_.columns - first_column()) / items, warp_size);
  }

  /// Where a word of the warp's cells lies. It stays in its cache line, and the threads' words are
  /// spread over the banks.
  __device__ __forceinline__ static int place_of(int number) { return number ^ (number >> 3 & 3); }

  /// Starts to copy the warp's cells of a row.
  __device__ __forceinline__ void fetch(const T* row, word* to) const {
    const T* const from = core::walk(row, (first_column() + lane() * in_word) * sizeof(T));
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < words * warp_size; k += warp_size) {
      if (k + lane() < lanes() * words)
        __pipeline_memcpy_async(to + place_of(lane()) + k, from + k * in_word, 16);
    }
  }

  /// `turn` goes up or down by 1 from row to row.
  __device__ __forceinline__ void solve(int turn, T (&r)[items]) const {
    state f{}, g{};
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items; ++i) f = advanced(f, r[i]), g = advanced(g, r[items - 1 - i]);
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < 5; ++k) {
      f = joined(params_.doublings[k], of_lane(f, 1 << k), f);
      g = joined(params_.doublings[k], of_lane(g, -(1 << k)), g);
    }
    T* const runs = core::shared_memory<T>() + (turn & 1) * side;
    if (lane() == lanes() - 1) runs[4 * warp()] = f.newest, runs[4 * warp() + 1] = f.older;
    if (lane() == 0) runs[4 * warp() + 2] = g.newest, runs[4 * warp() + 3] = g.older;
    f = of_lane(f, 1), g = of_lane(g, -1);
    __syncthreads();

    // Eight lanes work out each of the four values that enter the warp.
    T sum = 0;
    const auto* weights = reinterpret_cast<const word*>(tables() + filter_params<T>::coupling_at +
                                                        (4 * warp() + lane() / 8) * side);
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < side / in_word; k += 8) {
      const word weight = weights[k + lane() % 8];
      const word value = reinterpret_cast<const word*>(runs)[k + lane() % 8];
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < in_word; ++i) sum = std::fma(weight.at[i], value.at[i], sum);
    }
    GRIDWRIGHT_UNROLL
    for (int bit = 1; bit < 8; bit *= 2) sum += __shfl_xor_sync(~0U, sum, bit);
    const auto entering = [sum](int first) {
      return state{__shfl_sync(~0U, sum, first), __shfl_sync(~0U, sum, first + 8)};
    };
    f = joined(over_lanes(lane()), entering(0), f);
    g = joined(over_lanes(max(lanes() - 1 - lane(), 0)), entering(16), g);

    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items; ++i) r[i] = (f = advanced(f, r[i])).newest;
    state x{filtered(params_.taps, f, g), filtered(params_.taps, g, f)};
    r[items - 1] = x.newest;
    GRIDWRIGHT_UNROLL
    for (int i = items - 2; i >= 0; --i) r[i] = (x = advanced(x, params_.gain * r[i])).newest;
  }

  __device__ __forceinline__ void store(const T (&x)[items], word* through, T* row) const {
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < words; ++k) {
      word own;
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < in_word; ++i) own.at[i] = x[k * in_word + i];
      through[place_of(lane() * words) ^ k] = own;
    }
    __syncwarp();
    word* const to = reinterpret_cast<word*>(row + first_column()) + lane();
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < words * warp_size; k += warp_size) {
      if (k + lane() < lanes() * words) to[k] = through[place_of(lane()) + k];
    }
  }

 private:
  __device__ __forceinline__ static T* tables() { return core::shared_memory<T>() + 2 * side; }
  __device__ __forceinline__ static int table_size() {
    return filter_params<T>::table_size(blockDim.x / warp_size);
  }

  __device__ __forceinline__ state advanced(const state& from, T value) const {
    return {std::fma(params_.a, from.newest, std::fma(params_.b, from.older, value)), from.newest};
  }

  __device__ __forceinline__ static transition<T> over_lanes(int count) {
    const T* const at = tables() + count;
    return {{{at[0], at[warp_size]}, {at[2 * warp_size], at[3 * warp_size]}}};
  }

  /// That of the lane so far before this one, or after it if negative. Beyond the warp's cells it
  /// is 0.
  __device__ __forceinline__ state of_lane(const state& own, int distance) const {
    const int other = lane() - distance;
    const state found{__shfl_sync(~0U, own.newest, other), __shfl_sync(~0U, own.older, other)};
    return (distance > 0 ? other >= 0 : other < lanes()) ? found : state{};
  }

  const filter_params<T>& params_;
  int lane_ = threadIdx.x % warp_size;
};

/// The host's side of it, for a kernel whose warps each have a `Staging`.
template <class T, class Staging>
class filter_setup {
 public:
  static constexpr int items = filter_params<T>::items, run_length = warp_size * items;

  static bool fits(const executor& where, index_t rows, index_t columns) {
    const index_t warps = core::ceil_div<index_t>(columns, run_length);
    return columns % items == 0 && rows < 1 << 30 && warps <= filter_params<T>::most_warps &&
           block_filter<T>::template shared_bytes<Staging>(static_cast<int>(warps)) <=
               static_cast<std::size_t>(core::limits_of(where.device()).shared_bytes_per_block);
  }

  /// The launch has as many blocks as the GPU holds at once.
  template <class Kernel>
  filter_setup(const executor& where, Kernel* kernel, index_t rows, index_t columns, bool periodic)
      : params{static_cast<int>(rows), static_cast<int>(columns), periodic} {
    const int warps = core::ceil_div(params.columns, run_length);
    size.threads = warps * warp_size;
    size.shared_bytes = block_filter<T>::template shared_bytes<Staging>(warps);
    size.starts_early = true;
    size.blocks = std::min<index_t>(rows, core::limits_of(where.device()).sm_count *
                                              core::resident_blocks(kernel, size, where.device()));
  }

  void factor(const executor& where, const axis_operator& inverted) {
    const line_filter filter = line_filter::in<T>(inverted);
    params.a = static_cast<T>(filter.a);
    params.b = static_cast<T>(filter.b);
    params.gain = static_cast<T>(filter.gain);
    for (int k = 0; k < 4; ++k) params.taps[k] = static_cast<T>(filter.taps[k]);
    for (int k = 0; k < 5; ++k) params.doublings[k] = rounded<T>(filter.over(items << k));

    const int warps = size.threads / warp_size, used = 4 * warps;
    std::vector<T> tables(filter_params<T>::table_size(warps));
    for (int lanes = 0; lanes < warp_size; ++lanes) {
      const transition<T> over = rounded<T>(filter.over(lanes * items));
      for (int k = 0; k < 4; ++k) tables[k * warp_size + lanes] = over.at[k / 2][k % 2];
    }
    const std::vector<double> coupling =
        filter.coupling(params.columns, run_length, params.periodic);
    for (int k = 0; k < used * used; ++k) {
      tables[filter_params<T>::coupling_at + k / used * filter_params<T>::side + k % used] =
          static_cast<T>(coupling[k]);
    }
    tables_.assign(where, tables);
    params.tables = tables_.data();
  }

  filter_params<T> params;
  core::launch_shape size{};

 private:
  core::scratch<T> tables_;
};

}  // namespace gridwright::cahn_hilliard::detail
