#include "run/case.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "core/fail.hpp"

// toml++ 3.3 asserts that a section's name is well formed, just before it reports one that is not.
// With NDEBUG it lets the compiler assume so instead.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

namespace gridwright::run {
namespace {

using detail::message;

constexpr std::size_t most_outputs = 10000;

const std::map<std::string, std::vector<std::string>> known_keys = {
    {"grid", {"precision", "shape", "length", "boundary"}},
    {"model", {"mobility", "kappa", "barrier", "wells"}},
    {"start", {"preset", "file", "mean", "noise", "seed"}},
    {"time", {"end", "step"}},
    {"output", {"times", "every"}}};

/// Letter case, and the choice of hyphen, underscore or space, carry no meaning in a name.
std::string plain(std::string_view word) {
  std::string result(word);
  for (char& letter : result) {
    letter = letter == '_' || letter == ' '
                 ? '-'
                 : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return result;
}

/// The text with a question mark for each byte outside ASCII, and after a backslash that ends a
/// line. It is TOML only if all those bytes are in comments and strings.
std::string masked(std::string_view text) {
  if (text.starts_with("\ufeff")) text.remove_prefix(3);
  std::string result;
  for (const unsigned char letter : text) {
    if (result.ends_with('\\') && letter <= ' ') result += '?';
    result += letter < 128 ? static_cast<char>(letter) : '?';
  }
  return result;
}

/// The dots, less the decimal points of a list. Those follow a comma and lie between digits, as no
/// dot of a key but its first can.
index_t dots_outside_lists(std::string_view text) {
  const auto is_digit = [&](std::size_t i) {
    return i < text.size() && text[i] >= '0' && text[i] <= '9';
  };
  index_t count = 0;
  bool follows_comma = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',') follows_comma = true;
    if (text[i] != '.') continue;
    if (!(follows_comma && is_digit(i - 1) && is_digit(i + 1))) ++count;
    follows_comma = false;
  }
  return count;
}

/// Keeps from toml++ the texts that crash it: it recurses for each dot of a key, and its test for
/// white space is undefined for Greek and accented letters.
toml::table parse_toml(const std::string& text, const io::path& origin) {
  if (text.find('\0') != std::string::npos) {
    throw io::file_error(origin,
                         "holds zero bytes, as text in UTF-16 or UTF-32 does; expected UTF-8, so "
                         "save it as that");
  }
  constexpr index_t most_dots = 2000;
  if (dots_outside_lists(text) > most_dots) {
    throw io::file_error(origin, message("is too long for a case, expected at most ", most_dots,
                                         " dots outside its lists of numbers"));
  }
  try {
    std::ignore = toml::parse(masked(text));
    return toml::parse(text);
  } catch (const toml::parse_error& failure) {
    const std::size_t number = failure.source().begin.line;
    std::istringstream lines(text);
    std::string line;
    for (std::size_t i = 0; i < number; ++i) std::getline(lines, line);
    const bool is_ascii = std::ranges::all_of(line, [](unsigned char each) { return each < 128; });
    throw io::file_error(origin,
                         message("line ", number, " is not TOML: ", failure.description(),
                                 is_ascii ? ""
                                          : "; look for a character outside ASCII, such as a curly "
                                            "quote or a no-break space"));
  }
}

/// A value that is not TOML is a string, so that a shell user need not quote one. It is empty if
/// TOML cannot hold that string either.
toml::table parse_setting(const std::string& value) {
  const auto parsed = [](const std::string& text) {
    try {
      return std::optional(parse_toml(text, {}));
    } catch (const io::file_error&) {
      return std::optional<toml::table>();
    }
  };
  if (auto table = parsed("value = " + value); table && table->size() == 1)
    return *std::move(table);
  if (value != io::one_line(value) || !parsed("# " + value)) return {};
  return toml::table{{"value", value}};
}

/// A value or a list of them. toml++ would write 0.3 with 17 digits, and its layout of a list is
/// undefined for numbers below 1.
std::string text_of(const toml::node& value) {
  if (const toml::array* list = value.as_array()) {
    std::vector<std::string> items;
    for (const toml::node& item : *list) items.push_back(text_of(item));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
  if (!value.is_floating_point()) return message(toml::node_view(value));
  const std::string number = fmt::to_string(value.ref<double>());
  return number.find_first_not_of("-0123456789") == std::string::npos ? number + ".0" : number;
}

/// The values of a case by their dotted keys, with errors that say where each came from.
class case_values {
 public:
  case_values(const std::string& text, const io::path& origin) : origin_(origin) {
    const toml::table document = parse_toml(text, origin);
    for (const auto& [section, keys] : document) {
      if (!keys.is_table() || !known_keys.contains(plain(section))) {
        throw io::file_error(origin,
                             message("line ", keys.source().begin.line, ": unknown ",
                                     keys.is_table() ? "section" : "key", " '", section.str(),
                                     "', expected [grid], [model], [start], [time] or [output]"));
      }
      for (const auto& [key, value] : *keys.as_table()) {
        const std::string name = plain(section) + '.' + plain(key);
        const bool repeated = has(name);
        put(name, value, message("line ", value.source().begin.line));
        if (repeated) refuse(name, "is given twice");
      }
    }
  }

  void override_with(const std::string& setting) {
    const auto refusal = [&](const char* expected) {
      return argument_error(message("--set ", io::one_line(setting), ": expected ", expected));
    };
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) throw refusal("section.key=value");
    const auto trimmed = [](std::string part) {
      part.erase(0, part.find_first_not_of(' '));
      return part.erase(part.find_last_not_of(' ') + 1);
    };
    const std::string name = plain(trimmed(setting.substr(0, equals)));
    const std::string value = trimmed(setting.substr(equals + 1));
    const toml::table parsed = parse_setting(value);
    if (parsed.empty()) throw refusal("one value, in UTF-8");
    put(name, *parsed.get("value"), "--set");
    if (value.empty()) return erase(name);
    // An override replaces the file's other ways of saying the same thing.
    const std::vector<std::vector<std::string>> rivals[] = {
        {{"output.times"}, {"output.every"}},
        {{"start.preset"}, {"start.file"}, {"start.mean", "start.noise", "start.seed"}}};
    const auto names_it = [&](const auto& way) { return std::ranges::count(way, name) > 0; };
    for (const auto& ways : rivals) {
      if (std::ranges::none_of(ways, names_it)) continue;
      for (const auto& way : ways) {
        for (const std::string& other : way) {
          if (!names_it(way) && has(other) && sources_[other] != "--set") erase(other);
        }
      }
    }
  }

  [[nodiscard]] bool has(const std::string& name) const { return sources_.contains(name); }

  [[noreturn]] void refuse(const std::string& name, const std::string& complaint) const {
    throw io::file_error(origin_,
                         (has(name) ? sources_.at(name) + ": " : "") + name + " " + complaint);
  }

  [[noreturn]] void expect(const std::string& name, const std::string& wanted) const {
    refuse(name, message("is ", has(name) ? text_of(*table_.at_path(name).node()) : "missing",
                         ", expected ", wanted));
  }

  [[nodiscard]] double number(const std::string& name) const {
    return to_number(name, table_.at_path(name).node(), "a finite number");
  }

  [[nodiscard]] double positive(const std::string& name) const {
    if (!(number(name) > 0)) expect(name, "a number above 0");
    return number(name);
  }

  [[nodiscard]] std::vector<double> numbers(const std::string& name) const {
    const toml::array* list = table_.at_path(name).as_array();
    const char* wanted = "a list of finite numbers";
    if (list == nullptr) expect(name, wanted);
    std::vector<double> result;
    for (const toml::node& item : *list) result.push_back(to_number(name, &item, wanted));
    return result;
  }

  [[nodiscard]] std::int64_t integer(const std::string& name) const {
    if (!table_.at_path(name).is_integer()) expect(name, "a whole number");
    return table_.at_path(name).value_or(std::int64_t{0});
  }

  [[nodiscard]] std::string text(const std::string& name) const {
    return table_.at_path(name).value_or(std::string());
  }

  [[nodiscard]] std::string choice(const std::string& name,
                                   const std::vector<std::string>& choices) const {
    std::string word = plain(text(name));
    if (std::ranges::count(choices, word) == 0)
      expect(name, fmt::format("\"{}\"", fmt::join(choices, "\" or \"")));
    return word;
  }

  [[nodiscard]] std::string as_toml() const {
    std::string text;
    for (const auto& [section, keys] : table_) {
      text += message('[', section.str(), "]\n");
      for (const auto& [key, value] : *keys.as_table())
        text += message(key.str(), " = ", text_of(value), '\n');
    }
    return text;
  }

 private:
  static std::pair<std::string, std::string> split(const std::string& name) {
    const std::size_t dot = std::min(name.find('.'), name.size());
    return {name.substr(0, dot), name.substr(std::min(dot + 1, name.size()))};
  }

  void put(const std::string& name, const toml::node& value, const std::string& source) {
    const auto [section, key] = split(name);
    const auto keys = known_keys.find(section);
    if (keys == known_keys.end() || std::ranges::count(keys->second, key) == 0) {
      throw io::file_error(
          origin_, fmt::format("{}: unknown key '{}', expected {}", source, name,
                               keys == known_keys.end()
                                   ? "one under grid, model, start, time or output"
                                   : fmt::format("one of {}", fmt::join(keys->second, ", "))));
    }
    const auto is_plain = [](const toml::node& item) { return item.is_value(); };
    const toml::array* list = value.as_array();
    if (list != nullptr ? !std::all_of(list->begin(), list->end(), is_plain) : !is_plain(value)) {
      throw io::file_error(origin_, message(source, ": ", name,
                                            " is nested, expected a value or a list of numbers"));
    }
    table_.insert(section, toml::table{});
    table_[section].as_table()->insert_or_assign(key, value);
    sources_[name] = source;
  }

  void erase(const std::string& name) {
    const auto [section, key] = split(name);
    table_[section].as_table()->erase(key);
    sources_.erase(name);
  }

  double to_number(const std::string& name, const toml::node* item, const char* wanted) const {
    const double value = item != nullptr && item->is_number() ? item->value_or(double{NAN}) : NAN;
    if (!std::isfinite(value)) expect(name, wanted);
    return value;
  }

  io::path origin_;
  toml::table table_;
  std::map<std::string, std::string> sources_;
};

cahn_hilliard::settings read_settings(const case_values& values) {
  cahn_hilliard::settings settings;
  const std::vector<double> cells = values.numbers("grid.shape");
  double size = 1;
  for (const double extent : cells) size *= extent;
  const auto is_extent = [](double each) { return each >= 5 && each == std::floor(each); };
  if (cells.size() < 2 || cells.size() > 3 || !std::ranges::all_of(cells, is_extent)) {
    values.expect("grid.shape", "two or three whole numbers, each at least 5");
  }
  if (size > 1e17) values.expect("grid.shape", "a grid that fits in memory");
  settings.cells = shape(std::vector<index_t>(cells.begin(), cells.end()));
  const std::vector<double> length = values.numbers("grid.length");
  if (length.size() != cells.size() || std::ranges::min(length) <= 0) {
    values.expect("grid.length", message(cells.size(), " numbers above 0, one for each axis"));
  }
  std::ranges::copy(length, settings.length.begin());
  settings.periodic = values.choice("grid.boundary", {"no-flux", "periodic"}) == "periodic";
  settings.mobility = values.positive("model.mobility");
  settings.kappa = values.positive("model.kappa");
  settings.barrier = values.positive("model.barrier");
  const std::vector<double> wells = values.numbers("model.wells");
  if (wells.size() != 2 || wells[0] == wells[1])
    values.expect("model.wells", "two different numbers");
  settings.wells = {std::ranges::min(wells), std::ranges::max(wells)};
  if (values.has("time.step")) settings.step = values.positive("time.step");
  cahn_hilliard::check(settings);
  return settings;
}

start_rule read_start(const case_values& values) {
  const bool noisy =
      values.has("start.mean") || values.has("start.noise") || values.has("start.seed");
  if (int{values.has("start.preset")} + int{values.has("start.file")} + int{noisy} != 1) {
    values.refuse("[start]", "needs exactly one of: preset; file; mean with noise and seed");
  }
  start_rule start;
  if (values.has("start.preset")) start.preset = values.choice("start.preset", {"pfhub-1"});
  start.file = io::path(values.text("start.file")).lexically_normal();
  if (values.has("start.file") && start.file.empty())
    values.expect("start.file", "the path of a .npy file");
  if (noisy) start.mean = values.number("start.mean");
  if (values.has("start.noise")) start.noise = values.number("start.noise");
  if (start.noise < 0) values.expect("start.noise", "0 or more");
  if (values.has("start.seed")) start.seed = values.integer("start.seed");
  return start;
}

std::vector<double> read_times(const case_values& values, double end) {
  std::vector<double> times;
  if (values.has("output.times") && values.has("output.every"))
    values.refuse("output.every", "cannot stand beside output.times");
  if (values.has("output.times")) times = values.numbers("output.times");
  if (times.size() > most_outputs + (times.empty() || times[0] != 0 ? 0 : 1))
    values.refuse("output.times",
                  message("has ", times.size(), " times, expected at most ", most_outputs));
  if (values.has("output.every")) {
    const double every = values.positive("output.every");
    if (end / every > most_outputs)
      values.expect("output.every", message("one that gives at most ", most_outputs, " outputs"));
    // Three times 0.1 is to be 0.3, as the user would write it.
    for (int k = 1; k <= end / every + 1 && std::isfinite(k * every); ++k)
      times.push_back(io::number_from<double>(fmt::format("{:.15g}", k * every)).value_or(end));
  }
  std::ranges::sort(times);
  if (!times.empty() && times[0] < 0) values.expect("output.times", "none below 0");
  std::erase_if(times,
                [end](double time) { return time == 0 || (time > end && !same_time(time, end)); });
  times.erase(std::unique(times.begin(), times.end(), same_time), times.end());
  return times;
}

}  // namespace

bool same_time(double a, double b) { return std::abs(a - b) <= 1e-12 * std::max(a, b); }

std::vector<double> simulation_case::output_times() const {
  std::vector<double> times = listed_times;
  times.insert(times.begin(), 0);
  if (same_time(times.back(), end)) times.pop_back();
  times.push_back(end);
  return times;
}

simulation_case parse_case(const std::string& text, const io::path& origin,
                           const std::vector<std::string>& overrides) {
  case_values values(text, origin);
  for (const std::string& setting : overrides) values.override_with(setting);
  simulation_case result;
  result.settings = read_settings(values);
  result.single_precision = values.has("grid.precision") &&
                            values.choice("grid.precision", {"double", "float"}) == "float";
  result.start = read_start(values);
  result.folder = origin.parent_path();
  result.end = values.number("time.end");
  if (result.end < 0) values.expect("time.end", "0 or more");
  if (result.settings.step && result.end / *result.settings.step > 1e14) {
    values.expect("time.step", "one that reaches time.end in at most 1e14 steps");
  }
  result.listed_times = read_times(values, result.end);
  result.text = values.as_toml();
  return result;
}

simulation_case read_case(const io::path& file, const std::vector<std::string>& overrides) {
  return parse_case(io::read_file(file, 1 << 20), file, overrides);
}

void check_resumable(const simulation_case& before, const simulation_case& now) {
  const auto keep = [](bool same, const std::string& what) {
    if (same) return;
    throw argument_error("--resume takes only a later end and more output times, but " + what);
  };
  const auto& was = before.settings;
  const auto& is = now.settings;
  keep(before.single_precision == now.single_precision, "grid.precision has changed");
  keep(was.cells == is.cells, "grid.shape has changed");
  keep(was.length == is.length, "grid.length has changed");
  keep(was.periodic == is.periodic, "grid.boundary has changed");
  keep(was.step == is.step, "time.step has changed");
  keep(was == is, "[model] has changed");
  keep(before.start == now.start, "[start] has changed");
  keep(now.end >= before.end, fmt::format("time.end is {} and was {}", now.end, before.end));
  const std::vector<double> times = now.output_times();
  for (const double time : before.listed_times) {
    const auto found = std::ranges::lower_bound(times, time * (1 - 1e-12));
    keep(found != times.end() && same_time(*found, time),
         fmt::format("output time {} is gone", time));
  }
}

}  // namespace gridwright::run
