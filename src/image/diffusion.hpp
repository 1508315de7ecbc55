// The equations of steady diffusion on a phase, and on ever coarser grids.
//
// A level stores only the blocks of 2 x 2 x 2 cells in which something conducts, in C order. Each
// block is one cell of the next level, whose equation is the sum of its cells' equations. Block 0
// holds zeros, and stands for every one that is absent.
#pragma once

#include "image/mask.hpp"

namespace gridwright::detail::image {

/// Cell 4 z + 2 y + x of a block
using octet = pack<float, 8>;

/// The blocks before and after one, along z, y and x
struct alignas(8) adjacent {
  word at[3][2];
};

/// On the finest level every conductance is 1, and a cell that is absent holds 0.
template <bool IsFinest>
struct diffusion_level {
  [[nodiscard]] GRIDWRIGHT_INLINE octet diagonal(index_t block) const {
    if constexpr (!IsFinest) return diagonals[block];
    const pack<std::uint8_t, 8> own = degrees[block];
    octet found;
    GRIDWRIGHT_UNROLL
    for (int c = 0; c < 8; ++c) found.at[c] = own.at[c];
    return found;
  }

  /// For each cell, the sum of its neighbours' values times their conductances.
  template <class Real = float>
  [[nodiscard]] GRIDWRIGHT_INLINE pack<Real, 8> coupled(const octet* field, index_t block) const {
    return coupled<Real>(field, field[block], block);
  }

  /// The same for a field that may be computed as it is read.
  template <class Real, class Field>
  [[nodiscard]] GRIDWRIGHT_INLINE pack<Real, 8> coupled(const Field& field, const octet& own,
                                                        index_t block) const {
    const adjacent near = neighbours[block];
    pack<Real, 8> sum{};
    GRIDWRIGHT_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const int bit = 4 >> axis;
      const octet low = field[near.at[axis][0]], high = field[near.at[axis][1]];
      octet onward{}, from_low{};
      if constexpr (!IsFinest)
        onward = conductances[axis][block], from_low = conductances[axis][near.at[axis][0]];
      GRIDWRIGHT_UNROLL
      for (int c = 0; c < 8; ++c) {
        const bool is_high = (c & bit) != 0;
        const Real inner = own.at[c ^ bit], outer = is_high ? high.at[c ^ bit] : low.at[c ^ bit];
        sum.at[c] += IsFinest ? inner + outer
                              : inner * onward.at[c & ~bit] +
                                    outer * (is_high ? onward.at[c] : from_low.at[c | bit]);
      }
    }
    return sum;
  }

  index_t blocks;  ///< with block 0
  const adjacent* neighbours;
  const word* parents;                   ///< each block's cell on the next level
  const pack<std::uint8_t, 8>* degrees;  ///< the finest level's diagonal
  const octet* diagonals;
  const octet* conductances[3];  ///< to the next cell along each axis
};

struct diffusion_grids {
  diffusion_level<true> finest;
  std::vector<diffusion_level<false>> coarse;  ///< the last has one cell
  /// Where each layer of the finest blocks along z starts, and where the last ends
  const word* layers;
  index_t widest_layer;
};

/// The walls lie beyond the ends of z. The mask must have a voxel, and each must reach a wall.
diffusion_grids grids_of(call_context& work, const mask& bits);

}  // namespace gridwright::detail::image
