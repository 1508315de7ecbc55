#include "io/format.hpp"

#include "core/fail.hpp"
#include "io/hdf5_volume.hpp"

namespace gridwright::io {
namespace {

using namespace std::string_view_literals;

struct signature {
  std::string_view start;
  const char* name;
  std::optional<file_format> format = {};  ///< none for a format without a reader
};

constexpr signature signatures[] = {
    {"II*\0"sv, "a TIFF file", file_format::tiff},
    {"MM\0*"sv, "a TIFF file", file_format::tiff},
    {"II+\0"sv, "a BigTIFF file", file_format::tiff},
    {"MM\0+"sv, "a BigTIFF file", file_format::tiff},
    {"\x93NUMPY", "a .npy file", file_format::npy},
    {"\x89HDF\r\n", "an HDF5 file", file_format::hdf5},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"GIF8", "a GIF image"},
    {"PK\3\4", "a zip or .npz archive"},
    {"\x1f\x8b\x08", "a gzip archive"},
    {"BZh", "a bzip2 archive"},
    {"NRRD0", "an NRRD file"},
    {"CDF\1", "a classic NetCDF file"},
    {"CDF\2", "a classic NetCDF file"},
    {"MATLAB 5", "a MATLAB file from before version 7.3"},
    {"# vtk", "a VTK file"},
    {"version https://git-lfs", "a Git LFS pointer"},
};

const char* name_of(file_format format) {
  if (format == file_format::tiff) return "a TIFF file";
  return format == file_format::npy ? "a .npy file" : "an HDF5 file";
}

}  // namespace

std::optional<file_format> format_by_name(const path& file) {
  const std::string extension = extension_of(file);
  if (extension == ".tif" || extension == ".tiff") return file_format::tiff;
  if (extension == ".npy") return file_format::npy;
  if (extension == ".h5" || extension == ".hdf5") return file_format::hdf5;
  if (extension == ".raw") return file_format::raw;
  return {};
}

file_format format_of(const path& file) {
  std::error_code unreadable;
  if (std::filesystem::is_directory(file, unreadable)) return file_format::slices;
  const std::string start = input_file(file).start(32);
  if (start.empty()) throw file_error(file, "is empty");
  const std::optional<file_format> named = format_by_name(file);
  if (named == file_format::raw) return file_format::raw;
  for (const signature& each : signatures) {
    if (!start.starts_with(each.start)) continue;
    if (each.format) return *each.format;
    throw file_error(file, detail::message("is ", each.name, ", expected ",
                                           named ? name_of(*named) : "TIFF, .npy, HDF5 or raw"));
  }
  // A block of the user's may come first, as in MATLAB's files.
  if (is_hdf5(file)) return file_format::hdf5;
  if (!named) return file_format::raw;
  throw file_error(file,
                   detail::message(start.starts_with("BM") ? "is a BMP image, not " : "is not ",
                                   name_of(*named)));
}

}  // namespace gridwright::io
