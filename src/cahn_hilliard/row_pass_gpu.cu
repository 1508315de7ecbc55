// A block marches down a strip of whole rows, and each thread keeps 64 bytes of a row in registers.
// A row's solve is a `line_filter`: each thread runs over its own cells, a warp joins its threads by
// a scan, and the warps meet at the row's one barrier.
#include <cuda_pipeline.h>

#include "cahn_hilliard/line_filter.hpp"
#include "cahn_hilliard/residual.hpp"
#include "cahn_hilliard/row_pass.hpp"
#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/scratch.hpp"

namespace gridwright::cahn_hilliard::detail {

namespace core = gridwright::detail;
using core::warp_size;

template <class T>
struct row_params {
  static constexpr int items = 64 / sizeof(T);
  static constexpr int most_warps = 16;

  residual_function<T, 2> function;
  const T* levels[2];
  T* next;
  int rows;
  int columns;
  int strip;  ///< the rows of a block
  bool periodic;
  T a;
  T b;
  T taps[4];
  transition<T> doublings[5];       ///< over 1, 2, 4, 8 and 16 threads' cells
  const transition<T>* over_lanes;  ///< over 0 to 31
  const T* coupling;                ///< between warps, with rows padded for `most_warps`
};

template <class T>
class row_march {
  static constexpr int items = row_params<T>::items, in_word = 16 / sizeof(T), words = 4;
  static constexpr int side = 4 * row_params<T>::most_warps;

  struct alignas(16) word {
    T at[in_word];
  };

  struct state {
    T newest;
    T older;
  };

 public:
  /// A warp's own. A thread's words lie five apart, which spreads the threads over the banks.
  struct staging {
    word levels[2][(warp_size + 1) * (words + 1) + 1];
    word results[warp_size * (words + 1)];
    word carried[2][words][warp_size];
  };

  /// The runs' states of two rows come first in shared memory.
  static constexpr std::size_t shared_bytes(int warps) {
    return 2 * side * sizeof(T) + warps * sizeof(staging);
  }

  __device__ __forceinline__ explicit row_march(const row_params<T>& params) : params_(params) {}

  __device__ __forceinline__ void run() {
    const int first = blockIdx.x * params_.strip, end = min(first + params_.strip, params_.rows);
    for (int k = threadIdx.x; k < 2 * side; k += blockDim.x) core::shared_memory<T>()[k] = 0;
    __syncthreads();
    core::await_earlier_kernels();
    fetch(first - 2);
#pragma unroll 1
    for (int row = first - 4; row < end; ++row) {
      T r[items];
      take_in(row, r);
      if (row + 1 < end) fetch(row + 3);
      if (row < first) continue;
      solve(row, r);
      store(row, r);
    }
  }

 private:
  __device__ __forceinline__ static int lane() { return threadIdx.x % warp_size; }
  __device__ __forceinline__ static int warp() { return threadIdx.x / warp_size; }
  __device__ __forceinline__ static int first_column() { return warp() * warp_size * items; }
  __device__ __forceinline__ int lanes() const {
    return min((params_.columns - first_column()) / items, warp_size);
  }
  __device__ __forceinline__ static staging& staged() {
    return reinterpret_cast<staging*>(core::shared_memory<T>() + 2 * side)[warp()];
  }

  /// Where a word of the warp's cells is staged, from the one before its first.
  __device__ __forceinline__ static int place_of(int number) {
    return number + words + (number + words) / words;
  }

  __device__ __forceinline__ void fetch(int row) const {
    const index_t start = source_row(row, params_.rows, params_.periodic) * params_.columns;
    // Beyond a wall the word is never used.
    const int beside = lane() % 2 == 0 ? -1 : lanes() * words;
    const int column = first_column() + beside * in_word;
    const int wrapped = column < 0 ? params_.columns - in_word : column == params_.columns ? 0 : column;
    GRIDWRIGHT_UNROLL
    for (int level = 0; level < 2; ++level) {
      const T* from = params_.levels[level] + start;
      word* to = staged().levels[level];
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < words; ++k) {
        if (k * warp_size + lane() >= lanes() * words) continue;
        __pipeline_memcpy_async(to + place_of(lane()) + k * warp_size / words * (words + 1),
                                from + first_column() + (k * warp_size + lane()) * in_word, 16);
      }
      if (lane() < 2) __pipeline_memcpy_async(to + place_of(beside), from + wrapped, 16);
    }
    __pipeline_commit();
  }

  /// Takes in the staged row, which is two after this one, and gives this one's residual.
  __device__ __forceinline__ void take_in(int row, T (&r)[items]) {
    const residual_function<T, 2>& function = params_.function;
    __pipeline_wait_prior(0);
    __syncwarp();
    T u[items + 2 * in_word];
    GRIDWRIGHT_UNROLL
    for (int k = -1; k <= words; ++k) {
      const int at = lane() * (words + 1) + place_of(k);
      const word c = staged().levels[0][at], p = staged().levels[1][at];
      word carried;
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < in_word; ++i) {
        u[(k + 1) * in_word + i] = function.extrapolated(c.at[i], p.at[i]);
        carried.at[i] = function.carried(c.at[i], p.at[i]);
      }
      if (k < 0 || k == words) continue;
      word& waiting = staged().carried[row & 1][k][lane()];
      const word due = waiting;
      waiting = carried;
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < in_word; ++i) r[k * in_word + i] = due.at[i];
    }
    __syncwarp();
    T* const own = u + in_word;
    if (!params_.periodic && threadIdx.x == 0) own[-1] = own[0], own[-2] = own[1];
    if (!params_.periodic && (threadIdx.x + 1) * items == params_.columns)
      own[items] = own[items - 1], own[items + 1] = own[items - 2];

    T mu[items + 2];
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items + 2; ++i) {
      mu[i] = function.potential([&](int axis, int step) {
        return axis == 1 || step == 0 ? u_[i + 1 + step] : step < 0 ? older_u_[i] : own[i - 1];
      });
    }
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items; ++i) {
      r[i] = function.residual(r[i], [&](int axis, int step) {
        return axis == 1 || step == 0 ? mu_[i + 1 + step] : step < 0 ? older_mu_[i] : mu[i + 1];
      });
    }
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items + 4; ++i) {
      if (i < items) older_mu_[i] = mu_[i + 1];
      if (i < items + 2) older_u_[i] = u_[i + 1], mu_[i] = mu[i];
      u_[i] = own[i - 2];
    }
  }

  __device__ __forceinline__ state advanced(const state& from, T value) const {
    return {std::fma(params_.a, from.newest, std::fma(params_.b, from.older, value)), from.newest};
  }

  __device__ __forceinline__ static state joined(const transition<T>& over, const state& before,
                                                 const state& own) {
    const auto& m = over.at;
    return {std::fma(m[0][0], before.newest, std::fma(m[0][1], before.older, own.newest)),
            std::fma(m[1][0], before.newest, std::fma(m[1][1], before.older, own.older))};
  }

  /// That of the lane so far before this one, or after it if negative. Beyond the warp's cells it
  /// is 0.
  __device__ __forceinline__ state of_lane(const state& own, int distance) const {
    const int other = lane() - distance;
    const state found{__shfl_sync(~0U, own.newest, other), __shfl_sync(~0U, own.older, other)};
    return (distance > 0 ? other >= 0 : other < lanes()) ? found : state{};
  }

  __device__ __forceinline__ void solve(int row, T (&r)[items]) const {
    state f{}, g{};
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items; ++i) f = advanced(f, r[i]), g = advanced(g, r[items - 1 - i]);
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < 5; ++k) {
      f = joined(params_.doublings[k], of_lane(f, 1 << k), f);
      g = joined(params_.doublings[k], of_lane(g, -(1 << k)), g);
    }
    T* const runs = core::shared_memory<T>() + (row & 1) * side;
    if (lane() == lanes() - 1) runs[4 * warp()] = f.newest, runs[4 * warp() + 1] = f.older;
    if (lane() == 0) runs[4 * warp() + 2] = g.newest, runs[4 * warp() + 3] = g.older;
    f = of_lane(f, 1), g = of_lane(g, -1);
    __syncthreads();

    // Eight lanes work out each of the four values that enter the warp.
    T sum = 0;
    const auto* weights = reinterpret_cast<const word*>(params_.coupling + (4 * warp() + lane() / 8) * side);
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
    f = joined(params_.over_lanes[lane()], entering(0), f);
    g = joined(params_.over_lanes[max(lanes() - 1 - lane(), 0)], entering(16), g);

    T ahead[items];
    GRIDWRIGHT_UNROLL
    for (int i = items - 1; i >= 0; --i) {
      ahead[i] = std::fma(params_.taps[2], g.newest, params_.taps[3] * g.older);
      g = advanced(g, r[i]);
    }
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items; ++i) {
      f = advanced(f, r[i]);
      r[i] = std::fma(params_.taps[0], f.newest, std::fma(params_.taps[1], f.older, ahead[i]));
    }
  }

  __device__ __forceinline__ void store(int row, const T (&x)[items]) const {
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < words; ++k) {
      word own;
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < in_word; ++i) own.at[i] = x[k * in_word + i];
      staged().results[lane() * (words + 1) + k] = own;
    }
    __syncwarp();
    auto* to = reinterpret_cast<word*>(params_.next + index_t{row} * params_.columns + first_column());
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < words; ++k) {
      const int number = k * warp_size + lane();
      if (number < lanes() * words) to[number] = staged().results[number + number / words];
    }
  }

  const row_params<T>& params_;
  // u of the two rows before the staged one, and mu of the two before the newer of those. Each has
  // as many cells of the neighbours as are still to be read.
  T u_[items + 4] = {};
  T older_u_[items + 2] = {};
  T mu_[items + 2] = {};
  T older_mu_[items] = {};
};

template <class T>
__global__ void __launch_bounds__(row_params<T>::most_warps* warp_size)
    row_pass_kernel(const __grid_constant__ row_params<T> params) {
  row_march<T>(params).run();
}

template <class T>
class gpu_row_pass final : public row_pass<T> {
 public:
  static constexpr int items = row_params<T>::items, run_length = warp_size * items;

  gpu_row_pass(const executor& where, const settings& given) : where_(where), settings_(given) {
    params_.rows = static_cast<int>(given.cells[0]);
    params_.columns = static_cast<int>(given.cells[1]);
    params_.periodic = given.periodic;
    const int warps = core::ceil_div(params_.columns, run_length);
    size_.threads = warps * warp_size;
    size_.shared_bytes = row_march<T>::shared_bytes(warps);
    size_.starts_early = true;
    const int at_once = core::limits_of(where.device()).sm_count *
                        core::resident_blocks(row_pass_kernel<T>, size_, where.device());
    params_.strip = core::ceil_div(params_.rows, at_once);
    size_.blocks = core::ceil_div(params_.rows, params_.strip);
  }

  void factor(const implicit_weights& weights) override {
    const line_filter filter({settings_, 1, weights},
                             [](double value) -> double { return static_cast<T>(value); });
    const auto over_lanes = [&](int lanes) {
      const transition<double> exact = filter.over(lanes * items);
      transition<T> rounded{};
      for (int k = 0; k < 4; ++k) rounded.at[k / 2][k % 2] = static_cast<T>(exact.at[k / 2][k % 2]);
      return rounded;
    };
    params_.a = static_cast<T>(filter.a);
    params_.b = static_cast<T>(filter.b);
    for (int k = 0; k < 4; ++k) params_.taps[k] = static_cast<T>(filter.taps[k]);
    for (int k = 0; k < 5; ++k) params_.doublings[k] = over_lanes(1 << k);

    constexpr int padded = 4 * row_params<T>::most_warps, coupling_at = 4 * warp_size;
    const int side = 4 * size_.threads / warp_size;
    std::vector<T> tables(coupling_at + side * padded);
    for (int lanes = 0; lanes < warp_size; ++lanes) {
      const transition<T> over = over_lanes(lanes);
      std::memcpy(&tables[4 * lanes], &over, sizeof over);
    }
    const std::vector<double> coupling = filter.coupling(params_.columns, run_length, params_.periodic);
    for (int k = 0; k < side * side; ++k)
      tables[coupling_at + k / side * padded + k % side] = static_cast<T>(coupling[k]);
    tables_.assign(where_, tables);
    params_.over_lanes = reinterpret_cast<const transition<T>*>(tables_.data());
    params_.coupling = tables_.data() + coupling_at;
  }

  void run(const step_weights& weights, view<const T> c, view<const T> p, view<T> next) override {
    params_.function = make_residual<T, 2>(settings_, weights);
    params_.levels[0] = c.data();
    params_.levels[1] = p.data();
    params_.next = next.data();
    core::launch(where_, row_pass_kernel<T>, size_, params_);
  }

 private:
  executor where_;
  settings settings_;
  row_params<T> params_{};
  core::launch_shape size_{};
  core::scratch<T> tables_;
};

template <class T>
std::unique_ptr<row_pass<T>> row_pass_on_gpu(const executor& where, const settings& given) {
  const index_t warps = core::ceil_div<index_t>(given.cells[1], gpu_row_pass<T>::run_length);
  const bool fits = given.cells[1] % row_params<T>::items == 0 && given.cells[0] < 1 << 30 &&
                    warps <= row_params<T>::most_warps &&
                    row_march<T>::shared_bytes(static_cast<int>(warps)) <=
                        static_cast<std::size_t>(core::limits_of(where.device()).shared_bytes_per_block);
  return fits ? std::make_unique<gpu_row_pass<T>>(where, given) : nullptr;
}

template std::unique_ptr<row_pass<float>> row_pass_on_gpu(const executor&, const settings&);
template std::unique_ptr<row_pass<double>> row_pass_on_gpu(const executor&, const settings&);

}  // namespace gridwright::cahn_hilliard::detail
