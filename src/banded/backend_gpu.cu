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
    tiling_ =
        choose_tiling(tiling_request{.length = like.length,
                                     .lines = like.lines,
                                     .half_width = like.half_width,
                                     .item_size = sizeof(T),
                                     .shared = shared,
                                     .contiguous = like.b.along == 1,
                                     .largest_cluster = largest_cluster(),
                                     .sm_count = limits.sm_count,
                                     .shared_bytes_per_block = limits.shared_bytes_per_block});
    clear_singular();
    if (tiling_.tiles_per_line > 1 && !tiling_.clustered) {
      const int k = like.half_width;
      const index_t tiles = tiling_.tiles_per_line * like.lines;
      slots_ = {where, tiles * summary_size(k, shared)};
      nodes_ = {where, tiles * k};
    }
    if (!shared && like.may_pivot) unsafe_ = {where, like.lines};
    if (!shared && (like.may_pivot || too_short_)) reserve_pool(like);
  }

  void factor(const banded_problem<T>& problem) override {
    factor_shared(problem, tiling_.segments, on_host_);
    if (on_host_.pivoted && workers_ == 0) reserve_pool(problem);
    factors_.assign(where_, on_host_.block);
    pivoted_ = on_host_.pivoted;
  }

  void solve(const banded_problem<T>& given) override {
    banded_problem<T> problem = given;
    constexpr int word = 16 / sizeof(T);
    const bool one_run = problem.inner_count == problem.lines;
    problem.words_along = true;
    problem.words_across = one_run || problem.inner_count % word == 0;
    for (int d = -1; d <= (shared_ ? -1 : 2 * problem.half_width); ++d) {
      const line_array<const T>& array = d < 0 ? problem.b : problem.diagonals[d];
      const bool aligned = reinterpret_cast<std::uintptr_t>(array.data) % 16 == 0 &&
                           (one_run || array.outer % word == 0);
      problem.words_along &= aligned && array.along == 1 && array.inner % word == 0;
      problem.words_across &= aligned && array.inner == 1 && array.along % word == 0;
    }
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
    const auto kernel = banded_tile_kernel<shared_system<T, 1>>;
    return compiled_architecture(kernel, where_.device()) >= 900 ? 8 : 1;
  }

  void clear_singular() const {
    gpu::fill_bytes(where_, singular_.data(), 0xff, sizeof(unsigned long long));
  }

  /// Each pivoting thread needs memory for a line. They get 256 MiB in all, or one line's worth.
  void reserve_pool(const banded_problem<T>& problem) {
    index_t each = problem.length;
    with_band_shape(problem, [&](auto k, auto periodic) {
      if (!shared_) each *= 1 + pivoted_line<T, k(), periodic()>::fields;
    });
    const index_t affordable = (index_t{256} << 20) / (each * sizeof(T));
    workers_ = std::clamp<index_t>(affordable, 1,
                                   std::min<index_t>(problem.lines, shared_ ? 512 : 1 << 14));
    pool_ = {where_, workers_ * each};
  }

  template <int K, bool Periodic>
  void solve_as(const banded_problem<T>& problem) const {
    const bool all_pivot = pivoted_ || too_short_;
    if (!all_pivot && shared_) {
      return launch_tiles(problem, shared_system<T, K>{{factors_.data(), tiling_.segments}});
    }
    if (!all_pivot) launch_tiles(problem, batch_system<T, K>{});
    if (!all_pivot && !problem.may_pivot) return;
    const pivoting_params<T> params{problem,
                                    pool_.data(),
                                    workers_,
                                    factors_.data(),
                                    all_pivot ? nullptr : unsafe_.data(),
                                    singular_.data()};
    launch(where_, banded_pivoting_kernel<T, K, Periodic>,
           {ceil_div<index_t>(workers_, warp_size), warp_size}, params);
  }

  template <class System>
  void launch_tiles(const banded_problem<T>& problem, const System& system) const {
    static_assert(sizeof(tile_slot<System>) ==
                  summary_size(System::K, System::diagonals == 0) * sizeof(T));
    const banded_params<System> params{
        problem,         system,
        tiling_,         reinterpret_cast<tile_slot<System>*>(slots_.data()),
        nodes_.data(),   unsafe_.data(),
        singular_.data()};
    const index_t tiles = tiling_.tiles_per_line;
    const launch_shape size{.blocks = ceil_div<index_t>(problem.lines, tiling_.lines()) * tiles,
                            .threads = tiling_.lines() << tiling_.segment_bits,
                            .shared_bytes = tiling_.shared_bytes,
                            .cluster = tiling_.clustered ? static_cast<int>(tiles) : 1,
                            .starts_early = true};
    if (tiles == 1 || tiling_.clustered) {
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
  banded_tiling tiling_{};
  shared_factor<T> on_host_;
  scratch<T> factors_;
  scratch<T> slots_;
  scratch<T> nodes_;
  scratch<T> pool_;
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
