// Builds the library's error messages.
#pragma once

#include <sstream>
#include <string>

#include "gridwright/error.hpp"

namespace gridwright::detail {

template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// Throws "operation: parts...".
template <class Error = argument_error, class... Parts>
[[noreturn]] void fail(const char* operation, const Parts&... parts) {
  throw Error(message(operation, ": ", parts...));
}

}  // namespace gridwright::detail
