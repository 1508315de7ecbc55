// A GPU's memory, streams and events.
#include <map>
#include <mutex>

#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright::detail::gpu {
namespace {

/// Makes an object's GPU current while it is freed. The runtime would otherwise make a context on
/// whichever GPU the thread has current.
template <class Device, class Release>
void release_on(const Device& device, const Release& release) noexcept {
  try {
    const device_scope scope(device());
    release();
  } catch (const error&) {
    return;  // CUDA has shut down or failed, and the object has gone with it.
  }
}

template <class Release>
auto deleter(int device, Release release) {
  return [=](auto* held) { release_on([=] { return device; }, [=] { release(held); }); };
}

template <auto Free>
void free_memory(void* held) {
  release_on([=] { return locate(held).device; }, [=] { Free(held); });
}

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

bool is_capturing(const executor& where) {
  const device_scope scope(where.device());
  cudaStreamCaptureStatus status{};
  check_cuda(cudaStreamIsCapturing(where.stream(), &status), "asking about a stream");
  return status != cudaStreamCaptureStatusNone;
}

std::function<void(const executor&)> record_graph(const executor& recording,
                                                  const std::function<void()>& queue) {
  constexpr const char* action = "recording a CUDA graph";
  const int device = recording.device();
  const device_scope scope(device);
  check_cuda(cudaStreamBeginCapture(recording.stream(), cudaStreamCaptureModeRelaxed), action);
  std::exception_ptr thrown;
  try {
    queue();
  } catch (...) {
    thrown = std::current_exception();
  }
  cudaGraph_t recorded = nullptr;
  const cudaError_t code = cudaStreamEndCapture(recording.stream(), &recorded);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(recorded, cudaGraphDestroy);
  if (thrown) std::rethrow_exception(thrown);
  check_cuda(code, action);
  cudaGraphExec_t made = nullptr;
  check_cuda(cudaGraphInstantiate(&made, recorded), action);
  return [ready = std::shared_ptr<CUgraphExec_st>(made, deleter(device, cudaGraphExecDestroy))](
             const executor& where) {
    const device_scope current(where.device());
    check_cuda(cudaGraphLaunch(ready.get(), where.stream()), "launching a CUDA graph");
  };
}

std::shared_ptr<CUstream_st> create_stream(int device) {
  const device_scope scope(device);
  stream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return {stream, deleter(device, cudaStreamDestroy)};
}

allocation allocate(int device, std::size_t bytes, memory kind) {
  const device_scope scope(device);
  void* address = nullptr;
  if (kind == memory::pinned) {
    check_allocation(cudaHostAlloc(&address, bytes, cudaHostAllocPortable), bytes);
    return {address, free_memory<cudaFreeHost>};
  }
  check_allocation(
      kind == memory::managed ? cudaMallocManaged(&address, bytes) : cudaMalloc(&address, bytes),
      bytes);
  return {address, free_memory<cudaFree>};
}

std::shared_ptr<void> allocate_scratch(const executor& where, std::size_t bytes) {
  const int device = where.device();
  const stream_t stream = where.stream();
  const device_scope scope(device);
  void* address = nullptr;
  if (!limits_of(device).has_memory_pools) {
    check_allocation(cudaMalloc(&address, bytes), bytes);
    return {address, deleter(device, [stream](void* held) {
              cudaStreamSynchronize(stream);
              cudaFree(held);
            })};
  }
  check_allocation(cudaMallocFromPoolAsync(&address, bytes, scratch_pool(device), stream), bytes);
  return {address, deleter(device, [stream](void* held) { cudaFreeAsync(held, stream); })};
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

event::event(int device) : device_(device) {
  const device_scope scope(device);
  cudaEvent_t created = nullptr;
  check_cuda(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), "creating an event");
  event_.reset(created, deleter(device, cudaEventDestroy));
}

void event::record(const executor& where) {
  const device_scope scope(where.device());
  check_cuda(cudaEventRecord(event_.get(), where.stream()), "recording an event");
}

void event::hold(const executor& waiting) const {
  const device_scope scope(waiting.device());
  check_cuda(cudaStreamWaitEvent(waiting.stream(), event_.get()), "ordering two streams");
}

void event::wait() const {
  const device_scope scope(device_);
  check_cuda(cudaEventSynchronize(event_.get()), "waiting for the GPU");
}

}  // namespace gridwright::detail::gpu
