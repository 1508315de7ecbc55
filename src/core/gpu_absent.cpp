// A build without CUDA has no GPU. `executor::gpu` throws, so most of these are out of reach.
#include "core/fail.hpp"
#include "core/gpu.hpp"

namespace gridwright::detail {

location locate(const void*) { return {}; }

namespace gpu {
namespace {

[[noreturn]] void refuse() { fail<device_error>("GPU", absence()); }

}  // namespace

int installed() { return 0; }
std::string absence() { return "this build was made without the CUDA toolkit"; }
std::string name(int) { refuse(); }
bool has_code_for(int) { refuse(); }
std::optional<std::string> obstacle(int) { refuse(); }
int first_in_use() { return 0; }
void with_device(int, const std::function<void()>&) { refuse(); }
std::size_t available_memory(int) { refuse(); }
void synchronize(const executor&) { refuse(); }
bool is_capturing(const executor&) { refuse(); }
std::function<void(const executor&)> record_graph(const executor&, const std::function<void()>&) {
  refuse();
}
std::shared_ptr<CUstream_st> create_stream(int) { refuse(); }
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
}  // namespace gridwright::detail
