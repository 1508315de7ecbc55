// In the first pass a block marches down a strip of whole rows, and each thread keeps 64 bytes of a
// row in registers. A row's solve is a `line_filter`: each thread runs over its own cells, a warp
// joins its threads by a scan, and the warps meet at the row's one barrier. The second pass is a
// banded solve.
//
// Loads return in order, so any other in the march would wait behind the next row's. That is why
// the tables are in shared memory, and why no register may spill.
#include <cuda_pipeline.h>

#include "cahn_hilliard/fused_step.hpp"
#include "cahn_hilliard/line_filter.hpp"
#include "cahn_hilliard/residual.hpp"
#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/scratch.hpp"

namespace gridwright::cahn_hilliard::detail {

namespace core = gridwright::detail;
using core::warp_size;

template <class T>
struct row_params {
  static constexpr int items = 64 / sizeof(T);
  static constexpr int most_warps = 16;
  /// The coupling's rows are padded to this.
  static constexpr int side = 4 * most_warps;
  static constexpr int coupling_at = 4 * warp_size;

  GRIDWRIGHT_INLINE static constexpr int table_size(int warps) {
    return coupling_at + 4 * warps * side;
  }

  residual_function<T, 2> function;
  const T* levels[2];
  T* next;
  int rows;
  int columns;
  int strip;  ///< the rows of a block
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
class row_march {
  static constexpr int items = row_params<T>::items, in_word = 16 / sizeof(T), words = 4,
                       in_line = 8;
  static constexpr int side = row_params<T>::side;

  struct alignas(16) word {
    T at[in_word];
  };

  using state = filter_state<T>;

 public:
  /// A warp's own. The levels have a line of room on each side.
  struct staging {
    word levels[2][warp_size * words + 2 * in_line];
    /// Three rows' unfinished residuals, each of which gives way to that row's results.
    word waiting[3][warp_size * words];
  };

  /// Shared memory has the warps' states of two rows, the tables, and each warp's staging.
  static constexpr std::size_t shared_bytes(int warps) {
    return (2 * side + row_params<T>::table_size(warps)) * sizeof(T) + warps * sizeof(staging);
  }

  __device__ __forceinline__ explicit row_march(const row_params<T>& params) : params_(params) {}

  __device__ __forceinline__ void run() {
    const int first = blockIdx.x * params_.strip, end = min(first + params_.strip, params_.rows);
    for (int k = threadIdx.x; k < 2 * side; k += blockDim.x) core::shared_memory<T>()[k] = 0;
    for (int k = threadIdx.x * in_word; k < table_size(); k += blockDim.x * in_word)
      __pipeline_memcpy_async(tables() + k, params_.tables + k, 16);
    __syncthreads();
    core::await_earlier_kernels();
    fetch(first - 2);
#pragma unroll 1
    for (int row = first - 4, slot = 0; row < end; ++row, slot = slot == 2 ? 0 : slot + 1) {
      // Or else the compiler works out every address before the loop, and spills them.
      asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane_));
      __builtin_assume(lane_ >= 0 && lane_ < warp_size);
      T u[items + 2 * in_word], mu[items + 2], r[items];
      receive(staged().waiting[slot == 0 ? 2 : slot - 1], u);
      if (row + 1 < end) fetch(row + 3);
      if (row < first - 2) {
        keep(u + in_word);
        continue;
      }
      find_potentials(u + in_word, mu);
      keep(u + in_word);
      __syncwarp();  // It keeps the compiler from loading r while u still takes registers.
      find_residuals(staged().waiting[slot], staged().waiting[slot == 2 ? 0 : slot + 1], mu, r);
      if (row < first) continue;
      solve(row, r);
      store(row, r, staged().waiting[slot]);
    }
  }

 private:
  __device__ __forceinline__ int lane() const { return lane_; }
  __device__ __forceinline__ static int warp() { return threadIdx.x / warp_size; }
  __device__ __forceinline__ static int first_column() { return warp() * warp_size * items; }
  __device__ __forceinline__ int lanes() const {
    return min((params_.columns - first_column()) / items, warp_size);
  }
  __device__ __forceinline__ static staging& staged() {
    return reinterpret_cast<staging*>(tables() + table_size())[warp()];
  }
  __device__ __forceinline__ static T* tables() { return core::shared_memory<T>() + 2 * side; }
  __device__ __forceinline__ static int table_size() {
    return row_params<T>::table_size(blockDim.x / warp_size);
  }

  /// Where a word of the warp's cells lies. It stays in its cache line, and the threads' words are
  /// spread over the banks.
  __device__ __forceinline__ static int place_of(int number) { return number ^ (number >> 3 & 3); }

  __device__ __forceinline__ void fetch(int row) const {
    const index_t start = source_of(row, params_.rows, params_.periodic) * params_.columns;
    // Beyond a wall the word is never used.
    const int beside = lane() % 2 == 0 ? -1 : lanes() * words;
    const int column = first_column() + beside * in_word;
    const int wrapped = column < 0                  ? params_.columns - in_word
                        : column == params_.columns ? 0
                                                    : column;
    GRIDWRIGHT_UNROLL
    for (int level = 0; level < 2; ++level) {
      const T* const line = params_.levels[level] + start;
      const T* const from = core::walk(line, (first_column() + lane() * in_word) * sizeof(T));
      word* const to = staged().levels[level] + in_line;
      GRIDWRIGHT_UNROLL
      for (int k = 0; k < words * warp_size; k += warp_size) {
        if (k + lane() < lanes() * words)
          __pipeline_memcpy_async(to + place_of(lane()) + k, from + k * in_word, 16);
      }
      if (lane() < 2) __pipeline_memcpy_async(to + place_of(beside), line + wrapped, 16);
    }
    __pipeline_commit();
  }

  /// Gives the staged row's u, with a word of each neighbour's.
  __device__ __forceinline__ void receive(word* waiting, T (&u)[items + 2 * in_word]) const {
    __pipeline_wait_prior(0);
    __syncwarp();
    GRIDWRIGHT_UNROLL
    for (int k = -1; k <= words; ++k) {
      const int at = in_line + (k >= 0 && k < words ? place_of(lane() * words) ^ k
                                                    : place_of(lane() * words + k));
      const word c = staged().levels[0][at], p = staged().levels[1][at];
      word carried;
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < in_word; ++i) {
        u[(k + 1) * in_word + i] = params_.function.extrapolated(c.at[i], p.at[i]);
        carried.at[i] = params_.function.carried(c.at[i], p.at[i]);
      }
      if (k >= 0 && k < words) waiting[place_of(lane() * words) ^ k] = carried;
    }
    __syncwarp();
    T* const own = u + in_word;
    if (!params_.periodic && threadIdx.x == 0) own[-1] = own[0], own[-2] = own[1];
    if (!params_.periodic && (threadIdx.x + 1) * items == params_.columns)
      own[items] = own[items - 1], own[items + 1] = own[items - 2];
  }

  /// Gives mu in the row before that of u.
  __device__ __forceinline__ void find_potentials(const T* u, T (&mu)[items + 2]) {
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items + 2; ++i) {
      mu[i] = params_.function.potential([&](int axis, int step) {
        return axis == 1 || step == 0 ? u_[i + 1 + step] : step < 0 ? older_u_[i] : u[i - 1];
      });
    }
  }

  __device__ __forceinline__ void keep(const T* u) {
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items + 2; ++i) older_u_[i] = u_[i + 1];
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < items + 4; ++i) u_[i] = u[i - 2];
  }

  /// Ends r in the row before that of mu, and adds what is known so far to that of mu's own row.
  __device__ __forceinline__ void find_residuals(const word* before, word* own,
                                                 const T (&mu)[items + 2], T (&r)[items]) {
    const T(&diffusion)[2] = params_.function.diffusion;
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < words; ++k) {
      const int at = place_of(lane() * words) ^ k;
      const word ending = before[at];
      word begun = own[at];
      GRIDWRIGHT_UNROLL
      for (int j = 0, i = k * in_word; j < in_word; ++j, ++i) {
        const T rise = mu[i + 1] - mu_[i], bend = std::fma(T{-2}, mu[i + 1], mu[i] + mu[i + 2]);
        r[i] = std::fma(diffusion[0], rise, ending.at[j]);
        begun.at[j] = std::fma(-diffusion[0], rise, std::fma(diffusion[1], bend, begun.at[j]));
        mu_[i] = mu[i + 1];
      }
      own[at] = begun;
    }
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
    const auto* weights = reinterpret_cast<const word*>(tables() + row_params<T>::coupling_at +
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

  __device__ __forceinline__ void store(int row, const T (&x)[items], word* waiting) const {
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < words; ++k) {
      word own;
      GRIDWRIGHT_UNROLL
      for (int i = 0; i < in_word; ++i) own.at[i] = x[k * in_word + i];
      waiting[place_of(lane() * words) ^ k] = own;
    }
    __syncwarp();
    word* const to =
        reinterpret_cast<word*>(params_.next + index_t{row} * params_.columns + first_column()) +
        lane();
    GRIDWRIGHT_UNROLL
    for (int k = 0; k < words * warp_size; k += warp_size) {
      if (k + lane() < lanes() * words) to[k] = waiting[place_of(lane()) + k];
    }
  }

  const row_params<T>& params_;
  int lane_ = threadIdx.x % warp_size;
  // u of the two rows before the staged one, with as many of the neighbours' cells as are still to
  // be read, and mu of the older one.
  T u_[items + 4] = {};
  T older_u_[items + 2] = {};
  T mu_[items] = {};
};

template <class T>
__global__ void __launch_bounds__(row_params<T>::most_warps* warp_size)
    row_pass_kernel(const __grid_constant__ row_params<T> params) {
  row_march<T>(params).run();
}

template <class T>
class gpu_fused_step final : public fused_step<T> {
 public:
  static constexpr int items = row_params<T>::items, run_length = warp_size * items;

  gpu_fused_step(const executor& where, const settings& given, view<const T> like)
      : where_(where), settings_(given), like_(like) {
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
    const line_filter filter = line_filter::in<T>({settings_, 1, weights});
    params_.a = static_cast<T>(filter.a);
    params_.b = static_cast<T>(filter.b);
    params_.gain = static_cast<T>(filter.gain);
    for (int k = 0; k < 4; ++k) params_.taps[k] = static_cast<T>(filter.taps[k]);
    for (int k = 0; k < 5; ++k) params_.doublings[k] = rounded<T>(filter.over(items << k));

    const int warps = size_.threads / warp_size, used = 4 * warps;
    std::vector<T> tables(row_params<T>::table_size(warps));
    for (int lanes = 0; lanes < warp_size; ++lanes) {
      const transition<T> over = rounded<T>(filter.over(lanes * items));
      for (int k = 0; k < 4; ++k) tables[k * warp_size + lanes] = over.at[k / 2][k % 2];
    }
    const std::vector<double> coupling =
        filter.coupling(params_.columns, run_length, params_.periodic);
    for (int k = 0; k < used * used; ++k) {
      tables[row_params<T>::coupling_at + k / used * row_params<T>::side + k % used] =
          static_cast<T>(coupling[k]);
    }
    tables_.assign(where_, tables);
    params_.tables = tables_.data();
    factor_axis(along_columns_, where_, settings_, 0, weights, like_);
  }

  void run(const step_weights& weights, view<const T> c, view<const T> p, view<T> next) override {
    params_.function = make_residual<T, 2>(settings_, weights);
    params_.levels[0] = c.data();
    params_.levels[1] = p.data();
    params_.next = next.data();
    core::launch(where_, row_pass_kernel<T>, size_, params_);
    solve_axes<T>(along_columns_, weights.omega, next, c, p);
  }

 private:
  executor where_;
  settings settings_;
  view<const T> like_;
  std::vector<banded_factor<T>> along_columns_;
  row_params<T> params_{};
  core::launch_shape size_{};
  core::scratch<T> tables_;
};

template <class T>
std::unique_ptr<fused_step<T>> fused_step_on_gpu(const executor& where, const settings& given,
                                                 view<const T> like) {
  const index_t warps = core::ceil_div<index_t>(given.cells[1], gpu_fused_step<T>::run_length);
  const bool fits =
      given.cells[1] % row_params<T>::items == 0 && given.cells[0] < 1 << 30 &&
      warps <= row_params<T>::most_warps &&
      row_march<T>::shared_bytes(static_cast<int>(warps)) <=
          static_cast<std::size_t>(core::limits_of(where.device()).shared_bytes_per_block);
  return fits ? std::make_unique<gpu_fused_step<T>>(where, given, like) : nullptr;
}

template std::unique_ptr<fused_step<float>> fused_step_on_gpu(const executor&, const settings&,
                                                              view<const float>);
template std::unique_ptr<fused_step<double>> fused_step_on_gpu(const executor&, const settings&,
                                                               view<const double>);

}  // namespace gridwright::cahn_hilliard::detail
