// Cuts a stencil's region into the GPU's tiles.
#pragma once

#include <string>

#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/stencil_tuning.hpp"
#include "gridwright/error.hpp"

namespace gridwright::detail {

/// `bytes` is a block's shared memory. Throws if the GPU has less.
inline tile_grid tile_region(const box& region, const tile_policy& policy, int bytes, int device) {
  const device_limits& limits = limits_of(device);
  if (bytes > limits.shared_bytes_per_block) {
    throw argument_error("stencil: the footprint needs " + std::to_string(bytes) +
                         " bytes of shared memory, expected at most this GPU's " +
                         std::to_string(limits.shared_bytes_per_block));
  }
  const index_t first_plane = region.begin[0] / policy.planes * policy.planes;
  const index_t first_column = region.begin[2] / warp_size * warp_size;
  const index_t rows = ceil_div<index_t>(region.extent(1), policy.height());
  const index_t columns = ceil_div<index_t>(region.end[2] - first_column, policy.width());
  // A small grid trades the halo of more, shorter marches for more blocks.
  const index_t wanted =
      limits.processors * lesser(limits.shared_bytes_per_processor / bytes, 8) * 7 / 8;
  int march = policy.march;
  const auto layers = [&] { return ceil_div<index_t>(region.end[0] - first_plane, march); };
  while (march > policy.planes && layers() * rows * columns < wanted) march /= 2;
  const index_t tiles = layers() * rows * columns;
  if (tiles >= index_t{1} << 31) {
    throw argument_error("stencil: the grid makes " + std::to_string(tiles) +
                         " tiles, expected fewer than 2^31: put its longest axis last");
  }
  return {region,
          first_plane,
          first_column,
          {unsigned(layers()), unsigned(rows), unsigned(columns)},
          march};
}

}  // namespace gridwright::detail
