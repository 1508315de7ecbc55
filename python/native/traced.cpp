// Expressions, which Python's tracer builds.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.hpp"
#include "dynamic/call.hpp"
#include "expression/layout.hpp"
#include "stencil/prepare.hpp"

namespace gridwright::python {
namespace {

namespace formulas = detail::formulas;
using expressions = std::vector<expression>;
using numbers = std::vector<double>;
using extent_list = std::vector<index_t>;

expression bounded(const expression& inside, std::string_view modes, const numbers& amounts,
                   const std::vector<std::tuple<int, bool, expression>>& values,
                   const std::optional<expression>& like, const numbers& spacing) {
  wall_options options{.like = like};
  for (const auto& [axis, is_high, value] : values)
    options.values.push_back({axis, is_high, value});
  if (!spacing.empty()) options.spacing = detail::for_axes("with_boundary", spacing, 1.0);
  return with_boundary(
      inside, detail::operations::boundaries_named("with_boundary", modes, amounts), options);
}

auto uses_of_fields(const expressions& results) {
  const formulas::formula_results own(results);
  const formulas::field_uses uses(own.source, own.nodes);
  return std::tuple(uses.as_number, uses.as_mask, uses.shifted);
}

/// A bit for each field that only the values of walls read.
std::uint64_t faces_of(std::string_view listing) {
  const formulas::formula_results own(formulas::from_listing(listing));
  return formulas::field_uses(own.source, own.nodes).only_for_walls;
}

expression flat_field(formula& own) {
  formulas::handle part = detail::access::internals(own.field());
  formulas::node field = (*part.owner)[part.node];
  field.bits = 1;
  part.node = part.owner->add(field);
  return expression(part);
}

std::vector<extent_list> result_shapes(std::string_view listing,
                                       const std::vector<extent_list>& inputs,
                                       const std::vector<int>& axes) {
  const formulas::shaped_formula shaped(formulas::formula_results(formulas::from_listing(listing)),
                                        {inputs.begin(), inputs.end()}, {}, axis_list(axes));
  std::vector<extent_list> found;
  for (const shape& own : shaped.result_shapes) {
    extent_list& extents = found.emplace_back();
    for (int axis = 0; axis < own.rank(); ++axis) extents.push_back(own[axis]);
  }
  return found;
}

/// For each ghost below an axis and then above it: the cell that it repeats, a scale and an offset.
auto ghosts(index_t size, int below, int above, std::string_view modes, const numbers& amounts,
            double spacing) {
  const boundaries sides = detail::operations::boundaries_named("correlate", modes, amounts);
  const auto rule = detail::stencil::rule_of<double>(sides, 0, size, spacing);
  std::vector<std::tuple<index_t, double, double>> found;
  for (index_t i = -below; i < above && size > 0; ++i) {
    const auto [source, scale, offset] = rule.resolve(i < 0 ? i : size + i);
    found.emplace_back(source, scale, offset);
  }
  return found;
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
      .def("flat_field", flat_field)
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
  module.def("with_boundary", bounded, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg());
  module.def("uses_of_fields", uses_of_fields);
  module.def("result_shapes", result_shapes);
  module.def("faces_of", faces_of);
  module.def("listing", dynamic::listing);
  module.def("ghosts", ghosts);
}

}  // namespace gridwright::python
