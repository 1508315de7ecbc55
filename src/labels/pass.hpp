// One pass over the labels, which adds up to eight columns to the table.
#pragma once

#include "gridwright/detail/call_context.hpp"
#include "labels/table.hpp"

namespace gridwright::detail::labels {

/// An array over the pass's three axes.
struct grid_array {
  [[nodiscard]] GRIDWRIGHT_INLINE index_t offset(index_t z, index_t y, index_t x) const {
    return z * step[0] + y * step[1] + x * step[2];
  }

  const void* data;
  number_type type;
  index_t step[3];
};

/// A double cannot hold a 64-bit integer, so such a field is added as two halves.
struct pass_column : grid_array {
  enum class part { whole, low_half, high_half };

  [[nodiscard]] GRIDWRIGHT_INLINE double value(std::uint64_t bits) const {
    if (which == part::whole) return value_of_bits<double>(type, bits);
    if (which == part::low_half) return static_cast<std::uint32_t>(bits);
    return 0x1p32 * value_of_bits<double>({type.kind, 4}, bits >> 32);
  }

  part which;
  int sum;  ///< the table's column
};

struct label_pass {
  static constexpr int most_columns = 8;

  index_t extent[3];
  grid_array labels;
  bool has_background;
  std::uint64_t background;  ///< its bits
  bool counts_cells;
  int column_count;
  pass_column columns[most_columns];
  label_table table;
};

void run_pass_on_cpu(call_context& work, const label_pass& pass);
void run_pass_on_gpu(call_context& work, const label_pass& pass);

/// For a pass of one row and one column at most, in which every array's step is 1.
void stream_pass_on_gpu(call_context& work, const label_pass& pass);

/// Every accumulator's `carry`. A pass calls it after each `cells_between_carries`, but the last.
void carry_all(const call_context& work, const label_table& table);

}  // namespace gridwright::detail::labels
