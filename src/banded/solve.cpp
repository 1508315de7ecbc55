// The public banded calls: their checks, and the choice of a backend.
#include <algorithm>
#include <limits>
#include <vector>

#include "banded/backend.hpp"
#include "banded/pivoted.hpp"
#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/banded.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "gridwright/detail/scratch.hpp"

namespace gridwright {
namespace detail::banded {

template <class T>
class banded_solver {
 public:
  banded_solver(const executor& asked, const bands<T>& matrix, view<const T> like,
                const banded_options& options, bool keeps_matrix)
      : extents_(like.shape()),
        axis_(checked_axis(operation, options.axis, like.rank())),
        diagonal_count_(matrix.diagonals().size()),
        where_(place(operation, asked, {"b", like})),
        shared_(is_shared(matrix, keeps_matrix)),
        sizes_(describe(options)) {
    check_matrix(matrix);
    if (extents_.size() == 0) return;
    sizes_.b = as_lines(like);
    if constexpr (has_cuda) {
      if (where_.is_gpu()) backend_ = banded_on_gpu(where_, sizes_, shared_);
    }
    if (where_.is_cpu()) backend_ = banded_on_cpu<T>(where_, shared_);
    if (keeps_matrix && !shared_) kept_ = {where_, extents_.size() * index_t(diagonal_count_)};
  }

  /// Factors a shared matrix. A batch is only copied: eliminating it again at each solve moves
  /// fewer bytes than reading stored factors would.
  void keep(const bands<T>& matrix) {
    const profile_range traced("banded_factor");
    check_matrix(matrix);
    if (!backend_) return;
    if (shared_) return factor(matrix);
    for (std::size_t d = 0; d < diagonal_count_; ++d) {
      gridwright::copy(where_, matrix.diagonals()[d], kept_diagonal(d));
    }
  }

  /// Without a matrix, uses the one that was kept.
  void solve(const bands<T>* matrix, view<const T> b, view<T> x, const addends<T>& plus) {
    const profile_range traced(operation);
    if (matrix != nullptr) check_matrix(*matrix);
    check_arrays(matrix, b, x, plus);
    if (!backend_) return;
    if (shared_ && matrix != nullptr) factor(*matrix);

    banded_problem<T> problem = sizes_;
    bool one_run = true;
    const auto add = [&](const auto& array) {
      const auto lines = as_lines(array);
      one_run = one_run && lines.outer == lines.inner * problem.inner_count;
      return lines;
    };
    problem.b = add(b);
    problem.x = add(x);
    for (const auto& term : plus.terms()) {
      problem.scales[problem.addend_count] = term.scale;
      problem.addends[problem.addend_count++] = add(term.array);
    }
    for (std::size_t d = 0; d < diagonal_count_ && !shared_; ++d) {
      problem.diagonals[d] = add(matrix ? matrix->diagonals()[d] : view<const T>(kept_diagonal(d)));
    }
    if (one_run) problem.inner_count = problem.lines;
    backend_->solve(problem);
  }

  void check() {
    if (!backend_) return;
    if (const auto system = backend_->collect_singular()) {
      throw singular_error(message(operation, ": system ", *system, " ", singular_reason(sizes_)),
                           *system);
    }
  }

 private:
  static constexpr const char* operation = "solve_banded";

  /// Whether one matrix serves every line, and so is factored on the host. A lone system could be
  /// taken either way. If it is solved once, it counts as shared only if its diagonals are not on
  /// the device that solves it.
  [[nodiscard]] bool is_shared(const bands<T>& matrix, bool keeps_matrix) const {
    const view<const T>& first = matrix.diagonals()[0];
    if (first.rank() > 1 || extents_.rank() > 1) return first.rank() == 1;
    return keeps_matrix || locate(first.data()).on_host() == where_.is_gpu();
  }

  /// The batch's two axes, outer first, as -1 if there is none. One of extent 1 is left out.
  [[nodiscard]] std::array<int, 2> batch_axes() const {
    std::array<int, 2> axes{-1, -1};
    for (int axis = 0; axis < extents_.rank(); ++axis) {
      if (axis != axis_ && extents_[axis] != 1) axes = {axes[1], axis};
    }
    return axes;
  }

  template <class Element>
  [[nodiscard]] line_array<Element> as_lines(const view<Element>& array) const {
    const auto [outer, inner] = batch_axes();
    return {array.data(), array.stride(axis_), outer < 0 ? 0 : array.stride(outer),
            inner < 0 ? 0 : array.stride(inner)};
  }

  [[nodiscard]] banded_problem<T> describe(const banded_options& options) const {
    const auto [outer, inner] = batch_axes();
    banded_problem<T> problem{};
    problem.length = extents_[axis_];
    problem.inner_count = inner < 0 ? 1 : extents_[inner];
    problem.lines = problem.inner_count * (outer < 0 ? 1 : extents_[outer]);
    problem.half_width = static_cast<int>(diagonal_count_ / 2);
    problem.periodic = options.periodic;
    problem.may_pivot = options.pivoting == pivoting::automatic;
    // With scaled rows, elimination of a diagonally dominant or positive definite matrix changes no
    // entry by more than 4, so the limit is 8. A singular matrix leaves a pivot of about one
    // rounding error per row.
    const T rounding = std::min<T>(8 * static_cast<T>(problem.length) * epsilon<T>, 0x1p-10);
    constexpr T vanishing = epsilon<T> * epsilon<T> * epsilon<T>;
    problem.risk =
        problem.may_pivot
            ? risk_scale<T>{.per_growth = 0.125,
                            .least_pivot = rounding,
                            .rounding = 4 * epsilon<T>}
            : risk_scale<T>{.per_growth = vanishing, .least_pivot = vanishing, .rounding = 0};
    return problem;
  }

  void check_matrix(const bands<T>& matrix) const {
    if (matrix.diagonals().size() != diagonal_count_) {
      fail(operation, "matrix has ", matrix.diagonals().size(), " diagonals, expected the plan's ",
           diagonal_count_);
    }
    for (std::size_t d = 0; d < diagonal_count_; ++d) {
      const argument diagonal{"diagonal", matrix.diagonals()[d], static_cast<int>(d)};
      check_shape(operation, diagonal, shared_ ? shape(extents_[axis_]) : extents_);
      if (!shared_) place(operation, where_, diagonal);
    }
  }

  void check_arrays(const bands<T>* matrix, view<const T> b, view<T> x,
                    const addends<T>& plus) const {
    const argument output{"x", x};
    check_shape(operation, output, extents_);
    check_writable(operation, output);
    place(operation, where_, output);
    const auto check_input = [&](const argument& input) {
      check_shape(operation, input, extents_);
      check_apart_or_same(operation, output, input);
      if (input.array.data != output.array.data) place(operation, where_, input);
    };
    check_input({"b", b});
    for (const auto& term : plus.terms()) check_input({"an addend", term.array});
    for (std::size_t d = 0; d < diagonal_count_ && matrix != nullptr; ++d) {
      check_apart(operation, output, {"diagonal", matrix->diagonals()[d], static_cast<int>(d)});
    }
  }

  void factor(const bands<T>& matrix) {
    banded_problem<T> problem = sizes_;
    std::vector<T> fetched[5];
    for (std::size_t d = 0; d < diagonal_count_; ++d) {
      view<const T> diagonal = matrix.diagonals()[d];
      // The stream may still be writing to any memory but pageable, and the copy waits for it.
      if (locate(diagonal.data()).kind != residence::host)
        diagonal = fetched[d] = to_vector(where_, diagonal);
      problem.diagonals[d] = {diagonal.data(), diagonal.stride(0), 0, 0};
    }
    backend_->factor(problem);
  }

  [[nodiscard]] view<T> kept_diagonal(std::size_t d) const {
    return {kept_.data() + d * extents_.size(), extents_};
  }

  shape extents_;
  int axis_;
  std::size_t diagonal_count_;
  executor where_;
  bool shared_;
  banded_problem<T> sizes_;
  std::unique_ptr<banded_backend<T>> backend_;
  scratch<T> kept_;
};

}  // namespace detail::banded

template <class T>
banded_factor<T>::banded_factor(const executor& where, const bands<T>& matrix, view<const T> like,
                                const banded_options& options)
    : solver_(
          std::make_unique<detail::banded::banded_solver<T>>(where, matrix, like, options, true)) {
  refactor(matrix);
}

template <class T>
banded_factor<T>::banded_factor(banded_factor&&) noexcept = default;
template <class T>
banded_factor<T>& banded_factor<T>::operator=(banded_factor&&) noexcept = default;
template <class T>
banded_factor<T>::~banded_factor() = default;

template <class T>
void banded_factor<T>::refactor(const bands<T>& matrix) {
  solver_->keep(matrix);
}

template <class T>
void banded_factor<T>::solve(view<const T> b, view<T> x, const addends<T>& plus) {
  solver_->solve(nullptr, b, x, plus);
}

template <class T>
void banded_factor<T>::check() {
  solver_->check();
}

template <class T>
solve_banded_plan<T>::solve_banded_plan(const executor& where, const bands<T>& matrix,
                                        view<const T> like, const banded_options& options)
    : solver_(std::make_unique<detail::banded::banded_solver<T>>(where, matrix, like, options,
                                                                 false)) {}

template <class T>
solve_banded_plan<T>::solve_banded_plan(solve_banded_plan&&) noexcept = default;
template <class T>
solve_banded_plan<T>& solve_banded_plan<T>::operator=(solve_banded_plan&&) noexcept = default;
template <class T>
solve_banded_plan<T>::~solve_banded_plan() = default;

template <class T>
void solve_banded_plan<T>::run(const bands<T>& matrix, view<const T> b, view<T> x,
                               const addends<T>& plus) {
  solver_->solve(&matrix, b, x, plus);
}

template <class T>
void solve_banded_plan<T>::check() {
  solver_->check();
}

template class banded_factor<float>;
template class banded_factor<double>;
template class solve_banded_plan<float>;
template class solve_banded_plan<double>;

void solve_banded(const executor& where, const bands<float>& matrix, view<const float> b,
                  view<float> x, const banded_options& options) {
  solve_banded_plan<float> plan(where, matrix, b, options);
  plan.run(matrix, b, x);
  plan.check();
}

void solve_banded(const executor& where, const bands<double>& matrix, view<const double> b,
                  view<double> x, const banded_options& options) {
  solve_banded_plan<double> plan(where, matrix, b, options);
  plan.run(matrix, b, x);
  plan.check();
}

}  // namespace gridwright
