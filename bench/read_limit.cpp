// The least time in which a device can read memory.
#include "core/host.hpp"
#include "gridwright/algorithms/fill.hpp"
#include "gridwright/detail/simd.hpp"
#include "harness.hpp"

namespace gridwright::bench {
namespace {

constexpr index_t tile_words = 4096;

#ifdef __CUDACC__

__global__ void __launch_bounds__(256) read_kernel(const uint4* packs, unsigned* never) {
  const uint4* own = packs + blockIdx.x * (tile_words / 4) + threadIdx.x;
  unsigned all = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const uint4 pack = own[256 * i];
    all |= pack.x | pack.y | pack.z | pack.w;
  }
  if (all == 0) *never = 0;
}

#endif

void read_on_cpu(const executor& where, const unsigned* words, index_t tiles, unsigned* never) {
  constexpr int line = detail::cache_line / sizeof(unsigned);
  detail::parallel_for(where.threads(), tiles, [=](int, index_t first, index_t last) {
    detail::with_simd(detail::active_simd_level(), [=](auto) {
      unsigned all[line] = {};
      for (index_t at = first * tile_words; at < last * tile_words; at += line) {
        detail::prefetch(words + at + 1024);
#pragma omp simd
        for (int i = 0; i < line; ++i) all[i] |= words[at + i];
      }
      if (std::ranges::max(all) == 0) *never = 0;
    });
  });
}

}  // namespace

double read_seconds(const executor& where, index_t bytes) {
  const auto tiles = detail::ceil_div<index_t>(bytes, 4 * tile_words);
  buffer<unsigned> words(where, tiles * tile_words);
  fill_sequence(where, words, 1, 2654435762U);
  const double seconds = median_seconds(where, [&] {
    if (where.is_cpu()) return read_on_cpu(where, words.data(), tiles, words.data());
#ifdef __CUDACC__
    detail::launch(where, read_kernel, {tiles, 256}, reinterpret_cast<const uint4*>(words.data()),
                   words.data());
#endif
  });
  return seconds * static_cast<double>(bytes) / static_cast<double>(4 * words.size());
}

}  // namespace gridwright::bench
