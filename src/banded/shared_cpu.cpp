// One panel's solve with a shared factor, as a single segment. It reads b and writes x once.
#include "banded/panel_cpu.hpp"
#include "banded/shared_factor.hpp"

namespace gridwright::detail::banded {
namespace {

template <class Set, class T, int K>
class shared_panel {
 public:
  // The scratch memory holds a spare block, K rows for the first node, and the line's rows.
  shared_panel(const banded_problem<T>& problem, const panel<T>& lines, const T* factors,
               T* scratch)
      : problem_(problem),
        lines_(lines),
        table_(factors, {problem.length, problem.length, 1}),
        lanes_(lines.lanes),
        spare_(scratch),
        node_(spare_ + lines.block_rows * lanes_),
        rows_(node_ + K * lanes_) {}

  void run() const {
    const index_t length = problem_.length;
    std::fill_n(node_, K * lanes_, T{0});
    for (index_t first = 0; first < length; first += lines_.block_rows) {
      const int rows = static_cast<int>(min<index_t>(lines_.block_rows, length - first));
      gather<Set>(problem_.b, lines_, first, rows, row(first));
      const bool last = first + rows == length;
      panel<T> upcoming = lines_;
      upcoming.place.inner += last ? lanes_ : 0;
      for (int r = 0; r < rows; ++r) {
        prefetch_share(problem_.b, upcoming, last ? 0 : first + rows, r);
        forward(first + r);
      }
    }
    solve_last_node();
    finish_panel<Set, K>(problem_, lines_, rows_, spare_, [this](index_t i) {
      const shared_row<T, K>& factors = table_.rows[i];
      couples_to_node(factors.upper) ? backward<K>(i, factors) : backward<0>(i, factors);
    });
  }

 private:
  [[nodiscard]] T* row(index_t i) const { return rows_ + i * lanes_; }

  static bool couples_to_node(const T (&factors)[2 * K]) {
    return factors[0] != 0 || factors[K - 1] != 0;
  }

  /// The last K rows have no factors, which the table stores as zeros.
  void forward(index_t i) const {
    T* own = row(i);
    const int lanes = lanes_;
    if (i > 0) {
      const T* near = row(i - 1);
      const T* far = row(max<index_t>(i - K, 0));
      const T by_near = table_.rows[i - 1].lower[K];
      const T by_far = i >= K ? table_.rows[i - K].lower[2 * K - 1] : 0;
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane) {
        const T partial = K == 2 ? std::fma(-by_far, far[lane], own[lane]) : own[lane];
        own[lane] = std::fma(-by_near, near[lane], partial);
      }
    }
    if (!couples_to_node(table_.rows[i].lower)) return;
    for (int c = 0; c < K; ++c) {
      T* sum = node_ + c * lanes;
      const T by = table_.rows[i].lower[c];
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane) sum[lane] = std::fma(-by, own[lane], sum[lane]);
    }
  }

  void solve_last_node() const {
    T* last = row(problem_.length - K);
    for (int lane = 0; lane < lanes_; ++lane) {
      T g[2 * K];
      T x[K];
      for (int c = 0; c < K; ++c) {
        g[c] = node_[c * lanes_ + lane];
        g[K + c] = last[c * lanes_ + lane];
      }
      table_.nodes[0].solve_last_node(g, x);
      for (int c = 0; c < K; ++c) last[c * lanes_ + lane] = x[c];
    }
  }

  template <int L>
  void backward(index_t i, const shared_row<T, K> factors) const {
    T* own = row(i);
    const T* node = row(problem_.length - K);
    const index_t lanes = lanes_;
#pragma omp simd
    for (index_t lane = 0; lane < lanes; ++lane) {
      T x = own[lane] * factors.inverse;
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < L; ++c) x = std::fma(-factors.upper[c], node[c * lanes + lane], x);
      GRIDWRIGHT_UNROLL
      for (int c = K; c > 0; --c) x = std::fma(-factors.upper[K + c - 1], own[c * lanes + lane], x);
      own[lane] = x;
    }
  }

  const banded_problem<T>& problem_;
  const panel<T>& lines_;
  shared_table<T, K> table_;
  int lanes_;
  T* spare_;
  T* node_;
  T* rows_;
};

}  // namespace

template <class T>
index_t shared_panel_size(const banded_problem<T>& problem, const panel<T>& lines) {
  return (lines.block_rows + problem.half_width + problem.length) * lines.lanes;
}

template <class T>
void solve_shared_panel(const banded_problem<T>& problem, const panel<T>& lines, simd_level level,
                        const T* factors, T* scratch) {
  with_simd(level, [&]<class Set>(Set) {
    if (problem.half_width == 1) {
      shared_panel<Set, T, 1>(problem, lines, factors, scratch).run();
    } else {
      shared_panel<Set, T, 2>(problem, lines, factors, scratch).run();
    }
  });
}

template index_t shared_panel_size(const banded_problem<float>&, const panel<float>&);
template index_t shared_panel_size(const banded_problem<double>&, const panel<double>&);
template void solve_shared_panel(const banded_problem<float>&, const panel<float>&, simd_level,
                                 const float*, float*);
template void solve_shared_panel(const banded_problem<double>&, const panel<double>&, simd_level,
                                 const double*, double*);

}  // namespace gridwright::detail::banded
