// Banded solves. The inputs are b and any addends, and the matrix is the value `ab`.
#include "gridwright/banded.hpp"

#include <complex>

#include "core/gpu.hpp"
#include "dynamic/call.hpp"
#include "gridwright/algorithms/fill.hpp"
#include "gridwright/detail/scratch.hpp"
#include "stencil/scales.hpp"

namespace gridwright::detail::operations {
namespace {

template <class T>
class banded_kernel {
  using solver = banded::solver_handle<T>;

 public:
  explicit banded_kernel(const call& first)
      : lower_(first.get<int>("lower")),
        upper_(first.get<int>("upper")),
        is_transposed_(first.flag("transposed")),
        is_quiet_(first.flag("quiet")),
        is_shared_(first.flag("shared") && !(is_quiet_ && is_small_on_gpu(first))),
        keeps_(first.flag("keeps")) {
    if (std::min(lower_, upper_) < 0 || std::max(lower_, upper_) > 2)
      fail(first.name, "lower and upper are ", lower_, " and ", upper_, ", expected 0 to 2");
    if (lower_ != upper_ || lower_ == 0)
      zero_.assign(is_shared_ ? executor::cpu() : first.where, std::array<T, 1>{});
    const banded_options options{
        first.get<int>("axis", 0), first.flag("periodic"),
        first.flag("pivoting", true) ? pivoting::automatic : pivoting::never};
    axis_ = options.axis < 0 ? options.axis + first.input(0).rank : options.axis;
    // A column of the matrix is a row of its transpose.
    solver_.emplace(
        first.where, diagonals(first, matrix_of(first)), sides(first, first.input(0)), options,
        is_shared_ || keeps_,
        is_transposed_ ? banded::band_indexing::by_row : banded::band_indexing::by_column);
    if (keeps_) solver_->keep(diagonals(first, matrix_of(first)));
  }

  void run(const call& now) {
    std::vector<typename solver::term> plus;
    for (const double scale : now.list<double>("scales"))
      plus.push_back({narrowed(scale), sides(now, now.input(1 + plus.size()))});
    if (plus.size() > 2) fail(now.name, "there are ", plus.size(), " scales, expected at most 2");
    const raw_view b = sides(now, now.input(0)), x = sides(now, now.output(0));
    try {
      if (is_shared_ && !keeps_) factor_if_changed(now);
    } catch (const singular_error&) {
      if (!is_quiet_) throw;
      return fill(now.where, now.typed<T>(now.output(0)), std::numeric_limits<T>::quiet_NaN());
    }
    if (is_shared_ || keeps_) return solver_->solve(nullptr, b, x, plus);
    const bands<T> matrix = diagonals(now, matrix_of(now));
    solver_->solve(&matrix, b, x, plus);
  }

  void check() { solver_->check(); }
  [[nodiscard]] bool is_shared() const { return is_shared_; }

 private:
  /// Then waiting to fetch the matrix takes longer than eliminating it for every line.
  static bool is_small_on_gpu(const call& first) {
    return first.where.is_gpu() && as_numbers(first.input(0)).extents.size() < 1 << 24;
  }

  static T narrowed(double given) {
    const auto held = static_cast<T>(given);
    if (std::isfinite(given) && held != given && !std::isnormal(held)) {
      fail("BandedFactor.solve", "a scale is ", given, ", which is beyond the range of ",
           stencil::float_name<T>, "; use other units");
    }
    return held;
  }

  /// b, x or an addend, with whole complex numbers as its items.
  static raw_view sides(const call& now, const array& given) {
    const view<T> parts = now.typed<T>(given);
    if (given.type.kind != dynamic::kind::complex) return parts;
    return view(static_cast<std::complex<T>*>(given.data), as_field(given).extents, given.strides);
  }

  [[nodiscard]] const array& matrix_of(const call& now) const {
    const dynamic::value* found = now.find("ab");
    const array* ab = found == nullptr ? nullptr : std::get_if<array>(&found->held);
    if (ab == nullptr || ab->rank < 2 || ab->extents[0] != lower_ + upper_ + 1)
      fail(now.name, "expected ab as an array of ", lower_ + upper_ + 1, " rows");
    return *ab;
  }

  /// The rows of SciPy's ab as three or five diagonals.
  [[nodiscard]] bands<T> diagonals(const call& now, const array& ab) const {
    view<const T> first = now.typed<const T>(ab, 1);
    view<const T> zero(zero_.data(), 1);
    if (is_quiet_ && !is_shared_ && first.size() > 0)
      first = for_each_line(first, as_field(now.input(0)).extents);
    const auto at = [&](int place) -> view<const T> {
      const int d = is_transposed_ ? -place : place;
      if (first.size() == 0) return first;
      if (d > upper_ || d < -lower_) return zero;
      return {first.data() + (upper_ - d) * ab.strides[0], first.shape(), first.all_strides()};
    };
    if (std::max(lower_, upper_) < 2) return {at(-1), at(0), at(1)};
    return {at(-2), at(-1), at(0), at(1), at(2)};
  }

  /// The solver would fetch a diagonal that all lines share. With the right side's shape, it is
  /// read where it lies.
  [[nodiscard]] view<const T> for_each_line(const view<const T>& diagonal, const shape& all) const {
    const int first = diagonal.rank() == 1 ? axis_ : all.rank() - diagonal.rank();
    if (first < 0 || first + diagonal.rank() > all.rank()) return diagonal;
    long_strides steps{};
    for (int axis = 0; axis < diagonal.rank(); ++axis) {
      if (diagonal.extent(axis) == 1) continue;
      if (first + axis != axis_ || diagonal.extent(axis) != all[axis_]) return diagonal;
      steps[axis_] = diagonal.stride(axis);
    }
    return {diagonal.data(), all, steps};
  }

  /// Comparing a short matrix on the host is much quicker than factoring and sending it.
  void factor_if_changed(const call& now) {
    const array& given = matrix_of(now);
    const auto ab = now.typed<const T>(given);
    const bool is_on_host = locate(ab.data()).kind == residence::host;
    if (is_on_host && ab.size() > 1 << 18) return solver_->keep(diagonals(now, given));
    std::vector<T> values = to_vector(is_on_host ? executor::cpu(1) : now.where, ab);
    if (!values.empty() && values == factored_) return;
    factored_.clear();
    solver_->keep(diagonals(now, view<const T>(values.data(), ab.shape())));
    factored_ = std::move(values);
  }

  int lower_;
  int upper_;
  int axis_ = 0;
  bool is_transposed_;
  bool is_quiet_;  ///< a singular system gives NaN, and nothing else
  bool is_shared_;
  bool keeps_;
  scratch<T> zero_;
  std::vector<T> factored_;
  std::optional<solver> solver_;
};

kernel make_banded(const call& first) {
  return first.with_real(first.input(0), [&]<class T>(T) {
    const auto made = std::make_shared<banded_kernel<T>>(first);
    kernel found{[made](const call& now) { made->run(now); }};
    // Only a GPU's check costs a wait. There a shared matrix has thrown as it was factored.
    if (!made->is_shared() || !first.where.is_gpu()) found.check = [made] { made->check(); };
    const array& ab = std::get<array>(first.find("ab")->held);
    if (made->is_shared()) found.host_bytes = 4 * sizeof(T) * as_numbers(ab).extents.size();
    return found;
  });
}

}  // namespace

std::span<const operation> banded_operations() {
  static constexpr operation all[] = {
      {"solve_banded", make_banded,
       "axis keeps lower periodic pivoting quiet shared transposed upper", "ab scales"}};
  return all;
}

}  // namespace gridwright::detail::operations
