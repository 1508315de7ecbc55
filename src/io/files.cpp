#include "io/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <future>
#include <random>
#include <set>
#include <utility>
#include <vector>

namespace gridwright::io {
namespace {

file_error system_error(const path& file, const char* action) {
  return {file, std::string("cannot ") + action + ": " + std::strerror(errno)};
}

void flush_to_disk(const path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw system_error(file, "open");
  const int cause = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  errno = cause;
  // Some file systems cannot flush a folder.
  if (cause != 0 && cause != EINVAL) throw system_error(file, "write");
}

}  // namespace

file_draft::file_draft(path target, const std::function<void(const path&)>& write)
    : target_(std::move(target)), lock_(guard_for(target_), file_lock::purpose::guard) {
  if (lock_.is_refused()) throw file_error(target_, "another run is writing it");
  // Without locks each writer has a file of its own, and the last one's stays.
  temporary_ = temporary_for(
      lock_.is_held() ? target_
                      : path(target_.string() + '.' + std::to_string(std::random_device()())));
  try {
    // The disk takes a long file's start while the rest is still being written.
    std::promise<void> written;
    flushed_ = std::async(std::launch::async, [file = temporary_, end = written.get_future()] {
      while (end.wait_for(std::chrono::milliseconds(10)) == std::future_status::timeout) {
        if (access(file.c_str(), F_OK) == 0) flush_to_disk(file);
      }
      flush_to_disk(file);
    });
    write(temporary_);
    written.set_value();
  } catch (...) {
    unlink(temporary_.c_str());
    throw;
  }
}

file_draft::file_draft(const path& target, std::string_view bytes)
    : file_draft(target, [&](const path& temporary) {
        std::ofstream file(temporary, std::ios::binary);
        file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
        file.close();
        if (!file) throw system_error(target, "write");
      }) {}

file_draft::file_draft(file_draft&& other) noexcept
    : target_(std::move(other.target_)),
      lock_(std::move(other.lock_)),
      temporary_(std::exchange(other.temporary_, {})),
      flushed_(std::move(other.flushed_)) {}

file_draft::~file_draft() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void publish(std::vector<file_draft> drafts) {
  std::set<path> folders;
  for (file_draft& each : drafts) {
    each.flushed_.get();
    folders.insert(std::filesystem::absolute(each.target_).parent_path());
  }
  for (file_draft& each : drafts) {
    if (std::rename(each.temporary_.c_str(), each.target_.c_str()) != 0)
      throw system_error(each.target_, "write");
    each.temporary_.clear();
  }
  for (const path& folder : folders) flush_to_disk(folder);
}

void publish(file_draft draft) {
  std::vector<file_draft> only;
  only.push_back(std::move(draft));
  publish(std::move(only));
}

void replace_file(const path& target, const std::function<void(const path&)>& write) {
  publish(file_draft(target, write));
}

void replace_file(const path& target, std::string_view bytes) {
  publish(file_draft(target, bytes));
}

std::string read_file(const path& file, std::size_t most_bytes) {
  std::ifstream stream(file, std::ios::binary);
  std::string bytes(most_bytes + 1, '\0');
  stream.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  if (!stream.is_open() || stream.bad()) throw system_error(file, "read");
  bytes.resize(stream.gcount());
  if (bytes.size() > most_bytes) {
    throw file_error(file, "is longer than the limit of " + std::to_string(most_bytes) + " bytes");
  }
  return bytes;
}

std::string extension_of(const path& file) { return lower_case(file.extension().string()); }

input_file::input_file(path file) : name_(std::move(file)) {
  struct stat status {};
  if (stat(name_.c_str(), &status) != 0) throw system_error(name_, "read");
  if (!S_ISREG(status.st_mode)) throw file_error(name_, "is not a regular file");
  size_ = status.st_size;
  descriptor_ = open(name_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) throw system_error(name_, "read");
}

input_file::~input_file() { close(descriptor_); }

void input_file::read(index_t position, index_t count, void* bytes) const {
  for (index_t done = 0; done < count;) {
    const ssize_t got =
        pread(descriptor_, static_cast<char*>(bytes) + done, count - done, position + done);
    if (got < 0) throw system_error(name_, "read");
    if (got == 0) throw file_error(name_, "is cut off");
    done += got;
  }
}

std::string input_file::start(index_t count) const {
  std::string bytes(std::min(count, size_), '\0');
  read(0, std::ssize(bytes), bytes.data());
  return bytes;
}

file_lock::file_lock(const path& file, purpose use) {
  const int access = use == purpose::guard          ? O_RDWR | O_CREAT
                     : use == purpose::write_folder ? O_RDONLY | O_DIRECTORY
                                                    : O_RDONLY | O_NONBLOCK;
  descriptor_ = open(file.c_str(), access | O_CLOEXEC, 0666);
  if (descriptor_ < 0 && use != purpose::guard) throw system_error(file, "open");
  if (descriptor_ < 0 ||
      flock(descriptor_, (use == purpose::read_file ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    failure_ = errno;
  }
  if (use != purpose::guard || descriptor_ < 0) return;
  // Its last holder may have removed the guard since it was opened.
  if (struct stat status{}; is_held() && fstat(descriptor_, &status) == 0 && status.st_nlink == 0)
    failure_ = EWOULDBLOCK;
  if (!is_refused()) guard_ = file;
}

file_lock::file_lock(file_lock&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      failure_(other.failure_),
      guard_(std::exchange(other.guard_, {})) {}

file_lock::~file_lock() {
  if (!guard_.empty()) unlink(guard_.c_str());
  if (descriptor_ >= 0) close(descriptor_);
}

bool file_lock::is_refused() const { return failure_ == EWOULDBLOCK; }

}  // namespace gridwright::io
