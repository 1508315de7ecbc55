#include "gridwright/detail/scratch.hpp"

#include <cstring>

#include "core/gpu.hpp"
#include "core/host.hpp"

namespace gridwright::detail {

std::shared_ptr<void> allocate_scratch(const executor& where, std::size_t bytes) {
  return where.is_gpu() ? gpu::allocate_scratch(where, bytes) : allocate_host(bytes);
}

void upload_bytes(const executor& where, void* target, const void* source, std::size_t bytes) {
  if (where.is_gpu()) return gpu::copy_bytes(where, target, source, bytes);
  std::memcpy(target, source, bytes);
}

scratch<char>& thread_scratch() {
  thread_local scratch<char> own;
  return own;
}

}  // namespace gridwright::detail
