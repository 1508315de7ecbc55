// The kernels of a banded solve along a split axis, by the partition method (SPIKE).
//
// With k diagonals to a side, a block solved alone gives y, and the true solution is y less the sum
// of 2k spikes, each times one unknown next to the block: the k below it, and then the k above. A
// spike is the block's inverse times that unknown's column. The block's first k and last k rows are
// its tips, and the tips of all blocks form a small system for each line.
#pragma once

#include "gridwright/detail/call_context.hpp"
#include "gridwright/detail/stencil_problem.hpp"

namespace gridwright::detail::distributed {

using stencil::strided;

inline constexpr int most_tips = 4;

/// A block as lines. Its arrays have three axes, the missing ones first.
struct block_lines {
  [[nodiscard]] GRIDWRIGHT_INLINE int tips() const { return 2 * side; }
  [[nodiscard]] GRIDWRIGHT_INLINE index_t length() const { return extent[axis]; }
  [[nodiscard]] GRIDWRIGHT_INLINE index_t count() const {
    return extent[0] * extent[1] * extent[2] / length();
  }

  [[nodiscard]] GRIDWRIGHT_INLINE index_t row_of_tip(int tip) const {
    return tip < side ? tip : length() - tips() + tip;
  }

  template <class T>
  [[nodiscard]] GRIDWRIGHT_INLINE T& at(const strided<T>& array, index_t line, index_t row) const {
    const index_t inner = axis == 2 ? extent[1] : extent[2];
    const index_t a = line / inner, b = line % inner;
    return *(axis == 0   ? array.at(row, a, b)
             : axis == 1 ? array.at(a, row, b)
                         : array.at(a, b, row));
  }

  index_t extent[3];
  int axis;
  int side;  ///< k
};

/// A block's spikes. With a shared matrix all lines have the same, so the stride across lines is 0.
template <class T>
struct spike_set {
  strided<const T> each[most_tips];
  /// Only so many rows at each end are large enough to change a result.
  index_t low_rows;
  index_t high_rows;
};

/// Sets the rows of a zeroed array that hold the column of an unknown next to the block.
template <class T>
void write_coupling(const call_context& work, const block_lines& block,
                    std::span<const strided<const T>> diagonals, int unknown,
                    const strided<T>& column);

/// out[(line * tips + tip) * step] = keep * the same + scale * the array at that tip
template <class T>
void add_tips(const call_context& work, const block_lines& block, const strided<const T>& array,
              T scale, bool keep, T* out, int step);

/// One rank's share of the lines, for all the blocks along them. Arrays are [block][line][...].
template <class T>
struct tip_systems {
  int side;
  index_t blocks;
  index_t lines;
  const T* spikes;    ///< [tip][unknown]
  const T* tips;      ///< [tip]; if null, the systems are only checked
  T* unknowns;        ///< [unknown]
  double* forms;      ///< scratch of `form_values` for each
  index_t* singular;  ///< set to the number of a singular line, if any

  static constexpr int form_values = 20;
};

template <class T>
void solve_tips(const call_context& work, const tip_systems<T>& systems);

/// x -= the spikes times `unknowns`, which is [line][unknown].
template <class T>
void subtract_spikes(const call_context& work, const block_lines& block, const spike_set<T>& spikes,
                     const T* unknowns, const strided<T>& x);

}  // namespace gridwright::detail::distributed
