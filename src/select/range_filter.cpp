#include "select/range_filter.hpp"

#include <algorithm>
#include <bit>

#include "algorithms/keys.hpp"
#include "core/flags.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::detail::selection {

using algorithms::key_chunk;
using algorithms::last_key;

namespace {

/// Tests 64 keys without a branch, and then visits the hits.
template <class Key>
filter_counts filter_by_flags(const Key* keys, int count, Key low, Key span, Key* out) {
  alignas(64) unsigned char hits[key_chunk];
  Key below = 0, most = 0;
  for (int i = 0; i < count; ++i) {
    below += keys[i] < low ? 1 : 0;
    most = max(most, keys[i]);
    hits[i] = static_cast<Key>(keys[i] - low) <= span ? 1 : 0;
  }
  std::fill(hits + count, hits + round_up(count, 64), 0);
  int within = 0;
  for (int first = 0; first < count; first += 64) {
    for (std::uint64_t mask = mask_of_flags(hits + first); mask != 0; mask &= mask - 1) {
      out[within++] = keys[first + std::countr_zero(mask)];
    }
  }
  return {static_cast<int>(below), within, most == last_key<Key>};
}

#ifdef GRIDWRIGHT_X86

/// AVX-512 packs the hits in one instruction, which no compiler finds by itself.
template <class Key>
__attribute__((GRIDWRIGHT_AVX512)) filter_counts filter_by_compress(const Key* keys, Key low,
                                                                    Key span, Key* out) {
  constexpr int lanes = 64 / sizeof(Key);
  using vector = typename vector_of<Key, lanes>::type;
  const auto spans = (__m512i)(vector{} + span);
  vector below{}, most{};
  int within = 0;
  for (int i = 0; i < key_chunk; i += lanes) {
    const auto each = (vector)_mm512_loadu_si512(keys + i);
    below = each < low ? below + 1 : below;
    most = each > most ? each : most;
    const auto distance = (__m512i)(each - low);
    unsigned hits = 0;
    if constexpr (lanes == 16) {
      hits = _mm512_cmple_epu32_mask(distance, spans);
      _mm512_storeu_si512(out + within, _mm512_mask_compress_epi32(distance, hits, (__m512i)each));
    } else {
      hits = _mm512_cmple_epu64_mask(distance, spans);
      _mm512_storeu_si512(out + within, _mm512_mask_compress_epi64(distance, hits, (__m512i)each));
    }
    within += __builtin_popcount(hits);
  }
  Key total = 0, greatest = 0;
  for (int lane = 0; lane < lanes; ++lane) {
    total += below[lane];
    greatest = max<Key>(greatest, most[lane]);
  }
  return {static_cast<int>(total), within, greatest == last_key<Key>};
}

#endif

}  // namespace

template <class Key>
filter_counts range_filter(const Key* keys, int count, Key low, Key span, Key* out) {
  const simd_level level = active_simd_level();
#ifdef GRIDWRIGHT_X86
  if (level == simd_level::avx512 && count == key_chunk)
    return filter_by_compress(keys, low, span, out);
#endif
  filter_counts found{};
  with_simd(level, [&](auto) { found = filter_by_flags(keys, count, low, span, out); });
  return found;
}

template filter_counts range_filter(const std::uint32_t*, int, std::uint32_t, std::uint32_t,
                                    std::uint32_t*);
template filter_counts range_filter(const std::uint64_t*, int, std::uint64_t, std::uint64_t,
                                    std::uint64_t*);

}  // namespace gridwright::detail::selection
