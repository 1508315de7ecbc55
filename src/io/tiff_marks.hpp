// The marks by which a TIFF page says that its stored values mean something else.
#pragma once

#include "io/tiff_pages.hpp"

namespace gridwright::io {

/// Each goes after "has", as in "a palette".
std::vector<std::string> marks_on_values(const tiff_pages& page);

}  // namespace gridwright::io
