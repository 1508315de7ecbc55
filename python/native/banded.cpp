// Banded solves. The arrays are b, ab, x and any addends, whose scales are the numbers.
#include "gridwright/banded.hpp"

#include <complex>

#include "gridwright/detail/scratch.hpp"
#include "plan.hpp"
#include "stencil/scales.hpp"

namespace gridwright::python {
namespace {

template <class T>
T as_scale(double given) {
  const auto held = static_cast<T>(given);
  if (std::isfinite(given) && held != given && !std::isnormal(held)) {
    detail::fail("BandedFactor.solve", "a scale is ", given, ", which is beyond the range of ",
                 detail::stencil::float_name<T>, "; use other units");
  }
  return held;
}

/// b, x or an addend, with whole complex numbers as its items.
template <class T>
detail::raw_view as_sides(const array& given) {
  const view<T> parts = as_view<T>(given);
  if (!is_complex(given)) return parts;
  long_strides steps{};
  for (std::size_t axis = 0; axis < given.ndim(); ++axis) steps[axis] = stride_of(given, axis);
  return view(reinterpret_cast<std::complex<T>*>(parts.data()),
              shape(std::span(given.shape_ptr(), given.ndim())), steps);
}

/// An x with more axes than b is contiguous, and is viewed in b's collapsed shape.
detail::raw_view as_collapsed(const array& x, detail::raw_view b) {
  b.data = const_cast<void*>(x.data());
  b.steps = detail::packed_strides(b.extents);
  return b;
}

/// The rows of SciPy's ab as three or five diagonals, which are indexed by column.
template <class T>
class column_bands {
 public:
  /// `where` holds ab.
  column_bands(const executor& where, int lower, int upper) : lower_(lower), upper_(upper) {
    if (lower != upper || lower == 0) zero_.assign(where, std::array<T, 1>{});
  }

  bands<T> operator()(const array& ab) const {
    const auto first = as_view<const T>(ab, 1);
    const auto at = [&](int d) -> view<const T> {
      if (first.size() == 0) return first;
      if (d > upper_ || d < -lower_) return {zero_.data(), 1};
      return {first.data() + (upper_ - d) * stride_of(ab, 0), first.shape(), first.all_strides()};
    };
    if (std::max(lower_, upper_) < 2) return {at(-1), at(0), at(1)};
    return {at(-2), at(-1), at(0), at(1), at(2)};
  }

 private:
  int lower_;
  int upper_;
  detail::scratch<T> zero_;
};

/// A matrix that is `on_host` is one that all lines share. With `Keeps`, it is fixed when the plan
/// is made.
template <bool Keeps>
kernel make_banded(const executor& where, const arrays& like, int lower, int upper, bool periodic,
                   bool pivots, int axis, bool on_host) {
  const banded_options options{axis, periodic, pivots ? pivoting::automatic : pivoting::never};
  return with_float(like.at(1), [&]<class T>(T) {
    using solver = detail::banded::solver_handle<T>;
    const column_bands<T> matrix_of(on_host ? executor::cpu() : where, lower, upper);
    const auto made =
        std::make_shared<solver>(where, matrix_of(like[1]), as_sides<T>(like[0]), options, Keeps,
                                 detail::banded::band_indexing::by_column);
    if (Keeps) made->keep(matrix_of(like[1]));
    kernel result;
    result.run = [made, matrix_of](const arrays& given, const numbers& scales) {
      const detail::raw_view b = as_sides<T>(given.at(0));
      const detail::raw_view x =
          given.at(2).ndim() > given[0].ndim() ? as_collapsed(given[2], b) : as_sides<T>(given[2]);
      std::vector<typename solver::term> plus;
      for (std::size_t k = 0; k < scales.size(); ++k) {
        plus.push_back({as_scale<T>(scales[k]), as_sides<T>(given.at(3 + k))});
      }
      if (Keeps) return made->solve(nullptr, b, x, plus);
      const bands<T> matrix = matrix_of(given[1]);
      made->solve(&matrix, b, x, plus);
    };
    // Only a GPU's check costs a wait. There a shared matrix has thrown as it was factored.
    if (!on_host || !where.is_gpu()) result.check = [made] { made->check(); };
    return result;
  });
}

}  // namespace

void define_banded(nb::module_& module) {
  define_plan(module, "solve_banded", make_banded<false>);
  define_plan(module, "banded_factor", make_banded<true>);
}

}  // namespace gridwright::python
