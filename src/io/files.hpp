// Reading files, and writing ones that are either whole or absent, whenever the process dies.
#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <string>
#include <string_view>
#include <vector>

#include "gridwright/error.hpp"
#include "io/text.hpp"

namespace gridwright::io {

using path = std::filesystem::path;

/// A file cannot be read or written, or does not hold what it should.
class file_error : public error {
 public:
  file_error(const path& file, const std::string& cause)
      : error(one_line(file.string() + ": " + cause)) {}
};

/// Where a `file_draft` is written.
inline path temporary_for(const path& target) { return target.string() + ".part"; }

/// What it locks meanwhile. On SMB, a lock on the temporary file would bar writing it.
inline path guard_for(const path& target) { return target.string() + ".part.lock"; }

/// Makes one draft, and publishes it.
void replace_file(const path& target, const std::function<void(const path&)>& write);
void replace_file(const path& target, std::string_view bytes);

/// Refuses a file longer than `most_bytes`.
std::string read_file(const path& file, std::size_t most_bytes);

/// Such as ".tif", for a name that ends in ".TIF".
std::string extension_of(const path& file);

/// A regular file, open for reading at any position.
class input_file {
 public:
  explicit input_file(path file);
  ~input_file();
  input_file(const input_file&) = delete;
  input_file& operator=(const input_file&) = delete;

  [[nodiscard]] index_t size() const { return size_; }

  /// Throws unless all the bytes are there.
  void read(index_t position, index_t count, void* bytes) const;

  /// The first `count` bytes, or all of a shorter file.
  [[nodiscard]] std::string start(index_t count) const;

 private:
  path name_;
  int descriptor_ = -1;
  index_t size_ = 0;
};

/// An advisory lock, which the system drops when the process ends. Some clusters' file systems have
/// none: the lock is then neither held nor refused.
class file_lock {
 public:
  /// Readers share a lock. `guard` makes an empty file, which stands for another while it is held.
  enum class purpose { read_file, write_folder, guard };

  file_lock(const path& file, purpose use);
  ~file_lock();
  file_lock(file_lock&& other) noexcept;

  [[nodiscard]] bool is_held() const { return failure_ == 0; }
  /// Another process holds it.
  [[nodiscard]] bool is_refused() const;

 private:
  int descriptor_ = -1;
  int failure_ = 0;
  path guard_;
};

/// A temporary file that is to replace its target. It is removed unless it has been published.
class file_draft {
 public:
  /// Lets `write` make it. Throws if another process has a draft of that target.
  file_draft(path target, const std::function<void(const path&)>& write);
  file_draft(const path& target, std::string_view bytes);
  file_draft(file_draft&& other) noexcept;
  ~file_draft();

  /// Waits until all are on the disk, and then renames each over its target, in their order.
  friend void publish(std::vector<file_draft> drafts);

 private:
  path target_;
  file_lock lock_;
  path temporary_;
  std::future<void> flushed_;
};

void publish(std::vector<file_draft> drafts);
void publish(file_draft draft);

}  // namespace gridwright::io
