// Keeps compiled formulas on disk. It only saves time, so none of its failures is an error.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace gridwright::detail::formulas {

/// The file for one key: the code, the key, and a checksum of both.
///
/// The dynamic loader ignores what follows the code. `read` checks it, because the loader would
/// crash on a file that was cut off.
class cache_entry {
 public:
  cache_entry(std::string key, const char* suffix);

  /// Empty if there is no folder for caches.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Nothing unless the file is just what `write` left for this key.
  [[nodiscard]] std::optional<std::string> read() const;

  /// The file appears whole, so processes may race for it.
  void write(const std::string& code) const;

 private:
  [[nodiscard]] std::string trailer(std::string_view code) const;

  std::string key_;
  std::filesystem::path path_;
};

/// A new folder, which is removed with all that it holds.
class temporary_folder {
 public:
  /// Throws `std::filesystem::filesystem_error`.
  explicit temporary_folder(const std::filesystem::path& parent);
  ~temporary_folder();
  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;

  [[nodiscard]] std::filesystem::path operator/(const char* name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// Empty if it cannot be read.
std::string content_of(const std::filesystem::path& file);

/// Throws `std::filesystem::filesystem_error`.
void write_file(const std::filesystem::path& file, const std::string& content);

/// Runs a compiler. If that takes over three seconds, a line on standard error says why.
void while_compiling(int operations, const char* device, const std::function<void()>& compile);

}  // namespace gridwright::detail::formulas
