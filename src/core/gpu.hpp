// What host code needs of a GPU. gpu_devices.cu and gpu_cuda.cpp implement it; gpu_absent.cpp
// stands in without CUDA.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gridwright/buffer.hpp"

struct CUevent_st;

namespace gridwright::detail {

/// Guards calls into .cu files: a discarded `if constexpr` branch needs no definition.
inline constexpr bool has_cuda = GRIDWRIGHT_HAS_CUDA;

enum class residence { host, pinned, device, managed };

struct location {
  residence kind = residence::host;
  int device = 0;

  [[nodiscard]] bool on_host() const {
    return kind == residence::host || kind == residence::pinned;
  }
};

location locate(const void* address);

/// As `executor::gpu`, but it does not ask whether the library's kernels run there. An array that
/// lives on such a GPU can still be copied, and a user's own kernel can read it.
executor installed_gpu(int device, stream_t stream = nullptr);

/// The GPUs that the build has code for. It makes no context on any.
std::vector<int> gpus_with_code();

namespace gpu {

/// How many the driver shows.
int installed();

/// Why that is 0.
std::string absence();
std::string name(int device);
bool has_code_for(int device);

/// Why the library's kernels do not run on a GPU, if they do not. It loads one there to find out.
std::optional<std::string> obstacle(int device);

/// The lowest GPU that an executor was made for, or else 0. Pinned and managed memory that names no
/// GPU goes through it, so that no other gets a context.
int first_in_use();

/// Runs another library's calls with this GPU current.
void with_device(int device, const std::function<void()>& work);

std::size_t available_memory(int device);
void synchronize(const executor& where);

/// Whether the stream records a CUDA graph, and so must not be waited for.
bool is_capturing(const executor& where);

/// Records what `queue` puts on a stream, and gives a function that queues all that at once on
/// another of the same GPU.
std::function<void(const executor&)> record_graph(const executor& recording,
                                                  const std::function<void()>& queue);

std::shared_ptr<CUstream_st> create_stream(int device);

allocation allocate(int device, std::size_t bytes, memory kind);

/// Device memory that comes and goes in the order of a stream, so that neither waits. On a GPU
/// without memory pools, both may.
std::shared_ptr<void> allocate_scratch(const executor& where, std::size_t bytes);

/// These queue their work. A pageable source may be reused as soon as the call returns.
void copy_bytes(const executor& where, void* target, const void* source, std::size_t bytes);
void copy_rows(const executor& where, void* target, std::size_t target_pitch, const void* source,
               std::size_t source_pitch, std::size_t row_bytes, std::size_t rows);
void fill_bytes(const executor& where, void* target, int byte, std::size_t bytes);
void copy_strided(const executor& where, const raw_view& source, const raw_view& target);

/// A point in a stream that other streams, or the host, can wait for.
class event {
 public:
  explicit event(int device);
  void record(const executor& where);
  void hold(const executor& waiting) const;
  void wait() const;

 private:
  int device_ = 0;
  std::shared_ptr<CUevent_st> event_;
};

}  // namespace gpu
}  // namespace gridwright::detail
