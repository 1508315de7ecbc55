#include "banded/tiling.hpp"

#include <algorithm>
#include <bit>

#include "core/tune.hpp"

namespace gridwright::detail {
namespace {

constexpr int thread_bits = std::countr_zero(unsigned{banded_tiling::most_threads});

int bits_for(index_t count) { return std::bit_width(static_cast<std::uint64_t>(count - 1)); }

/// Segments have an odd number of rows, and lines a pitch that continues their pattern, so that
/// the threads of a warp fall in different banks.
banded_tiling make_tiling(const tiling_request& request, int line_bits, int segment_bits,
                          index_t rows) {
  const int k = request.half_width;
  rows = std::max<index_t>(rows | 1, 2 * k + 1);
  banded_tiling tiling{{request.length, rows, ceil_div(request.length, rows)}, line_bits};
  tiling.segment_bits = std::min(segment_bits, bits_for(tiling.segments.count));
  tiling.tiles_per_line = ceil_div<index_t>(tiling.segments.count, tiling.segments_per_tile());

  const int banks = 128 / request.item_size;
  index_t pitch = k + std::min(request.length, rows << tiling.segment_bits);
  if (tiling.lines() >= banks) pitch |= 1;
  while (tiling.lines() < banks && (pitch - banks / tiling.lines() * rows) % banks != 0) ++pitch;
  tiling.pitch = static_cast<int>(std::min<index_t>(pitch, 1 << 30));

  const int arrays = request.shared ? 1 : 2 * k + 2;
  const int summary = request.shared ? 2 * k + 1 : 4 * k * k + 2 * k + 1;
  const index_t per_line = arrays * pitch + summary * (tiling.segments_per_tile() / 2) + 1;
  tiling.shared_bytes = per_line * tiling.lines() * request.item_size;
  return tiling;
}

/// Tiles of whole lines, with segments of at least so many rows.
banded_tiling whole_lines(const tiling_request& request, int line_bits, int least_rows) {
  const int segment_bits =
      std::min(thread_bits - line_bits, bits_for(ceil_div<index_t>(request.length, least_rows)));
  return make_tiling(request, line_bits, segment_bits,
                     ceil_div(request.length, index_t{1} << segment_bits));
}

}  // namespace

banded_tiling choose_tiling(const tiling_request& request) {
  // Three blocks to a processor let one load while the others compute and store.
  const std::size_t comfortable = tune("KB", request.shared_bytes_per_block / 3 / 1024) * 1024;
  const std::size_t possible = request.shared_bytes_per_block;
  const int enough_bits = bits_for(request.lines);
  const auto bits_of_bytes = [&](int bytes) {
    return std::min(bits_for(bytes / request.item_size), enough_bits);
  };
  const auto blocks = [&](const banded_tiling& tiling) {
    return ceil_div<index_t>(request.lines, tiling.lines()) * tiling.tiles_per_line;
  };

  // A tile of whole lines needs one pass. Neighbouring lines share a shared matrix's factors, and
  // cache sectors unless each is contiguous, so a tile needs a few.
  const int least_bits = tune(
      "LB", request.contiguous && !request.shared ? 0 : bits_of_bytes(request.shared ? 64 : 32));
  const int least_rows = tune("ROWS", request.shared ? 17 : 9);
  for (int bits = std::min(thread_bits, enough_bits); bits >= least_bits; --bits) {
    banded_tiling tiling = whole_lines(request, bits, least_rows);
    if (tiling.shared_bytes > (bits == least_bits && !request.shared ? possible : comfortable)) {
      continue;
    }
    // A small batch is bound by latency: more blocks, with shorter segments.
    while (bits > tune("SB", 2) && blocks(tiling) < request.processors) {
      tiling = whole_lines(request, --bits, tune("SROWS", 5));
    }
    return tiling;
  }

  // Longer lines take two passes, with a join of the tiles between them.
  const int line_bits = tune("MB", bits_of_bytes(request.shared ? 128 : 64));
  for (int segment_bits = thread_bits - line_bits;; --segment_bits) {
    for (int rows = tune("MROWS", 264 / request.item_size) | 1; rows >= 9; rows -= 2) {
      const banded_tiling tiling = make_tiling(request, line_bits, segment_bits, rows);
      const bool fills_gpu = blocks(tiling) >= request.processors || rows == 9;
      if (tiling.shared_bytes <= comfortable && fills_gpu) return tiling;
    }
  }
}

}  // namespace gridwright::detail
