// Weights, finite differences and WENO.
#include "dynamic/call.hpp"
#include "gridwright/iterate.hpp"
#include "stencil/prepare.hpp"
#include "stencil/transposed.hpp"

namespace gridwright::detail::operations {
namespace {

using stencil::field_view;

/// `run(input, output)` takes two fields.
template <class Run>
kernel one_to_one(const Run& run) {
  return {[run](const call& now) { run(as_field(now.input(0)), as_field(now.output(0))); }};
}

kernel transposed_kernel(const call& first, const stencil::transposed_runner& run) {
  return one_to_one([run, name = first.name, like = as_field(first.input(0)).extents](
                        const field_view& input, const field_view& output) {
    stencil::for_each_part(
        name, like, input, output, {}, 0,
        [&](const number_view& from, const number_view& to, const boundaries&) { run(from, to); });
  });
}

/// Calls `make(weights)` with a view of the arithmetic's type. Where the runs give the weights, it
/// does so again whenever they have changed.
template <class Make>
kernel with_weights(const call& first, const Make& make) {
  const auto make_for = [make](const call& now, const number_list& numbers) {
    return now.with_real(now.input(0), [&]<class T>(T) {
      const std::vector<T> weights(numbers.begin(), numbers.end());
      const shape footprint(now.list<index_t>("footprint"));
      if (footprint.size() != std::ssize(weights))
        fail(now.name, "there are ", weights.size(), " weights, expected the shape ", footprint);
      return make(now, view<const T>(weights.data(), footprint));
    });
  };
  if (first.settings.contains("weights")) return make_for(first, first.numbers("weights"));
  return {[make_for, last = number_list(), made = kernel()](const call& now) mutable {
    if (number_list numbers = now.numbers("weights"); !made.run || numbers != last) {
      made = make_for(now, numbers);
      last = std::move(numbers);
    }
    made.run(now);
  }};
}

kernel make_correlate(const call& first) {
  return with_weights(first, []<class T>(const call& now, view<const T> weights) {
    const correlate_options options{now.sides(), now.for_axes("spacing", 1.0),
                                    now.for_axes("origin", 0),
                                    now.get<std::size_t>("memory_cap", 0), now.axes()};
    if (now.has("memory_cap") && !now.flag("transposed")) {
      return one_to_one([options, footprint = weights.shape(), kept = to_vector({}, weights)](
                            const field_view& input, const field_view& output) {
        stencil::correlate_in_slabs<T>({}, input, {kept.data(), footprint}, output, options);
      });
    }
    const field_view like = as_field(now.input(0));
    const auto made = stencil::make_correlation<T>(now.where, like, weights, options);
    if (now.flag("transposed")) return transposed_kernel(now, transposed(*made, like));
    return one_to_one([made](const field_view& input, const field_view& output) {
      run_correlation(*made, input, output);
    });
  });
}

kernel make_iterate(const call& first) {
  return with_weights(first, []<class T>(const call& like, view<const T> weights) -> kernel {
    const auto made = stencil::make_weights_loop<T>(like.loop_executor(), as_field(like.input(0)),
                                                    weights, like.loop_options(), false);
    return {[made](const call& now) {
      run_weights_loop(*made, as_field(now.input(0)), as_field(now.output(0)),
                       now.get<index_t>("steps"));
    }};
  });
}

template <auto Make, class Options>
kernel make_difference(const call& first, const Options& options) {
  const field_view like = as_field(first.input(0));
  const auto type =
      first.with_real(first.input(0), []<class T>(T) { return stencil::arithmetic_in<T>; });
  const auto made = Make(first.where, like, type, options);
  if (first.flag("transposed")) return transposed_kernel(first, transposed(*made, like));
  return one_to_one([made](const field_view& input, const field_view& output) {
    run_difference(*made, input, output);
  });
}

kernel make_derivative(const call& first) {
  const boundaries ends = first.sides("one_sided");
  stencil::check_boundaries(first.name, ends, 1, true);
  const int rank = first.input(0).rank;
  const int axis = checked_axis(first.name, first.get<int>("axis"), rank);
  const std::vector<double> coordinates = first.list<double>("coordinates");
  return make_difference<stencil::make_derivative>(
      first,
      derivative_options{axis, first.get<int>("order", 1), first.get<int>("accuracy", 2),
                         boundaries().with(rank > max_rank ? 0 : axis, ends.low(0), ends.high(0)),
                         first.get<double>("spacing", 1), coordinates});
}

template <auto Make>
kernel make_laplacian(const call& first) {
  laplacian_options options{first.get<int>("accuracy", 2),
                            first.sides("one_sided"),
                            first.for_axes("spacing", 1.0),
                            {},
                            first.axes()};
  std::array<std::vector<double>, max_rank> coordinates;
  for (int axis = 0; axis < max_rank; ++axis)
    options.coordinates[axis] = coordinates[axis] =
        first.list<double>(message("coordinates", axis));
  return make_difference<Make>(first, options);
}

/// The inputs are phi and a speed for each of the grid's axes. A speed may have no axes.
kernel make_weno(const call& first) {
  const stencil_options options{first.sides(), first.for_axes("spacing", 1.0),
                                first.get<std::size_t>("memory_cap", 0), first.axes()};
  return first.with_real(first.input(0), [&]<class T>(T) -> kernel {
    return {[options, streams = first.has("memory_cap")](const call& now) {
      const auto phi = now.typed<const T>(now.input(0));
      const auto speed = [&](std::size_t from_last) -> view<const T> {
        if (from_last + 1 >= now.inputs.size()) return {};
        const array& own = now.inputs[now.inputs.size() - 1 - from_last];
        const auto values = now.typed<const T>(own);
        return own.rank > 0 ? values : view<const T>(values.data(), phi.shape(), long_strides{});
      };
      const vector_view<const T> velocity{speed(0), speed(1), speed(2)};
      const auto output = now.typed<T>(now.output(0));
      if (streams) return weno_advection_streamed({}, phi, velocity, output, options);
      weno_advection(now.where, phi, velocity, output, options);
    }};
  });
}

}  // namespace

std::span<const operation> stencil_operations() {
  constexpr const char* of_a_grid =
      "accuracy arithmetic axes coordinates0 coordinates1 coordinates2 cval mode periodic "
      "spacing transposed";
  static constexpr operation all[] = {
      {"correlate", make_correlate,
       "arithmetic axes cval footprint memory_cap mode origin periodic spacing transposed",
       "weights"},
      {"iterate", make_iterate,
       "arithmetic axes cval flush_subnormals footprint memory_cap mode origin periodic spacing",
       "steps weights"},
      {"derivative", make_derivative,
       "accuracy arithmetic axis coordinates cval mode order periodic spacing transposed"},
      {"laplacian", make_laplacian<stencil::make_laplacian>, of_a_grid},
      {"biharmonic", make_laplacian<stencil::make_biharmonic>, of_a_grid},
      {"weno_advection", make_weno, "axes cval memory_cap mode periodic spacing"}};
  return all;
}

}  // namespace gridwright::detail::operations
