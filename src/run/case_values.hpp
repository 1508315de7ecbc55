// A case's TOML, as values by their dotted keys, with errors that say where each came from.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/files.hpp"

namespace gridwright::run {

struct case_key {
  /// Such as "fields.NAME.kappa". NAME stands for one of the user's own, and SIDE for a wall.
  const char* pattern;
  const char* meaning;
  /// Keys of one table and one group are rival ways to say a thing, unless their way is the same
  /// too. An override replaces the file's other ways.
  int group = 0;
  int way = 0;
};

/// Letter case, and the choice of hyphen, underscore or space, carry no meaning in a key's words.
/// In a NAME they do.
class case_values {
 public:
  case_values(const std::string& text, io::path origin, std::vector<case_key> keys);
  ~case_values();

  /// It has the form "time.end=2000". An empty value removes the key.
  void override_with(const std::string& setting);

  [[nodiscard]] bool has(const std::string& name) const { return entries_.contains(name); }

  /// The words that follow a table's name in some key, in order.
  [[nodiscard]] std::vector<std::string> within(const std::string& table) const;

  [[noreturn]] void refuse(const std::string& name, const std::string& complaint) const;
  [[noreturn]] void expect(const std::string& name, const std::string& wanted) const;

  // These throw unless the key is there and of that kind.
  [[nodiscard]] double number(const std::string& name) const;
  [[nodiscard]] double positive(const std::string& name) const;
  [[nodiscard]] std::vector<double> numbers(const std::string& name) const;
  [[nodiscard]] std::int64_t integer(const std::string& name) const;
  [[nodiscard]] bool flag(const std::string& name) const;
  [[nodiscard]] std::string choice(const std::string& name,
                                   const std::vector<std::string>& choices) const;

  /// Whether each of so many axes wraps round, from one boundary's name or from a list of them.
  [[nodiscard]] std::vector<bool> periodic_axes(const std::string& name, std::size_t count) const;

  [[nodiscard]] bool is_list(const std::string& name) const;

  /// It is empty unless the key is there, and is text.
  [[nodiscard]] std::string text(const std::string& name) const;

  /// Each value in a form that does not depend on how it was written.
  [[nodiscard]] std::map<std::string, std::string> spellings() const;

  [[nodiscard]] std::string as_toml() const;

 private:
  struct entry;
  class reader;

  io::path origin_;
  std::vector<case_key> keys_;
  std::map<std::string, std::shared_ptr<const entry>> entries_;
};

}  // namespace gridwright::run
