// Connected components, as a forest of runs: stretches of a row whose voxels all belong.
#pragma once

#include "image/mask.hpp"

namespace gridwright::detail::image {

/// Runs are numbered from 1, in C order.
struct runs {
  /// The bits of a word at which a run starts.
  [[nodiscard]] GRIDWRIGHT_INLINE word starts(index_t which, int column) const {
    const word here = bits.words[which];
    if (!are_long) return here;
    return here & ~(here << 1 | (column > 0 ? bits.words[which - 1] >> 31 : 0));
  }

  /// The run of a voxel that belongs.
  [[nodiscard]] GRIDWRIGHT_INLINE word at(int row, int x) const {
    const int which = row + x / 32;
    return earlier[which] + count_bits(starts(which, x / 32) & bits_up_to(x % 32));
  }

  [[nodiscard]] GRIDWRIGHT_INLINE word count() const { return earlier[bits.size()]; }

  mask bits;
  bool are_long;  ///< or else each is one voxel, since neighbours along x do not touch
  index_t most;   ///< that a volume of this shape can have
  word* earlier;  ///< for each word, how many start before it
  word* roots;    ///< for each run, the first of its component; whole groups of 32 may be read
};

runs connect(call_context& work, const mask& bits, connectivity touching,
             const std::array<bool, 3>& periodic);

/// The voxels whose faces connect them to both the first slice along z and the last.
mask percolating(call_context& work, const mask& bits);

inline namespace GRIDWRIGHT_COMPILER {

template <class Visit>
struct run_visitor {
  GRIDWRIGHT_INLINE void operator()(index_t worker) const {
    for (index_t run = worker + 1, last = all.count(); run <= last; run += workers)
      visit(static_cast<word>(run));
  }

  runs all;
  index_t workers;
  Visit visit;
};

/// The host does not know how many runs a GPU has found, and does not wait to learn it.
template <class Visit>
void for_each_run(const call_context& work, const runs& all, const Visit& visit) {
  const index_t workers = work.on_gpu() ? min<index_t>(all.most, 1 << 18) : all.count();
  for_each_item(work, workers, run_visitor<Visit>{all, workers, visit}, 4);
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright::detail::image
