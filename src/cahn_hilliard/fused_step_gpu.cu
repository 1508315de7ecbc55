// In the first pass a block marches down a strip of whole rows, and solves along each while its
// residual is in registers. The second pass is a banded solve.
#include "cahn_hilliard/fused_step.hpp"
#include "cahn_hilliard/residual.hpp"
#include "cahn_hilliard/row_filter.cuh"

namespace gridwright::cahn_hilliard::detail {

template <class T>
struct row_params {
  filter_params<T> filter;
  residual_function<T, 2> function;
  const T* levels[2];
  T* next;
  int strip;  ///< the rows of a block
};

template <class T>
class row_march {
  using filter = block_filter<T>;
  using word = typename filter::word;
  static constexpr int items = filter::items, in_word = filter::in_word, words = filter::words,
                       in_line = 8;

 public:
  /// A warp's own. The levels have a line of room on each side.
  struct staging {
    word levels[2][warp_size * words + 2 * in_line];
    /// Three rows' unfinished residuals, each of which gives way to that row's results.
    word waiting[3][warp_size * words];
  };

  __device__ __forceinline__ explicit row_march(const row_params<T>& params)
      : params_(params), filter_(params.filter) {}

  __device__ __forceinline__ void run() {
    const int first = blockIdx.x * params_.strip,
              end = min(first + params_.strip, params_.filter.rows);
    core::await_earlier_kernels();
    fetch(first - 2);
#pragma unroll 1
    for (int row = first - 4, slot = 0; row < end; ++row, slot = slot == 2 ? 0 : slot + 1) {
      filter_.begin_row();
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
      filter_.solve(row, r);
      filter_.store(r, staged().waiting[slot],
                    params_.next + index_t{row} * params_.filter.columns);
    }
  }

 private:
  __device__ __forceinline__ static staging& staged() { return filter::template staged<staging>(); }
  __device__ __forceinline__ int lane() const { return filter_.lane(); }
  __device__ __forceinline__ static int place_of(int number) { return filter::place_of(number); }

  __device__ __forceinline__ void fetch(int row) const {
    const index_t start =
        source_of(row, params_.filter.rows, params_.filter.periodic) * params_.filter.columns;
    // Beyond a wall the word is never used.
    const int beside = lane() % 2 == 0 ? -1 : filter_.lanes() * words;
    const int column = filter::first_column() + beside * in_word;
    const int wrapped = column < 0                         ? params_.filter.columns - in_word
                        : column == params_.filter.columns ? 0
                                                           : column;
    GRIDWRIGHT_UNROLL
    for (int level = 0; level < 2; ++level) {
      const T* const line = params_.levels[level] + start;
      word* const to = staged().levels[level] + in_line;
      filter_.fetch(line, to);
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
    if (!params_.filter.periodic && threadIdx.x == 0) own[-1] = own[0], own[-2] = own[1];
    if (!params_.filter.periodic && (threadIdx.x + 1) * items == params_.filter.columns)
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

  const row_params<T>& params_;
  filter filter_;
  // u of the two rows before the staged one, with as many of the neighbours' cells as are still to
  // be read, and mu of the older one.
  T u_[items + 4] = {};
  T older_u_[items + 2] = {};
  T mu_[items] = {};
};

template <class T>
__global__ void __launch_bounds__(filter_params<T>::most_warps* warp_size)
    row_pass_kernel(const __grid_constant__ row_params<T> params) {
  row_march<T>(params).run();
}

template <class T>
class gpu_fused_step final : public fused_step<T> {
 public:
  using setup = filter_setup<T, typename row_march<T>::staging>;

  gpu_fused_step(const executor& where, const settings& given, view<const T> like)
      : where_(where),
        settings_(given),
        like_(like),
        rows_(where, row_pass_kernel<T>, given.cells[0], given.cells[1], given.periodic),
        strip_(core::ceil_div(rows_.params.rows, static_cast<int>(rows_.size.blocks))) {
    rows_.size.blocks = core::ceil_div(rows_.params.rows, strip_);
  }

  void factor(const implicit_weights& weights) override {
    rows_.factor(where_, {settings_, 1, weights});
    factor_axis(along_columns_, where_, settings_, 0, weights, like_);
  }

  void run(const step_weights& weights, view<const T> c, view<const T> p, view<T> next) override {
    const row_params<T> params{rows_.params,
                               make_residual<T, 2>(settings_, weights),
                               {c.data(), p.data()},
                               next.data(),
                               strip_};
    core::launch(where_, row_pass_kernel<T>, rows_.size, params);
    solve_axes<T>(along_columns_, weights.omega, next, c, p);
  }

 private:
  executor where_;
  settings settings_;
  view<const T> like_;
  std::vector<banded_factor<T>> along_columns_;
  setup rows_;
  int strip_;
};

template <class T>
std::unique_ptr<fused_step<T>> fused_step_on_gpu(const executor& where, const settings& given,
                                                 view<const T> like) {
  const bool fits = gpu_fused_step<T>::setup::fits(where, given.cells[0], given.cells[1]);
  return fits ? std::make_unique<gpu_fused_step<T>>(where, given, like) : nullptr;
}

template std::unique_ptr<fused_step<float>> fused_step_on_gpu(const executor&, const settings&,
                                                              view<const float>);
template std::unique_ptr<fused_step<double>> fused_step_on_gpu(const executor&, const settings&,
                                                               view<const double>);

}  // namespace gridwright::cahn_hilliard::detail
