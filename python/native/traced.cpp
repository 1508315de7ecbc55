// Expressions, which Python's tracer builds, and their plans.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "expression/formula_loop.hpp"
#include "loops.hpp"
#include "numbers.hpp"
#include "options.hpp"
#include "plan.hpp"

namespace gridwright::python {
namespace {

namespace formulas = detail::formulas;
using expressions = std::vector<expression>;
using extent_list = std::vector<index_t>;

expression bounded(const expression& inside, const sides& edges,
                   const std::vector<std::tuple<int, bool, expression>>& values,
                   const std::optional<expression>& like, const numbers& spacing) {
  wall_options options{.like = like};
  for (const auto& [axis, is_high, value] : values)
    options.values.push_back({axis, is_high, value});
  if (!spacing.empty()) options.spacing = as_per_axis(spacing);
  return with_boundary(inside, as_boundaries(edges), options);
}

auto uses_of_fields(const expressions& results) {
  const formulas::formula_results own(results);
  const formulas::field_uses uses(own.source, own.nodes);
  return std::tuple(uses.as_number, uses.as_mask, uses.shifted);
}

std::vector<extent_list> result_shapes(const expressions& results,
                                       const std::vector<extent_list>& inputs,
                                       const std::vector<int>& axes) {
  const formulas::shaped_formula shaped(formulas::formula_results(results),
                                        {inputs.begin(), inputs.end()}, {}, axis_list(axes));
  std::vector<extent_list> found;
  for (const shape& own : shaped.result_shapes) {
    extent_list& extents = found.emplace_back();
    for (int axis = 0; axis < own.rank(); ++axis) extents.push_back(own[axis]);
  }
  return found;
}

/// The inputs, and the outputs unless they are totals.
auto views_of(const arrays& given, std::size_t fields, bool sums) {
  std::pair<std::vector<number_view>, std::vector<number_view>> views;
  auto& [inputs, outputs] = views;
  for (const array& each : std::span(given).first(fields)) inputs.push_back(as_numbers(each));
  for (const array& each : std::span(given).subspan(sums ? given.size() : fields)) {
    outputs.push_back(each.ndim() < max_axes ? as_numbers(each)
                                             : as_output(each, inputs[0].extents));
  }
  return views;
}

formulas::formula_results with_margins(const expressions& results, const std::vector<int>& lowest,
                                       const std::vector<int>& highest) {
  formulas::formula_results own(results);
  std::ranges::copy(lowest, own.lowest_margin.begin());
  std::ranges::copy(highest, own.highest_margin.begin());
  return own;
}

/// The arrays are so many fields, and then an output or a total for each result. The numbers are
/// the formula's parameters. The last two options are the margins of `formula_results`.
kernel make_traced(const executor& where, const arrays& like, const expressions& results,
                   std::size_t fields, bool sums, bool in_double, const sides& edges,
                   const numbers& spacing, const std::vector<int>& axes,
                   const std::vector<int>& lowest, const std::vector<int>& highest) {
  const stencil_options options{as_boundaries(edges), as_per_axis(spacing), 0, axis_list(axes)};
  const auto make = [&]<class T>(T) -> kernel {
    const auto examples = views_of(like, fields, sums);
    const auto made = std::make_shared<formulas::program<T>>(
        where, with_margins(results, lowest, highest), examples.first, examples.second, options);
    return {[=](const arrays& given, const numbers& parameters) {
      const auto [inputs, outputs] = views_of(given, fields, sums);
      made->run(inputs, outputs, parameters);
      for (std::size_t k = 0; k < made->totals().size(); ++k) {
        detail::copy_raw(where, view(made->totals()[k], 1), as_numbers(given.at(fields + k)));
      }
    }};
  };
  return in_double ? make(double{}) : make(float{});
}

/// The same as a time loop. The last number is the count of steps, and the `counting` parameters
/// grow by 1 with each.
kernel make_traced_loop(const executor& where, const arrays& like, const expressions& results,
                        std::size_t fields, const std::tuple<loop_settings, std::vector<int>>& loop,
                        bool in_double, const sides& edges, const numbers& spacing,
                        const std::vector<int>& axes, const std::vector<int>& lowest,
                        const std::vector<int>& highest) {
  const loop_settings& settings = std::get<0>(loop);
  const auto make = [&]<class T>(T) -> kernel {
    const auto made = std::make_shared<formulas::formula_loop<T>>(
        executor_of_loop(where, settings), with_margins(results, lowest, highest),
        views_of(like, fields, false).first, std::get<1>(loop),
        as_loop_options(edges, spacing, axes, settings));
    return {[=](const arrays& given, const numbers& values) {
      const auto [inputs, outputs] = views_of(given, fields, false);
      made->iterate(inputs, outputs, static_cast<index_t>(values.at(values.size() - 1)),
                    std::span(values).first(values.size() - 1));
    }};
  };
  return in_double ? make(double{}) : make(float{});
}

}  // namespace

void define_traced(nb::module_& module) {
  nb::class_<expression>(module, "Expression")
      .def("shifted",
           [](const expression& own, const std::vector<int>& by) { return own.shifted(by); })
      .def("varies",
           [](const expression& own) {
             const formulas::handle& part = detail::access::internals(own);
             return part.owner && !part.owner->facts(part.node).is_uniform();
           })
      .def("value", [](const expression& own) { return evaluate(own); });
  nb::class_<formula>(module, "Formula")
      .def(nb::init<int>())
      .def("field", &formula::field)
      .def("parameter", &formula::parameter)
      .def("index", &formula::index)
      .def("rank", &formula::rank)
      .def("parse",
           [](formula& own, std::string_view text, const std::map<std::string, expression>& names) {
             return own.parse(text, {names.begin(), names.end()});
           });
  module.attr("most_fields") = formula::most_fields;
  module.def("constant", [](double value) { return expression(value); });
  module.def("truth", [](bool value) { return expression(value); });
  module.def("call", expression::call);
  module.def("has_function", expression::has_function);
  module.def("differentiate", differentiate);
  module.def("with_boundary", bounded, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg());
  module.def("uses_of_fields", uses_of_fields);
  module.def("result_shapes", result_shapes);
  define_plan(module, "traced_stencil", make_traced);
  define_plan(module, "traced_loop", make_traced_loop);
}

}  // namespace gridwright::python
