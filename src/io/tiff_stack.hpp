// A TIFF file as a volume, with a slice on each page.
#pragma once

#include "io/volume_file.hpp"

namespace gridwright::io {

/// A single page gives two axes. Values are as stored: a palette gives its indices.
volume_pointer open_tiff(const path& file);

}  // namespace gridwright::io
