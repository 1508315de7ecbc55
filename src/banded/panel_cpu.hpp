// A panel is some neighbouring lines that the CPU solves together, one to a vector lane.
//
// Its rows are taken in windows. While one is worked on, the next is prefetched. On the way forward
// a window is swept in blocks, each of which is first staged unless it can be read where it lies.
// On the way back a whole window is substituted, and then stored.
#pragma once

#include "banded/shared_factor.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::detail::banded {

template <class T>
inline constexpr int per_line = cache_line / sizeof(T);
template <class T>
inline constexpr int most_lanes = 16 * per_line<T>;

/// Lines that follow one another along the batch's inner axis.
struct line_range {
  line_place place;
  int lanes;
};

struct panel {
  line_range lines;
  line_range next;  ///< those that the thread solves next; no lanes if none
  index_t first_line;
  int block_rows;
  int window_rows;  ///< a multiple of `block_rows`
  bool streaming;
};

/// The values of scratch memory for a panel, or for one with fewer lines.
template <class T>
index_t panel_size(const banded_problem<T>& problem, const panel& widest, bool shared);

/// `factor` is a shared matrix's, or null. Gives the number of the first singular line, or -1.
template <class T>
index_t solve_panel(const banded_problem<T>& problem, const panel& work,
                    const shared_factor<T>* factor, T* scratch);

/// The values of scratch memory for `solve_unsafe_line`.
template <class T>
index_t pivoting_size(const banded_problem<T>& problem);

/// Solves one line with pivoting, and leaves each part's unknowns a step apart, `part_step` after
/// the last's. If it is singular they are NaN, and false is returned.
template <class T>
bool solve_unsafe_line(const banded_problem<T>& problem, const line_place& place, T* scratch,
                       spaced<T> x, index_t part_step);

}  // namespace gridwright::detail::banded
