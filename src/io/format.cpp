#include "io/format.hpp"

#include "core/fail.hpp"
#include "io/hdf5_volume.hpp"

namespace gridwright::io {
namespace {

using namespace std::string_view_literals;

struct signature {
  std::string_view start;
  file_format format;
};

constexpr signature signatures[] = {
    {"II*\0"sv, file_format::tiff},  {"MM\0*"sv, file_format::tiff},
    {"II+\0"sv, file_format::tiff},  {"MM\0+"sv, file_format::tiff},
    {"\x93NUMPY", file_format::npy}, {"\x89HDF\r\n", file_format::hdf5},
};

constexpr const char* convert = "convert it first";
constexpr const char* unpack = "unpack it first";
constexpr const char* take_raw =
    "convert it, or give the raw file that it describes, with --shape Z,Y,X and --dtype";

/// A format without a reader.
struct foreign_format {
  const char* name;
  const char* advice;
  /// The bytes that its files hold at the offset, if any are sure.
  std::string_view mark;
  /// With a space between them. None is in use for raw values.
  std::string_view extensions = {};
  std::size_t offset = 0;
};

constexpr foreign_format foreign_formats[] = {
    {"a PNG image", convert, "\x89PNG"},
    {"a JPEG image", convert, "\xff\xd8\xff"},
    {"a JPEG 2000 image", convert, "\0\0\0\x0cjP  "sv},
    {"a GIF image", convert, "GIF8"},
    {"a zip or .npz archive", unpack, "PK\3\4"},
    {"a gzip archive", unpack, "\x1f\x8b\x08"},
    {"a bzip2 archive", unpack, "BZh"},
    {"an xz archive", unpack, "\xfd\x37zXZ"},
    {"a Zstandard archive", unpack, "\x28\xb5\x2f\xfd"},
    {"a 7-Zip archive", unpack, "7z\xbc\xaf"},
    {"a tar archive", unpack, "ustar", "", 257},
    {"an NRRD file", take_raw, "NRRD0"},
    {"a MetaImage file", take_raw, "ObjectType =", ".mhd .mha"},
    {"a MetaImage file", take_raw, "NDims ="},
    {"an Amira or Avizo file", convert, "# AmiraMesh", ".am"},
    {"an Amira or Avizo file", convert, "# Avizo"},
    {"a NIfTI file", convert, "n+1\0"sv, ".nii", 344},
    {"an Analyze, NIfTI or ENVI header", take_raw, "", ".hdr"},
    {"an MRC file", convert, "MAP ", ".mrc .mrcs", 208},
    {"a DICOM file", convert, "DICM", ".dcm", 128},
    {"a FITS file", convert, "SIMPLE  ="},
    {"an ESRF data file", convert, "", ".edf"},
    {"a VGStudio header", take_raw, "", ".vgi .vgl"},
    {"a Zeiss CZI file", convert, "ZISRAWFILE"},
    {"a Zeiss Xradia or other OLE file", convert, "\xd0\xcf\x11\xe0"},
    {"a Nikon ND2 file", convert, "\xda\xce\xbe\x0a"},
    {"a Leica LIF file", convert, "", ".lif"},
    {"a Gatan DigitalMicrograph file", convert, "", ".dm3 .dm4"},
    {"a Scanco file", convert, "CTDATA-HEADER", ".aim"},
    {"a classic NetCDF file", "`nccopy -k nc4` converts it", "CDF\1"},
    {"a classic NetCDF file", "`nccopy -k nc4` converts it", "CDF\2"},
    {"a classic NetCDF file", "`nccopy -k nc4` converts it", "CDF\5"},
    {"a MATLAB file from before version 7.3", "save it with -v7.3", "MATLAB 5"},
    {"a VTK file", convert, "# vtk", ".vti .vtr .vts .vtu .pvti"},
    {"an XDMF description", "give the HDF5 file that it names", "", ".xdmf .xmf"},
    {"an XML file", "give the file that holds the values", "<?xml"},
    {"a Git LFS pointer", "`git lfs pull` fetches the file", "version https://git-lfs"},
};

/// A mark counts for more than a name.
const foreign_format* foreign_format_of(const path& file, std::string_view start) {
  for (const foreign_format& each : foreign_formats) {
    if (!each.mark.empty() &&
        start.substr(std::min(each.offset, start.size())).starts_with(each.mark))
      return &each;
  }
  for (const foreign_format& each : foreign_formats) {
    if (std::ranges::count(split(each.extensions, " "), extension_of(file)) > 0) return &each;
  }
  return nullptr;
}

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
  const std::string start = input_file(file).start(512);
  if (start.empty()) throw file_error(file, "is empty");
  const std::optional<file_format> named = format_by_name(file);
  if (named == file_format::raw) return file_format::raw;
  for (const signature& each : signatures) {
    if (start.starts_with(each.start)) return each.format;
  }
  // A block of the user's may come first, as in MATLAB's files.
  if (is_hdf5(file)) return file_format::hdf5;
  if (const foreign_format* found = foreign_format_of(file, start)) {
    throw file_error(file, detail::message("is ", found->name, ", expected ",
                                           named ? name_of(*named) : "TIFF, .npy, HDF5 or raw",
                                           "; ", found->advice));
  }
  if (!named) return file_format::raw;
  throw file_error(file,
                   detail::message(start.starts_with("BM") ? "is a BMP image, not " : "is not ",
                                   name_of(*named)));
}

}  // namespace gridwright::io
