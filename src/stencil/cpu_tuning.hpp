// The sizes and thresholds of the CPU's linear stencils. They were measured on 16 virtual Xeon
// cores with AVX-512, on grids of 10^7 to 10^8 cells.
#pragma once

#include "gridwright/portable.hpp"

namespace gridwright::detail::stencil::cpu_tuning {

/// The longest line of a tile with one halo across its lines, and of one with a ring.
inline constexpr index_t line_bytes = 4096;
inline constexpr index_t ring_line_bytes = 4096;

/// What is staged, summed and stored at a time.
inline constexpr index_t strip_bytes = 8192;

/// A tile without a ring has at least so many bytes, and so many rows for each of its halo's.
inline constexpr index_t block_bytes = 16384;
inline constexpr index_t block_halos = 8;

/// A tile's staged planes take up to one part in so many of the second-level cache.
inline constexpr index_t cache_share = 4;

/// Of shorter lines, too little lies between the ends that must be staged.
inline constexpr index_t least_vectors_in_place = 8;

/// A last batch axis up to this long joins the line.
inline constexpr index_t longest_cell_bytes = 512;

/// Smaller planes are staged many at a time, without a ring.
inline constexpr index_t least_ring_plane_bytes = 4096;

/// A tile's side, where the output's fastest axis is not the input's.
inline constexpr index_t transposed_side = 128;

/// Shorter runs of output have too few whole cache lines to stream.
inline constexpr index_t least_streamed_run_bytes = 256;

/// A smaller input is probably in a cache already.
inline constexpr index_t least_prefetched_bytes = 1 << 21;

/// Such a call has no traffic to spread out, so its tiles and strips are so many times as large.
/// Staging costs it less too.
inline constexpr index_t scale_in_cache = 8;
inline constexpr index_t least_vectors_in_place_in_cache = 20;

/// Rows are summed in blocks if that leaves at most this percentage of their loads, and if there
/// are enough outputs to pay for merging their taps.
inline constexpr index_t block_load_percent = 65;
inline constexpr index_t least_blocked_outputs = 2048;

/// Staging and storing an output costs about as much as so many taps, and `useful_threads` counts
/// that and five taps as one element.
inline constexpr index_t taps_per_copy = 11;
inline constexpr index_t taps_per_element = 16;

}  // namespace gridwright::detail::stencil::cpu_tuning
