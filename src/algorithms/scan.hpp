// Running sums of each line.
#pragma once

#include "core/numbers.hpp"
#include "gridwright/detail/call_context.hpp"

namespace gridwright::detail::algorithms {

struct scan_task {
  flat_numbers input;
  flat_numbers output;
  line_set lines;
  bool inclusive;
};

/// Calls `body(Sum{})` with the type to add in. A narrow integer keeps the low bits of 32, and
/// a half type is added in float.
template <class Body>
void with_sum_type(const number_type& output, const Body& body) {
  if (output.is_floating()) return output.size == 8 ? body(double{}) : body(float{});
  return output.size == 8 ? body(std::uint64_t{}) : body(std::uint32_t{});
}

void check_scan(const char* operation, const number_view& input, const number_view& output);

void scan_on_cpu(call_context& work, const scan_task& task);
void scan_on_gpu(call_context& work, const scan_task& task);

}  // namespace gridwright::detail::algorithms
