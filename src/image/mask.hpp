// A phase as one bit for each voxel. That of 512^3 voxels fits in a GPU's cache.
#pragma once

#include "core/divisor.hpp"
#include "image/volume.hpp"

namespace gridwright::detail::image {

using word = std::uint32_t;

GRIDWRIGHT_INLINE int count_bits(word bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

/// These two need a bit that is set.
GRIDWRIGHT_INLINE int lowest_bit(word bits) {
#ifdef __CUDA_ARCH__
  return __ffs(bits) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

GRIDWRIGHT_INLINE int highest_bit(word bits) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(bits);
#else
  return 31 - __builtin_clz(bits);
#endif
}

GRIDWRIGHT_INLINE word bits_up_to(int bit) { return (word{2} << bit) - 1; }

/// Each row along x takes whole words. The bits past its end are 0.
struct mask {
  struct place {
    int z, y, column;
  };

  /// Bit i of `before` and of `after` is the voxel on that side of bit i of `here`.
  struct stretch {
    word before, here, after;
  };

  [[nodiscard]] GRIDWRIGHT_INLINE index_t size() const { return index_t{nz} * ny * columns; }

  [[nodiscard]] GRIDWRIGHT_INLINE place place_of(index_t which) const {
    auto rest = static_cast<unsigned>(which);
    const auto column = static_cast<int>(by_columns.split(rest));
    const auto y = static_cast<int>(by_rows.split(rest));
    return {static_cast<int>(rest), y, column};
  }

  [[nodiscard]] GRIDWRIGHT_INLINE int row(int z, int y) const { return (z * ny + y) * columns; }

  [[nodiscard]] GRIDWRIGHT_INLINE bool has(int its_row, int x) const {
    return (words[its_row + x / 32] >> (x % 32) & 1) != 0;
  }

  [[nodiscard]] GRIDWRIGHT_INLINE stretch around(int its_row, int column) const {
    const word* at = words + its_row + column;
    return {*at << 1 | (column > 0 ? at[-1] >> 31 : 0), *at,
            *at >> 1 | (column + 1 < columns ? at[1] << 31 : 0)};
  }

  /// The bits of a word that lie within the row.
  [[nodiscard]] GRIDWRIGHT_INLINE word within(int column) const {
    return bits_up_to(min(nx - 1 - 32 * column, 31));
  }

  const word* words;
  int nz, ny, nx;
  int columns;  ///< words in a row
  divisor by_columns, by_rows;
};

/// The volume must not be empty. Throws if it has 2^31 words or more.
mask mask_of(call_context& work, const volume& values, const phase& which);

}  // namespace gridwright::detail::image
