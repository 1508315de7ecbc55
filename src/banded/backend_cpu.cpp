// Shares a batch's panels among the CPU's threads.
#include <algorithm>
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
    const panel widest = choose_panel(problem);
    const int lanes = widest.lines.lanes;
    const index_t across = ceil_div<index_t>(problem.inner_count, lanes);
    const auto first_line = [&](index_t number) {
      return number / across * problem.inner_count + number % across * lanes;
    };
    const auto lines_of = [&](index_t number) {
      const line_place place = problem.place_of(first_line(number));
      return line_range{place,
                        static_cast<int>(min<index_t>(lanes, problem.inner_count - place.inner))};
    };
    run_with_scratch(problem, problem.lines / problem.inner_count * across,
                     panel_size(problem, widest, shared_),
                     [&](index_t number, bool last, T* scratch) {
                       panel work = widest;
                       work.lines = lines_of(number);
                       work.next = last ? line_range{} : lines_of(number + 1);
                       work.first_line = first_line(number);
                       return solve_panel<T>(problem, work, shared_ ? &factor_ : nullptr, scratch);
                     });
  }

  std::optional<index_t> collect_singular() override { return std::exchange(singular_, {}); }

 private:
  /// Interleaved lines suit a wide panel, since each of its rows is then a long run of memory, as
  /// long as its scratch memory leaves half of the L2 cache. Contiguous lines suit a narrow panel
  /// with many rows to a window. On a 16-core Xeon either is fastest with about 4 KiB of each array
  /// in a window: contiguous lines took a fifth longer with 16 KiB.
  [[nodiscard]] panel choose_panel(const banded_problem<T>& problem) const {
    constexpr int line = per_line<T>;
    const int parts = problem.parts;
    const bool contiguous = problem.is_contiguous();
    const int factors = shared_ ? 0 : problem.half_width * (problem.periodic ? 2 : 1);
    const std::size_t lane_bytes = problem.length * (parts + factors) * sizeof(T);
    int lanes = contiguous ? line : most_lanes<T>;
    while (lanes > 4 * line && lanes * lane_bytes > second_level_cache_bytes() / 2) lanes /= 2;
    while (lanes > line && problem.lines < index_t{lanes} * 4 * where_.threads()) lanes /= 2;
    int window_rows = 64 * line / lanes;
    int block_rows = min(window_rows, 8);
    if (contiguous || has_contiguous_array(problem)) {
      block_rows = (contiguous ? 4 : 1) * line;
      window_rows = (contiguous ? 8 : 4) * line;
    }

    const line_array<T>& x = problem.x;
    const index_t steps = x.outer | x.middle | (x.along == parts ? x.inner : x.along);
    const bool aligned = elements_to_line(x.data) == 0 && steps % line == 0;
    const bool cached = contiguous && x.data == problem.b.data;
    const bool large =
        problem.length * problem.lines * parts * index_t{sizeof(T)} >= streaming_bytes;
    return {.lines = {{}, static_cast<int>(min<index_t>(lanes, problem.inner_count))},
            .block_rows = block_rows,
            .window_rows = window_rows,
            .streaming = large && aligned && !cached};
  }

  /// Such an array is transposed in squares, so a block needs a whole vector of rows.
  static bool has_contiguous_array(const banded_problem<T>& problem) {
    return problem.b.along == problem.parts || problem.x.along == problem.parts ||
           std::ranges::any_of(problem.diagonals,
                               [](const auto& each) { return each.along == 1 && each.inner != 0; });
  }

  void solve_line_by_line(const banded_problem<T>& problem) {
    with_band_shape(problem, [&](auto k, auto periodic) {
      using method = pivoted_line<T, k, periodic>;
      const index_t size = problem.length * (shared_ ? 1 : 1 + method::fields);
      run_with_scratch(problem, problem.lines, size, [&](index_t line, bool, T* scratch) {
        T* factors = shared_ ? factor_.block.data() : scratch + problem.length;
        const method each(problem, {factors, 1}, {scratch, 1});
        return each.run(problem.place_of(line), shared_) ? index_t{-1}
                                                         : problem.numbering.in_c_order(line);
      });
    });
  }

  /// `task(number, is the thread's last, scratch)` gives its first singular line's number, or -1.
  template <class Task>
  void run_with_scratch(const banded_problem<T>& problem, index_t tasks, index_t scratch_size,
                        const Task& task) {
    const int threads = useful_threads(where_, tasks, problem.length * problem.lines);
    const index_t each = round_up<index_t>(scratch_size, per_line<T>);
    T* scratch = thread_scratch<T>(threads * each);
    std::mutex mutex;
    parallel_for(threads, tasks, [&](int thread, index_t first, index_t last) {
      for (index_t number = first; number < last; ++number) {
        const index_t line = task(number, number + 1 == last, scratch + thread * each);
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
index_t pivoting_size(const banded_problem<T>& problem) {
  index_t size = 0;
  with_band_shape(problem, [&](auto k, auto periodic) {
    size = (1 + pivoted_line<T, k, periodic>::fields) * problem.length;
  });
  return size;
}

template <class T>
bool solve_unsafe_line(const banded_problem<T>& problem, const line_place& place, T* scratch,
                       spaced<T> x, index_t part_step) {
  bool solvable = false;
  with_band_shape(problem, [&](auto k, auto periodic) {
    const pivoted_line<T, k, periodic> method(problem, {scratch + problem.length, 1}, {scratch, 1});
    solvable = problem.may_pivot && method.factor(place);
    for (int part = 0; part < problem.parts; ++part, x.data += part_step) {
      if (solvable) method.solve(place, part);
      for (index_t i = 0; i < problem.length; ++i) {
        x[i] = solvable ? method.solution(i) : not_a_number<T>();
      }
    }
  });
  return solvable;
}

template <class T>
std::unique_ptr<banded_backend<T>> banded_on_cpu(const executor& where, bool shared) {
  return std::make_unique<cpu_backend<T>>(where, shared);
}

template index_t pivoting_size(const banded_problem<float>&);
template index_t pivoting_size(const banded_problem<double>&);
template bool solve_unsafe_line(const banded_problem<float>&, const line_place&, float*,
                                spaced<float>, index_t);
template bool solve_unsafe_line(const banded_problem<double>&, const line_place&, double*,
                                spaced<double>, index_t);
template std::unique_ptr<banded_backend<float>> banded_on_cpu(const executor&, bool);
template std::unique_ptr<banded_backend<double>> banded_on_cpu(const executor&, bool);

}  // namespace gridwright::detail::banded
