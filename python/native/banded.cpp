// Banded solves. The arrays are b, ab, x and any addends, whose scales are the numbers.
#include "column_bands.hpp"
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

template <class T>
addends<T> as_addends(const arrays& given, const numbers& scales) {
  const auto term = [&given](int i) { return as_view<const T>(given.at(3 + i)); };
  if (scales.empty()) return {};
  if (scales.size() == 1) return {as_scale<T>(scales[0]), term(0)};
  return {as_scale<T>(scales[0]), term(0), as_scale<T>(scales[1]), term(1)};
}

/// A matrix that all lines share is on the host. With `Keeps`, it is fixed when the plan is made.
template <bool Keeps>
kernel make_banded(const executor& where, const arrays& like, int lower, int upper, bool periodic,
                   bool pivots, int axis, bool shared) {
  const banded_options options{axis, periodic, pivots ? pivoting::automatic : pivoting::never};
  return with_float(like.at(0), [&]<class T>(T) {
    column_bands<T> by_row(shared ? executor::cpu() : where, lower, upper, shared ? 0 : axis,
                           periodic);
    const auto made =
        std::make_shared<std::conditional_t<Keeps, banded_factor<T>, solve_banded_plan<T>>>(
            where, by_row(like.at(1)), as_view<const T>(like[0]), options);
    kernel result;
    if constexpr (Keeps) {
      result.run = [made](const arrays& given, const numbers& scales) {
        const auto b = as_view<const T>(given.at(0));
        made->solve(b, as_output<T>(given.at(2), b.shape()), as_addends<T>(given, scales));
      };
    } else {
      result.run = [made, by_row](const arrays& given, const numbers&) mutable {
        const auto b = as_view<const T>(given.at(0));
        made->run(by_row(given.at(1)), b, as_output<T>(given.at(2), b.shape()));
      };
    }
    // Only a GPU's check costs a wait. There a shared matrix has thrown as it was factored.
    if (!shared || !where.is_gpu()) result.check = [made] { made->check(); };
    return result;
  });
}

}  // namespace

void define_banded(nb::module_& module) {
  define_plan(module, "solve_banded", make_banded<false>);
  define_plan(module, "banded_factor", make_banded<true>);
}

}  // namespace gridwright::python
