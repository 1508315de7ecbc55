// A folder as a volume, with a slice in each TIFF file.
#pragma once

#include "io/volume_file.hpp"

namespace gridwright::io {

/// Slices go in natural order: 9 before 10. Hidden files and those of other types are passed over.
volume_pointer open_slices(const path& folder);

}  // namespace gridwright::io
