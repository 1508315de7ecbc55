#include <fmt/format.h>

#include <cmath>

#include "gridwright/algorithms/fill.hpp"
#include "gridwright/lattice.hpp"
#include "volume/gradient_files.hpp"
#include "volume/inputs.hpp"
#include "volume/options.hpp"

namespace gridwright::volume {
namespace {

lattice_options parse_options(const gradient_request& given) {
  const double spacing = parse_spacing(given.spacing);
  return {choose<lattice_scheme>("--scheme", given.scheme,
                                 {{"mixed", lattice_scheme::mixed},
                                  {"central", lattice_scheme::central},
                                  {"biased", lattice_scheme::biased}}),
          parse_boundary(given.boundary).side, spacing};
}

/// One value of the volume's type.
io::any_array parse_solid(const std::string& text, const io::number_type& type) {
  io::any_array solid(executor::cpu(), 1, type);
  const std::string word = io::lower_case(text);
  std::string_view number = word == "true" ? "1" : word == "false" ? "0" : std::string_view(word);
  if (number.ends_with(".0")) number.remove_suffix(2);
  detail::with_type(type, [&]<class T>(T) {
    const std::optional<T> value = io::number_from<T>(number);
    if (!value || std::isnan(static_cast<double>(*value)))
      refuse("--solid", text, "one number that the volume's " + name_of(type) + " can hold");
    *static_cast<T*>(solid.view().data) = *value;
  });
  return solid;
}

template <class T>
buffer<T> pore_mask(const io::any_array& volume, const io::any_array& solid) {
  buffer<T> mask(executor::cpu(), volume.view().extents);
  volume.visit([&]<class Value>(std::span<const Value> values) {
    const Value solid_value = *static_cast<const Value*>(solid.view().data);
    std::ranges::transform(values, mask.data(),
                           [&](Value value) { return static_cast<T>(value != solid_value); });
  });
  return mask;
}

template <class T>
outcome differentiate(const executor& where, const gradient_request& given,
                      const lattice_options& options, const input_set& inputs,
                      const progress& show) {
  const io::any_array solid = parse_solid(given.solid, inputs.type(0));
  const shape& extents = inputs.part().extents;
  const int stored = std::max(inputs.type(0).size, given.field ? inputs.type(1).size : 0);
  inputs.check_memory(where, 4 * sizeof(T), stored + sizeof(T));  // a field and its gradient

  io::any_array volume = inputs.read(0);
  buffer<T> phi = pore_mask<T>(volume, solid);
  const index_t pores = std::count(phi.data(), phi.data() + phi.size(), T{1});
  const double porosity = static_cast<double>(pores) / static_cast<double>(extents.size());
  gradient_files<T> files(given, inputs.part(), options.spacing, porosity);
  if (!given.everywhere) {
    // What is yet to come includes the list of pores, and the plan's copy of it.
    const double arrays = where.is_gpu() ? 4 : 3;
    inputs.check_memory(where, arrays * sizeof(T) + porosity * 2 * sizeof(index_t), 0);
    files.hide_solids(phi);
  }
  site_list sites;
  if (const io::any_array moved = moved_to(where, std::move(volume)); !given.everywhere)
    sites = detail::lattice::list_sites(where, moved.view(), solid.view().data, {.reach = 0});
  if (given.field) inputs.read(1).convert_to(phi.data());
  if (where.is_gpu()) phi = to_buffer(where, phi);

  show("Differentiating on " + where.description(), {});
  buffer<T> x(where, extents), y(where, extents), z(where, extents);
  const vector_view<T> gradient{x, y, z};
  if (given.everywhere) {
    lattice_gradient(where, phi, gradient, options);
  } else {
    for (buffer<T>* component : {&x, &y, &z}) fill(where, *component, T{0});
    lattice_gradient(where, phi, sites.positions, gradient, options);
  }
  show("Writing " + given.out, {});
  files.write(where, gradient);

  outcome result{fmt::format("porosity,pores,voxels\n{},{},{}\n", porosity, pores, extents.size()),
                 inputs.notes(where)};
  if (pores == extents.size())
    result.notes.push_back(fmt::format("Note: no voxel has the solid value {}", given.solid));
  result.notes.push_back(fmt::format("Wrote {} and {}", given.out, picture_of(given.out).string()));
  return result;
}

}  // namespace

outcome write_gradient(const executor& where, const gradient_request& given, const progress& show) {
  const lattice_options options = parse_options(given);
  const bool is_single =
      choose<bool>("--precision", given.precision,
                   {{"double", false}, {"float64", false}, {"float", true}, {"float32", true}});
  std::vector<std::string> names{given.volume};
  if (given.field) names.push_back(*given.field);
  const input_set inputs(names, given.inputs, show);
  check_outputs(given.out, inputs);
  return is_single ? differentiate<float>(where, given, options, inputs, show)
                   : differentiate<double>(where, given, options, inputs, show);
}

}  // namespace gridwright::volume
