// The vector loops of the CPU's scans.
#pragma once

#include "algorithms/scan.hpp"

namespace gridwright::detail::algorithms {

/// Rows are added in fours: among themselves first, and then to the running sum. So the additions
/// of one column overlap, and their order is the same with any instruction set.
inline constexpr int rows_together = 4;

template <class Sum>
struct sum_rows {
  Sum* data;
  index_t group_step;
  index_t row_step;
};

/// Some rows whose columns are adjacent. Each result is `before` + the running sum.
template <class Sum>
struct scan_sweep {
  sum_rows<const void> from;
  number_type from_type;  ///< for which `sweep_reads` holds
  sum_rows<Sum> to;       ///< without data, only the running sums are wanted
  int groups;
  int rows;
  int columns;
  Sum* running;       ///< for each column. If null, the rows are whole lines.
  const Sum* before;  ///< for each column, or null
  bool inclusive;
  index_t rows_ahead;  ///< to prefetch
};

/// Integers are widened as they are loaded, since their sums are usually wanted in 64 bits.
template <class Sum>
bool sweep_reads(const number_type& type) {
  return is_stored_as<Sum>(type) || (std::same_as<Sum, std::uint64_t> && !type.is_floating());
}

template <class Sum>
void sweep_sums(const scan_sweep<Sum>& sweep);

void widen_halves(const number_type& type, const std::uint16_t* from, index_t count, float* to);
void round_to_halves(const number_type& type, const float* from, index_t count, std::uint16_t* to);

}  // namespace gridwright::detail::algorithms
