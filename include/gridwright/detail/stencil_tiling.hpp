// Cuts a stencil's region into the GPU's tiles.
#pragma once

#include <string>

#include "gridwright/detail/cuda.cuh"
#include "gridwright/detail/stencil_tuning.hpp"
#include "gridwright/error.hpp"

namespace gridwright::detail::stencil {

/// `bytes` is a block's shared memory. Throws if the GPU has less.
inline tile_grid tile_region(const box& region, const index_t (&grids)[2],
                             const tile_policy& policy, int bytes, int device) {
  const device_limits& limits = limits_of(device);
  if (bytes > limits.shared_bytes_per_block) {
    throw argument_error("stencil: the footprint needs " + std::to_string(bytes) +
                         " bytes of shared memory, expected at most this GPU's " +
                         std::to_string(limits.shared_bytes_per_block));
  }
  // Both multiples are powers of two, and a formula's region may begin below 0.
  const index_t first_plane = region.begin[0] & -index_t{policy.items_z};
  const index_t first_column = region.begin[2] & -index_t{warp_size};
  const index_t rows = ceil_div<index_t>(region.extent(1), policy.height());
  const index_t columns = ceil_div<index_t>(region.end[2] - first_column, policy.width());
  // A small grid gives each block fewer planes, which loads more halo but fills the GPU.
  const index_t wanted = limits.sm_count * min(limits.shared_bytes_per_sm / bytes, 8) * 7 / 8;
  const index_t in_a_layer = rows * columns * grids[0] * grids[1];
  int planes_per_block = policy.planes_per_block;
  const auto layers = [&] {
    return ceil_div<index_t>(region.end[0] - first_plane, planes_per_block);
  };
  while (planes_per_block > policy.items_z && layers() * in_a_layer < wanted) planes_per_block /= 2;
  const index_t tiles = layers() * in_a_layer;
  if (tiles >= index_t{1} << 31) {
    throw argument_error("stencil: the grid makes " + std::to_string(tiles) +
                         " tiles, expected fewer than 2^31: put its longest axis last");
  }
  return {region,           first_plane,
          first_column,     {unsigned(layers()), unsigned(rows), unsigned(columns)},
          planes_per_block, {unsigned(grids[0]), unsigned(grids[1])}};
}

}  // namespace gridwright::detail::stencil
