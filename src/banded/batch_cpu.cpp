// One panel's factor and solve with a matrix per system, as a single segment. It reads each
// diagonal and b once, and writes x once.
#include "banded/elimination.hpp"
#include "banded/panel_cpu.hpp"
#include "banded/pivoted.hpp"

namespace gridwright::detail::banded {
namespace {

/// The values that a panel keeps for each unknown, besides z.
constexpr int kept_factors(int half_width, bool periodic) {
  return (periodic ? 2 : 1) * half_width;
}

/// Solves one unsafe line, and leaves its unknowns a step apart. False if it is singular.
template <class T, int K, bool Periodic>
__attribute__((noinline)) bool solve_with_pivoting(const banded_problem<T>& problem,
                                                   const line_place& place, T* scratch,
                                                   spaced<T> x) {
  const pivoted_line<T, K, Periodic> method(problem, {scratch + problem.length, 1}, {scratch, 1});
  const bool solvable = problem.may_pivot && method.factor(place);
  if (solvable) method.solve(place);
  for (index_t i = 0; i < problem.length; ++i) {
    x[i] = solvable ? method.solution(i) : not_a_number<T>();
  }
  return solvable;
}

template <class Set, class T, int K, bool Periodic>
class batch_panel {
  static constexpr int L = Periodic ? K : 0;
  static constexpr int kept = kept_factors(K, Periodic);
  using state = sweep<T, K, L>;

 public:
  // The scratch memory holds a block of each diagonal, z, the factors, and room for pivoting.
  batch_panel(const banded_problem<T>& problem, const panel<T>& lines, T* scratch)
      : problem_(problem),
        lines_(lines),
        lanes_(lines.lanes),
        block_size_(lines.block_rows * lanes_),
        blocks_(scratch),
        z_(blocks_ + (2 * K + 1) * block_size_),
        factors_(z_ + problem.length * lanes_) {}

  index_t run() {
    const index_t length = problem_.length;
    for (index_t first = 0; first < length; first += lines_.block_rows) {
      const int rows = static_cast<int>(min<index_t>(lines_.block_rows, length - first));
      load_block(first, rows);
      if (first == 0) start();
      const bool last = first + rows == length;
      panel<T> upcoming = lines_;
      upcoming.place.inner += last ? lanes_ : 0;
      for (int r = 0; r < rows; ++r) {
        const index_t next = last ? 0 : first + rows;
        prefetch_share(problem_.b, upcoming, next, r);
        for (int d = 0; d <= 2 * K; ++d) prefetch_share(problem_.diagonals[d], upcoming, next, r);
        if (first + r >= K) forward(first + r, r);
      }
    }
    const index_t singular = solve_last_nodes();
    finish_panel<Set, K>(problem_, lines_, z_, blocks_, [this](index_t i) { backward(i); });
    return singular;
  }

 private:
  [[nodiscard]] line_place place_of(int lane) const {
    return {lines_.place.outer, lines_.place.inner + lane};
  }

  /// Visits a sweep's values with their places in `states_`, which keeps each across the lanes.
  template <class Visit>
  GRIDWRIGHT_INLINE static void for_each_value(state& each, const Visit& visit) {
    int place = 0;
    GRIDWRIGHT_UNROLL
    for (int i = 0; i < L + K; ++i) {
      GRIDWRIGHT_UNROLL
      for (int j = 0; j < L + K; ++j) visit(each.element.a[i][j], place++);
      visit(each.element.g[i].right, place++);
      visit(each.element.g[i].down, place++);
      visit(each.element.g[i].across, place++);
    }
    GRIDWRIGHT_UNROLL
    for (int r = 0; r < K; ++r) {
      GRIDWRIGHT_UNROLL
      for (int c = 0; c <= r; ++c) visit(each.ahead[r][c], place++);
    }
    visit(each.element.risk, place);
  }

  GRIDWRIGHT_INLINE void restore(state& each, index_t lane) const {
    for_each_value(each, [&](T& value, int place) { value = states_[place][lane]; });
  }

  GRIDWRIGHT_INLINE void save(state& each, index_t lane) {
    for_each_value(each, [&](T& value, int place) { states_[place][lane] = value; });
  }

  void load_block(index_t first, int rows) const {
    gather<Set>(problem_.b, lines_, first, rows, z_ + first * lanes_);
    for (int d = -K; d <= K; ++d) {
      T* block = blocks_ + (K + d) * block_size_;
      gather<Set>(problem_.diagonals[K + d], lines_, first, rows, block);
      if (Periodic) continue;
      const index_t inside_from = clamp<index_t>(-d - first, 0, rows);
      const index_t inside_to = clamp<index_t>(problem_.length - d - first, 0, rows);
      std::fill(block, block + inside_from * lanes_, T{0});
      std::fill(block + inside_to * lanes_, block + rows * lanes_, T{0});
    }
  }

  GRIDWRIGHT_INLINE static band_row<T, K> row_at(const T* entries, index_t block_size, const T* b) {
    band_row<T, K> row;
    GRIDWRIGHT_UNROLL
    for (int d = 0; d <= 2 * K; ++d) row.entry[d] = entries[d * block_size];
    row.right = *b;
    return scaled(row);
  }

  void start() {
    for (int lane = 0; lane < lanes_; ++lane) {
      band_row<T, K> before[K] = {};
      band_row<T, K> first[K];
      for (int r = 0; r < K; ++r) {
        if (Periodic) {
          before[r] = scaled(problem_.template row<K>(place_of(lane), problem_.length - K + r));
        }
        first[r] = row_at(blocks_ + r * lanes_ + lane, block_size_, z_ + r * lanes_ + lane);
      }
      state each;
      each.start(before, first, problem_.risk);
      save(each, lane);
    }
  }

  /// Row i, which is row r of its block, eliminates unknown i - K.
  void forward(index_t i, int r) {
    const index_t lanes = lanes_;
    const index_t block_size = block_size_;
    const T* entries = blocks_ + r * lanes;
    T* z = z_ + (i - K) * lanes;
    T* factors = factors_ + (i - K) * kept * lanes;
    const risk_scale<T> risk = problem_.risk;
    const auto advance = [ =, this ](index_t lane) __attribute__((always_inline)) {
      state each;
      restore(each, lane);
      const auto found = each.template advance<Periodic>(
          row_at(entries + lane, block_size, z + K * lanes + lane), risk);
      save(each, lane);
      z[lane] = found.z;
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < kept; ++c) factors[c * lanes + lane] = found.row[c + (c >= L)];
    };
#pragma omp simd
    for (index_t lane = 0; lane < lanes; ++lane) advance(lane);
  }

  /// Solves each line's last node, and gives the first singular line or -1. An unsafe line is
  /// solved here with pivoting. Its unknowns go in z and its factors become 0, so that back
  /// substitution leaves them as they are.
  index_t solve_last_nodes() const {
    const index_t length = problem_.length;
    index_t singular = -1;
    for (int lane = lanes_ - 1; lane >= 0; --lane) {
      state each;
      restore(each, lane);
      T x[K] = {};
      if (solve_last_node(each.element, problem_.risk, x)) {
        for (int c = 0; c < K; ++c) z_[(length - K + c) * lanes_ + lane] = x[c];
        continue;
      }
      for (index_t i = 0; i < length * kept; ++i) factors_[i * lanes_ + lane] = 0;
      if (!solve_with_pivoting<T, K, Periodic>(
              problem_, place_of(lane), factors_ + length * kept * lanes_, {z_ + lane, lanes_})) {
        singular = lines_.first_line + lane;
      }
    }
    return singular;
  }

  void backward(index_t i) const {
    const index_t lanes = lanes_;
    T* own = z_ + i * lanes;
    const T* node = z_ + (problem_.length - K) * lanes;
    const T* factors = factors_ + i * kept * lanes;
#pragma omp simd
    for (index_t lane = 0; lane < lanes; ++lane) {
      T x = own[lane];
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < L; ++c)
        x = std::fma(-factors[c * lanes + lane], node[c * lanes + lane], x);
      GRIDWRIGHT_UNROLL
      for (int c = K; c > 0; --c) {
        x = std::fma(-factors[(L + c - 1) * lanes + lane], own[c * lanes + lane], x);
      }
      own[lane] = x;
    }
  }

  const banded_problem<T>& problem_;
  const panel<T>& lines_;
  int lanes_;
  index_t block_size_;
  T* blocks_;
  T* z_;
  T* factors_;
  alignas(cache_line) T states_[sizeof(state) / sizeof(T)][most_lanes<T>];
};

}  // namespace

template <class T>
index_t batch_panel_size(const banded_problem<T>& problem, const panel<T>& lines) {
  index_t size = 0;
  with_band_shape(problem, [&](auto k, auto periodic) {
    size = ((2 * k + 1) * lines.block_rows + (1 + kept_factors(k, periodic)) * problem.length) *
           lines.lanes;
    if (problem.may_pivot) size += (1 + pivoted_line<T, k, periodic>::fields) * problem.length;
  });
  return size;
}

template <class T>
index_t solve_batch_panel(const banded_problem<T>& problem, const panel<T>& lines, simd_level level,
                          T* scratch) {
  index_t singular = -1;
  with_band_shape(problem, [&]<int K, bool Periodic>(std::integral_constant<int, K>,
                                                     std::bool_constant<Periodic>) {
    with_simd(level, [&]<class Set>(Set) {
      singular = batch_panel<Set, T, K, Periodic>(problem, lines, scratch).run();
    });
  });
  return singular;
}

template index_t batch_panel_size(const banded_problem<float>&, const panel<float>&);
template index_t batch_panel_size(const banded_problem<double>&, const panel<double>&);
template index_t solve_batch_panel(const banded_problem<float>&, const panel<float>&, simd_level,
                                   float*);
template index_t solve_batch_panel(const banded_problem<double>&, const panel<double>&, simd_level,
                                   double*);

}  // namespace gridwright::detail::banded
