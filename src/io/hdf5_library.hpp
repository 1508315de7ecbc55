// What every user of HDF5's C interface needs.
#pragma once

#include <hdf5.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

#include "io/files.hpp"

namespace gridwright::io {

static_assert(std::is_same_v<hid_t, std::int64_t>, "HDF5 1.10 or later is needed");

/// Owns any kind of HDF5 identifier.
class hdf5_handle {
 public:
  hdf5_handle(hid_t id) : id_(id) {}
  ~hdf5_handle() { H5Idec_ref(id_); }
  hdf5_handle(const hdf5_handle&) = delete;
  hdf5_handle& operator=(const hdf5_handle&) = delete;

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

inline void prepare_hdf5() {
  // HDF5's own clean-up at exit crashes on a file that a full disk kept it from closing.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  errno = 0;
}

/// Opens a file to read.
inline hid_t open_hdf5_file(const path& file) {
  prepare_hdf5();
  const hid_t id = H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  if (id >= 0) return id;
  if (errno == EWOULDBLOCK) throw file_error(file, "is locked by a program that is writing it");
  throw file_error(file, errno != 0 ? std::strerror(errno)
                                    : "is not a whole HDF5 file: it is cut off or damaged");
}

}  // namespace gridwright::io
