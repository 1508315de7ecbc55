// What every user of HDF5's C interface needs.
#pragma once

#include <hdf5.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include <vector>

#include "io/files.hpp"

namespace gridwright::io {

static_assert(std::is_same_v<hid_t, std::int64_t>, "HDF5 1.10 or later is needed");

/// Owns any kind of HDF5 identifier.
class hdf5_handle {
 public:
  hdf5_handle(hid_t id = -1) : id_(id) {}
  ~hdf5_handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  hdf5_handle(hdf5_handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  hdf5_handle& operator=(hdf5_handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

void prepare_hdf5();

/// Why the last call of HDF5 failed, and what to do if that is known. The next call forgets it.
std::string hdf5_failure();

/// Opens a file to read.
hid_t open_hdf5_file(const path& file);

/// Keeps out the programs that would write a file, as HDF5 does, and throws if one is at work.
std::optional<file_lock> lock_hdf5_file(const path& file);

/// The text from a call that takes a buffer and its size last, and gives the length.
template <class Call, class... Arguments>
std::string hdf5_text(Call call, Arguments... first) {
  std::string text(std::max<ssize_t>(call(first..., nullptr, 0), 0), '\0');
  call(first..., text.data(), text.size() + 1);
  return text;
}

using hdf5_extents = std::vector<hsize_t>;

hdf5_extents extents_of(hid_t space);

/// The folders that one of HDF5's environment variables lists. It may name `origin` as ${ORIGIN}.
std::vector<path> hdf5_prefixes(const char* variable, const path& origin);

/// A dataspace with these extents, which is a scalar if there are none.
inline hdf5_handle space_of(const std::vector<hsize_t>& extents) {
  if (extents.empty()) return H5Screate(H5S_SCALAR);
  return H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr);
}

}  // namespace gridwright::io
