// Files that are either whole or absent, whenever the process dies.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "gridwright/error.hpp"

namespace gridwright::io {

using path = std::filesystem::path;

/// A file cannot be read or written, or does not hold what it should.
class file_error : public error {
 public:
  file_error(const path& file, const std::string& cause) : error(file.string() + ": " + cause) {}
};

/// Lets `write` make a temporary file, flushes that to the disk, and renames it over the target.
void replace_file(const path& target, const std::function<void(const path&)>& write);
void replace_file(const path& target, std::string_view bytes);

/// Refuses a file longer than `most_bytes`.
std::string read_file(const path& file, std::size_t most_bytes);

/// Keeps other processes out of a folder. The system drops the lock when the process ends.
class folder_lock {
 public:
  explicit folder_lock(const path& folder);
  ~folder_lock();
  folder_lock(const folder_lock&) = delete;
  folder_lock& operator=(const folder_lock&) = delete;

 private:
  int descriptor_;
};

}  // namespace gridwright::io
