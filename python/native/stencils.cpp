// Correlation, finite differences and WENO. The arrays are the inputs and then the output.

#include "gridwright/difference.hpp"
#include "gridwright/iterate.hpp"
#include "loops.hpp"
#include "numbers.hpp"
#include "options.hpp"
#include "plan.hpp"

namespace gridwright::python {
namespace {

/// If given, host arrays are streamed through the GPU under this cap.
using memory_cap = std::optional<std::size_t>;

using detail::stencil::field_view;

field_view as_field(const number_view& parts, bool complex) {
  if (!complex) return {parts, parts.extents};
  long_strides extents{};
  for (int axis = 0; axis + 1 < parts.extents.rank(); ++axis) extents[axis] = parts.extents[axis];
  return {parts, shape(std::span(extents).first(parts.extents.rank() - 1))};
}

field_view as_field(const array& given) { return as_field(as_numbers(given), is_complex(given)); }

/// `run(input, output)` takes two fields.
template <class Run>
kernel one_to_one(const Run& run) {
  return {[run](const arrays& given, const numbers&) {
    const field_view input = as_field(given.at(0));
    run(input, as_field(as_output(given.at(1), input.parts.extents), is_complex(given[1])));
  }};
}

kernel make_correlate(const executor& where, const arrays& like, bool in_double,
                      const numbers& values, const std::vector<index_t>& extents,
                      const sides& edges, const numbers& spacing, const std::vector<int>& origin,
                      memory_cap cap, const std::vector<int>& axes) {
  const correlate_options options{as_boundaries(edges), as_per_axis(spacing), as_per_axis(origin),
                                  cap.value_or(0), axis_list(axes)};
  const shape footprint(extents);
  const auto make = [&]<class T>(T) {
    const std::vector<T> weights(values.begin(), values.end());
    if (cap) {
      return one_to_one([=](const field_view& input, const field_view& output) {
        detail::stencil::correlate_in_slabs<T>({}, input, {weights.data(), footprint}, output,
                                               options);
      });
    }
    const auto made = detail::stencil::make_correlation<T>(where, as_field(like.at(0)),
                                                           {weights.data(), footprint}, options);
    return one_to_one([made](const field_view& input, const field_view& output) {
      run_correlation(*made, input, output);
    });
  };
  return in_double ? make(double{}) : make(float{});
}

/// The one number is the count of steps.
kernel make_iterate(const executor& where, const arrays& like, bool in_double,
                    const numbers& values, const std::vector<index_t>& extents, const sides& edges,
                    const numbers& spacing, const std::vector<int>& origin,
                    const loop_settings& settings, const std::vector<int>& axes) {
  iterate_options options = as_loop_options(edges, spacing, axes, settings);
  options.origin = as_per_axis(origin);
  const auto make = [&]<class T>(T) -> kernel {
    const std::vector<T> weights(values.begin(), values.end());
    const auto made = detail::stencil::make_weights_loop<T>(
        executor_of_loop(where, settings), as_field(like.at(0)), {weights.data(), shape(extents)},
        options, false);
    return {[made](const arrays& given, const numbers& steps) {
      const field_view input = as_field(given.at(0));
      run_weights_loop(*made, input,
                       as_field(as_output(given.at(1), input.parts.extents), is_complex(given[1])),
                       static_cast<index_t>(steps.at(0)));
    }};
  };
  return in_double ? make(double{}) : make(float{});
}

template <auto Make, class Options>
kernel make_difference(const executor& where, const arrays& like, bool in_double,
                       const Options& options) {
  using detail::stencil::arithmetic;
  const auto made = Make(where, as_field(like.at(0)),
                         in_double ? arithmetic::in_double : arithmetic::in_float, options);
  return one_to_one([made](const field_view& input, const field_view& output) {
    run_difference(*made, input, output);
  });
}

kernel make_derivative(const executor& where, const arrays& like, bool in_double, int axis,
                       int order, int accuracy, double spacing, const numbers& coordinates,
                       const sides& ends) {
  const boundaries own = as_boundaries(ends);
  const int named = like.at(0).ndim() > max_rank ? 0 : axis;
  return make_difference<detail::stencil::make_derivative>(
      where, like, in_double,
      derivative_options{axis, order, accuracy, boundaries().with(named, own.low(0), own.high(0)),
                         spacing, coordinates});
}

template <auto Make>
kernel make_laplacian(const executor& where, const arrays& like, bool in_double, int accuracy,
                      const numbers& spacing, const std::vector<numbers>& coordinates,
                      const sides& edges, const std::vector<int>& axes) {
  laplacian_options options{
      accuracy, as_boundaries(edges), as_per_axis(spacing), {}, axis_list(axes)};
  for (std::size_t axis = 0; axis < coordinates.size(); ++axis) {
    options.coordinates.at(axis) = coordinates[axis];
  }
  return make_difference<Make>(where, like, in_double, options);
}

/// The arrays are phi, a speed for each of the grid's axes, and the output. A speed may have no
/// axes.
kernel make_weno(const executor& where, const arrays& like, const numbers& spacing,
                 const sides& edges, memory_cap cap, const std::vector<int>& axes) {
  const stencil_options options{as_boundaries(edges), as_per_axis(spacing), cap.value_or(0),
                                axis_list(axes)};
  return with_float(like.at(0), [&]<class T>(T) -> kernel {
    return {[=](const arrays& given, const numbers&) {
      const auto phi = as_view<const T>(given.at(0));
      const auto speed = [&](int from_last) -> view<const T> {
        if (from_last >= options.axes.size()) return {};
        const array& own = given.at(options.axes.size() - from_last);
        const auto values = as_view<const T>(own);
        return own.ndim() > 0 ? values : view<const T>(values.data(), phi.shape(), long_strides{});
      };
      const vector_view<const T> velocity{speed(0), speed(1), speed(2)};
      const auto output = as_output<T>(given.back(), phi.shape());
      if (cap) return weno_advection_streamed({}, phi, velocity, output, options);
      weno_advection(where, phi, velocity, output, options);
    }};
  });
}

}  // namespace

void define_stencils(nb::module_& module) {
  define_plan(module, "correlate", make_correlate);
  define_plan(module, "iterate", make_iterate);
  define_plan(module, "derivative", make_derivative);
  define_plan(module, "laplacian", make_laplacian<detail::stencil::make_laplacian>);
  define_plan(module, "biharmonic", make_laplacian<detail::stencil::make_biharmonic>);
  define_plan(module, "weno_advection", make_weno);
  module.def("fd_weights", [](int order, const numbers& at) { return fd_weights(order, at); });
}

}  // namespace gridwright::python
