// Tells the formats of volumes apart.
#pragma once

#include <optional>

#include "io/files.hpp"

namespace gridwright::io {

enum class file_format { slices, tiff, npy, hdf5, raw };

/// The format that an extension stands for, in any letter case.
std::optional<file_format> format_by_name(const path& file);

/// Goes by the first bytes, but for a name that says raw, whose values may start with anything.
/// Throws for a format that has no reader, and for content that belies its name.
file_format format_of(const path& file);

}  // namespace gridwright::io
