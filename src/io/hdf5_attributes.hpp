// What the attributes of an HDF5 dataset say, by the conventions of NetCDF and others.
#pragma once

#include "io/hdf5_library.hpp"

namespace gridwright::io {

/// Empty unless the attribute is there and holds one string.
std::string text_attribute(hid_t object, const char* name);

/// The attributes that mark stored values as calibrated or missing, as in "scale_factor = 0.5,
/// add_offset = 270". Those that change nothing, such as a scale of 1, are left out. Those
/// of the dataset's group count too.
std::string marks_on_values(hid_t set);

/// NetCDF-4 stores a dimension that has no coordinates as a dataset without values.
bool is_bare_dimension(hid_t set);

}  // namespace gridwright::io
