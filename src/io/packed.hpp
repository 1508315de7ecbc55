// Values that lie one after another in a file: raw volumes, and the bodies of other formats.
#pragma once

#include <bit>

#include "io/volume_file.hpp"

namespace gridwright::io {

struct stored_type {
  number_type number;
  std::endian byte_order = std::endian::little;
};

struct packed_layout {
  shape extents;
  stored_type type;
  index_t offset = 0;
  /// The first axis is the fastest.
  bool fortran_order = false;
};

/// Throws if the file is too short.
volume_pointer open_packed(const path& file, const packed_layout& layout);

/// A file without a header. Throws unless its size is exactly that of the values.
volume_pointer open_raw(const path& file, const shape& extents, const stored_type& type);

}  // namespace gridwright::io
