// Reads a formula's text by recursive descent, with Python's precedence. Only nodes come of it, so
// no text can reach a compiler.
#include <algorithm>
#include <charconv>
#include <numbers>

#include "core/fail.hpp"
#include "expression/graph.hpp"

namespace gridwright::detail::formulas {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Every byte of a character beyond ASCII counts, so that a name may be Greek.
bool is_in_name(char c) {
  return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c & 0x80) != 0;
}

struct spelling {
  std::string_view written;
  std::string_view meant;  ///< nothing for a space
};

/// Signs of several bytes. Text from a paper has the typeset ones, and a file may start with a byte
/// order mark.
constexpr spelling long_signs[] = {{"**", "**"},    {"//", "//"},    {"<=", "<="},
                                   {">=", ">="},    {"==", "=="},    {"!=", "!="},
                                   {"\u2212", "-"}, {"\u00d7", "*"}, {"\u00b7", "*"},
                                   {"\u00a0", ""},  {"\u2009", ""},  {"\ufeff", ""}};

/// The sign that a text starts with, if it is one of those.
const spelling* long_sign_of(std::string_view text) {
  const spelling* found = std::ranges::find_if(
      long_signs, [text](const spelling& each) { return text.starts_with(each.written); });
  return found == std::end(long_signs) ? nullptr : found;
}

struct infix {
  std::string_view sign;
  std::string_view function;
};

class parser {
 public:
  parser(graph& into, std::string_view text, const node_names& names)
      : into_(into), text_(text), names_(names) {
    advance();
  }

  node_id whole() {
    const node_id found = choice();
    if (!token_.empty()) refuse_token("an operator or the end");
    return found;
  }

 private:
  using rule = node_id (parser::*)();

  node_id choice() { return nested(&parser::conditional); }

  node_id conditional() {
    const node_id if_true = either();
    const std::size_t at = place();
    if (!take("if")) return if_true;
    const node_id condition = either();
    expect("else");
    return call(at, "where", {condition, if_true, choice()});
  }

  node_id either() { return chain({{"or", "logical_or"}}, &parser::both); }
  node_id both() { return chain({{"and", "logical_and"}}, &parser::denial); }

  node_id denial() {
    const std::size_t at = place();
    return take("not") ? call(at, "logical_not", {nested(&parser::denial)}) : comparison();
  }

  /// a < b < c means a < b and b < c.
  node_id comparison() {
    node_id left = bit_or(), all = no_node;
    for (std::size_t at = place();; at = place()) {
      const std::string_view function = take_any({{"<", "less"},
                                                  {"<=", "less_equal"},
                                                  {">", "greater"},
                                                  {">=", "greater_equal"},
                                                  {"==", "equal"},
                                                  {"!=", "not_equal"}});
      if (function.empty()) return all == no_node ? left : all;
      const node_id right = bit_or();
      const node_id holds = call(at, function, {left, right});
      all = all == no_node ? holds : call(at, "logical_and", {all, holds});
      left = right;
    }
  }

  node_id bit_or() { return chain({{"|", "logical_or"}}, &parser::bit_and); }
  node_id bit_and() { return chain({{"&", "logical_and"}}, &parser::sum); }
  node_id sum() { return chain({{"+", "add"}, {"-", "subtract"}}, &parser::product); }

  node_id product() {
    return chain({{"*", "multiply"}, {"/", "divide"}, {"//", "floor_divide"}, {"%", "remainder"}},
                 &parser::signed_power);
  }

  node_id signed_power() {
    std::size_t at = place();
    const std::string_view sign = take_any({{"-", "negative"}, {"+", "positive"}, {"~", "invert"}});
    if (!sign.empty()) return call(at, sign, {nested(&parser::signed_power)});
    const node_id base = shifts();
    at = place();
    if (!take("**") && !take("^")) return base;
    return call(at, "power", {base, nested(&parser::signed_power)});
  }

  node_id shifts() {
    node_id found = atom();
    for (std::size_t at = place(); take("["); at = place()) {
      std::vector<int> offsets;
      do {
        const bool is_negative = take("-");
        if (!is_negative) take("+");
        const int size = literal<int>("a whole number");
        offsets.push_back(is_negative ? -size : size);
      } while (take(","));
      expect("]");
      found = located(at, [&] { return into_.shifted(found, offsets); });
    }
    return found;
  }

  node_id atom() {
    if (take("(")) {
      const node_id inner = choice();
      expect(")");
      return inner;
    }
    if (token_.empty() || !is_in_name(token_[0]) || is_digit(token_[0])) {
      return into_.constant(literal<double>("a number, a name or '('"));
    }
    const std::size_t at = place();
    const std::string_view name = token_;
    advance();
    if (take("(")) return arguments_of(at, name);
    if (const auto found = names_.find(name); found != names_.end()) return found->second;
    if (name == "pi") return into_.constant(std::numbers::pi);
    if (name == "True" || name == "False") return into_.truth(name == "True");
    if (is_function(name)) refuse(at, message("the function '", name, "' has no arguments"));
    std::string known;
    for (const auto& [each, meaning] : names_) known += each + ", ";
    refuse(at, message("the name '", name, "' is unknown, expected one of ", known, "pi"));
  }

  node_id arguments_of(std::size_t at, std::string_view function) {
    if (!is_function(function)) {
      refuse(at, message("there is no function named '", function, "'",
                         function == "ln" ? "; the natural logarithm is log" : ""));
    }
    std::vector<node_id> operands{choice()};
    // Where a comma may be a decimal one: it parts two numbers, though another has a space.
    std::size_t tight = 0;
    bool has_loose = false;
    while (token_ == ",") {
      const std::size_t comma = begin_;
      const char next = end_ < text_.size() ? text_[end_] : ' ';
      if (comma == number_end_ && is_digit(next)) tight = comma;
      has_loose = has_loose || next == ' ';
      advance();
      if (token_ != ")") operands.push_back(choice());
    }
    expect(")");
    const bool has_points = text_.find('.') != std::string_view::npos;
    if (tight > 0 && has_loose && !has_points && (function == "min" || function == "max"))
      refuse(tight, "a comma lies between digits, expected a decimal point or a space after it");
    for (; operands.size() > 2 && (function == "min" || function == "max"); operands.pop_back()) {
      operands.end()[-2] = call(at, function, {operands.end()[-2], operands.back()});
    }
    return call(at, function, operands);
  }

  node_id chain(std::initializer_list<infix> signs, rule operand) {
    for (node_id left = (this->*operand)();;) {
      const std::size_t at = place();
      const std::string_view function = take_any(signs);
      if (function.empty()) return left;
      left = call(at, function, {left, (this->*operand)()});
    }
  }

  node_id nested(rule inner) {
    if (++depth_ > formula::most_depth + 1) {
      refuse(place(), message("it is nested more than ", formula::most_depth, " deep"));
    }
    const node_id found = (this->*inner)();
    --depth_;
    return found;
  }

  node_id call(std::size_t at, std::string_view function, const std::vector<node_id>& operands) {
    return located(at, [&] { return call_function(into_, function, operands); });
  }

  template <class Make>
  node_id located(std::size_t at, const Make& make) {
    try {
      return make();
    } catch (const argument_error& fault) {
      const std::string_view words = fault.what();
      refuse(at, words.substr(words.find(": ") + 2));
    }
  }

  template <class Number>
  Number literal(std::string_view expected) {
    Number value{};
    const char* const end = token_.data() + token_.size();
    const auto [reached, fault] = std::from_chars(token_.data(), end, value);
    if (fault == std::errc::result_out_of_range) {
      refuse(place(), message("the number ", token_, " is out of range"));
    }
    if (fault != std::errc() || reached != end) refuse_token(expected);
    number_end_ = end_;
    advance();
    return value;
  }

  bool take(std::string_view wanted) {
    if (token_ != wanted) return false;
    advance();
    return true;
  }

  /// The function of the sign that comes next, or nothing.
  std::string_view take_any(std::initializer_list<infix> signs) {
    const infix* found = std::ranges::find(signs, token_, &infix::sign);
    if (found == signs.end()) return {};
    advance();
    return found->function;
  }

  void expect(std::string_view wanted) {
    if (!take(wanted)) refuse_token(message("'", wanted, "'"));
  }

  void advance() {
    for (token_ = {}; token_.empty() && end_ < text_.size();) {
      begin_ = end_;
      const std::string_view rest = text_.substr(begin_);
      std::size_t size = 1;
      if (const spelling* sign = long_sign_of(rest)) {
        token_ = sign->meant;
        end_ += sign->written.size();
        continue;
      }
      if (is_digit(rest[0]) || rest[0] == '.') {
        double value = 0;
        const char* end = std::from_chars(rest.data(), rest.data() + rest.size(), value).ptr;
        size = std::max<std::size_t>(end - rest.data(), 1);
      } else if (is_in_name(rest[0])) {
        while (size < rest.size() && is_in_name(rest[size]) &&
               long_sign_of(rest.substr(size)) == nullptr)
          ++size;
      }
      if (std::string_view(" \t\r\n").find(rest[0]) == std::string_view::npos)
        token_ = rest.substr(0, size);
      end_ += size;
    }
  }

  [[nodiscard]] std::size_t place() const { return token_.empty() ? text_.size() : begin_; }

  [[noreturn]] void refuse_token(std::string_view expected) const {
    const bool is_control = token_.size() == 1 && (token_[0] & 0x60) == 0;
    const std::string found = token_.empty() ? "it ends"
                              : is_control   ? "there is a control character"
                                             : message("there is '", token_, "'");
    refuse(place(), message(found, ", expected ", expected));
  }

  /// A position counts characters of UTF-8, from 1.
  [[noreturn]] void refuse(std::size_t at, std::string_view words) const {
    const auto starts_character = [](char c) { return (c & 0xc0) != 0x80; };
    fail("formula", "at position ",
         1 + std::ranges::count_if(text_.substr(0, at), starts_character), ", ", words);
  }

  graph& into_;
  std::string_view text_;
  const node_names& names_;
  std::string_view token_;  ///< empty at the end
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t number_end_ = 0;  ///< of the last number that was read
  int depth_ = 0;
};

}  // namespace

node_id parse_text(graph& into, std::string_view text, const node_names& names) {
  if (text.size() > formula::most_text) {
    fail("formula", "the text has ", text.size(), " bytes, expected at most ", formula::most_text);
  }
  return parser(into, text, names).whole();
}

}  // namespace gridwright::detail::formulas
