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
/// A line is the run of elements along the solve's axis, and is the right side of one system.
/// One-dimensional diagonals give a matrix that all lines share, and may live on the host or the
/// GPU. Diagonals of the right side's shape give a matrix per system, and live where it does. Like
/// a view, it does not own them.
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

/// Up to two scaled arrays that a solve adds to its solution as it stores it, which saves a pass
/// over memory in a time step. Each has the right side's shape, and may be the output's own view.
template <class T>
class addends {
 public:
  struct term {
    T scale;
    view<const T> array;
  };

  addends() = default;
  addends(T scale, view<const T> array) : terms_{term{scale, array}}, count_(1) {}
  addends(T scale, view<const T> array, T second_scale, view<const T> second_array)
      : terms_{term{scale, array}, term{second_scale, second_array}}, count_(2) {}

  [[nodiscard]] std::span<const term> terms() const { return std::span(terms_).first(count_); }

 private:
  std::array<term, 2> terms_{};
  int count_ = 0;
};

namespace detail::banded {
template <class T>
class banded_solver;
}

/// A matrix, or a batch of them, kept for many solves. The caller's diagonals may be changed or
/// freed afterwards.
///
/// `like` gives the right sides' shape and, to an automatic executor, where they live. A shared
/// matrix is factored on the host, and a singular one throws `singular_error` at once. One object
/// serves one host thread at a time.
template <class T>
class banded_factor {
 public:
  banded_factor(const executor& where, const bands<T>& matrix, view<const T> like,
                const banded_options& options = {});
  banded_factor(banded_factor&&) noexcept;
  banded_factor& operator=(banded_factor&&) noexcept;
  ~banded_factor();

  /// Takes new values of a matrix of the same shape, after the work already queued on the stream. A
  /// CUDA graph that captured `solve` stays valid, unless a shared matrix starts or stops needing
  /// to pivot.
  void refactor(const bands<T>& matrix);

  /// x = inverse(A) b + the addends. To solve in place, pass one view as b and x. It neither waits
  /// for a GPU nor allocates on it. A singular system's x is NaN.
  void solve(view<const T> b, view<T> x, const addends<T>& plus = {});

  /// Waits, and throws `singular_error` if a solve since the last check met a singular system.
  void check();

 private:
  std::unique_ptr<detail::banded::banded_solver<T>> solver_;
};

template <class Array>
banded_factor(const executor&, const bands<detail::value_of<Array>>&, const Array&,
              const banded_options& = {}) -> banded_factor<detail::value_of<Array>>;

/// Scratch memory for solves whose matrix changes every time. It keeps no copy of a batch of
/// matrices: `matrix` here gives only their shape.
template <class T>
class solve_banded_plan {
 public:
  solve_banded_plan(const executor& where, const bands<T>& matrix, view<const T> like,
                    const banded_options& options = {});
  solve_banded_plan(solve_banded_plan&&) noexcept;
  solve_banded_plan& operator=(solve_banded_plan&&) noexcept;
  ~solve_banded_plan();

  /// Factors and solves, as `banded_factor::solve`. A shared matrix is first factored on the host,
  /// so with one the call may wait and allocate.
  void run(const bands<T>& matrix, view<const T> b, view<T> x, const addends<T>& plus = {});

  /// Waits, and throws `singular_error` if a run since the last check met a singular system.
  void check();

 private:
  std::unique_ptr<detail::banded::banded_solver<T>> solver_;
};

template <class Array>
solve_banded_plan(const executor&, const bands<detail::value_of<Array>>&, const Array&,
                  const banded_options& = {}) -> solve_banded_plan<detail::value_of<Array>>;

/// Solves A x = b along one axis, for every line of b. The matrix is never changed, and b only if
/// it is also x. It waits, and throws `singular_error` for the first singular system.
void solve_banded(const executor& where, const bands<float>& matrix, view<const float> b,
                  view<float> x, const banded_options& options = {});
void solve_banded(const executor& where, const bands<double>& matrix, view<const double> b,
                  view<double> x, const banded_options& options = {});

}  // namespace gridwright
