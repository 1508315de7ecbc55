#include "banded/tiling.hpp"

#include <algorithm>
#include <bit>
#include <optional>

namespace gridwright::detail::banded {
namespace {

constexpr int tile_bits = std::countr_zero(unsigned{banded_tiling::most_threads});

int bits_for(index_t count) { return std::bit_width(static_cast<std::uint64_t>(count - 1)); }

/// On an H200, a shared matrix and interleaved five-diagonal systems are fastest with two blocks
/// per SM and segments of 33 doubles, since their merges and factors cost the most. The rest are
/// fastest with three blocks and 17. Segments of even length put shared factors in one bank, and
/// cost a tenth more. A block takes one tile, as looping over tiles spills registers.
bool wants_long_segments(const tiling_request& request) {
  return request.shared || (request.half_width == 2 && !request.contiguous);
}

class tiling_search {
 public:
  explicit tiling_search(const tiling_request& request)
      : request_(request),
        cell_size_(request.item_size * (request.shared ? request.parts : 1)),
        most_line_bits_(std::min(bits_for(request.lines), tile_bits)),
        budget_(request.shared_bytes_per_block / (wants_long_segments(request) ? 2 : 3) / 1024 *
                1024),
        least_rows_(wants_long_segments(request) && (request.shared || request.parts == 1)
                        ? 264 / request.item_size
                        : 17) {}

  [[nodiscard]] banded_tiling best() const {
    // A tile gains from holding several lines if they use the same factors, or if they are
    // interleaved and so share cache lines. Complex ones with their own matrices take more room,
    // and on an H200 are a sixth faster with 8 lines than with 16.
    const bool alone = request_.contiguous && !request_.shared;
    const int wide_bits = alone ? 0
                                : line_bits_of(request_.shared       ? 128
                                               : request_.parts == 2 ? 8 * cell_size_
                                                                     : 128 / request_.half_width);
    for (int bits = most_line_bits_; bits > wide_bits; --bits) {
      const auto tiling = one_pass(bits, 1);
      if (tiling && tiling->shared_bytes <= budget_ / 2) return spread(*tiling);
    }
    // Lines of 4096 take clusters of eight blocks, of which an H200 holds 30. That leaves a tenth
    // of its SMs' room unused, but narrower tiles, and two passes in place of a cluster, are
    // slower.
    for (int bits = wide_bits; bits >= std::max(wide_bits - 1, 0); --bits) {
      for (int tiles = 1; tiles <= request_.largest_cluster; ++tiles) {
        if (const auto tiling = one_pass(bits, tiles))
          return tiles == 1 ? spread(*tiling) : *tiling;
      }
    }
    return two_passes(line_bits_of(request_.shared ? 128 : 64));
  }

  [[nodiscard]] banded_tiling matching(const banded_tiling& other) const {
    banded_tiling tiling = make(other.line_bits, other.segment_bits, other.segments.rows);
    tiling.clustered = other.clustered;
    return tiling;
  }

 private:
  [[nodiscard]] int line_bits_of(int bytes) const {
    return std::min(bits_for(bytes / cell_size_), most_line_bits_);
  }

  [[nodiscard]] bool fills_gpu(const banded_tiling& tiling) const {
    return ceil_div<index_t>(request_.lines, tiling.lines()) * tiling.tiles_per_line >=
           request_.sm_count;
  }

  /// Segments have an odd number of rows, and lines a pitch that continues their pattern, so that
  /// the threads of a warp fall in different shared-memory banks. Any number will do if one row of
  /// the tile already spans all the banks.
  [[nodiscard]] banded_tiling make(int line_bits, int segment_bits, index_t rows) const {
    const int k = request_.half_width;
    const bool any_length =
        !request_.shared && !request_.contiguous && cell_size_ << line_bits >= 128;
    rows = std::max<index_t>(any_length ? rows : rows | 1, 2 * k + 1);
    banded_tiling tiling{{request_.length, rows, ceil_div(request_.length, rows)}, line_bits};
    tiling.segment_bits = std::min(segment_bits, bits_for(tiling.segments.count));
    tiling.tiles_per_line = ceil_div<index_t>(tiling.segments.count, tiling.segments_per_tile());

    const int word = 16 / cell_size_;
    const int banks = 128 / cell_size_;
    const index_t tile_rows =
        std::min<index_t>({request_.length, rows << tiling.segment_bits, 1 << 20});
    const bool in_words = request_.contiguous && tiling.segments_per_tile() >= word;
    // By column, the outermost diagonals start so many rows earlier, or end so many later.
    const int skew = request_.by_column ? k : 0;
    tiling.front = round_up(k + skew, in_words ? word : 1);
    int pitch = tiling.front + static_cast<int>(tile_rows);
    if (request_.contiguous) {
      // So many lines lie side by side in the banks, and segments fill the rest.
      const int side_bits = std::min(line_bits, bits_for(in_words ? banks / word : banks));
      tiling.swapped_bits = std::min(line_bits, bits_for(banks)) - side_bits;
      const int gap = banks >> side_bits;
      if (gap == 1) pitch |= 1;
      while (gap > 1 && (pitch - gap * rows) % banks != 0) ++pitch;
    }
    tiling.contiguous = request_.contiguous;
    tiling.line_pitch = request_.contiguous ? pitch : 1;
    tiling.row_pitch = request_.contiguous ? 1 : tiling.lines();
    tiling.array_pitch = round_up((pitch << line_bits) + skew * tiling.row_pitch, word);
    tiling.diagonals_at = request_.parts * tiling.array_pitch - skew * tiling.row_pitch;
    tiling.diagonal_pitch = tiling.array_pitch + (request_.by_column ? tiling.row_pitch : 0);

    const tile_layout layout(k, request_.parts, request_.shared);
    const int values = 16 / request_.item_size;
    const index_t factors_at =
        round_up<index_t>(layout.tail_at(tiling.array_pitch) +
                              layout.tail_size(line_bits, tiling.segments_per_tile()),
                          values);
    // The factors are copied in aligned 16-byte words, so allow one more word at each end.
    const index_t factors = request_.shared ? layout.factors_per_row * tile_rows + 2 * values : 0;
    tiling.factors_at = static_cast<int>(factors_at);
    tiling.shared_bytes = (factors_at + factors) * request_.item_size;
    return tiling;
  }

  [[nodiscard]] banded_tiling cut(int line_bits, int tiles, int least_rows) const {
    const index_t rows = ceil_div<index_t>(request_.length, tiles);
    const int segment_bits =
        std::min(tile_bits - line_bits, bits_for(ceil_div<index_t>(rows, least_rows)));
    return make(line_bits, segment_bits, ceil_div(rows, index_t{1} << segment_bits));
  }

  [[nodiscard]] std::optional<banded_tiling> one_pass(int line_bits, int tiles) const {
    banded_tiling tiling = cut(line_bits, tiles, least_rows_);
    tiling.clustered = tiling.tiles_per_line > 1;
    // A cluster's join takes a thread for each tile.
    if (tiling.shared_bytes > budget_ || tiling.tiles_per_line > tiling.segments_per_tile())
      return {};
    return tiling;
  }

  /// A small batch is bound by latency, and wants more blocks with shorter segments.
  [[nodiscard]] banded_tiling spread(banded_tiling tiling) const {
    for (int bits = tiling.line_bits; !fills_gpu(tiling) && bits >= std::min(3, most_line_bits_);
         --bits) {
      const banded_tiling finer = cut(bits, 1, 9);
      if (finer.shared_bytes <= budget_) tiling = finer;
    }
    return tiling;
  }

  [[nodiscard]] banded_tiling two_passes(int line_bits) const {
    constexpr int shortest = 9;
    const std::size_t budget = request_.shared ? budget_ : std::min<std::size_t>(budget_, 50 << 10);
    for (int segment_bits = tile_bits - line_bits;; --segment_bits) {
      for (int rows = 264 / cell_size_ | 1; rows >= shortest; rows -= 2) {
        const banded_tiling tiling = make(line_bits, segment_bits, rows);
        if (tiling.shared_bytes <= budget && (fills_gpu(tiling) || rows == shortest)) return tiling;
      }
    }
  }

  const tiling_request& request_;
  int cell_size_;  // The bytes of an element of the arrays that set the pitches.
  int most_line_bits_;
  std::size_t budget_;
  int least_rows_;
};

}  // namespace

banded_tiling choose_tiling(const tiling_request& request) { return tiling_search(request).best(); }

banded_tiling matching_tiling(const tiling_request& request, const banded_tiling& other) {
  return tiling_search(request).matching(other);
}

}  // namespace gridwright::detail::banded
