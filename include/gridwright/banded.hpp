// Batches of tridiagonal and pentadiagonal systems, along any axis of an array.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "gridwright/executor.hpp"
#include "gridwright/view.hpp"

namespace gridwright {

/// The three or five diagonals of a matrix, lowest first. Each is indexed by row: entry i of the
/// diagonal d places above the main one is A(i, i + d). In a periodic system the column wraps
/// round; otherwise entries outside the matrix are ignored.
///
/// A line is the run of elements along the solve's axis, and is the right side of one system. A
/// diagonal with one axis runs along the lines. Any other is broadcast to the right side's shape by
/// NumPy's rules, each for itself. If no diagonal varies from line to line, the matrix is shared,
/// and may live on the host or the GPU. Otherwise all the diagonals live where the right side does.
/// Like a view, it does not own them.
template <class T>
class bands {
 public:
  bands(view<const T> lower, view<const T> main, view<const T> upper)
      : diagonals_{lower, main, upper}, count_(3) {}

  bands(view<const T> second_lower, view<const T> lower, view<const T> main, view<const T> upper,
        view<const T> second_upper)
      : diagonals_{second_lower, lower, main, upper, second_upper}, count_(5) {}

  [[nodiscard]] std::span<const view<const T>> diagonals() const {
    return std::span(diagonals_).first(count_);
  }

 private:
  std::array<view<const T>, 5> diagonals_;
  int count_;
};

enum class pivoting {
  /// Eliminates without row exchanges, and solves a system again with partial pivoting if its
  /// entries grew too much or a pivot was lost in rounding error.
  automatic,
  /// The caller knows that none is needed, as for a diagonally dominant or positive definite
  /// matrix. Only a zero or non-finite pivot is reported.
  never,
};

struct banded_options {
  /// The axis that the systems run along. A negative one counts from the end.
  int axis = 0;
  bool periodic = false;
  gridwright::pivoting pivoting = pivoting::automatic;
};

namespace detail {

template <class T>
struct real_part {
  using type = T;
};

template <complex_number T>
struct real_part<T> {
  using type = typename T::value_type;
};

/// The type itself, or that of a complex number's parts.
template <class T>
using real_of = typename real_part<T>::type;

}  // namespace detail

/// Up to two scaled arrays that a solve adds to its solution as it stores it, which saves a pass
/// over memory in a time step. Each has the right side's shape and type, and may be the output's
/// own view. The scales are real.
template <class T>
class addends {
  using real = detail::real_of<T>;

 public:
  struct term {
    real scale;
    view<const T> array;
  };

  addends() = default;
  addends(real scale, view<const T> array) : terms_{term{scale, array}}, count_(1) {}
  addends(real scale, view<const T> array, real second_scale, view<const T> second_array)
      : terms_{term{scale, array}, term{second_scale, second_array}}, count_(2) {}

  [[nodiscard]] std::span<const term> terms() const { return std::span(terms_).first(count_); }

 private:
  std::array<term, 2> terms_{};
  int count_ = 0;
};

template <class T, class Array, class... Second>
addends(T, const Array&, const Second&...) -> addends<detail::value_of<Array>>;

namespace detail::banded {

template <class T>
class banded_solver;

/// `bands` is indexed by row. SciPy's storage is by column: entry j of the diagonal d places above
/// the main one is A(j - d, j), with the row wrapped round.
enum class band_indexing { by_row, by_column };

/// The precompiled part of a factor or a plan. Arrays whose items are two of T are complex.
template <class T>
class solver_handle {
 public:
  solver_handle(const executor& where, const bands<T>& matrix, const raw_view& like,
                const banded_options& options, bool keeps_matrix,
                band_indexing indexing = band_indexing::by_row);
  solver_handle(solver_handle&&) noexcept;
  solver_handle& operator=(solver_handle&&) noexcept;
  ~solver_handle();

  struct term {
    T scale;
    raw_view array;
  };

  void keep(const bands<T>& matrix);

  /// Without a matrix, uses the one that was kept.
  void solve(const bands<T>* matrix, const raw_view& b, const raw_view& x,
             std::span<const term> plus);

  template <class Value>
  void solve(const bands<T>* matrix, const view<const Value>& b, const view<Value>& x,
             const addends<Value>& plus) {
    std::array<term, 2> terms{};
    std::size_t count = 0;
    for (const auto& each : plus.terms()) terms[count++] = {each.scale, each.array};
    solve(matrix, b, x, std::span<const term>(terms).first(count));
  }

  void check();

 private:
  std::unique_ptr<banded_solver<T>> solver_;
};

}  // namespace detail::banded

/// A matrix, or a batch of them, kept for many solves. The caller's diagonals may be changed or
/// freed afterwards. T is the right sides' type: float, double, or a complex number of either, such
/// as the standard library's or Kokkos's. The matrix is real.
///
/// `like` gives the right sides' shape and, to an automatic executor, where they live. A shared
/// matrix is factored on the host, and a singular one throws `singular_error` at once. One object
/// serves one host thread at a time.
template <class T>
class banded_factor {
  using real = detail::real_of<T>;

 public:
  banded_factor(const executor& where, const bands<real>& matrix, view<const T> like,
                const banded_options& options = {})
      : solver_(where, matrix, like, options, true) {
    refactor(matrix);
  }

  /// Takes new values of a matrix of the same shape, after the work already queued on the stream. A
  /// CUDA graph that captured `solve` stays valid, unless a shared matrix starts or stops needing
  /// to pivot.
  void refactor(const bands<real>& matrix) { solver_.keep(matrix); }

  /// x = inverse(A) b + the addends. To solve in place, pass one view as b and x. It neither waits
  /// for a GPU nor allocates on it. A singular system's x is NaN.
  void solve(view<const T> b, view<T> x, const addends<T>& plus = {}) {
    solver_.solve(nullptr, b, x, plus);
  }

  /// Waits, and throws `singular_error` if a solve since the last check met a singular system.
  void check() { solver_.check(); }

 private:
  detail::banded::solver_handle<real> solver_;
};

template <class Array>
banded_factor(const executor&, const bands<detail::real_of<detail::value_of<Array>>>&, const Array&,
              const banded_options& = {}) -> banded_factor<detail::value_of<Array>>;
template <class T>
banded_factor(const executor&, const bands<T>&, view<const T>, const banded_options& = {})
    -> banded_factor<T>;

/// Scratch memory for solves whose matrix changes every time. It keeps no copy of a batch of
/// matrices: `matrix` here gives only their shape. T is as for `banded_factor`.
template <class T>
class solve_banded_plan {
  using real = detail::real_of<T>;

 public:
  solve_banded_plan(const executor& where, const bands<real>& matrix, view<const T> like,
                    const banded_options& options = {})
      : solver_(where, matrix, like, options, false) {}

  /// Factors and solves, as `banded_factor::solve`. A shared matrix is first factored on the host,
  /// so with one the call may wait and allocate.
  void run(const bands<real>& matrix, view<const T> b, view<T> x, const addends<T>& plus = {}) {
    solver_.solve(&matrix, b, x, plus);
  }

  /// Waits, and throws `singular_error` if a run since the last check met a singular system.
  void check() { solver_.check(); }

 private:
  detail::banded::solver_handle<real> solver_;
};

template <class Array>
solve_banded_plan(const executor&, const bands<detail::real_of<detail::value_of<Array>>>&,
                  const Array&, const banded_options& = {})
    -> solve_banded_plan<detail::value_of<Array>>;
template <class T>
solve_banded_plan(const executor&, const bands<T>&, view<const T>, const banded_options& = {})
    -> solve_banded_plan<T>;

/// Solves A x = b along one axis, for every line of b. The matrix is never changed, and b only if
/// it is also x. It waits, and throws `singular_error` for the first singular system.
void solve_banded(const executor& where, const bands<float>& matrix, view<const float> b,
                  view<float> x, const banded_options& options = {});
void solve_banded(const executor& where, const bands<double>& matrix, view<const double> b,
                  view<double> x, const banded_options& options = {});

/// The same for complex right sides, with a real matrix.
template <class Array>
requires detail::complex_number<detail::value_of<Array>>
void solve_banded(const executor& where,
                  const bands<detail::real_of<detail::value_of<Array>>>& matrix, const Array& b,
                  view<detail::value_of<Array>> x, const banded_options& options = {}) {
  solve_banded_plan<detail::value_of<Array>> plan(where, matrix, b, options);
  plan.run(matrix, b, x);
  plan.check();
}

}  // namespace gridwright
