#include <map>
#include <mutex>
#include <vector>

#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright {
namespace {

struct census {
  int count = 0;
  cudaError_t code = cudaGetDeviceCount(&count);
};

const census& devices() {
  static const census found;
  return found;
}

}  // namespace

int gpu_count() { return devices().code == cudaSuccess ? devices().count : 0; }

namespace detail {

void check_cuda(cudaError_t code, const char* action) {
  if (code == cudaSuccess) return;
  cudaGetLastError();  // The exception carries it, so the caller's next check must not see it.
  if (code == cudaErrorMemoryAllocation) fail<memory_error>(action, "the GPU is out of memory");
  fail<device_error>(action, cudaGetErrorString(code));
}

device_scope::device_scope(int device) : current_(device) {
  check_cuda(cudaGetDevice(&previous_), "finding the current GPU");
  if (previous_ != current_) check_cuda(cudaSetDevice(current_), "choosing a GPU");
}

device_scope::~device_scope() {
  if (previous_ != current_) cudaSetDevice(previous_);
}

const device_limits& limits_of(int device) {
  static const std::vector<device_limits> all = [] {
    std::vector<device_limits> found;
    for (int each = 0; each < gpu_count(); ++each) {
      const auto read = [each](cudaDeviceAttr attribute) {
        int value = 0;
        check_cuda(cudaDeviceGetAttribute(&value, attribute, each), "reading a GPU's limits");
        return value;
      };
      found.push_back({read(cudaDevAttrMultiProcessorCount),
                       read(cudaDevAttrMaxSharedMemoryPerBlockOptin),
                       read(cudaDevAttrMaxSharedMemoryPerMultiprocessor)});
    }
    return found;
  }();
  return all[device];
}

location locate(const void* address) {
  if (address == nullptr || gpu_count() == 0) return {};
  cudaPointerAttributes found{};
  const cudaError_t code = cudaPointerGetAttributes(&found, address);
  // A forked child cannot use its parent's CUDA, but can still use the CPU.
  if (code == cudaErrorInitializationError) return {};
  check_cuda(code, "locating an array");
  switch (found.type) {
    case cudaMemoryTypeDevice:
      return {residence::device, found.device};
    case cudaMemoryTypeManaged:
      return {residence::managed, found.device};
    case cudaMemoryTypeHost:
      return {residence::pinned};
    default:
      return {};
  }
}

namespace gpu {
namespace {

// The default pool gives its memory back at every wait, which makes the next small call slow.
cudaMemPool_t scratch_pool(int device) {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const std::lock_guard lock(mutex);
  cudaMemPool_t& pool = pools[device];
  if (pool == nullptr) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device;
    check_cuda(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
    std::uint64_t kept_bytes = 64 << 20;
    check_cuda(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
               "creating a memory pool");
  }
  return pool;
}

void check_allocation(cudaError_t code, std::size_t bytes) {
  if (code != cudaSuccess) check_cuda(code, message("allocating ", bytes, " bytes").c_str());
}

}  // namespace

std::string absence() {
  if (devices().code == cudaErrorInsufficientDriver) {
    return "no NVIDIA driver is installed, or it is older than this build's CUDA";
  }
  return cudaGetErrorString(devices().code);
}

std::string name(int device) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, device), "reading a GPU's name");
  return properties.name;
}

std::size_t available_memory(int device) {
  const device_scope scope(device);
  std::size_t available = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&available, &total), "reading a GPU's free memory");
  return available;
}

void synchronize(const executor& where) {
  const device_scope scope(where.device());
  check_cuda(cudaStreamSynchronize(where.stream()), "waiting for the GPU");
}

stream_t create_stream(int device) {
  const device_scope scope(device);
  stream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return stream;
}

void destroy_stream(stream_t stream) { cudaStreamDestroy(stream); }

allocation allocate(int device, std::size_t bytes, memory kind) {
  const device_scope scope(device);
  void* address = nullptr;
  if (kind == memory::pinned) {
    check_allocation(cudaHostAlloc(&address, bytes, cudaHostAllocPortable), bytes);
    return {address, [](void* held) { cudaFreeHost(held); }};
  }
  check_allocation(
      kind == memory::managed ? cudaMallocManaged(&address, bytes) : cudaMalloc(&address, bytes),
      bytes);
  return {address, [](void* held) { cudaFree(held); }};
}

std::shared_ptr<void> allocate_scratch(const executor& where, std::size_t bytes) {
  const device_scope scope(where.device());
  void* address = nullptr;
  check_allocation(
      cudaMallocFromPoolAsync(&address, bytes, scratch_pool(where.device()), where.stream()),
      bytes);
  // A deleter must not throw, so it cannot use device_scope.
  return {address, [where](void* held) {
            int previous = where.device();
            cudaGetDevice(&previous);
            cudaSetDevice(where.device());
            cudaFreeAsync(held, where.stream());
            cudaSetDevice(previous);
          }};
}

void copy_bytes(const executor& where, void* target, const void* source, std::size_t bytes) {
  const device_scope scope(where.device());
  check_cuda(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, where.stream()), "copying");
}

void copy_rows(const executor& where, void* target, std::size_t target_pitch, const void* source,
               std::size_t source_pitch, std::size_t row_bytes, std::size_t rows) {
  const device_scope scope(where.device());
  check_cuda(cudaMemcpy2DAsync(target, target_pitch, source, source_pitch, row_bytes, rows,
                               cudaMemcpyDefault, where.stream()),
             "copying");
}

void fill_bytes(const executor& where, void* target, int byte, std::size_t bytes) {
  const device_scope scope(where.device());
  check_cuda(cudaMemsetAsync(target, byte, bytes, where.stream()), "clearing memory");
}

event::event(int device) {
  const device_scope scope(device);
  cudaEvent_t created = nullptr;
  check_cuda(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), "creating an event");
  event_.reset(created, cudaEventDestroy);
}

void event::record(const executor& where) {
  const device_scope scope(where.device());
  check_cuda(cudaEventRecord(event_.get(), where.stream()), "recording an event");
}

void event::hold(const executor& waiting) const {
  const device_scope scope(waiting.device());
  check_cuda(cudaStreamWaitEvent(waiting.stream(), event_.get()), "ordering two streams");
}

void event::wait() const { check_cuda(cudaEventSynchronize(event_.get()), "waiting for the GPU"); }

}  // namespace gpu
}  // namespace detail
}  // namespace gridwright
