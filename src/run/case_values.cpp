#include "run/case_values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <optional>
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

std::string plain(std::string_view word) {
  std::string result(word);
  for (char& letter : result) {
    letter = letter == '_' || letter == ' '
                 ? '-'
                 : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return result;
}

/// The text with a question mark for each byte outside ASCII, and after a backslash that only white
/// space parts from such a byte. It is TOML only if all those bytes are in comments and strings.
std::string masked(std::string_view text) {
  if (text.starts_with("\ufeff")) text.remove_prefix(3);
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    result += (text[i] & 0x80) == 0 ? text[i] : '?';
    if (text[i] != '\\') continue;
    const std::size_t next = text.find_first_not_of(" \t\r\n\v\f", i + 1);
    if (next < text.size() && (text[next] & 0x80) != 0) result += '?';
  }
  return result;
}

/// What most often keeps such a line from being TOML.
const char* advice_on(const std::string& line) {
  if (std::ranges::any_of(line, [](unsigned char each) { return each >= 128; }))
    return "; look for a character outside ASCII, such as a curly quote or a no-break space";
  if (line.find('\\') != std::string::npos)
    return "; a path takes forward slashes, or else single quotes";
  if (std::ranges::count(line, '"') % 2 != 0)
    return R"(; text of several lines goes between """ and """)";
  const std::size_t equals = line.find('=');
  const bool has_bare_text =
      equals != std::string::npos && line.find_first_of("\"'") == std::string::npos &&
      line.find_first_not_of(" \t\r0123456789.,[]", equals + 1) != std::string::npos;
  return has_bare_text
             ? "; a formula or a word goes in quotes, and true and false are in lower case"
             : "";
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
    throw io::file_error(
        origin, message("line ", number, " is not TOML: ", failure.description(), advice_on(line)));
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

/// NaN for anything else.
double number_in(const toml::node& value) {
  return value.is_number() ? value.value_or(double{NAN}) : NAN;
}

std::string spelling_of(const toml::node& value) {
  if (value.is_floating_point()) return fmt::to_string(number_in(value));
  std::string text = value.is_array()    ? ""
                     : value.is_string() ? value.value_or(std::string())
                                         : text_of(value);
  std::erase_if(text, [](unsigned char letter) { return std::isspace(letter) != 0; });
  if (const toml::array* list = value.as_array()) {
    for (const toml::node& item : *list) text += spelling_of(item) + ',';
  }
  return text;
}

using key_path = std::vector<std::string>;

key_path words_of(const std::string& dotted) {
  key_path words(1);
  for (const char letter : dotted) {
    if (letter == '.') words.emplace_back();
    if (letter != '.') words.back() += letter;
  }
  return words;
}

/// The path as the pattern spells it, if it is that or a table on the way to it.
std::optional<key_path> matched(key_path path, const key_path& pattern) {
  if (path.size() > pattern.size()) return std::nullopt;
  for (std::size_t i = 0; i < path.size(); ++i) {
    std::string& word = path[i];
    if (pattern[i] == "SIDE") {
      word = plain(word);
      if (word.size() < 2 || word[0] < 'x' || word[0] > 'z' ||
          (word.substr(1) != "-low" && word.substr(1) != "-high")) {
        return std::nullopt;
      }
      word[1] = '_';
    } else if (pattern[i] == "NAME") {
      const auto is_letter = [](unsigned char each) {
        return std::isalnum(each) != 0 || each == '_';
      };
      if (word.empty() || !std::ranges::all_of(word, is_letter)) return std::nullopt;
    } else if (plain(word) == plain(pattern[i])) {
      word = pattern[i];
    } else {
      return std::nullopt;
    }
  }
  return path;
}

std::string dotted(std::span<const std::string> path) {
  return fmt::to_string(fmt::join(path, "."));
}

/// Such as "a, b or c".
std::string alternatives(const std::vector<std::string>& words) {
  const std::span all(words);
  return all.size() == 1
             ? all[0]
             : fmt::format("{} or {}", fmt::join(all.first(all.size() - 1), ", "), all.back());
}

}  // namespace

struct case_values::entry {
  [[nodiscard]] const toml::node& value() const { return holder[0]; }

  toml::array holder;
  std::string source;
  const case_key* key;
};

/// Holds keys against the patterns, and enters their values.
class case_values::reader {
 public:
  explicit reader(case_values& into) : into_(into) {}

  void add_table(const toml::table& table, const key_path& above) {
    for (const auto& [word, value] : table) {
      key_path path = above;
      path.emplace_back(word.str());
      const std::string source = message("line ", value.source().begin.line);
      const auto [key, spelt] = find(path);
      if (value.is_array_of_tables()) {
        throw io::file_error(into_.origin_,
                             message(source, ": [[", dotted(path),
                                     "]] is a list of tables, expected single brackets"));
      }
      if (path.size() == 1 && (key == nullptr || !value.is_table())) {
        std::vector<std::string> sections = words_after({});
        for (std::string& each : sections) each = fmt::format("[{}]", each);
        throw io::file_error(
            into_.origin_, message(source, ": unknown ", value.is_table() ? "section" : "key", " '",
                                   word.str(), "', expected ", alternatives(sections)));
      }
      if (key != nullptr && value.is_table() && path.size() < words_of(key->pattern).size()) {
        if (value.as_table()->empty() && words_of(key->pattern)[path.size() - 1] == "NAME") {
          throw io::file_error(into_.origin_,
                               message(source, ": [", dotted(path), "] is empty, expected some of ",
                                       alternatives(words_after(path))));
        }
        add_table(*value.as_table(), path);
        continue;
      }
      const bool is_repeated = into_.has(dotted(spelt));
      const std::string name = put(path, value, source);
      if (is_repeated) into_.refuse(name, "is given twice");
    }
  }

  /// Gives the key's own spelling.
  std::string put(const key_path& path, const toml::node& value, const std::string& source) {
    const auto [key, spelt] = find(path);
    if (key == nullptr || path.size() < words_of(key->pattern).size()) refuse_key(path, source);
    const auto is_plain = [](const toml::node& item) { return item.is_value(); };
    const toml::array* list = value.as_array();
    std::string name = dotted(spelt);
    if (list != nullptr ? !std::all_of(list->begin(), list->end(), is_plain) : !is_plain(value)) {
      throw io::file_error(
          into_.origin_,
          message(source, ": ", name, " is nested, expected a value or a list of numbers"));
    }
    entry made{{}, source, key};
    made.holder.push_back(value);
    into_.entries_[name] = std::make_shared<const entry>(std::move(made));
    return name;
  }

 private:
  [[nodiscard]] std::pair<const case_key*, key_path> find(const key_path& path) const {
    for (const case_key& key : into_.keys_) {
      if (auto spelt = matched(path, words_of(key.pattern))) return {&key, std::move(*spelt)};
    }
    return {};
  }

  [[nodiscard]] std::vector<std::string> words_after(const key_path& table) const {
    std::vector<std::string> words;
    for (const case_key& key : into_.keys_) {
      const key_path pattern = words_of(key.pattern);
      if (pattern.size() > table.size() && matched(table, pattern) &&
          std::ranges::count(words, pattern[table.size()]) == 0) {
        words.push_back(pattern[table.size()]);
      }
    }
    return words;
  }

  [[noreturn]] void refuse_key(const key_path& path, const std::string& source) const {
    key_path table = path;
    while (words_after(table).empty()) table.pop_back();
    const std::vector<std::string> words = words_after(table);
    const std::string wanted =
        table.empty() ? "one under " + alternatives(words)
        : words[0] == "NAME"
            ? message("a name of letters, digits and underscores after '", dotted(table), ".'")
        : words[0] == "SIDE" ? "a side such as walls.x_low or walls.y_high"
        : table == path      ? fmt::format("a table of {}", fmt::join(words, ", "))
                             : fmt::format("one of {}", fmt::join(words, ", "));
    throw io::file_error(into_.origin_,
                         message(source, ": unknown key '", dotted(path), "', expected ", wanted));
  }

  case_values& into_;
};

case_values::case_values(const std::string& text, io::path origin, std::vector<case_key> keys)
    : origin_(std::move(origin)), keys_(std::move(keys)) {
  reader(*this).add_table(parse_toml(text, origin_), {});
}

case_values::~case_values() = default;

void case_values::override_with(const std::string& setting) {
  const auto refusal = [&](const char* expected) {
    return argument_error(message("--set ", io::one_line(setting), ": expected ", expected));
  };
  const std::size_t equals = setting.find('=');
  if (equals == std::string::npos) throw refusal("section.key=value");
  const auto trimmed = [](std::string part) {
    part.erase(0, part.find_first_not_of(' '));
    return part.erase(part.find_last_not_of(' ') + 1);
  };
  const std::string value = trimmed(setting.substr(equals + 1));
  const toml::table parsed = parse_setting(value);
  if (parsed.empty()) throw refusal("one value, in UTF-8");
  const std::string name = reader(*this).put(words_of(trimmed(setting.substr(0, equals))),
                                             *parsed.get("value"), "--set");
  const case_key& own = *entries_.at(name)->key;
  const std::string table = name.substr(0, name.rfind('.') + 1);
  std::erase_if(entries_, [&](const auto& each) {
    const auto& [other, held] = each;
    if (value.empty()) return other == name;
    return own.group != 0 && held->key->group == own.group && held->key->way != own.way &&
           other.starts_with(table) && held->source != "--set";
  });
}

std::vector<std::string> case_values::within(const std::string& table) const {
  std::vector<std::string> words;
  for (const auto& [name, held] : entries_) {
    if (!name.starts_with(table + '.')) continue;
    const std::string word = words_of(name.substr(table.size() + 1))[0];
    if (words.empty() || words.back() != word) words.push_back(word);
  }
  return words;
}

void case_values::refuse(const std::string& name, const std::string& complaint) const {
  throw io::file_error(
      origin_, (has(name) ? entries_.at(name)->source + ": " : "") + name + " " + complaint);
}

void case_values::expect(const std::string& name, const std::string& wanted) const {
  refuse(name, message("is ", has(name) ? text_of(entries_.at(name)->value()) : "missing",
                       ", expected ", wanted));
}

double case_values::number(const std::string& name) const {
  const double value = has(name) ? number_in(entries_.at(name)->value()) : NAN;
  if (!std::isfinite(value))
    expect(name, text(name).empty() ? "a finite number" : "a finite number, without quotes");
  return value;
}

double case_values::positive(const std::string& name) const {
  if (!(number(name) > 0)) expect(name, "a number above 0");
  return number(name);
}

bool case_values::is_list(const std::string& name) const {
  return has(name) && entries_.at(name)->value().is_array();
}

std::vector<double> case_values::numbers(const std::string& name) const {
  const char* wanted = "a list of finite numbers";
  if (!is_list(name)) expect(name, wanted);
  std::vector<double> result;
  for (const toml::node& item : *entries_.at(name)->value().as_array()) {
    if (!std::isfinite(result.emplace_back(number_in(item)))) expect(name, wanted);
  }
  return result;
}

std::int64_t case_values::integer(const std::string& name) const {
  if (!has(name) || !entries_.at(name)->value().is_integer()) expect(name, "a whole number");
  return entries_.at(name)->value().value_or(std::int64_t{0});
}

bool case_values::flag(const std::string& name) const {
  if (has(name) && entries_.at(name)->value().is_boolean())
    return entries_.at(name)->value().value_or(false);
  const std::string word = plain(text(name));
  if (word != "true" && word != "false") expect(name, "true or false");
  return word == "true";
}

std::string case_values::text(const std::string& name) const {
  return has(name) ? entries_.at(name)->value().value_or(std::string()) : "";
}

std::string case_values::choice(const std::string& name,
                                const std::vector<std::string>& choices) const {
  std::string word = plain(text(name));
  if (std::ranges::count(choices, word) == 0)
    expect(name, fmt::format("\"{}\"", fmt::join(choices, "\" or \"")));
  return word;
}

std::vector<bool> case_values::periodic_axes(const std::string& name, std::size_t count) const {
  std::vector<std::string> words(count, text(name));
  if (is_list(name)) {
    words.clear();
    for (const toml::node& item : *entries_.at(name)->value().as_array())
      words.push_back(item.value_or(std::string()));
  }
  std::vector<bool> flags;
  for (const std::string& word : words) {
    const std::string own = plain(word);
    if (own == "periodic" || own == "wrap") flags.push_back(true);
    if (own == "no-flux" || own == "reflect") flags.push_back(false);
  }
  if (words.size() != count || flags.size() != count) {
    expect(name, message(R"("no-flux" or "periodic")",
                         count > 1 ? message(", once or for each of ", count, " axes") : ""));
  }
  return flags;
}

std::map<std::string, std::string> case_values::spellings() const {
  std::map<std::string, std::string> all;
  for (const auto& [name, held] : entries_) all[name] = spelling_of(held->value());
  return all;
}

std::string case_values::as_toml() const {
  std::map<std::string, std::string> tables;
  for (const auto& [name, held] : entries_) {
    const std::size_t dot = name.rfind('.');
    tables[name.substr(0, dot)] +=
        message(name.substr(dot + 1), " = ", text_of(held->value()), '\n');
  }
  std::string text;
  for (const auto& [name, lines] : tables) text += message('[', name, "]\n", lines);
  return text;
}

}  // namespace gridwright::run
