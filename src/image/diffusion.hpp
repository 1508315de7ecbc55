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

/// The cells on the low side of an axis come from `low`, and the others from `high`. Each takes the
/// cell in line with it whose `Bit` is `FromLow` or `FromHigh`. On a CPU this is one shuffle.
template <int Bit, int FromLow, int FromHigh>
GRIDWRIGHT_INLINE octet by_side(const octet& low, const octet& high) {
#ifdef __CUDA_ARCH__
  const float *a = low.at, *b = high.at;
  using lanes = octet;
#else
  using lanes = float __attribute__((vector_size(32)));
  lanes a, b;
  std::memcpy(&a, &low, sizeof a);
  std::memcpy(&b, &high, sizeof b);
#endif
  const auto cell = [&](int c) {
    return (c & Bit) != 0 ? b[(c ^ Bit) | FromHigh] : a[c | FromLow];
  };
  const lanes mixed{cell(0), cell(1), cell(2), cell(3), cell(4), cell(5), cell(6), cell(7)};
  octet found;
  memcpy(&found, &mixed, sizeof found);
  return found;
}

/// The blocks before and after one, along z, y and x
struct alignas(8) adjacent {
  word at[3][2];
};

/// On the finest level every conductance is 1, and a cell that is absent holds 0.
template <bool IsFinest>
struct diffusion_level {
  [[nodiscard]] GRIDWRIGHT_INLINE octet diagonal(index_t block) const {
    if constexpr (!IsFinest) return diagonals[block];
    const word own = degrees[block];
    octet found;
    GRIDWRIGHT_EACH_LANE
    for (int c = 0; c < 8; ++c)
      found.at[c] = static_cast<float>(static_cast<int>(own >> (4 * c) & 15));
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
    add_along<0>(sum, field, own, block, near);
    add_along<1>(sum, field, own, block, near);
    add_along<2>(sum, field, own, block, near);
    return sum;
  }

  template <int Axis, class Real, class Field>
  GRIDWRIGHT_INLINE void add_along(pack<Real, 8>& sum, const Field& field, const octet& own,
                                   index_t block, const adjacent& near) const {
    constexpr int bit = 4 >> Axis;
    const octet inner = by_side<bit, bit, 0>(own, own);
    const octet outer = by_side<bit, bit, 0>(field[near.at[Axis][0]], field[near.at[Axis][1]]);
    if constexpr (IsFinest) {
      GRIDWRIGHT_EACH_LANE
      for (int c = 0; c < 8; ++c) sum.at[c] += Real{inner.at[c]} + outer.at[c];
    } else {
      const octet onward = conductances[Axis][block];
      const octet to_inner = by_side<bit, 0, 0>(onward, onward);
      const octet to_outer = by_side<bit, bit, bit>(conductances[Axis][near.at[Axis][0]], onward);
      GRIDWRIGHT_EACH_LANE
      for (int c = 0; c < 8; ++c)
        sum.at[c] += inner.at[c] * to_inner.at[c] + outer.at[c] * to_outer.at[c];
    }
  }

  index_t blocks;  ///< with block 0
  const adjacent* neighbours;
  const word* parents;  ///< each block's cell on the next level
  const word* degrees;  ///< the finest level's diagonal, in four bits for each cell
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
