// Scratch memory that array algorithms and selection keep from call to call.
#pragma once

#include <cstddef>
#include <memory>

#include "gridwright/executor.hpp"

namespace gridwright {
namespace detail {
class arena;
class call_context;
}  // namespace detail

/// Scratch memory that array algorithms and selection keep between calls. Pass one in place of an
/// executor. It grows to fit the calls it serves, so a repeated call allocates nothing, and only a
/// call that returns a value waits. One object serves one host thread at a time.
class workspace {
 public:
  explicit workspace(const executor& where = {});
  workspace(workspace&&) noexcept;
  workspace& operator=(workspace&&) noexcept;
  ~workspace();

  /// Waits, and throws the first fault since the last check. A fault is an error that shows only in
  /// the data, such as an index out of range. The call that met it left its arrays as they were.
  void check();

  /// The bytes of scratch memory that it holds.
  [[nodiscard]] std::size_t bytes() const;

 private:
  friend class detail::call_context;

  std::unique_ptr<detail::arena> arena_;
};

/// The first argument of an array algorithm or a selection: an executor or a workspace.
class context {
 public:
  context() = default;
  context(const executor& where) : where_(where) {}
  context(workspace& space) : space_(&space) {}

 private:
  friend class detail::call_context;

  executor where_;
  workspace* space_ = nullptr;
};

}  // namespace gridwright
