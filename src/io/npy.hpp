// NumPy's .npy files.
#pragma once

#include "io/volume_file.hpp"

namespace gridwright::io {

/// The file may hold booleans, which read as uint8, integers, or 32- or 64-bit floats, in either
/// byte order and in C or Fortran order.
volume_pointer open_npy(const path& file);

}  // namespace gridwright::io
