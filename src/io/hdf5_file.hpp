// The little of HDF5 that Gridwright's files use: arrays and attributes at the root.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gridwright/view.hpp"
#include "io/files.hpp"

namespace gridwright::io {

/// Where a part of an array begins, along each of its axes.
using corner = std::array<index_t, max_rank>;

template <class T>
using part_visitor = std::function<void(const corner&, view<const T>)>;

/// Gives an array as parts that cover it, so that no one need hold it whole.
template <class T>
using part_source = std::function<void(const part_visitor<T>&)>;

template <class T>
part_source<T> in_one_part(view<const T> array) {
  return [array](const part_visitor<T>& visit) { visit({}, array); };
}

/// Only one thread at a time may use these: HDF5 is seldom built thread-safe. Arrays are packed,
/// on the host, and hold float, double, bytes or 32-bit labels.
class hdf5_file {
 public:
  /// Opens a file to read.
  explicit hdf5_file(const path& file);
  ~hdf5_file();
  hdf5_file(const hdf5_file&) = delete;
  hdf5_file& operator=(const hdf5_file&) = delete;

  /// Makes a whole file or none.
  static void create(const path& target, const std::function<void(hdf5_file&)>& fill);
  static file_draft draft(const path& target, const std::function<void(hdf5_file&)>& fill);

  template <class T>
  void write(const char* name, view<const T> array) {
    write(name, array.shape(), in_one_part(array));
  }

  template <class T>
  void write(const char* name, const shape& whole, const part_source<T>& parts);

  /// A virtual dataset whose entry i is the dataset of that name in the file at `sources[i]`,
  /// relative to this one.
  template <class T>
  void write_stack(const char* name, const shape& each, std::span<const std::string> sources);

  /// Gives a dataset a second name.
  void link(const char* name, const char* to);

  void set(const char* name, double value);
  void set(const char* name, index_t value);
  void set(const char* name, const std::string& value);

  /// Whether there is a dataset or an attribute of that name.
  [[nodiscard]] bool has(const char* name) const;

  [[nodiscard]] shape shape_of(const char* name) const;

  template <class T>
  void read(const char* name, view<T> array) const {
    read(name, array.shape(), {}, array);
  }

  /// Throws unless the dataset has the whole shape.
  template <class T>
  void read(const char* name, const shape& whole, const corner& begin, view<T> part) const;

  void get(const char* name, double& value) const;
  void get(const char* name, index_t& value) const;
  void get(const char* name, std::string& value) const;

 private:
  hdf5_file(path name, const path& temporary);

  std::int64_t check(std::int64_t result, const char* name) const;
  void set_raw(const char* name, std::int64_t type, const void* value);
  void get_raw(const char* name, std::int64_t type, void* value) const;

  path name_;
  bool writing_;
  std::optional<file_lock> lock_;
  std::int64_t id_ = -1;
};

}  // namespace gridwright::io
