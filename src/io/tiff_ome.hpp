// The XML in an OME-TIFF file.
#pragma once

#include "io/tiff_dialects.hpp"

namespace gridwright::io {

/// Gives false for a description of another kind. Throws unless the file's pages are of one image,
/// and that has planes along one axis.
bool describe_ome(const path& file, const std::string& description, std::uint64_t pages,
                  stack_description& found);

}  // namespace gridwright::io
