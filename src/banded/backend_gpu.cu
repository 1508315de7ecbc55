// The scratch memory and the launches of a banded plan on the GPU.
#include <algorithm>
#include <bit>

#include "banded/backend.hpp"
#include "banded/kernels_gpu.cuh"
#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/scratch.hpp"

namespace gridwright::detail::banded {

template <class T>
class gpu_banded_backend final : public banded_backend<T> {
 public:
  gpu_banded_backend(const executor& where, const banded_problem<T>& like, bool shared)
      : where_(where),
        shared_(shared),
        too_short_(like.length < like.half_width),
        singular_(where, 1) {
    const device_limits& limits = limits_of(where.device());
    const bool contiguous = like.is_contiguous();
    tiling_request request{.length = like.length,
                           .lines = like.lines,
                           .half_width = like.half_width,
                           .item_size = sizeof(T),
                           .parts = like.parts,
                           .shared = shared,
                           .contiguous = contiguous,
                           .by_column = like.by_column && !shared,
                           .largest_cluster = largest_cluster(),
                           .sm_count = limits.sm_count,
                           .shared_bytes_per_block = limits.shared_bytes_per_block};
    tilings_[contiguous] = choose_tiling(request);
    request.contiguous = !contiguous;
    tilings_[!contiguous] =
        shared ? matching_tiling(request, tilings_[contiguous]) : choose_tiling(request);
    clear_singular();
    index_t tiles = 0;
    for (const banded_tiling& each : tilings_) {
      if (each.tiles_per_line > 1 && !each.clustered) tiles = max(tiles, each.tiles_per_line);
    }
    slot_count_ = tiles * like.lines * summary_size(like.half_width, like.parts, shared);
    node_count_ = tiles * like.lines * like.half_width * like.parts;
    if (!shared && like.may_pivot) unsafe_ = {where, like.lines};
    if (!shared && (like.may_pivot || too_short_)) size_pool(like);
    reserve();
  }

  void factor(const banded_problem<T>& problem) override {
    factor_shared(problem, tilings_[0].segments, on_host_);
    if (on_host_.pivoted && workers_ == 0) size_pool(problem);
    reserve();
    factors_.assign(where_, on_host_.block);
    pivoted_ = on_host_.pivoted;
  }

  void solve(const banded_problem<T>& problem) override {
    reserve();
    with_band_shape(problem, [&](auto k, auto periodic) { solve_as<k(), periodic()>(problem); });
  }

  std::optional<index_t> collect_singular() override {
    unsigned long long found = 0;
    gpu::copy_bytes(where_, &found, singular_.data(), sizeof found);
    where_.synchronize();
    if (found == ~0ULL) return {};
    clear_singular();
    return static_cast<index_t>(found);
  }

 private:
  // Clusters came with Hopper, and eight blocks is the most that every GPU with them allows.
  [[nodiscard]] int largest_cluster() const {
    const auto kernel = banded_tile_kernel<shared_system<T, 1, T>>;
    return compiled_architecture(kernel, where_.device()) >= 900 ? 8 : 1;
  }

  void clear_singular() const {
    gpu::fill_bytes(where_, singular_.data(), 0xff, sizeof(unsigned long long));
  }

  /// It allocates only at first, unless the memory is borrowed for each run.
  void reserve() {
    slots_.reserve(where_, slot_count_);
    nodes_.reserve(where_, node_count_);
    pool_.reserve(where_, pool_count_);
  }

  /// Each pivoting thread needs memory for a line. They get 256 MiB in all, or one line's worth.
  void size_pool(const banded_problem<T>& problem) {
    index_t each = problem.length;
    with_band_shape(problem, [&](auto k, auto periodic) {
      if (!shared_) each *= 1 + pivoted_line<T, k(), periodic()>::fields;
    });
    const index_t affordable = (index_t{256} << 20) / (each * sizeof(T));
    workers_ = std::clamp<index_t>(affordable, 1,
                                   std::min<index_t>(problem.lines, shared_ ? 512 : 1 << 14));
    pool_count_ = workers_ * each;
  }

  template <int K, bool Periodic>
  void solve_as(const banded_problem<T>& problem) const {
    const bool all_pivot = pivoted_ || too_short_;
    if (!all_pivot) {
      problem.parts == 1 ? solve_in_tiles<K, T>(problem)
                         : solve_in_tiles<K, complex_value<T>>(problem);
      if (shared_ || !problem.may_pivot) return;
    }
    const pivoting_params<T> params{problem,
                                    pool_.data(),
                                    workers_,
                                    factors_.data(),
                                    all_pivot ? nullptr : unsafe_.data(),
                                    singular_.data()};
    launch(where_, banded_pivoting_kernel<T, K, Periodic>,
           {ceil_div<index_t>(workers_, warp_size), warp_size}, params);
  }

  template <int K, class Side>
  void solve_in_tiles(const banded_problem<T>& problem) const {
    if (!shared_) return launch_tiles(problem, batch_system<T, K, Side>{});
    launch_tiles(problem, shared_system<T, K, Side>{{factors_.data(), tilings_[0].segments}});
  }

  [[nodiscard]] array_forms forms_of(const banded_problem<T>& problem,
                                     const banded_tiling& tiling) const {
    const bool contiguous = tiling.contiguous;
    constexpr index_t word = 16 / sizeof(T);
    // An array that is broadcast is as well read either way, and so is read as the tile lies.
    const auto is_along = [contiguous](const auto& array) {
      return array.along == 0 || array.inner == 0 ? contiguous : !array.is_interleaved();
    };
    array_forms forms{0, 0, 0, true, is_along(problem.x)};
    for (int i = 0; i <= (shared_ ? 0 : 2 * problem.half_width + 1); ++i) {
      const line_array<const T>& array = i == 0 ? problem.b : problem.diagonals[i - 1];
      const int parts = i == 0 ? problem.parts : 1;
      const bool whole_runs = contiguous || problem.inner_count == problem.lines ||
                              problem.inner_count * parts % word == 0;
      const index_t steps = array.outer | array.middle | (contiguous ? array.inner : array.along);
      // Words bypass the L1 cache, so all the SMs would queue at the L2 slices of a broadcast
      // array.
      const bool in_words = (array.inner != 0 || problem.lines == 1) &&
                            reinterpret_cast<std::uintptr_t>(array.data) % 16 == 0 && whole_runs &&
                            steps % word == 0 && (contiguous ? array.along : array.inner) == parts;
      const bool repeated =
          i > 0 && !contiguous && array.inner == 0 && whole_runs && tiling.lines() >= word;
      forms.alike = forms.alike && in_words;
      forms.in_words |= unsigned{in_words} << i;
      forms.repeated |= unsigned{repeated} << i;
      forms.along |= unsigned{is_along(array)} << i;
    }
    return forms;
  }

  template <class System>
  void launch_tiles(const banded_problem<T>& problem, const System& system) const {
    using Side = typename System::side;
    static_assert(sizeof(tile_slot<System>) ==
                  summary_size(System::K, sizeof(Side) / sizeof(T), System::diagonals == 0) *
                      sizeof(T));
    const banded_tiling& tiling = tilings_[problem.is_contiguous()];
    const banded_params<System> params{problem,
                                       system,
                                       tiling,
                                       forms_of(problem, tiling),
                                       reinterpret_cast<tile_slot<System>*>(slots_.data()),
                                       reinterpret_cast<Side*>(nodes_.data()),
                                       unsafe_.data(),
                                       singular_.data()};
    const index_t tiles = tiling.tiles_per_line;
    const launch_shape size{.blocks = ceil_div<index_t>(problem.lines, tiling.lines()) * tiles,
                            .threads = tiling.lines() << tiling.segment_bits,
                            .shared_bytes = tiling.shared_bytes,
                            .cluster = tiling.clustered ? static_cast<int>(tiles) : 1,
                            .starts_early = true};
    if (tiles == 1 || tiling.clustered) {
      return launch(where_, banded_tile_kernel<System>, size, params, banded_pass::only);
    }

    constexpr int threads = banded_tiling::most_threads;
    const auto workers = std::bit_ceil(static_cast<unsigned>(min<index_t>(tiles / 2, threads)));
    const int line_bits = std::countr_zero(threads / workers);
    launch(where_, banded_tile_kernel<System>, size, params, banded_pass::first);
    launch(where_, banded_join_kernel<System>,
           {ceil_div(problem.lines, index_t{1} << line_bits), threads}, params, line_bits);
    launch(where_, banded_tile_kernel<System>, size, params, banded_pass::second);
  }

  executor where_;
  bool shared_;
  bool too_short_;  // One unknown cannot hold a node of two.
  bool pivoted_ = false;
  banded_tiling tilings_[2]{};  // For interleaved lines, and for contiguous ones.
  shared_factor<T> on_host_;
  scratch<T> factors_;
  scratch<T> slots_;
  scratch<T> nodes_;
  scratch<T> pool_;
  index_t slot_count_ = 0;
  index_t node_count_ = 0;
  index_t pool_count_ = 0;
  index_t workers_ = 0;
  scratch<bool> unsafe_;
  scratch<unsigned long long> singular_;
};

template <class T>
std::unique_ptr<banded_backend<T>> banded_on_gpu(const executor& where,
                                                 const banded_problem<T>& like, bool shared) {
  return std::make_unique<gpu_banded_backend<T>>(where, like, shared);
}

template std::unique_ptr<banded_backend<float>> banded_on_gpu(const executor&,
                                                              const banded_problem<float>&, bool);
template std::unique_ptr<banded_backend<double>> banded_on_gpu(const executor&,
                                                               const banded_problem<double>&, bool);

}  // namespace gridwright::detail::banded
