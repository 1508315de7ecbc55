// A grid of one to three axes, cut into a block for each rank.
#pragma once

#include <vector>

#include "gridwright/boundary.hpp"
#include "gridwright/buffer.hpp"
#include "gridwright/mpi/communicator.hpp"

namespace gridwright::mpi {

/// A box of a grid's cells. It may be empty.
struct block {
  /// The view of this box within an array of the whole grid.
  template <class T>
  [[nodiscard]] view<T> of(view<T> whole) const {
    for (int axis = 0; axis < extents.rank(); ++axis) {
      whole = whole.slice(axis, begin[axis], begin[axis] + extents[axis]);
    }
    return whole;
  }

  template <class T>
  [[nodiscard]] view<T> of(buffer<T>& whole) const {
    return of(whole.view());
  }

  template <class T>
  [[nodiscard]] view<const T> of(const buffer<T>& whole) const {
    return of(whole.view());
  }

  std::array<index_t, max_rank> begin = {};
  shape extents;
};

struct split_options {
  /// How many blocks lie along each axis. The library chooses those left at 0. It cuts the last
  /// axis least, as long rows are fastest.
  per_axis<int> blocks = 0;
};

/// A grid cut into one block for each rank. Every cut runs through the whole grid.
class split {
 public:
  /// Blocks as even as the extents allow. Ranks take them in C order, as `MPI_Cart_create` does.
  split(const communicator& ranks, const shape& whole, const split_options& options = {});

  /// A split that the caller already has: each rank gives its own block, which is not empty.
  split(const communicator& ranks, const shape& whole, const block& own);

  [[nodiscard]] const communicator& ranks() const { return ranks_; }
  [[nodiscard]] const shape& whole() const { return whole_; }
  [[nodiscard]] const block& own() const { return blocks_[ranks_.rank()]; }
  [[nodiscard]] const block& block_of(int rank) const;

  /// The ranks whose blocks lie in line with this one's along an axis, in order, this rank
  /// included.
  [[nodiscard]] const std::vector<int>& ranks_along(int axis) const;

 private:
  communicator ranks_;
  shape whole_;
  std::vector<block> blocks_;
  std::array<std::vector<int>, max_rank> lines_;
};

}  // namespace gridwright::mpi
