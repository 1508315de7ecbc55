// A TIFF file as a volume, with a slice on each page.
#pragma once

#include "io/volume_file.hpp"

namespace gridwright::io {

/// A file in a folder of slices may describe all of them.
enum class tiff_role { volume, slice };

/// A single page gives two axes. Values are as stored: a palette gives its indices.
volume_pointer open_tiff(const path& file, tiff_role role = tiff_role::volume);

}  // namespace gridwright::io
