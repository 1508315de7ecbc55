#include "core/copy.hpp"
#include "core/gpu.hpp"
#include "gridwright/detail/cuda.cuh"

namespace gridwright::detail {
namespace {

template <class Word>
__global__ void copy_kernel(const copy_loops loops, index_t size) {
  const index_t step = index_t{gridDim.x} * blockDim.x;
  for (index_t at = index_t{blockIdx.x} * blockDim.x + threadIdx.x; at < size; at += step) {
    const index_t row = at / loops.count[2];
    const index_t i = row / loops.count[1];
    const index_t j = row % loops.count[1];
    const index_t k = at % loops.count[2];
    const auto offset = [=](const index_t(&by)[3]) { return i * by[0] + j * by[1] + k * by[2]; };
    const auto* from = reinterpret_cast<const Word*>(loops.source + offset(loops.source_step));
    auto* to = reinterpret_cast<Word*>(loops.target + offset(loops.target_step));
    for (index_t word = 0; word * index_t{sizeof(Word)} < loops.item_size; ++word) {
      to[word] = from[word];
    }
  }
}

}  // namespace

void gpu::copy_strided(const executor& where, const raw_view& source, const raw_view& target) {
  const copy_loops loops(source, target);
  const index_t size = source.extents.size();
  const auto alignment = reinterpret_cast<std::uintptr_t>(source.data) |
                         reinterpret_cast<std::uintptr_t>(target.data) | source.item_size;
  const auto kernel = alignment % 8 == 0   ? copy_kernel<std::uint64_t>
                      : alignment % 4 == 0 ? copy_kernel<std::uint32_t>
                                           : copy_kernel<std::uint8_t>;
  launch(where, kernel, {min<index_t>(ceil_div<index_t>(size, 256), 1 << 16), 256}, loops, size);
}

}  // namespace gridwright::detail
