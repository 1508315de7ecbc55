// A dataset of any HDF5 file as a volume.
#pragma once

#include "io/volume_file.hpp"

namespace gridwright::io {

bool is_hdf5(const path& file);

/// With no name, the file must hold just one dataset.
volume_pointer open_hdf5(const path& file, const std::string& dataset);

}  // namespace gridwright::io
