// Where a call runs.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "gridwright/detail/access.hpp"

struct CUstream_st;

namespace gridwright {

/// The same type as `cudaStream_t`, without CUDA's headers.
using stream_t = CUstream_st*;

/// The number of GPUs: 0 without a driver, or if the build has code for none of them.
int gpu_count();

/// Where a call runs: on CPU threads, or on a GPU and a stream. A small value: copy it freely.
class executor {
 public:
  /// The automatic executor, which runs each call where its arrays live. If they are all in managed
  /// memory, that is the GPU.
  executor() = default;

  /// With 0 threads, OpenMP's default applies (`OMP_NUM_THREADS`).
  static executor cpu(int threads = 0);

  /// Throws `device_error` if that GPU is absent, or the library's kernels do not run on it. The
  /// stream must outlive every plan made on it.
  static executor gpu(int device = 0, stream_t stream = nullptr);

  /// The first GPU that works, or else the CPU.
  static executor best();

  [[nodiscard]] bool is_automatic() const { return kind_ == kind::automatic; }
  [[nodiscard]] bool is_cpu() const { return kind_ == kind::cpu; }
  [[nodiscard]] bool is_gpu() const { return kind_ == kind::gpu; }

  [[nodiscard]] int threads() const;
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] stream_t stream() const { return stream_; }

  /// Waits for the work queued on the stream. An automatic executor waits for the default stream.
  void synchronize() const;

  /// The bytes that can still be allocated in this executor's memory.
  [[nodiscard]] std::size_t available_memory() const;

  /// Such as "GPU 0 (NVIDIA H100)" or "CPU (16 threads, AVX-512)".
  [[nodiscard]] std::string description() const;

 private:
  friend struct detail::access;
  enum class kind { automatic, cpu, gpu };

  executor(int device, stream_t stream) : kind_(kind::gpu), device_(device), stream_(stream) {}

  kind kind_ = kind::automatic;
  int threads_ = 0;
  int device_ = 0;
  stream_t stream_ = nullptr;
};

/// Owns a non-blocking CUDA stream, which does not synchronise even with the default stream.
class gpu_stream {
 public:
  explicit gpu_stream(int device = 0);
  gpu_stream(gpu_stream&&) noexcept = default;
  gpu_stream& operator=(gpu_stream&&) noexcept = default;

  [[nodiscard]] gridwright::executor executor() const& {
    return gridwright::executor::gpu(device_, stream_.get());
  }
  void executor() && = delete;  ///< It would outlive the stream.

 private:
  int device_;
  std::shared_ptr<CUstream_st> stream_;
};

}  // namespace gridwright
