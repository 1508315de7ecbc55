#include "phase_field/model.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/fail.hpp"
#include "core/per_axis.hpp"

namespace gridwright::phase_field {
namespace detail {
namespace {

using gridwright::detail::message;

/// The formulas in F, or with `has_dynamics` all of them.
std::vector<expression> formulas_of(const settings& given, bool has_dynamics) {
  std::vector<expression> all{given.energy};
  for (const wall& side : given.walls) {
    all.push_back(side.energy);
    for (const auto& [name, value] : side.values) all.push_back(value);
  }
  for (const field& each : given.fields) {
    if (has_dynamics) all.insert(all.end(), {each.mobility, each.source});
  }
  return all;
}

bool any_depends_on(const std::vector<expression>& formulas, const expression& variable) {
  return std::ranges::any_of(formulas,
                             [&](const expression& each) { return depends_on(each, variable); });
}

}  // namespace

double cell_volume(const settings& given) {
  double volume = 1;
  for (int axis = 0; axis < given.cells.rank(); ++axis) volume *= spacing(given, axis);
  return volume;
}

double laplacian_bound(const settings& given) {
  double bound = 0;
  for (int axis = 0; axis < given.cells.rank(); ++axis)
    bound += 4 / (spacing(given, axis) * spacing(given, axis));
  return bound;
}

std::string coordinate_of(const settings& given, int axis) {
  return {"xyz"[given.cells.rank() - 1 - axis]};
}

std::string place_of(const settings& given, index_t cell) {
  std::string text;
  for (int axis = given.cells.rank() - 1; axis >= 0; cell /= given.cells[axis--]) {
    const double centre = static_cast<double>(cell % given.cells[axis]) + 0.5;
    text += message(text.empty() ? "" : ", ", coordinate_of(given, axis), " = ",
                    given.origin[axis] + centre * spacing(given, axis));
  }
  return text;
}

bool is_zero(const expression& value) { return constant_of(value) == 0; }

bool depends_on_fields(const settings& given, const expression& value) {
  return std::ranges::any_of(given.variables.fields(), [&](const std::string& name) {
    return depends_on(value, given.variables[name]);
  });
}

const expression* held_value(const settings& given, int axis, bool is_high, int field) {
  for (const wall& side : given.walls) {
    const auto found = side.values.find(given.variables.fields()[field]);
    if (side.axis == axis && side.is_high == is_high && found != side.values.end())
      return &found->second;
  }
  return nullptr;
}

bool names(const settings& given, std::string_view variable) {
  return any_depends_on(formulas_of(given, true), given.variables[variable]);
}

bool is_gradient_flow(const settings& given) {
  return given.temperature == 0 && std::ranges::all_of(given.fields, is_zero, &field::source) &&
         !any_depends_on(formulas_of(given, false), given.variables["t"]);
}

}  // namespace detail

namespace {

using detail::operation;
using gridwright::detail::fail;

bool is_word(const std::string& name) {
  const auto is_letter = [](unsigned char each) {
    return each >= 128 || std::isalnum(each) != 0 || each == '_';
  };
  return !name.empty() && name.size() <= 64 && std::ranges::all_of(name, is_letter) &&
         (name[0] < '0' || name[0] > '9');
}

/// `kind` is "field" or "constant".
void check_name(const char* kind, const std::string& name, const formula_names& taken) {
  if (!is_word(name)) {
    fail(operation, "a ", kind, "'s name is not a word, expected up to 64 letters, digits or ",
         "underscores, with no digit first");
  }
  static const std::set<std::string> words{"pi", "and", "or", "not", "if", "else", "True", "False"};
  const char* clash = name == "t"                                 ? "the time"
                      : name == "x" || name == "y" || name == "z" ? "a coordinate"
                      : taken.contains(name)                      ? "a field"
                      : words.contains(name)                      ? "a word of the formulas"
                      : expression::has_function(name)            ? "a function"
                                                                  : nullptr;
  if (clash != nullptr)
    fail(operation, "the ", kind, " '", name, "' is named like ", clash, ", expected another name");
}

void check_number(const std::string& name, double value, bool may_be_zero) {
  if (std::isfinite(value) && (value > 0 || (may_be_zero && value == 0))) return;
  fail(operation, name, " is ", value, ", expected a finite number ",
       may_be_zero ? "of 0 or more" : "above 0");
}

void check_grid(const settings& given) {
  const int rank = given.cells.rank();
  if (rank < 1 || rank > max_rank || given.cells.size() <= 0)
    fail(operation, "the grid has shape ", given.cells, ", expected 1 to 3 axes that have cells");
  gridwright::detail::check_axis_count(operation, "periodic", given.periodic, rank);
  for (int axis = 0; axis < rank; ++axis) {
    check_number("a length", given.length[axis], false);
    if (!std::isfinite(given.origin[axis]))
      fail(operation, "the origin has ", given.origin[axis], ", expected finite numbers");
  }
  if (!std::isnormal(detail::cell_volume(given)) ||
      !std::isnormal(std::pow(detail::laplacian_bound(given), 2))) {
    fail(operation, "the lengths give cells that a double cannot measure; use other units");
  }
  for (int axis = rank; axis < max_rank; ++axis) {
    if (const std::string name{"xyz"[axis]}; detail::names(given, name))
      fail(operation, "a formula names ", name, ", but the grid has shape ", given.cells);
  }
}

void check_walls(const settings& given) {
  std::set<std::pair<int, bool>> seen;
  for (const wall& side : given.walls) {
    if (side.axis < 0 || side.axis >= given.cells.rank())
      fail(operation, "a wall has axis ", side.axis, ", expected 0 to ", given.cells.rank() - 1);
    const std::string name = std::string(side.is_high ? "the high " : "the low ") +
                             detail::coordinate_of(given, side.axis) + " wall";
    if (given.periodic[side.axis]) fail(operation, name, " is given, but that axis is periodic");
    if (!seen.emplace(side.axis, side.is_high).second) fail(operation, name, " is given twice");
    for (const auto& [held, value] : side.values) {
      const std::vector<std::string>& fields = given.variables.fields();
      const auto found = std::ranges::find(fields, held);
      if (found == fields.end()) fail(operation, name, " holds '", held, "', which is no field");
      if (given.fields[found - fields.begin()].kappa == 0)
        fail(operation, name, " holds ", held, ", whose kappa is 0, so that it feels no wall");
      if (detail::depends_on_fields(given, value)) {
        fail(operation, name, " holds ", held,
             " at a value that names a field, expected one of the place and the time");
      }
    }
  }
}

}  // namespace

variables::variables(std::vector<std::string> fields) : fields_(std::move(fields)) {
  if (fields_.empty() || std::ssize(fields_) > most_fields)
    fail(operation, "there are ", fields_.size(), " fields, expected 1 to ", most_fields);
  for (const std::string& name : fields_) {
    check_name("field", name, names_);
    names_.emplace(name, formula_.field());
  }
  for (const char* name : {"x", "y", "z", "t"}) names_.emplace(name, formula_.parameter());
}

expression variables::operator[](std::string_view name) const {
  const auto found = names_.find(name);
  if (found == names_.end()) fail(operation, "there is no variable named '", name, "'");
  return found->second;
}

expression variables::parse(std::string_view text, const formula_names& others) const {
  formula_names all = names_;
  for (const auto& [name, value] : others) {
    check_name("constant", name, all);
    all.emplace(name, value);
  }
  return formula(formula_).parse(text, all);
}

void check(const settings& given) {
  const std::vector<std::string>& names = given.variables.fields();
  if (given.fields.size() != names.size() || names.empty()) {
    fail(operation, "the settings have ", given.fields.size(), " fields and the variables ",
         names.size(), ", expected as many, and at least one");
  }
  check_grid(given);
  for (std::size_t i = 0; i < names.size(); ++i) {
    check_number("the kappa of " + names[i], given.fields[i].kappa, true);
    if (const auto mobility = constant_of(given.fields[i].mobility))
      check_number("the mobility of " + names[i], *mobility, true);
  }
  check_walls(given);
  check_number("the temperature", given.temperature, true);
  if (given.step) check_number("the step", *given.step, false);
}

}  // namespace gridwright::phase_field
