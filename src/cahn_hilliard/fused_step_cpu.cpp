// Both passes stream through whole rows, a strip of them at a time. The solve along columns is a
// `line_filter`. The first pass runs its f over each strip alone, a join finds what enters the
// strips, and the second pass goes back up with x[i] = gain f[i] + a x[i+1] + b x[i+2].
//
// The strips do not depend on the number of threads, so neither do the bits.
#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "cahn_hilliard/fused_step.hpp"
#include "cahn_hilliard/line_filter.hpp"
#include "cahn_hilliard/residual.hpp"
#include "gridwright/buffer.hpp"
#include "gridwright/detail/parallel.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::cahn_hilliard::detail {
namespace {

namespace core = gridwright::detail;

/// Meanwhile it fetches some rows that are needed later.
template <class Body, class... Rows>
void for_each_cell(index_t count, const Body& body, const Rows*... upcoming) {
  core::with_simd(core::active_simd_level(), [=](auto) {
    const Body own = body;
    constexpr int chunk = 32;
    index_t first = 0;
    for (; first + chunk <= count; first += chunk) {
      [[maybe_unused]] const auto fetch = [first](const auto* row) {
        for (std::size_t i = 0; i < chunk; i += core::cache_line / sizeof *row)
          core::prefetch(row + first + i);
      };
      (fetch(upcoming), ...);
#pragma omp simd
      for (index_t i = first; i < first + chunk; ++i) own(i);
    }
    for (; first < count; ++first) own(first);
  });
}

/// Rows of zeros with room for ghosts, at a pitch that keeps them apart in the caches.
template <class T>
class spare_rows {
 public:
  spare_rows(index_t rows, index_t columns)
      : pitch_(((core::ceil_div(columns, line) + 2) | 1) * line),
        memory_(executor::cpu(), rows * pitch_) {
    std::fill_n(memory_.data(), memory_.size(), T{0});
  }

  [[nodiscard]] T* operator[](index_t row) const { return memory_.data() + row * pitch_ + line; }

  [[nodiscard]] view<T> first(index_t rows, index_t columns) const {
    return view<T>(memory_.data(), shape{rows, pitch_}).slice(1, line, line + columns);
  }

 private:
  static constexpr index_t line = core::cache_line / sizeof(T);

  index_t pitch_;
  mutable buffer<T> memory_;
};

template <class T>
class cpu_fused_step final : public fused_step<T> {
 public:
  cpu_fused_step(const executor& where, const settings& given)
      : settings_(given),
        rows_(given.cells[0]),
        columns_(given.cells[1]),
        strip_(std::clamp<index_t>(rows_ / 64 / batch * batch, 32, 128)),
        strips_(core::ceil_div(rows_, strip_)),
        ends_(4 * strips_, columns_),
        workers_(std::min<index_t>(where.threads(), strips_)) {}

  void factor(const implicit_weights& weights) override {
    filter_ = line_filter::in<T>({settings_, 0, weights});
    powers_.clear();
    for (index_t rows = 0; rows <= strip_; ++rows) powers_.push_back(filter_.over(rows));
    closure_ = filter_.coupling(rows_, rows_, settings_.periodic);
    const implicit_matrix<T> matrix(settings_, 1, weights);
    const bands<T> diagonals = matrix.rows(0, columns_);
    core::parallel_for(threads(), [&](index_t thread) {
      if (std::optional<worker>& own = workers_[thread]) {
        own->factors.refactor(diagonals);
      } else {
        own.emplace(diagonals, columns_, settings_.periodic);
      }
    });
  }

  void run(const step_weights& weights, view<const T> c, view<const T> p, view<T> next) override {
    const levels step{c.data(), p.data(), next.data()};
    const auto function = make_residual<T, 2>(settings_, weights);
    core::parallel_for(threads(), strips_, [&](int thread, index_t begin, index_t end) {
      go_down(*workers_[thread], function, step, begin * strip_, std::min(end * strip_, rows_));
    });
    core::parallel_for(threads(), columns_, [&](int, index_t begin, index_t end) {
      for (index_t column = begin; column < end; ++column) join(column);
    });
    core::parallel_for(threads(), strips_, [&](int, index_t begin, index_t end) {
      for (index_t strip = end - 1; strip >= begin; --strip) go_up(step, weights.omega, strip);
    });
  }

 private:
  /// The banded solve takes so many rows side by side.
  static constexpr index_t batch = core::cache_line / sizeof(T);

  struct levels {
    const T* c;
    const T* p;
    T* next;
  };

  struct worker {
    worker(const bands<T>& diagonals, index_t columns, bool periodic)
        : u(3, columns),
          mu(3, columns),
          r(batch, columns),
          zeros(1, columns),
          factors(executor::cpu(1), diagonals, r.first(batch, columns),
                  {.axis = 1, .periodic = periodic}) {}

    spare_rows<T> u;
    spare_rows<T> mu;
    spare_rows<T> r;
    spare_rows<T> zeros;
    banded_factor<T> factors;
  };

  [[nodiscard]] int threads() const { return static_cast<int>(workers_.size()); }
  [[nodiscard]] index_t rows_in(index_t strip) const {
    return std::min(strip_, rows_ - strip * strip_);
  }

  void go_down(worker& own, const residual_function<T, 2>& function, const levels& step,
               index_t begin, index_t end) const {
    const auto around = [](const spare_rows<T>& ring, index_t row) {
      return [rows = std::array{ring[(row + 5) % 3], ring[(row + 6) % 3], ring[(row + 7) % 3]}](
                 index_t i) {
        return
            [&rows, i](int axis, int by) { return axis == 0 ? rows[1 + by][i] : rows[1][i + by]; };
      };
    };
    for (index_t row = begin - 4; row < end; ++row) {
      const index_t newest = source_of(row + 2, rows_, settings_.periodic) * columns_;
      const index_t coming = std::clamp<index_t>(row + 3, 0, rows_ - 1) * columns_;
      T* const u = own.u[(row + 8) % 3];
      for_each_cell(
          columns_,
          [function, u, c = step.c + newest, p = step.p + newest](index_t i) {
            u[i] = function.extrapolated(c[i], p[i]);
          },
          step.next + std::max(row, begin) * columns_);
      for (const index_t i : {index_t{-2}, index_t{-1}, columns_, columns_ + 1})
        u[i] = u[source_of(i, columns_, settings_.periodic)];
      if (row < begin - 2) continue;

      T* const mu = own.mu[(row + 7) % 3];
      for_each_cell(
          columns_,
          [function, mu, near = around(own.u, row + 1)](index_t i) {
            mu[i] = function.potential(near(i));
          },
          step.c + coming);
      for (const index_t i : {index_t{-1}, columns_})
        mu[i] = mu[source_of(i, columns_, settings_.periodic)];
      if (row < begin) continue;

      for_each_cell(
          columns_,
          [function, r = own.r[row % batch], c = step.c + row * columns_,
           p = step.p + row * columns_, near = around(own.mu, row)](index_t i) {
            r[i] = function.residual(function.carried(c[i], p[i]), near(i));
          },
          step.p + coming);
      if ((row + 1) % batch != 0 && row + 1 < end) continue;
      const view<T> solved = own.r.first(batch, columns_);
      own.factors.solve(solved, solved);
      for (index_t done = row / batch * batch; done <= row; ++done)
        filter_row(own, step.next, done);
    }
  }

  /// Stores a row's f, and adds its share to the g that leaves its strip at the top.
  void filter_row(const worker& own, T* next, index_t row) const {
    const index_t strip = row / strip_, depth = row % strip_;
    T* const f = next + row * columns_;
    const T* const above = depth > 0 ? f - columns_ : own.zeros[0];
    const T* const higher = depth > 1 ? f - 2 * columns_ : own.zeros[0];
    T* const g = ends_[4 * strip + 2];
    T* const older_g = ends_[4 * strip + 3];
    if (depth == 0) std::fill_n(g, columns_, T{0}), std::fill_n(older_g, columns_, T{0});
    const transition<T> share = rounded<T>(powers_[depth]);
    for_each_cell(columns_, [=, r = own.r[row % batch], a = static_cast<T>(filter_.a),
                             b = static_cast<T>(filter_.b)](index_t i) {
      f[i] = std::fma(a, above[i], std::fma(b, higher[i], r[i]));
      g[i] = std::fma(share.at[0][0], r[i], g[i]);
      older_g[i] = std::fma(share.at[1][0], r[i], older_g[i]);
    });
    if (depth + 1 < rows_in(strip)) return;
    std::copy_n(f, columns_, ends_[4 * strip]);
    std::copy_n(above, columns_, ends_[4 * strip + 1]);
  }

  /// Turns the states that leave each strip into the f that enters it, and x below and in its last
  /// row.
  void join(index_t column) const {
    using state = filter_state<double>;
    const auto at = [&](index_t strip, int k) -> T& { return ends_[4 * strip + k][column]; };
    const auto through = [&](index_t strip, int k, const state& entering) {
      return joined(powers_[rows_in(strip)], entering, {at(strip, k), at(strip, k + 1)});
    };
    const auto put = [&](index_t strip, int k, const state& value) {
      at(strip, k) = static_cast<T>(value.newest), at(strip, k + 1) = static_cast<T>(value.older);
    };
    state f{}, g{};
    for (index_t strip = 0; strip < strips_; ++strip)
      f = through(strip, 0, f), g = through(strips_ - 1 - strip, 2, g);
    const auto closed = [&, leaving = std::array{f.newest, f.older, g.newest, g.older}](index_t k) {
      return std::inner_product(leaving.begin(), leaving.end(), closure_.begin() + 4 * k, 0.0);
    };
    f = {closed(0), closed(1)}, g = {closed(2), closed(3)};
    for (index_t strip = strips_ - 1; strip >= 0; --strip)
      put(strip, 2, std::exchange(g, through(strip, 2, g)));
    for (index_t strip = 0; strip < strips_; ++strip) {
      put(strip, 0, std::exchange(f, through(strip, 0, f)));
      g = {at(strip, 2), at(strip, 3)};
      put(strip, 2, {filtered(filter_.taps, g, f), filtered(filter_.taps, f, g)});
    }
  }

  void go_up(const levels& step, double omega, index_t strip) const {
    const T* const entering = ends_[4 * strip];
    const T* const older = ends_[4 * strip + 1];
    T* below = ends_[4 * strip + 2];
    T* x = ends_[4 * strip + 3];
    for (index_t depth = rows_in(strip) - 1; depth >= 0; --depth, std::swap(below, x)) {
      // The last row's x is there already.
      const bool is_known = depth == rows_in(strip) - 1;
      const auto gain = static_cast<T>(is_known ? 0 : filter_.gain),
                 a = static_cast<T>(is_known ? 0 : filter_.a),
                 b = static_cast<T>(is_known ? 1 : filter_.b);
      const transition<T> share = rounded<T>(powers_[depth + 1]);
      const index_t start = (strip * strip_ + depth) * columns_,
                    coming = std::max<index_t>(start - columns_, 0);
      for_each_cell(
          columns_,
          [=, c = step.c + start, p = step.p + start, next = step.next + start,
           of_c = static_cast<T>(1 + omega), of_p = static_cast<T>(-omega)](index_t i) {
            const T f =
                std::fma(share.at[0][0], entering[i], std::fma(share.at[0][1], older[i], next[i]));
            x[i] = std::fma(a, below[i], std::fma(b, x[i], gain * f));
            // In the order of `solve_axes`.
            next[i] = std::fma(of_c, c[i], std::fma(of_p, p[i], x[i]));
          },
          step.c + coming, step.p + coming, step.next + coming);
    }
  }

  settings settings_;
  index_t rows_;
  index_t columns_;
  index_t strip_;
  index_t strips_;
  spare_rows<T> ends_;  // Four for each strip.
  std::vector<std::optional<worker>> workers_;
  line_filter filter_{};
  std::vector<transition<double>> powers_;
  std::vector<double> closure_;
};

}  // namespace

template <class T>
std::unique_ptr<fused_step<T>> fused_step_on_cpu(const executor& where, const settings& given) {
  // Fewer rows leave threads without a strip, and longer ones do not stay in the caches.
  const bool pays =
      given.cells[0] >= 512 && given.cells[1] >= 64 && given.cells[1] * sizeof(T) <= 256 << 10;
  return pays ? std::make_unique<cpu_fused_step<T>>(where, given) : nullptr;
}

template std::unique_ptr<fused_step<float>> fused_step_on_cpu(const executor&, const settings&);
template std::unique_ptr<fused_step<double>> fused_step_on_cpu(const executor&, const settings&);

}  // namespace gridwright::cahn_hilliard::detail
