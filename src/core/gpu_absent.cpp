// A build without CUDA has no GPU. `executor::gpu` throws, so most of these are out of reach.
#include "core/fail.hpp"
#include "core/gpu.hpp"

namespace gridwright {

int gpu_count() { return 0; }

namespace detail {

location locate(const void*) { return {}; }

namespace gpu {
namespace {

[[noreturn]] void refuse() { fail<device_error>("GPU", absence()); }

}  // namespace

std::string absence() { return "this build was made without the CUDA toolkit"; }
std::string name(int) { refuse(); }
std::size_t available_memory(int) { refuse(); }
void synchronize(const executor&) { refuse(); }
stream_t create_stream(int) { refuse(); }
void destroy_stream(stream_t) {}
allocation allocate(int, std::size_t, memory) { refuse(); }
std::shared_ptr<void> allocate_scratch(const executor&, std::size_t) { refuse(); }
void copy_bytes(const executor&, void*, const void*, std::size_t) { refuse(); }
void copy_rows(const executor&, void*, std::size_t, const void*, std::size_t, std::size_t,
               std::size_t) {
  refuse();
}
void fill_bytes(const executor&, void*, int, std::size_t) { refuse(); }
void copy_strided(const executor&, const raw_view&, const raw_view&) { refuse(); }
event::event(int) { refuse(); }
void event::record(const executor&) { refuse(); }
void event::hold(const executor&) const { refuse(); }
void event::wait() const { refuse(); }

}  // namespace gpu
}  // namespace detail
}  // namespace gridwright
