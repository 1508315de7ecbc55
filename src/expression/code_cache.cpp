#include "expression/code_cache.hpp"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <future>
#include <sstream>

namespace gridwright::detail::formulas {

namespace fs = std::filesystem;

namespace {

std::string hash_of(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes));
}

fs::path folder_in(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

[[noreturn]] void refuse_file(const char* action, const fs::path& path) {
  throw fs::filesystem_error(action, path, std::error_code(errno, std::generic_category()));
}

}  // namespace

cache_entry::cache_entry(std::string key, const char* suffix) : key_(std::move(key)) {
  fs::path caches = folder_in("XDG_CACHE_HOME");
  if (const fs::path home = folder_in("HOME"); caches.empty() && !home.empty()) {
    caches = home / ".cache";
  }
  if (!caches.empty()) path_ = caches / "gridwright" / (hash_of(key_) + suffix);
}

std::optional<std::string> cache_entry::read() const {
  std::string content = content_of(path_);
  const std::size_t size = content.rfind(key_);
  if (size == std::string::npos || std::string_view(content).substr(size) !=
                                       trailer(std::string_view(content).substr(0, size))) {
    return std::nullopt;
  }
  content.resize(size);
  return content;
}

void cache_entry::write(const std::string& code) const {
  if (path_.empty()) return;
  try {
    const fs::path folder = path_.parent_path();
    if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
    const temporary_folder scratch(folder);
    write_file(scratch / "entry", code + trailer(code));
    fs::rename(scratch / "entry", path_);
  } catch (const fs::filesystem_error&) {
    return;
  }
}

std::string cache_entry::trailer(std::string_view code) const {
  return key_ + "\n" + hash_of(code) + "\n";
}

temporary_folder::temporary_folder(const fs::path& parent) {
  std::string name = parent / "gridwright-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) refuse_file("cannot make a folder", parent);
  path_ = name;
}

temporary_folder::~temporary_folder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string content_of(const fs::path& file) {
  std::error_code ignored;
  std::ostringstream content;
  if (fs::is_regular_file(file, ignored)) content << std::ifstream(file, std::ios::binary).rdbuf();
  return content.str();
}

void write_file(const fs::path& file, const std::string& content) {
  if (!(std::ofstream(file, std::ios::binary) << content << std::flush)) {
    refuse_file("cannot write", file);
  }
}

void while_compiling(int operations, const char* device, const std::function<void()>& compile) {
  std::future<void> done = std::async(std::launch::async, compile);
  if (done.wait_for(std::chrono::seconds(3)) != std::future_status::ready) {
    std::fprintf(
        stderr,
        "gridwright: compiling a stencil of %d operations for the %s; later runs will find "
        "it in the cache\n",
        operations, device);
  }
  done.get();
}

}  // namespace gridwright::detail::formulas
