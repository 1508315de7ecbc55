// The host's memory, caches and threads.
#pragma once

#include <algorithm>
#include <cstddef>

#include "gridwright/buffer.hpp"
#include "gridwright/detail/parallel.hpp"

namespace gridwright::detail {

/// What the system, and this process's control group, can still give.
std::size_t available_host_memory();

allocation allocate_host(std::size_t bytes);

std::size_t second_level_cache_bytes();

/// While it lasts, this thread takes subnormal numbers for 0 if it `flushes`, and so do those that
/// `parallel_for` runs for it.
class subnormal_scope {
 public:
  explicit subnormal_scope(bool flushes);
  ~subnormal_scope();
  subnormal_scope(const subnormal_scope&) = delete;
  subnormal_scope& operator=(const subnormal_scope&) = delete;

 private:
  bool changed_;
};

/// An output of at least this size would only push other data out of the caches.
inline constexpr index_t streaming_bytes = 24 << 20;

/// How many of the executor's threads to wake for so many tasks, which touch so many elements.
inline int useful_threads(const executor& where, index_t tasks, index_t elements) {
  constexpr index_t elements_per_thread = 4096;
  return static_cast<int>(
      std::clamp<index_t>(std::min(tasks, elements / elements_per_thread), 1, where.threads()));
}

}  // namespace gridwright::detail
