#include "image/diffusion.hpp"

#include <algorithm>

namespace gridwright::detail::image {
namespace {

/// Every place for a block on one level. `earlier` counts those before each that are stored.
struct block_grid {
  struct place {
    int at[3];
  };

  [[nodiscard]] GRIDWRIGHT_INLINE index_t size() const {
    return index_t{extents[0]} * extents[1] * extents[2];
  }

  [[nodiscard]] GRIDWRIGHT_INLINE place place_of(index_t which) const {
    const auto own = static_cast<word>(which), row = own / extents[2];
    return {{static_cast<int>(row / extents[1]), static_cast<int>(row % extents[1]),
             static_cast<int>(own % extents[2])}};
  }

  [[nodiscard]] GRIDWRIGHT_INLINE word block(index_t which) const {
    return earlier[which + 1] != earlier[which] ? earlier[which + 1] : 0;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE word block(int z, int y, int x) const {
    if (z < 0 || y < 0 || x < 0 || z >= extents[0] || y >= extents[1] || x >= extents[2]) return 0;
    return block((index_t{z} * extents[1] + y) * extents[2] + x);
  }

  int extents[3];
  word* earlier;
};

/// Those of a block's cells that belong, as bits. Any place may be asked for.
GRIDWRIGHT_INLINE word cells_at(const mask& bits, int z, int y, int x) {
  word found = 0;
  if (z < 0 || y < 0 || x < 0 || 2 * x >= bits.nx) return 0;
  GRIDWRIGHT_UNROLL
  for (int i = 0; i < 4; ++i) {
    if (2 * z + i / 2 < bits.nz && 2 * y + i % 2 < bits.ny)
      found |= (bits.words[bits.row(2 * z + i / 2, 2 * y + i % 2) + x / 16] >> (x % 16 * 2) & 3)
               << (2 * i);
  }
  return found;
}

struct block_finder {
  GRIDWRIGHT_INLINE void operator()(index_t which) const {
    word found = 0;
    if (which < grid.size()) {
      const block_grid::place own = grid.place_of(which);
      const int z = own.at[0], y = own.at[1], x = own.at[2];
      if (finer.earlier == nullptr) found = cells_at(bits, z, y, x);
      for (int c = 0; c < 8 && finer.earlier != nullptr; ++c)
        found |= finer.block(2 * z + c / 4, 2 * y + c / 2 % 2, 2 * x + c % 2);
    }
    grid.earlier[which] = found != 0 ? 1 : 0;
  }

  block_grid grid, finer;
  mask bits;
};

/// Links a level's blocks, and adds up their equations for the next level.
template <bool IsFinest>
struct level_builder {
  GRIDWRIGHT_INLINE void read_mask(const block_grid::place& own, word block,
                                   octet (&onward)[3]) const {
    const int z = own.at[0], y = own.at[1], x = own.at[2];
    const word cells = cells_at(bits, z, y, x);
    word found = 0;
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const int bit = 4 >> axis, dz = axis == 0, dy = axis == 1, dx = axis == 2;
      const word low = cells_at(bits, z - dz, y - dy, x - dx);
      const word high = cells_at(bits, z + dz, y + dy, x + dx);
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < 8; ++c) {
        const word ahead = (cells >> c) & (((c & bit) != 0 ? high : cells) >> (c ^ bit)) & 1;
        const word behind = (cells >> c) & (((c & bit) != 0 ? cells : low) >> (c ^ bit)) & 1;
        const int slice = 2 * z + c / 4;
        const word walls =
            axis == 0 ? (cells >> c & 1) * ((slice == 0) + (slice == bits.nz - 1)) : 0;
        onward[axis].at[c] = static_cast<float>(ahead);
        found += (ahead + behind + 2 * walls) << (4 * c);  // A wall is half a voxel away.
      }
    }
    degrees[block] = found;
  }

  GRIDWRIGHT_INLINE void operator()(index_t which) const {
    const word block = grid.block(which);
    if (block == 0) return;
    const block_grid::place own = grid.place_of(which);
    const int z = own.at[0], y = own.at[1], x = own.at[2];
    neighbours[block] = {{{grid.block(z - 1, y, x), grid.block(z + 1, y, x)},
                          {grid.block(z, y - 1, x), grid.block(z, y + 1, x)},
                          {grid.block(z, y, x - 1), grid.block(z, y, x + 1)}}};
    const word parent = coarser.block(z / 2, y / 2, x / 2), cell = z % 2 * 4 + y % 2 * 2 + x % 2;
    parents[block] = 8 * parent + cell;
    octet onward[3];
    if constexpr (IsFinest) {
      read_mask(own, block, onward);
    } else {
      for (int axis = 0; axis < 3; ++axis) onward[axis] = level.conductances[axis][block];
    }
    double diagonal = 0;
    for (const float each : level.diagonal(block).at) diagonal += each;
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      float inner = 0, outer = 0;
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < 8; ++c) ((c & 4 >> axis) != 0 ? outer : inner) += onward[axis].at[c];
      diagonal -= 2 * inner;
      conductances[axis][parent].at[cell] = outer;
    }
    diagonals[parent].at[cell] = static_cast<float>(diagonal);
  }

  block_grid grid, coarser;
  mask bits;
  diffusion_level<IsFinest> level;
  adjacent* neighbours;
  word* parents;
  word* degrees;
  octet* diagonals;  ///< these are the next level's
  octet* conductances[3];
};

struct layer_finder {
  GRIDWRIGHT_INLINE void operator()(index_t z) const {
    layers[z] = grid.earlier[z * grid.extents[1] * grid.extents[2]] + 1;
  }

  block_grid grid;
  word* layers;
};

block_grid grid_above(call_context& work, const block_grid& finer, const mask& bits) {
  block_grid made{};
  for (int axis = 0; axis < 3; ++axis) made.extents[axis] = ceil_div(finer.extents[axis], 2);
  if (made.size() >= index_t{1} << 31)
    fail(work.operation(), "the volume is too large, expected fewer than 2^34 voxels");
  made.earlier = work.allocate<word>(made.size() + 1);
  for_each(work, made.size() + 1, block_finder{made, finer, bits}, 8);
  sum_earlier(work, made.earlier, made.size() + 1);
  return made;
}

/// Completes a level, and gives the next one's equations.
template <bool IsFinest>
diffusion_level<false> build(call_context& work, diffusion_level<IsFinest>& level,
                             const block_grid& grid, const block_grid& coarser, const mask& bits) {
  level_builder<IsFinest> builder{grid, coarser, bits};
  diffusion_level<false> next{index_t{work.fetch(coarser.earlier + coarser.size())} + 1};
  if (next.blocks > 1 << 29)
    fail(work.operation(), "too many voxels conduct, expected at most 2^32");
  level.neighbours = builder.neighbours = work.allocate_zeroed<adjacent>(level.blocks);
  level.parents = builder.parents = work.allocate_zeroed<word>(level.blocks);
  if constexpr (IsFinest)
    level.degrees = builder.degrees = work.allocate_zeroed<word>(level.blocks);
  next.diagonals = builder.diagonals = work.allocate_zeroed<octet>(next.blocks);
  for (int axis = 0; axis < 3; ++axis)
    next.conductances[axis] = builder.conductances[axis] = work.allocate_zeroed<octet>(next.blocks);
  builder.level = level;
  for_each(work, grid.size(), builder, 32);
  return next;
}

}  // namespace

diffusion_grids grids_of(call_context& work, const mask& bits) {
  block_grid grid = grid_above(work, {{bits.nz, bits.ny, bits.nx}, nullptr}, bits);
  std::vector<word> starts(grid.extents[0] + 1);
  auto* layers = work.allocate<word>(std::ssize(starts));
  for_each(work, std::ssize(starts), layer_finder{grid, layers});
  work.fetch(starts.data(), layers, starts.size() * sizeof(word));
  diffusion_grids made{{starts.back()}, {}, layers, 0};
  for (std::size_t z = 0; z + 1 < starts.size(); ++z)
    made.widest_layer = std::max<index_t>(made.widest_layer, starts[z + 1] - starts[z]);

  block_grid coarser = grid_above(work, grid, bits);
  made.coarse.push_back(build(work, made.finest, grid, coarser, bits));
  while (grid.size() > 1) {
    grid = std::exchange(coarser, grid_above(work, coarser, bits));
    const diffusion_level<false> next = build(work, made.coarse.back(), grid, coarser, bits);
    made.coarse.push_back(next);
  }
  return made;
}

}  // namespace gridwright::detail::image
