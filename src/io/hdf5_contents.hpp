// Finds the dataset of an HDF5 file that the user means.
#pragma once

#include "io/hdf5_library.hpp"

namespace gridwright::io {

/// The wanted name, once it is known to open, or else that of the file's one dataset. Scalars and
/// the coordinates of other datasets do not count; whatever cannot be opened does.
std::string choose_dataset(const path& file, const std::string& wanted);

/// None if there is no such dataset. Throws if there is something that cannot be opened.
std::optional<hdf5_handle> find_dataset(const path& file, hid_t root, const std::string& name);

}  // namespace gridwright::io
