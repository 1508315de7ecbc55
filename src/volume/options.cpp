#include "volume/options.hpp"

#include <fmt/format.h>

#include "core/numbers.hpp"

namespace gridwright::volume {
namespace {

using io::number_kind;
using io::number_type;

/// In a list of extents or ranges, a sign for "times" separates too.
std::vector<std::string> axes_of(std::string text) {
  constexpr std::string_view times = "\u00d7";
  for (std::size_t at = 0; (at = text.find(times, at)) != std::string::npos;)
    text.replace(at, times.size(), ",");
  std::ranges::replace_if(
      text, [](char letter) { return letter == 'x' || letter == 'X' || letter == '*'; }, ',');
  return items_of(text);
}

std::string without_spaces_at_colons(const std::string& text) {
  // With no commas it is the spaces that separate, as in "0:32 : 4:".
  if (text.find_first_of(",;") == std::string::npos) return text;
  std::string joined;
  for (const std::string& word : io::split(text, " \t"))
    joined += (joined.ends_with(':') || word.starts_with(':') ? "" : " ") + word;
  return joined;
}

/// NumPy's name or code. "u8" is its code for 8 bytes, but others' name for 8 bits, so it counts
/// only after a byte order.
std::optional<number_type> type_named(const std::string& name, bool has_order) {
  constexpr std::pair<std::string_view, number_type> aliases[] = {
      {"bool", detail::type_of<bool>()},
      {"uchar", detail::type_of<std::uint8_t>()},
      {"ushort", detail::type_of<std::uint16_t>()},
      {"short", detail::type_of<std::int16_t>()},
      {"single", detail::type_of<float>()},
      {"double", detail::type_of<double>()}};
  for (const auto& [alias, type] : aliases) {
    if (name == alias) return type;
  }
  if (!has_order && (name == "u8" || name == "i8")) return {};
  for (const number_kind kind :
       {number_kind::unsigned_integer, number_kind::signed_integer, number_kind::floating}) {
    for (int size = kind == number_kind::floating ? 4 : 1; size <= 8; size *= 2) {
      const std::string full = name_of(number_type{kind, size});
      if (name == full || name == full + "_t" || name == full[0] + std::to_string(size) ||
          (size > 1 && name == full[0] + std::to_string(8 * size))) {
        return number_type{kind, size};
      }
    }
  }
  return {};
}

io::stored_type parse_dtype(const std::string& text) {
  std::string name = io::lower_case(text);
  const bool is_big = name.starts_with('>') || name.ends_with("be");
  const bool has_order = name.find_first_of("<>|=") == 0;
  if (has_order) {
    name.erase(0, 1);
  } else if (name.ends_with("be") ||
             (name.ends_with("le") && name.find_first_of(io::digits) != std::string::npos)) {
    name.resize(name.size() - 2);
  }
  if (const auto type = type_named(name, has_order))
    return {*type, is_big ? std::endian::big : std::endian::little};
  refuse("--dtype", text,
         "one of uint8 to uint64, int8 to int64, float32 or float64, with 'be' after it for "
         "big-endian");
}

}  // namespace

void refuse(const char* option, const std::string& text, const std::string& expected) {
  throw argument_error(
      io::one_line(fmt::format("{} is '{}', expected {}", option, text, expected)));
}

std::vector<std::string> items_of(const std::string& text) {
  return io::split(text, ",; \t\r\n()[]");
}

shape parse_shape(const std::string& text) {
  std::vector<index_t> extents;
  double values = 1;
  for (const std::string& word : axes_of(text)) {
    extents.push_back(std::max<index_t>(io::number_from<index_t>(word).value_or(0), 0));
    values *= static_cast<double>(extents.back());
  }
  if (extents.empty() || extents.size() > max_rank || values == 0)
    refuse("--shape", text, "one to three whole numbers above 0, as in Z,Y,X");
  if (values >= 0x1p58) refuse("--shape", text, "a size that a file can hold");
  return shape(extents);
}

std::vector<io::stored_type> parse_dtypes(const std::string& text) {
  std::vector<io::stored_type> types;
  for (const std::string& word : items_of(text)) types.push_back(parse_dtype(word));
  return types;
}

named_boundary parse_boundary(const std::string& text) {
  const named_boundary reflect{"reflect", boundary::reflect()}, wrap{"wrap", boundary::wrap()};
  return choose<named_boundary>("--boundary", text,
                                {{"reflect", reflect},
                                 {"no-flux", reflect},
                                 {"wrap", wrap},
                                 {"periodic", wrap},
                                 {"nearest", {"nearest", boundary::nearest()}},
                                 {"mirror", {"mirror", boundary::mirror()}},
                                 {"constant", {"constant", boundary::constant()}}});
}

double parse_spacing(const std::string& text) {
  const double spacing = io::number_from<double>(text).value_or(0);
  // Within these bounds, a float holds the weights that the spacing scales.
  if (!(spacing >= 1e-30 && spacing <= 1e30))
    refuse("--spacing", text, "one number from 1e-30 to 1e30, without a unit");
  return spacing;
}

std::vector<double> parse_fractions(const std::string& text) {
  const char* expected =
      "fractions from 0 to 1 with a decimal point, as in 0.5, or percentages, as in 50%";
  std::vector<double> fractions;
  for (std::string word : items_of(text)) {
    // The rest of a number with a decimal comma, as in 0,01.
    if (word.size() > 1 && word[0] == '0' && io::digits.find(word[1]) != std::string_view::npos)
      refuse("-q", text, expected);
    // As an exponent, so that 99.9% rounds to the same double as 0.999.
    if (word.ends_with('%')) word.replace(word.size() - 1, 1, "e-2");
    fractions.push_back(io::number_from<double>(word).value_or(-1));
    if (!(fractions.back() >= 0 && fractions.back() <= 1)) refuse("-q", text, expected);
  }
  if (fractions.empty()) refuse("-q", text, expected);
  return fractions;
}

crop::crop(std::string text) : text_(std::move(text)) {
  const char* expected = "up to three ranges along z, y and x, as in 0:32,:,16:48";
  const auto bound = [&](std::string_view word) {
    const auto number = io::number_from<index_t>(word);
    if (!number && !word.empty()) refuse("--crop", text_, expected);
    return number;
  };
  for (const std::string& word : axes_of(without_spaces_at_colons(text_))) {
    const std::size_t colon = word.find(':');
    if (colon == std::string::npos || ranges_.size() == max_rank) refuse("--crop", text_, expected);
    ranges_.push_back({bound(word.substr(0, colon)), bound(word.substr(colon + 1))});
  }
}

io::box crop::within(const std::string& name, const shape& extents) const {
  io::box part = io::box::around(extents);
  // The ranges start at the volume's own first axis, or at z if there are more of them.
  int axis = max_rank - std::max(extents.rank(), static_cast<int>(ranges_.size()));
  for (const range& each : ranges_) {
    const index_t extent = part.extents[axis];
    const auto place = [&](index_t bound) { return bound < 0 ? bound + extent : bound; };
    const index_t begin = place(each.begin.value_or(0)), end = place(each.end.value_or(extent));
    if (begin < 0 || begin >= end || end > extent) {
      refuse("--crop", text_,
             fmt::format("a range along {} that is within 0:{} and not empty, for {}", "zyx"[axis],
                         extent, name));
    }
    part.begin[axis] = begin;
    part.extents = part.extents.with(axis++, end - begin);
  }
  return part;
}

std::string text_of(const io::box& part) {
  return fmt::format("{}:{},{}:{},{}:{}", part.begin[0], part.end(0), part.begin[1], part.end(1),
                     part.begin[2], part.end(2));
}

}  // namespace gridwright::volume
