// Names a public call on a profiler's timeline.
#pragma once

namespace gridwright::detail {

/// An NVTX range in the domain "gridwright", which Nsight Systems shows. Without a profiler it
/// costs a few nanoseconds, and in a build without CUDA nothing is recorded.
class profile_range {
 public:
  explicit profile_range(const char* operation);
  profile_range(const profile_range&) = delete;
  profile_range& operator=(const profile_range&) = delete;
  ~profile_range();
};

}  // namespace gridwright::detail
