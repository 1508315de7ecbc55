#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/fail.hpp"
#include "core/per_axis.hpp"
#include "expression/graph.hpp"
#include "run/case_models.hpp"

namespace gridwright::run {
namespace {

/// A library's message, without the operation that it starts with.
std::string cause_of(const argument_error& failure) {
  const std::string text = failure.what();
  return text.substr(std::min(text.find(": ") + 2, text.size()));
}

/// The names and the numbers in a formula's text.
std::set<std::string> words_in(const std::string& text) {
  std::set<std::string> words;
  std::string word;
  for (const unsigned char letter : text + ' ') {
    if (std::isalnum(letter) != 0 || letter == '_') {
      word += static_cast<char>(letter);
    } else {
      words.insert(std::exchange(word, {}));
    }
  }
  return words;
}

bool is_condition(const expression& value) {
  const detail::formulas::handle& own = detail::access::internals(value);
  return own.owner ? own.owner->facts(own.node).is_condition : own.is_truth;
}

/// Reads the formulas of a case, which may name its fields and its constants.
class formula_reader {
 public:
  formula_reader(const case_values& values, const phase_field::variables& names, int rank)
      : values_(values), names_(names), rank_(rank) {
    std::map<std::string, std::string> waiting;
    for (const std::string table : {"constants", "definitions"}) {
      for (const std::string& name : values.within(table)) {
        const std::string key = fmt::format("{}.{}", table, name);
        parse(key, "0", {{name, 0}});
        if (!waiting.emplace(name, key).second) values.refuse(key, "is a constant already");
      }
    }
    // One may name others, in any order. With stand-ins for those, only a fault of its own shows.
    formula_names stand_ins;
    for (const auto& [name, key] : waiting) stand_ins.emplace(name, false);
    for (const auto& [name, key] : waiting) {
      if (const std::string text = values.text(key); !text.empty()) parse(key, text, stand_ins);
    }
    while (!waiting.empty()) {
      if (std::erase_if(waiting, [this](const auto& each) {
            return try_to_define(each.first, each.second);
          }) == 0)
        values.refuse(key_on_a_circle(waiting),
                      "goes round in a circle of formulas that name each other");
    }
  }

  /// A number or a formula.
  [[nodiscard]] expression read(const std::string& key, bool takes_fields = true) const {
    const std::string text = values_.text(key);
    if (text.empty()) return number(key);
    expression value = parse(key, text, defined_);
    for (int axis = rank_; axis < max_rank; ++axis) {
      if (const std::string name{"xyz"[axis]}; depends_on(value, names_[name]))
        values_.refuse(key, fmt::format("names {}, but the grid has only {}", name,
                                        rank_ == 1 ? "x" : "y and x"));
    }
    for (const std::string& name : names_.fields()) {
      if (!takes_fields && depends_on(value, names_[name]))
        values_.refuse(
            key, "names the field " + name + ", expected a formula of the place and the time");
    }
    return value;
  }

  [[nodiscard]] expression read_or(const std::string& key, double otherwise) const {
    return values_.has(key) ? read(key) : otherwise;
  }

  /// A number, or a formula of the constants.
  [[nodiscard]] double amount(const std::string& key) const {
    const double value = constant_of(read_or(key, 0)).value_or(NAN);
    if (!std::isfinite(value) || value < 0) values_.expect(key, "a number of 0 or more");
    return value;
  }

  /// The keys of the constants and definitions that no formula names.
  [[nodiscard]] std::vector<std::string> unused() const {
    std::set<std::string> named;
    for (const auto& [key, spelling] : values_.spellings())
      named.merge(words_in(values_.text(key)));
    std::vector<std::string> keys;
    for (const auto& [name, value] : defined_) {
      if (named.contains(name)) continue;
      const char* table = values_.has("constants." + name) ? "constants" : "definitions";
      keys.push_back(fmt::format("{}.{}", table, name));
    }
    return keys;
  }

 private:
  /// Each of these names another of them, so a long enough walk ends on a circle.
  [[nodiscard]] std::string key_on_a_circle(const std::map<std::string, std::string>& keys) const {
    std::string key = keys.begin()->second;
    for (std::set<std::string> seen; seen.insert(key).second;) {
      const std::set<std::string> words = words_in(values_.text(key));
      const auto next =
          std::ranges::find_if(words, [&](const auto& word) { return keys.contains(word); });
      if (next != words.end()) key = keys.at(*next);
    }
    return key;
  }

  [[nodiscard]] double number(const std::string& key) const {
    try {
      return values_.number(key);
    } catch (const io::file_error&) {
      values_.expect(key, "a finite number, or a formula in quotes");
    }
  }

  expression parse(const std::string& key, const std::string& text,
                   const formula_names& others) const {
    if (text.find('[') != std::string::npos)
      values_.refuse(key, "has a square bracket, expected a formula of each cell's own values");
    try {
      return names_.parse(text, others);
    } catch (const argument_error& failure) {
      const std::string ending = io::path(text).extension();
      const bool may_be_a_file =
          (key == "grid.mask" || key.ends_with(".start")) && ending.size() > 1 && ending[1] >= 'A';
      values_.refuse(key, "is wrong: " + cause_of(failure) +
                              (may_be_a_file ? "; a file goes in " + key + "_file" : ""));
    }
  }

  bool try_to_define(const std::string& name, const std::string& key) {
    const std::string text = values_.text(key);
    try {
      const expression value = text.empty() ? number(key) : names_.parse(text, defined_);
      if (key.starts_with("constants.") && !std::isfinite(constant_of(value).value_or(NAN)))
        values_.expect(key, "a finite number, or a formula of other constants");
      defined_.emplace(name, value);
      return true;
    } catch (const argument_error&) {  // It names one that is still to come.
      return false;
    }
  }

  const case_values& values_;
  const phase_field::variables& names_;
  int rank_;
  formula_names defined_;
};

phase_field::variables read_variables(const case_values& values) {
  const std::vector<std::string> names = values.within("fields");
  if (names.empty()) values.refuse("[fields.NAME]", "is missing, expected a table for each field");
  for (const std::string& name : names) {
    if (name == "time" || name == "step" || name == "mask" || name == "case")
      values.refuse("[fields." + name + "]", "has a name that the outputs use, expected another");
  }
  try {
    return phase_field::variables(names);
  } catch (const argument_error& failure) {
    values.refuse("[fields]", "is wrong: " + cause_of(failure));
  }
}

start_rule read_field_start(const case_values& values, const formula_reader& formulas,
                            const std::string& table, std::int64_t seed) {
  const int ways = int{values.has(table + ".start")} + int{values.has(table + ".start_file")} +
                   int{values.has(table + ".mean")};
  if (ways > 1 || (ways == 0 && !values.has("start.run")))
    values.refuse('[' + table + ']', "needs exactly one of: start; start_file; mean");
  start_rule start{.file = read_path(values, table + ".start_file", "the path of a .npy file"),
                   .seed = seed,
                   .is_given = ways > 0};
  if (values.has(table + ".start")) start.formula = formulas.read(table + ".start", false);
  read_noise(values, table, start);
  return start;
}

std::optional<mask_rule> read_mask(const case_values& values, const formula_reader& formulas,
                                   const phase_field::variables& names) {
  for (const char* name :
       {"grid.mask_values", "grid.mask_crop", "grid.mask_dtype", "grid.mask_shape"}) {
    if (values.has(name) && !values.has("grid.mask_file"))
      values.refuse(name, "needs grid.mask_file");
  }
  if (values.has("grid.mask") && values.has("grid.mask_file"))
    values.refuse("grid.mask_file", "cannot stand beside grid.mask");
  if (values.has("grid.mask")) {
    const expression holds = formulas.read("grid.mask", false);
    if (!is_condition(holds))
      values.expect("grid.mask", R"(a condition in quotes, such as "x < 4")");
    if (depends_on(holds, names["t"]))
      values.refuse("grid.mask", "names t, but a mask cannot move");
    return mask_rule{.formula = holds != 0};
  }
  if (!values.has("grid.mask_file")) return std::nullopt;
  mask_rule mask{.file = read_path(values, "grid.mask_file", "the path of a segmented scan")};
  if (values.is_list("grid.mask_values")) {
    mask.values = values.numbers("grid.mask_values");
    if (mask.values.empty()) values.expect("grid.mask_values", "at least one value");
  } else if (values.has("grid.mask_values")) {
    mask.values = {values.number("grid.mask_values")};
  }
  for (const auto& [name, text] :
       {std::pair("grid.mask_crop", &mask.crop), {"grid.mask_dtype", &mask.dtype}}) {
    *text = values.text(name);
    if (values.has(name) && text->empty()) values.expect(name, "text in quotes");
  }
  if (values.has("grid.mask_shape") || !mask.dtype.empty()) {
    const char* name = values.has("grid.mask_shape") ? "grid.mask_shape" : "grid.shape";
    mask.shape = fmt::to_string(fmt::join(values.numbers(name), ","));
  }
  return mask;
}

std::vector<phase_field::wall> read_walls(const case_values& values, const formula_reader& formulas,
                                          const phase_field::settings& model) {
  std::vector<phase_field::wall> walls;
  for (const std::string& side : values.within("walls")) {
    const std::string table = "walls." + side;
    const int axis = model.cells.rank() - 1 - (side[0] - 'x');
    if (axis < 0) values.refuse('[' + table + ']', "names an axis that the grid lacks");
    if (model.periodic[axis])
      values.refuse('[' + table + ']', "is on a periodic axis, which has no walls");
    phase_field::wall& own = walls.emplace_back(
        phase_field::wall{axis, side.ends_with("high"), formulas.read_or(table + ".energy", 0)});
    for (const std::string& name : values.within(table + ".values")) {
      const std::string key = fmt::format("{}.values.{}", table, name);
      if (std::ranges::count(model.variables.fields(), name) == 0)
        values.refuse(key, "names no field");
      own.values.emplace(name, formulas.read(key, false));
    }
  }
  return walls;
}

}  // namespace

std::vector<case_key> phase_field_keys() {
  return {{"grid.precision", "\"double\", the default, or \"float\""},
          {"grid.shape", "one to three extents, slowest axis first; x runs along the last"},
          {"grid.length", "the box's sides, in the same order"},
          {"grid.origin", "its low corner; 0 by default"},
          {"grid.boundary", "\"no-flux\" or \"periodic\", once or for each axis"},
          {"grid.mask", "a condition on x, y and z for the cells that exist; or", 2, 0},
          {"grid.mask_file", "a segmented scan: TIFF, slices, .npy, HDF5 or raw", 2, 1},
          {"grid.mask_values", "the values of its voxels that count; all but 0 by default", 2, 1},
          {"grid.mask_crop", "the part to take, as in \"0:64,:,32:96\"", 2, 1},
          {"grid.mask_dtype", "a raw file's type, such as \"uint8\"", 2, 1},
          {"grid.mask_shape", "a raw file's shape, if it is not the grid's", 2, 1},
          {"constants.NAME", "a number for the formulas to name"},
          {"definitions.NAME", "a formula for the others to name"},
          {"model.energy", "the free energy density: a formula of the fields, x, y, z and t"},
          {"model.temperature", "kT, for thermal noise; 0 by default"},
          {"model.seed", "that noise's seed"},
          {"fields.NAME.conserved", "true or false; false by default"},
          {"fields.NAME.kappa", "the gradient energy's coefficient; 0 by default"},
          {"fields.NAME.mobility", "a number or a formula; 1 by default"},
          {"fields.NAME.source", "a formula that is added to the rate of change"},
          {"fields.NAME.start", "a formula of x, y and z; or", 3, 0},
          {"fields.NAME.start_file", "a .npy array of the grid's shape; or", 3, 1},
          {"fields.NAME.mean", "a uniform value", 3, 2},
          {"fields.NAME.noise", "the most that uniform noise adds to the start, or takes from it"},
          {"fields.NAME.seed", "that noise's seed"},
          {"walls.SIDE.energy", "a formula for each unit of area; SIDE is x_low, x_high and so on"},
          {"walls.SIDE.values.NAME", "the value at which that wall holds a field"}};
}

void read_phase_field(const case_values& values, simulation_case& into) {
  const grid_geometry grid = read_grid(values, 1, 1, "one to three whole numbers above 0");
  const int rank = grid.cells.rank();
  phase_field::settings model{grid.cells, grid.length, grid.origin};
  const std::vector<bool> wraps = values.periodic_axes("grid.boundary", rank);
  model.periodic = detail::for_axes("phase-field", wraps, false);
  model.variables = read_variables(values);
  const formula_reader formulas(values, model.variables, rank);
  model.energy = formulas.read("model.energy");
  for (const std::string& name : model.variables.fields()) {
    const std::string table = "fields." + name;
    const phase_field::field& own = model.fields.emplace_back(phase_field::field{
        values.has(table + ".conserved") && values.flag(table + ".conserved"),
        formulas.amount(table + ".kappa"), formulas.read_or(table + ".mobility", 1),
        formulas.read_or(table + ".source", 0)});
    if (constant_of(own.mobility).value_or(0) < 0)
      values.expect(table + ".mobility", "one that is not negative");
    into.starts.push_back(read_field_start(values, formulas, table, std::ssize(into.starts)));
  }
  model.walls = read_walls(values, formulas, model);
  model.temperature = formulas.amount("model.temperature");
  if (values.has("model.seed")) model.seed = values.integer("model.seed");
  if (values.has("time.step")) model.step = values.positive("time.step");
  phase_field::check(model);
  into.mask = read_mask(values, formulas, model.variables);
  into.settings = model;
  into.fixed = values.spellings();
  std::erase_if(into.fixed, [](const auto& each) {
    return each.first.starts_with("output.") || each.first.starts_with("start.") ||
           each.first == "time.end";
  });
  into.fixed["grid.boundary"] = fmt::to_string(fmt::join(wraps, " "));
  for (const std::string& key : formulas.unused())
    into.notes.push_back(key + " has no effect, since no formula names it");
}

}  // namespace gridwright::run
