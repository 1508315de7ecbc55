// The exceptions that the library throws.
#pragma once

#include <stdexcept>
#include <string>

#include "gridwright/portable.hpp"

namespace gridwright {

/// The base of the library's exceptions. A message is one line, which names the operation, what it
/// was given and what it expected.
class error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument was refused. Nothing has been written.
class argument_error : public error {
 public:
  using error::error;
};

/// The GPU is absent, or CUDA reported a failure.
class device_error : public error {
 public:
  using error::error;
};

/// The host or the GPU has too little memory.
class memory_error : public error {
 public:
  using error::error;
};

/// An integer sum does not fit in its type, or a `sum_by_label_plan` met more labels than it has
/// room for.
class overflow_error : public error {
 public:
  using error::error;
};

/// A linear system is singular to working precision, or its matrix is not finite.
class singular_error : public error {
 public:
  singular_error(const std::string& message, index_t system) : error(message), system_(system) {}

  /// The first such system, counted in C order over the axes other than the solve's.
  [[nodiscard]] index_t system() const { return system_; }

 private:
  index_t system_;
};

}  // namespace gridwright
