// Turns the text of options into values. A refusal names the option and what it expects.
#pragma once

#include <optional>

#include "gridwright/boundary.hpp"
#include "io/packed.hpp"
#include "io/text.hpp"

namespace gridwright::volume {

[[noreturn]] void refuse(const char* option, const std::string& text, const std::string& expected);

/// The items of a list, whatever separates or brackets them.
std::vector<std::string> items_of(const std::string& text);

shape parse_shape(const std::string& text);

std::vector<io::stored_type> parse_dtypes(const std::string& text);

/// A boundary with its one name, however it was typed.
struct named_boundary {
  const char* name;
  boundary side;
};

named_boundary parse_boundary(const std::string& text);

double parse_spacing(const std::string& text);

/// Such as "0.1 0.5 99.9%".
std::vector<double> parse_fractions(const std::string& text);

/// Ranges as in NumPy, such as "0:32,:,-8:".
class crop {
 public:
  explicit crop(std::string text);

  /// Throws if a range is empty, or reaches outside the volume.
  [[nodiscard]] io::box within(const std::string& name, const shape& extents) const;

 private:
  struct range {
    std::optional<index_t> begin, end;
  };

  std::string text_;
  std::vector<range> ranges_;
};

/// Such as "0:32,0:128,0:128".
std::string text_of(const io::box& part);

/// Letter case does not matter, and "_" stands for "-".
template <class T>
T choose(const char* option, const std::string& text,
         std::initializer_list<std::pair<const char*, T>> choices) {
  std::string wanted = io::lower_case(text), names;
  std::ranges::replace(wanted, '_', '-');
  for (const auto& [name, value] : choices) {
    if (wanted == name) return value;
    names += (names.empty() ? "" : ", ") + std::string(name);
  }
  refuse(option, text, "one of " + names);
}

}  // namespace gridwright::volume
