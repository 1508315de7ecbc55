// Shares a batch's panels among the CPU's threads.
#include <mutex>
#include <utility>

#include "banded/backend.hpp"
#include "banded/panel_cpu.hpp"
#include "banded/pivoted.hpp"
#include "core/host.hpp"
#include "gridwright/detail/scratch.hpp"

namespace gridwright::detail::banded {
namespace {

template <class T>
class cpu_backend final : public banded_backend<T> {
 public:
  cpu_backend(const executor& where, bool shared) : where_(where), shared_(shared) {}

  void factor(const banded_problem<T>& problem) override {
    factor_shared(problem, {problem.length, problem.length, 1}, spare_);
    std::swap(factor_, spare_);
  }

  void solve(const banded_problem<T>& problem) override {
    if (factor_.pivoted || problem.length < problem.half_width) return solve_line_by_line(problem);
    const simd_level level = active_simd_level();
    const panel<T> widest = choose_panel(problem);
    const index_t across = ceil_div<index_t>(problem.inner_count, widest.lanes);
    const index_t size =
        shared_ ? shared_panel_size(problem, widest) : batch_panel_size(problem, widest);
    run_with_scratch(
        problem, problem.lines / problem.inner_count * across, size,
        [&](index_t number, T* scratch) {
          panel<T> lines = widest;
          lines.place = {number / across, number % across * widest.lanes};
          lines.first_line = lines.place.outer * problem.inner_count + lines.place.inner;
          lines.lanes =
              static_cast<int>(min<index_t>(widest.lanes, problem.inner_count - lines.place.inner));
          if (!shared_) return solve_batch_panel(problem, lines, level, scratch);
          solve_shared_panel(problem, lines, level, factor_.block.data(), scratch);
          return index_t{-1};
        });
  }

  std::optional<index_t> collect_singular() override { return std::exchange(singular_, {}); }

 private:
  /// Interleaved lines suit a wide panel, since each of its rows is then a long run of memory.
  /// Contiguous lines suit a narrow panel with many rows to a block. With a matrix per line the
  /// panel also holds factors, so a wide one is halved if it would crowd the L2 cache. Other widths
  /// and block lengths change the time by less than its noise.
  [[nodiscard]] panel<T> choose_panel(const banded_problem<T>& problem) const {
    const bool contiguous = problem.b.along == 1;
    int lanes = !contiguous ? most_lanes<T> : shared_ ? 2 * per_line<T> : per_line<T>;
    const std::size_t lane_bytes = problem.length * (1 + problem.half_width) * sizeof(T);
    if (!shared_ && !contiguous && lanes * lane_bytes > second_level_cache_bytes() / 2) lanes /= 2;
    while (lanes > per_line<T> && problem.lines < index_t{lanes} * 4 * where_.threads()) lanes /= 2;
    lanes = static_cast<int>(min<index_t>(lanes, problem.inner_count));

    const line_array<T>& x = problem.x;
    const bool aligned = elements_to_line(x.data) == 0 && x.outer % per_line<T> == 0 &&
                         (x.along == 1 ? x.inner : x.along) % per_line<T> == 0;
    const bool cached = contiguous && x.data == problem.b.data;
    const bool large = problem.length * problem.lines * index_t{sizeof(T)} >= streaming_bytes;
    return {0,
            {},
            lanes,
            contiguous ? (shared_ ? 8 : 4) * per_line<T> : 8,
            large && aligned && !cached};
  }

  void solve_line_by_line(const banded_problem<T>& problem) {
    with_band_shape(problem, [&](auto k, auto periodic) {
      using method = pivoted_line<T, k, periodic>;
      const index_t size = problem.length * (shared_ ? 1 : 1 + method::fields);
      run_with_scratch(problem, problem.lines, size, [&](index_t line, T* scratch) {
        T* factors = shared_ ? factor_.block.data() : scratch + problem.length;
        const method each(problem, {factors, 1}, {scratch, 1});
        return each.run(problem.place_of(line), shared_) ? index_t{-1} : line;
      });
    });
  }

  /// `task(number, scratch)` gives its first singular line, or -1.
  template <class Task>
  void run_with_scratch(const banded_problem<T>& problem, index_t tasks, index_t scratch_size,
                        const Task& task) {
    const int threads = useful_threads(where_, tasks, problem.length * problem.lines);
    const index_t each = round_up<index_t>(scratch_size, per_line<T>);
    T* scratch = thread_scratch<T>(threads * each);
    std::mutex mutex;
    parallel_for(threads, tasks, [&](int thread, index_t first, index_t last) {
      for (index_t number = first; number < last; ++number) {
        const index_t line = task(number, scratch + thread * each);
        if (line < 0) continue;
        const std::lock_guard lock(mutex);
        singular_ = std::min(singular_.value_or(line), line);
      }
      finish_streaming();
    });
  }

  executor where_;
  bool shared_;
  shared_factor<T> factor_;
  shared_factor<T> spare_;  // A refactoring that throws leaves the old factors whole.
  std::optional<index_t> singular_;
};

}  // namespace

template <class T>
std::unique_ptr<banded_backend<T>> banded_on_cpu(const executor& where, bool shared) {
  return std::make_unique<cpu_backend<T>>(where, shared);
}

template std::unique_ptr<banded_backend<float>> banded_on_cpu(const executor&, bool);
template std::unique_ptr<banded_backend<double>> banded_on_cpu(const executor&, bool);

}  // namespace gridwright::detail::banded
