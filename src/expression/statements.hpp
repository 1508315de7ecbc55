// A pass's arithmetic as C++ statements, which are the same for either device.
#pragma once

#include <functional>
#include <sstream>

#include "expression/emit.hpp"

namespace gridwright::detail::formulas {

/// The program's locale has no say in it.
template <class... Parts>
std::string code(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::hexfloat << std::boolalpha;
  (text << ... << parts);
  return text.str();
}

/// A statement for each node. They call `number` to make a value of the arithmetic's type.
class statement_writer {
 public:
  explicit statement_writer(const kernel_request& request);

  [[nodiscard]] bool has_wide_values() const;

  /// `read(input, offset)` and `index(axis, origin)` take the kernel's axes.
  [[nodiscard]] std::string statements(
      const std::function<std::string(int, const offset&)>& read,
      const std::function<std::string(int, const std::string&)>& index) const;

  [[nodiscard]] std::string result(std::size_t which) const;

 private:
  [[nodiscard]] std::string applied(const node& own) const;
  [[nodiscard]] std::string operand(node_id id, bool in_double) const;

  const kernel_request& request_;
  const graph& nodes_;
  std::vector<bool> is_wide_;
};

}  // namespace gridwright::detail::formulas
