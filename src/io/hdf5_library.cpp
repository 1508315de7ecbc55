#include "io/hdf5_library.hpp"

#include <cerrno>
#include <cstdlib>

#include "core/fail.hpp"

namespace gridwright::io {
namespace {

using detail::message;

/// HDF5 fails on a file system without locks, so `file_lock` takes the place of its own. Only this
/// variable reaches the files that HDF5 opens by itself, and it must be set before threads start.
const bool user_wants_locks = [] {
  constexpr const char* variable = "HDF5_USE_FILE_LOCKING";
  const char* setting = std::getenv(variable);
  const std::string given = setting != nullptr ? setting : "";
  setenv(variable, "FALSE", 1);
  return given != "FALSE" && given != "0";
}();

bool mentions(std::string_view text, std::string_view words) {
  return text.find(words) != std::string_view::npos;
}

std::string deepest_error() {
  std::string cause = "HDF5 gives no cause";
  const auto keep = [](unsigned depth, const H5E_error2_t* entry, void* kept) {
    if (depth == 0 && entry->desc != nullptr) *static_cast<std::string*>(kept) = entry->desc;
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep, &cause);
  return cause;
}

}  // namespace

void prepare_hdf5() {
  // HDF5's own clean-up at exit crashes on a file that a full disk kept it from closing.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  errno = 0;
}

std::string hdf5_failure() {
  std::string cause = deepest_error();
  if (!mentions(cause, "version")) return cause;
  return message(cause, "; the format may be newer than this build's HDF5 ", H5_VERS_MAJOR, '.',
                 H5_VERS_MINOR,
                 ", so save it without libver=\"latest\", or build with a later one");
}

hid_t open_hdf5_file(const path& file) {
  prepare_hdf5();
  const hid_t id = H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  if (id >= 0) return id;
  const std::string cause = hdf5_failure();
  // This throws the system's reason, if there is one. HDF5's search for plugins overwrites errno.
  const input_file readable(file);
  // A file that is growing in SWMR mode can look cut off to any other reader.
  if (mentions(cause, "already open for write") ||
      hdf5_handle(H5Fopen(file.c_str(), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, H5P_DEFAULT)) >= 0) {
    throw file_error(file,
                     "is in use by a program that is writing it, as in SWMR mode; wait until that "
                     "ends, or run `h5clear -s` on the file if it has crashed");
  }
  throw file_error(file, "is not a whole HDF5 file: it is cut off or damaged (" + cause + ")");
}

std::optional<file_lock> lock_hdf5_file(const path& file) {
  if (!user_wants_locks) return {};
  file_lock lock(file, file_lock::purpose::read_file);
  if (lock.is_refused())
    throw file_error(file, "is in use: it is locked by a program that is writing it");
  return lock;
}

hdf5_extents extents_of(hid_t space) {
  hdf5_extents extents(std::max(H5Sget_simple_extent_ndims(space), 0));
  H5Sget_simple_extent_dims(space, extents.data(), nullptr);
  return extents;
}

std::vector<path> hdf5_prefixes(const char* variable, const path& origin) {
  constexpr std::string_view mark = "${ORIGIN}";
  const char* setting = std::getenv(variable);
  std::vector<path> folders;
  for (std::string each : split(setting != nullptr ? setting : "", ":")) {
    if (each.starts_with(mark)) each.replace(0, mark.size(), (origin / ".").string() + '/');
    folders.emplace_back(each);
  }
  return folders;
}

}  // namespace gridwright::io
