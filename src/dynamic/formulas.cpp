// Formulas, their time loops, and the derivatives of both.
#include <algorithm>

#include "dynamic/call.hpp"
#include "expression/adjoint_program.hpp"
#include "gridwright/algorithms/fill.hpp"

namespace gridwright {

std::string dynamic::listing(const std::vector<expression>& results) {
  const detail::formulas::formula_results own(results);
  return listing_of(own.source, own.nodes);
}

namespace detail::operations {
namespace {

using formulas::formula_results;

formula_results formula_of(const call& first, bool loops) {
  formula_results own(formulas::from_listing(first.text("formula")));
  for (int axis = 0; axis < max_rank; ++axis) {
    own.lowest_margin[axis] = first.for_axes("lowest_margin", 0)[axis];
    own.highest_margin[axis] = first.for_axes("highest_margin", 0)[axis];
  }
  if (loops && own.source.field_count > 0 && std::ssize(own.nodes) > own.source.field_count)
    fail(first.name, "a step has more results than arrays");
  for (const std::uint64_t moving : first.list<std::uint64_t>("tangents"))
    own = tangent_of(own, moving, loops ? static_cast<int>(own.nodes.size()) : 0, first.sides());
  return own;
}

/// The inputs are the fields, and then a cotangent for each result.
struct adjoint_views {
  adjoint_views(const call& now, std::size_t results)
      : inputs(as_numbers(now.inputs)), outputs(as_numbers(now.outputs)) {
    if (inputs.size() <= results) fail(now.name, "expected the fields, and then the cotangents");
    arrays = {std::span(inputs).first(inputs.size() - results), std::span(inputs).last(results),
              outputs};
  }

  std::vector<number_view> inputs;
  std::vector<number_view> outputs;
  formulas::adjoint_arrays arrays;
};

template <class T>
kernel formula_kernel(const call& first, const formula_results& own,
                      const stencil_options& options) {
  const bool sums = first.flag("sums");
  const auto outputs_of = [sums](const call& now) {
    return as_numbers(now.outputs.first(sums ? 0 : now.outputs.size()));
  };
  if (first.outputs.size() != own.nodes.size())
    fail(first.name, "there are ", first.outputs.size(), " outputs, expected ", own.nodes.size());
  const auto made = std::make_shared<formulas::program<T>>(
      first.where, own, as_numbers(first.inputs), outputs_of(first), options);
  return {[made, outputs_of, clears = first.flag("clears")](const call& now) {
    const std::uint64_t zero = 0;
    for (const array& each : now.outputs.first(clears ? now.outputs.size() : 0))
      algorithms::fill_items(now.where, as_numbers(each), &zero);
    made->run(as_numbers(now.inputs), outputs_of(now), now.list<double>("parameters"));
    for (std::size_t k = 0; k < made->totals().size(); ++k)
      copy_raw(now.where, view(made->totals()[k], 1), now.output(k, type_of<double>()));
  }};
}

template <class T>
kernel adjoint_kernel(const call& first, const formula_results& own,
                      const stencil_options& options) {
  using formulas::formula_use;
  const std::size_t count = own.nodes.size();
  const auto made = std::make_shared<formulas::adjoint_program<T>>(
      first.where, own, adjoint_views(first, count).arrays, first.get<std::uint64_t>("gradients"),
      options, first.flag("sums") ? formula_use::summed : formula_use::stored);
  return {[made, count](const call& now) {
    const adjoint_views given(now, count);
    made->begin(given.arrays);
    made->step_back(given.arrays, now.list<double>("parameters"));
    made->finish(given.arrays);
  }};
}

kernel make_formula(const call& first) {
  const formula_results own = formula_of(first, false);
  const stencil_options options{first.sides(), first.for_axes("spacing", 1.0), 0, first.axes()};
  return first.with_real(first.input(0), [&]<class T>(T) {
    return (first.has("gradients") ? adjoint_kernel<T> : formula_kernel<T>)(first, own, options);
  });
}

kernel make_formula_loop(const call& first) {
  const formula_results own = formula_of(first, true);
  const std::vector<int> counting = first.list<int>("step_numbers");
  if (std::ranges::any_of(counting, [](int each) { return each < 0; }))
    fail(first.name, "step_numbers names a negative parameter");
  return first.with_real(first.input(0), [&]<class T>(T) -> kernel {
    if (first.has("gradients")) {
      const std::size_t count = own.nodes.size();
      const auto made = std::make_shared<formulas::adjoint_loop<T>>(
          first.where, own, adjoint_views(first, count).arrays,
          first.get<std::uint64_t>("gradients"), counting, first.loop_options());
      return {[made, count](const call& now) {
        made->run(adjoint_views(now, count).arrays, now.get<index_t>("steps"),
                  now.list<double>("parameters"));
      }};
    }
    const auto made = std::make_shared<formulas::formula_loop<T>>(
        first.loop_executor(), own, as_numbers(first.inputs), counting, first.loop_options());
    return {[made](const call& now) {
      made->iterate(as_numbers(now.inputs), as_numbers(now.outputs), now.get<index_t>("steps"),
                    now.list<double>("parameters"));
    }};
  });
}

}  // namespace

std::span<const operation> formula_operations() {
  static constexpr operation all[] = {
      {"stencil", make_formula,
       "arithmetic axes clears cval formula gradients highest_margin lowest_margin mode periodic "
       "spacing sums tangents",
       "parameters"},
      {"iterate_stencil", make_formula_loop,
       "arithmetic axes cval flush_subnormals formula gradients highest_margin lowest_margin "
       "memory_cap mode periodic spacing step_numbers tangents",
       "parameters steps"}};
  return all;
}

}  // namespace detail::operations
}  // namespace gridwright
