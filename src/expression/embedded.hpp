// The headers that a formula's code includes. The library holds their text, so that it needs no
// files of its own at run time.
#pragma once

#include <span>

namespace gridwright::detail::formulas {

struct embedded_header {
  const char* name;
  const char* text;
};

std::span<const embedded_header> embedded_headers();

}  // namespace gridwright::detail::formulas
