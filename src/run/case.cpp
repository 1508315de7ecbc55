#include "run/case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "run/case_models.hpp"

namespace gridwright::run {
namespace {

using detail::message;

constexpr std::size_t most_outputs = 10000;

std::vector<case_key> keys_of(solver_kind kind) {
  std::vector<case_key> keys =
      kind == solver_kind::phase_field ? phase_field_keys() : cahn_hilliard_keys();
  keys.insert(
      keys.end(),
      {{"start.run", "an earlier run's folder or output, whose fields and clock this one takes"},
       {"start.time", "which output of that folder; the last by default"},
       {"time.end", "when to stop"},
       {"time.step", "a fixed step; without one, steps are automatic"},
       {"output.times", "a list of output times; or", 1, 0},
       {"output.every", "the interval between them; or", 1, 1},
       {"output.per_decade", "how many lie in each factor of ten, spaced logarithmically", 1, 2},
       {"output.first", "the first of those", 1, 2},
       {"output.pictures", "false to draw none"}});
  return keys;
}

/// `time(k)` for k from 0, up to the end. Three times 0.1 is to be 0.3, as the user would write it.
template <class Time>
std::vector<double> series(const case_values& values, const char* name, double end, int digits,
                           const Time& time) {
  std::vector<double> times;
  for (double k = 0; time(k) <= end * (1 + 1e-5) && std::isfinite(time(k)); ++k) {
    if (times.size() == most_outputs && time(k) <= end)
      values.expect(name, message("one that gives at most ", most_outputs, " outputs"));
    times.push_back(io::number_from<double>(fmt::format("{:.{}g}", time(k), digits)).value_or(end));
    if (time(k) > end) break;
  }
  return times;
}

std::vector<double> read_times(const case_values& values, double end) {
  const char* way = nullptr;
  for (const char* name : {"output.times", "output.every", "output.per_decade"}) {
    if (way != nullptr && values.has(name))
      values.refuse(name, message("cannot stand beside ", way));
    if (values.has(name)) way = name;
  }
  std::vector<double> times;
  if (values.has("output.times")) times = values.numbers("output.times");
  if (times.size() > most_outputs + (times.empty() || times[0] != 0 ? 0 : 1))
    values.refuse("output.times",
                  message("has ", times.size(), " times, expected at most ", most_outputs));
  if (values.has("output.every")) {
    const double every = values.positive("output.every");
    times = series(values, way, end, 15, [&](double k) { return (k + 1) * every; });
  }
  if (values.has("output.first") && !values.has("output.per_decade"))
    values.refuse("output.first", "needs output.per_decade");
  if (values.has("output.per_decade")) {
    const double count = values.positive("output.per_decade"),
                 first = values.positive("output.first");
    times = series(values, way, end, 6, [&](double k) { return first * std::pow(10, k / count); });
  }
  std::ranges::sort(times);
  if (!times.empty() && times[0] < 0) values.expect("output.times", "none below 0");
  std::erase_if(times,
                [end](double time) { return time == 0 || (time > end && !same_time(time, end)); });
  times.erase(std::unique(times.begin(), times.end(), same_time), times.end());
  return times;
}

}  // namespace

grid_geometry read_grid(const case_values& values, std::size_t least_axes, double least_cells,
                        const char* wanted) {
  const std::vector<double> cells = values.numbers("grid.shape");
  double size = 1;
  for (const double extent : cells) size *= extent;
  const auto is_extent = [=](double each) {
    return each >= least_cells && each == std::floor(each);
  };
  if (cells.size() < least_axes || cells.size() > 3 || !std::ranges::all_of(cells, is_extent))
    values.expect("grid.shape", wanted);
  if (size > 1e17) values.expect("grid.shape", "a grid that fits in memory");
  grid_geometry grid{shape(std::vector<index_t>(cells.begin(), cells.end())), {}, {}};
  const std::vector<double> length = values.numbers("grid.length");
  if (length.size() != cells.size() || std::ranges::min(length) <= 0)
    values.expect("grid.length", message(cells.size(), " numbers above 0, one for each axis"));
  std::ranges::copy(length, grid.length.begin());
  if (!values.has("grid.origin")) return grid;
  const std::vector<double> origin = values.numbers("grid.origin");
  if (origin.size() != cells.size())
    values.expect("grid.origin", message(cells.size(), " numbers, one for each axis"));
  std::ranges::copy(origin, grid.origin.begin());
  return grid;
}

void read_noise(const case_values& values, const std::string& table, start_rule& into) {
  if (values.has(table + ".mean")) into.mean = values.number(table + ".mean");
  if (values.has(table + ".noise")) into.noise = values.number(table + ".noise");
  if (into.noise < 0) values.expect(table + ".noise", "0 or more");
  if (values.has(table + ".seed")) into.seed = values.integer(table + ".seed");
}

std::string read_path(const case_values& values, const std::string& name, const char* wanted) {
  std::string path = io::path(values.text(name)).lexically_normal();
  if (values.has(name) && path.empty()) values.expect(name, wanted);
  return path;
}

const char* name_of(solver_kind kind) {
  return kind == solver_kind::phase_field ? "phase-field" : "cahn-hilliard";
}

bool same_time(double a, double b) { return std::abs(a - b) <= 1e-12 * std::max(a, b); }

grid_geometry simulation_case::grid() const {
  if (const auto* own = std::get_if<phase_field::settings>(&settings))
    return {own->cells, own->length, own->origin};
  const auto& own = std::get<cahn_hilliard::settings>(settings);
  return {own.cells, own.length, {}};
}

std::vector<std::string> simulation_case::field_names() const {
  const auto* own = std::get_if<phase_field::settings>(&settings);
  return own != nullptr ? own->variables.fields() : std::vector<std::string>{"concentration"};
}

std::vector<double> simulation_case::output_times(double begin) const {
  std::vector<double> times = listed_times;
  std::erase_if(times, [=](double time) { return time < begin || same_time(time, begin); });
  times.insert(times.begin(), begin);
  if (same_time(begin, end)) return times;
  if (same_time(times.back(), end)) times.pop_back();
  times.push_back(end);
  return times;
}

simulation_case parse_case(solver_kind kind, const std::string& text, const io::path& origin,
                           const std::vector<std::string>& overrides) {
  case_values values(text, origin, keys_of(kind));
  for (const std::string& setting : overrides) values.override_with(setting);
  simulation_case result;
  if (values.has("start.run") || values.has("start.time")) {
    const char* wanted = "the path of a run's folder, or of one of its outputs";
    if (!values.has("start.run")) values.expect("start.run", wanted);
    result.earlier = {read_path(values, "start.run", wanted), {}};
    if (values.has("start.time")) result.earlier->time = values.number("start.time");
  }
  (kind == solver_kind::phase_field ? read_phase_field : read_cahn_hilliard)(values, result);
  result.single_precision = values.has("grid.precision") &&
                            values.choice("grid.precision", {"double", "float"}) == "float";
  result.fixed["grid.precision"] = result.single_precision ? "float" : "double";
  result.folder = origin.parent_path();
  result.end = values.number("time.end");
  if (result.end < 0) values.expect("time.end", "0 or more");
  if (values.has("time.step") && result.end / values.number("time.step") > 1e14)
    values.expect("time.step", "one that reaches time.end in at most 1e14 steps");
  result.listed_times = read_times(values, result.end);
  if (values.has("output.times")) {
    const std::vector<double> listed = values.numbers("output.times");
    if (std::ranges::count(listed, 0) > 1) {
      result.notes.emplace_back(
          "output.times has 0 more than once; a decimal number takes a point, as in 0.5");
    } else if (result.listed_times.empty() && !listed.empty() && std::ranges::max(listed) > 0) {
      result.notes.emplace_back("output.times has none between the start and time.end");
    }
  }
  result.has_pictures = !values.has("output.pictures") || values.flag("output.pictures");
  result.text = values.as_toml();
  return result;
}

simulation_case read_case(solver_kind kind, const io::path& file,
                          const std::vector<std::string>& overrides) {
  return parse_case(kind, io::read_file(file, 1 << 20), file, overrides);
}

std::string describe_keys(solver_kind kind) {
  std::string text = "The case's keys:";
  for (const case_key& key : keys_of(kind))
    text += fmt::format("\n  {:<24}{}", key.pattern, key.meaning);
  return text;
}

void check_resumable(const simulation_case& before, const simulation_case& now) {
  const auto keep = [](bool same, const std::string& what) {
    if (same) return;
    throw argument_error("--resume takes only a later end and more output times, but " + what);
  };
  for (const auto& [one, other] : {std::pair(&before, &now), {&now, &before}}) {
    for (const auto& [name, value] : one->fixed) {
      const auto found = other->fixed.find(name);
      keep(found != other->fixed.end() && found->second == value, name + " has changed");
    }
  }
  keep(now.end >= before.end, fmt::format("time.end is {} and was {}", now.end, before.end));
  const std::vector<double> times = now.output_times();
  for (const double time : before.listed_times) {
    const auto found = std::ranges::lower_bound(times, time * (1 - 1e-12));
    keep(found != times.end() && same_time(*found, time),
         fmt::format("output time {} is gone", time));
  }
}

}  // namespace gridwright::run
