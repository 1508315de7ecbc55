// The public banded calls: their checks, and the choice of a backend.
#include <algorithm>
#include <vector>

#include "banded/backend.hpp"
#include "banded/batch_axes.hpp"
#include "banded/pivoted.hpp"
#include "core/axes.hpp"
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
  using terms = std::span<const typename solver_handle<T>::term>;

 public:
  banded_solver(const executor& asked, const bands<T>& matrix, const raw_view& like,
                const banded_options& options, bool keeps_matrix, band_indexing indexing)
      : extents_(like.extents),
        axis_(checked_axis(operation, options.axis, extents_.rank())),
        where_(place(operation, asked, {"b", like}, max_axes)) {
    for (const view<const T>& diagonal : matrix.diagonals()) {
      check_broadcasts(diagonal.shape(), static_cast<int>(shapes_.size()));
      shapes_.push_back(diagonal.shape());
    }
    shared_ = is_shared(matrix, keeps_matrix);
    sizes_ = describe(like, options);
    sizes_.by_column = indexing == band_indexing::by_column;
    check_matrix(matrix);
    if (extents_.size() == 0) return;
    if constexpr (has_cuda) {
      if (where_.is_gpu()) backend_ = banded_on_gpu(where_, sizes_, shared_);
    }
    if (where_.is_cpu()) backend_ = banded_on_cpu<T>(where_, shared_);
    if (keeps_matrix && !shared_) reserve_kept(like);
  }

  /// Factors a shared matrix. A batch is only copied: eliminating it again at each solve moves
  /// fewer bytes than reading stored factors would.
  void keep(const bands<T>& matrix) {
    const profile_range traced("banded_factor");
    check_matrix(matrix);
    if (!backend_) return;
    if (shared_) return factor(matrix);
    for (std::size_t d = 0; d < shapes_.size(); ++d) {
      gridwright::copy(where_, matrix.diagonals()[d], kept_[d].values);
    }
  }

  void solve(const bands<T>* matrix, const raw_view& b, const raw_view& x, terms plus) {
    const profile_range traced(operation);
    if (matrix != nullptr) check_matrix(*matrix);
    check_arrays(matrix, b, x, plus);
    if (!backend_) return;
    if (shared_ && matrix != nullptr) factor(*matrix);

    std::size_t count = 0;
    arrays_[count++] = b;
    arrays_[count++] = x;
    for (const auto& term : plus) arrays_[count++] = term.array;
    const std::size_t first_diagonal = count;
    for (std::size_t d = 0; d < shapes_.size() && !shared_; ++d) {
      arrays_[count++] = matrix ? broadcast(matrix->diagonals()[d]) : broadcast(kept_[d].values);
    }
    const batch_axes batch({arrays_.data(), count}, axis_, where_.is_cpu());
    for (index_t part = 0; part < batch.parts(); ++part) {
      banded_problem<T> problem = sizes_;
      batch.describe(part, problem);
      problem.b = batch.lines<const T>(part, b);
      problem.x = batch.lines<T>(part, x);
      for (const auto& term : plus) {
        problem.scales[problem.addend_count] = term.scale;
        problem.addends[problem.addend_count++] = batch.lines<const T>(part, term.array);
      }
      for (std::size_t i = first_diagonal; i < count; ++i) {
        problem.diagonals[i - first_diagonal] = batch.lines<const T>(part, arrays_[i]);
      }
      backend_->solve(problem);
    }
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

  struct kept_diagonal {
    scratch<T> memory;
    view<T> values;
  };

  /// The axis of the right side that a diagonal's first axis matches.
  [[nodiscard]] int first_axis(const shape& diagonal) const {
    return diagonal.rank() == 1 ? axis_ : extents_.rank() - diagonal.rank();
  }

  /// A diagonal with the right side's shape, and a stride of 0 along the axes that it lacks.
  [[nodiscard]] raw_view broadcast(const raw_view& diagonal) const {
    raw_view whole = diagonal;
    whole.extents = extents_;
    whole.steps = {};
    const int first = first_axis(diagonal.extents);
    for (int axis = 0; axis < diagonal.extents.rank(); ++axis) {
      if (diagonal.extents[axis] != 1) whole.steps[first + axis] = diagonal.steps[axis];
    }
    return whole;
  }

  /// Whether one matrix serves every line, and so is factored on the host. A lone system could be
  /// taken either way. With several axes it counts as a batch. With one, if it is solved once, it
  /// counts as shared only if its diagonals are not on the device that solves it.
  [[nodiscard]] bool is_shared(const bands<T>& matrix, bool keeps_matrix) const {
    if (extents_.rank() == 1) {
      return keeps_matrix || locate(matrix.diagonals()[0].data()).on_host() == where_.is_gpu();
    }
    return std::ranges::all_of(shapes_, [this](const shape& diagonal) {
      const int along = axis_ - first_axis(diagonal);
      return diagonal != extents_ && diagonal.size() == (along < 0 ? 1 : diagonal[along]);
    });
  }

  [[nodiscard]] banded_problem<T> describe(const raw_view& like,
                                           const banded_options& options) const {
    banded_problem<T> problem{};
    problem.length = extents_[axis_];
    problem.lines = extents_.with(axis_, 1).size();
    problem.parts = static_cast<int>(like.item_size / sizeof(T));
    problem.b = batch_axes(std::array{like, like}, axis_, false).lines<const T>(0, like);
    problem.half_width = static_cast<int>(shapes_.size() / 2);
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

  /// Each diagonal keeps its own shape, and its axes take the order that the right side's have.
  void reserve_kept(const raw_view& like) {
    const axis_list order = memory_order(like);
    for (const shape& diagonal : shapes_) {
      long_strides steps{};
      index_t step = 1;
      for (int place = order.size() - 1; place >= 0; --place) {
        const int axis = order[place] - first_axis(diagonal);
        if (axis < 0 || axis >= diagonal.rank()) continue;
        steps[axis] = step;
        step *= diagonal[axis];
      }
      const scratch<T> memory(where_, diagonal.size());
      kept_.push_back({memory, {memory.data(), diagonal, steps}});
    }
  }

  void check_broadcasts(const shape& diagonal, int number) const {
    const int first = first_axis(diagonal);
    bool fits = first >= 0;
    for (int axis = 0; fits && axis < diagonal.rank(); ++axis) {
      fits = diagonal[axis] == 1 || diagonal[axis] == extents_[first + axis];
    }
    if (fits) return;
    fail(operation, "diagonal ", number, " has shape ", diagonal, ", expected ",
         shape(extents_[axis_]),
         extents_.rank() > 1 ? message(" or several axes that broadcast to ", extents_) : "");
  }

  void check_matrix(const bands<T>& matrix) const {
    if (matrix.diagonals().size() != shapes_.size()) {
      fail(operation, "matrix has ", matrix.diagonals().size(), " diagonals, expected the plan's ",
           shapes_.size());
    }
    for (std::size_t d = 0; d < shapes_.size(); ++d) {
      const argument diagonal{"diagonal", matrix.diagonals()[d], static_cast<int>(d)};
      check_shape(operation, diagonal, shapes_[d]);
      if (!shared_) place(operation, where_, diagonal, max_axes);
    }
  }

  void check_place(const argument& named) const {
    const raw_view& array = named.array;
    place(operation, where_, named, max_axes);
    // A GPU moves both parts of a complex number at once.
    if (where_.is_gpu() && reinterpret_cast<std::uintptr_t>(array.data) % array.item_size != 0) {
      fail(operation, named, " starts at ", array.data, ", expected on a GPU a multiple of ",
           array.item_size, " bytes");
    }
  }

  void check_arrays(const bands<T>* matrix, const raw_view& b, const raw_view& x,
                    terms plus) const {
    const argument output{"x", x};
    check_shape(operation, output, extents_);
    check_writable(operation, output);
    check_place(output);
    const auto check_input = [&](const argument& input) {
      check_shape(operation, input, extents_);
      check_apart_or_same(operation, output, input);
      if (input.array.data != output.array.data) check_place(input);
    };
    check_input({"b", b});
    for (const auto& term : plus) check_input({"an addend", term.array});
    for (std::size_t d = 0; d < shapes_.size() && matrix != nullptr; ++d) {
      check_apart(operation, output, {"diagonal", matrix->diagonals()[d], static_cast<int>(d)});
    }
  }

  void factor(const bands<T>& matrix) {
    banded_problem<T> problem = sizes_;
    std::vector<T> fetched[5];
    for (std::size_t d = 0; d < shapes_.size(); ++d) {
      view<const T> diagonal = matrix.diagonals()[d];
      // The stream may still be writing to any memory but pageable, and the copy waits for it.
      if (locate(diagonal.data()).kind != residence::host) {
        fetched[d] = to_vector(where_, diagonal);
        diagonal = {fetched[d].data(), diagonal.shape()};
      }
      problem.diagonals[d] = {diagonal.data(), broadcast(diagonal).steps[axis_]};
    }
    backend_->factor(problem);
  }

  shape extents_;
  int axis_;
  executor where_;
  std::vector<shape> shapes_;  // The diagonals'.
  bool shared_ = false;
  banded_problem<T> sizes_{};
  std::unique_ptr<banded_backend<T>> backend_;
  std::vector<kept_diagonal> kept_;
  std::array<raw_view, 9> arrays_;  // A solve's b, x, addends and diagonals.
};

template <class T>
solver_handle<T>::solver_handle(const executor& where, const bands<T>& matrix, const raw_view& like,
                                const banded_options& options, bool keeps_matrix,
                                band_indexing indexing)
    : solver_(std::make_unique<banded_solver<T>>(where, matrix, like, options, keeps_matrix,
                                                 indexing)) {}

template <class T>
solver_handle<T>::solver_handle(solver_handle&&) noexcept = default;
template <class T>
solver_handle<T>& solver_handle<T>::operator=(solver_handle&&) noexcept = default;
template <class T>
solver_handle<T>::~solver_handle() = default;

template <class T>
void solver_handle<T>::keep(const bands<T>& matrix) {
  solver_->keep(matrix);
}

template <class T>
void solver_handle<T>::solve(const bands<T>* matrix, const raw_view& b, const raw_view& x,
                             std::span<const term> plus) {
  solver_->solve(matrix, b, x, plus);
}

template <class T>
void solver_handle<T>::check() {
  solver_->check();
}

template class solver_handle<float>;
template class solver_handle<double>;

}  // namespace detail::banded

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
