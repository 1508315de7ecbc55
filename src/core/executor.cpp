#include "gridwright/executor.hpp"

#include <omp.h>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright {

executor executor::cpu(int threads) {
  constexpr int most = 4096;
  if (threads < 0 || threads > most) {
    detail::fail("executor::cpu", "threads is ", threads, ", expected 0 to ", most);
  }
  executor result;
  result.kind_ = kind::cpu;
  result.threads_ = threads;
  return result;
}

namespace detail {

executor installed_gpu(int device, stream_t stream) {
  const int count = gpu::installed();
  if (count == 0) fail<device_error>("executor::gpu", "no GPU is available: ", gpu::absence());
  if (device < 0 || device >= count) {
    fail<device_error>("executor::gpu", "device is ", device, ", expected 0 to ", count - 1);
  }
  return access::make<executor>(device, stream);
}

std::vector<int> gpus_with_code() {
  std::vector<int> found;
  for (int device = 0; device < gpu::installed(); ++device) {
    if (gpu::has_code_for(device)) found.push_back(device);
  }
  return found;
}

}  // namespace detail

int gpu_count() {
  static const int count = detail::gpus_with_code().empty() ? 0 : detail::gpu::installed();
  return count;
}

executor executor::gpu(int device, stream_t stream) {
  const executor result = detail::installed_gpu(device, stream);
  if (const auto why = detail::gpu::obstacle(device))
    detail::fail<device_error>("executor::gpu", *why);
  return result;
}

executor executor::best() {
  for (int device = 0; device < gpu_count(); ++device) {
    if (!detail::gpu::obstacle(device)) return gpu(device);
  }
  return cpu();
}

int executor::threads() const { return threads_ > 0 ? threads_ : omp_get_max_threads(); }

void executor::synchronize() const {
  if (is_gpu()) detail::gpu::synchronize(*this);
  if (is_automatic()) {
    for (int device = 0; device < detail::gpu::installed(); ++device) {
      if (detail::gpu_was_chosen(device)) detail::gpu::synchronize(detail::installed_gpu(device));
    }
  }
}

std::size_t executor::available_memory() const {
  return is_gpu() ? detail::gpu::available_memory(device_) : detail::available_host_memory();
}

std::string executor::description() const {
  if (is_automatic()) return "wherever the arrays live";
  if (is_gpu()) return detail::message("GPU ", device_, " (", detail::gpu::name(device_), ")");
  constexpr const char* sets[] = {"", ", AVX2", ", AVX-512"};
  return detail::message("CPU (", threads(), threads() == 1 ? " thread" : " threads",
                         sets[static_cast<int>(detail::active_simd_level())], ")");
}

gpu_stream::gpu_stream(int device)
    : device_(gridwright::executor::gpu(device).device()),
      stream_(detail::gpu::create_stream(device)) {}

}  // namespace gridwright
