#include "gridwright/buffer.hpp"

#include "core/fail.hpp"
#include "core/gpu.hpp"
#include "core/host.hpp"

namespace gridwright::detail {

allocation allocate(const executor& where, index_t count, index_t item_size, memory kind) {
  index_t bytes = 0;
  if (__builtin_mul_overflow(count, item_size, &bytes)) {
    fail<memory_error>("buffer", count, " elements of ", item_size, " bytes do not fit in memory");
  }
  bytes = std::max<index_t>(bytes, 1);
  if (kind == memory::local && !where.is_gpu()) return allocate_host(bytes);
  const int device = where.is_gpu() ? where.device() : gpu::first_in_use();
  return gpu::allocate(installed_gpu(device).device(), bytes, kind);
}

}  // namespace gridwright::detail
