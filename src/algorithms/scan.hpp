// Running sums of each line.
#pragma once

#include <optional>

#include "core/numbers.hpp"
#include "gridwright/detail/call_context.hpp"

namespace gridwright::detail::algorithms {

/// The input or the output of a scan, as a sequence of groups of rows of columns.
struct scan_array : flat_numbers {
  index_t group_step = 0;  ///< within a run of groups
  index_t row_step = 0;
  index_t column_step = 0;
};

/// A line is one column of one group. The columns are the axes that are faster in memory than the
/// lines' own, so that neighbouring lines can be added side by side.
struct scan_task {
  scan_task(const number_view& from, const number_view& to, std::optional<int> axis,
            bool is_inclusive);

  scan_array input;
  scan_array output;
  index_t groups = 1;
  index_t group_run = 1;  ///< so many groups at a time are evenly spaced
  index_t rows;
  index_t columns = 1;
  bool has_even_rows = true;  ///< unless the one line runs through axes that do not merge
  bool inclusive;
};

/// Calls `body(Sum{})` with the type to add in. A narrow integer keeps the low bits of 32, and a
/// half type is added in float.
template <class Body>
void with_sum_type(const number_type& output, const Body& body) {
  if (output.is_floating()) return output.size == 8 ? body(double{}) : body(float{});
  return output.size == 8 ? body(std::uint64_t{}) : body(std::uint32_t{});
}

/// Whether the elements can be read or written as Sums.
template <class Sum>
GRIDWRIGHT_INLINE bool is_stored_as(const number_type& type) {
  return type.size == sizeof(Sum) && type.is_floating() == std::floating_point<Sum>;
}

void check_scan(const char* operation, const number_view& input, const number_view& output);

void scan_on_cpu(call_context& work, const scan_task& task);
void scan_on_gpu(call_context& work, const scan_task& task);

/// Takes one long, packed line whose sums need no conversion. Gives whether the task is such.
bool scan_long_line_on_gpu(call_context& work, const scan_task& task);

/// Takes packed lines that are short or many. Gives whether the task is such.
bool scan_packed_lines_on_gpu(call_context& work, const scan_task& task);

}  // namespace gridwright::detail::algorithms
