// Small pieces of parsing.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gridwright::io {

inline constexpr std::string_view digits = "0123456789";

inline std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return text;
}

/// With a space for each control character, for a message that quotes a name or a file.
inline std::string one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text;
}

/// The pieces between any of the separators, without the empty ones.
inline std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, begin), text.size());
    if (end > begin) pieces.emplace_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return pieces;
}

/// The value on the first line of the form "key=value" or "key = value". Empty if there is none.
inline std::string value_of(std::string_view text, std::string_view key) {
  for (const std::string& line : split(text, "\r\n")) {
    const std::size_t equals = line.find_first_not_of(' ', key.size());
    if (line.starts_with(key) && equals != std::string::npos && line[equals] == '=')
      return line.substr(std::min(line.find_first_not_of(' ', equals + 1), line.size()));
  }
  return {};
}

/// Nothing unless all the text is a number in the range of T.
template <class T>
std::optional<T> number_from(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (fault != std::errc() || end != text.data() + text.size()) return {};
  return value;
}

}  // namespace gridwright::io
