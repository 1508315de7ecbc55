#include "gridwright/algorithms/scan.hpp"

#include "algorithms/scan.hpp"
#include "core/axes.hpp"
#include "core/checks.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"

namespace gridwright::detail::algorithms {

scan_task::scan_task(const number_view& from, const number_view& to, std::optional<int> axis,
                     bool is_inclusive)
    : input{flat_numbers(from)},
      output{flat_numbers(to)},
      rows(to.extents.size()),
      inclusive(is_inclusive) {
  if (!axis) {
    input.row_step = input.layout.step;
    output.row_step = output.layout.step;
    has_even_rows = input.layout.row == rows && output.layout.row == rows;
    return;
  }
  rows = to.extents[*axis];
  const axis_list in_memory = memory_order(to);
  std::array<int, max_axes> order{};
  int others = 0;
  for (const int each : in_memory) {
    if (each != *axis) order[others++] = each;
  }
  // Takes axes off the end of the list while they merge in both arrays.
  const auto take_run = [&](int& left, index_t scan_array::*step) {
    index_t extent = 1;
    for (; left > 0; extent *= to.extents[order[--left]]) {
      const index_t from_step = from.steps[order[left - 1]], to_step = to.steps[order[left - 1]];
      if (extent == 1) input.*step = from_step, output.*step = to_step;
      if (from_step != input.*step * extent || to_step != output.*step * extent) break;
    }
    return extent;
  };
  int left = others;
  if (in_memory[others] != *axis) columns = take_run(left, &scan_array::column_step);
  std::copy_backward(order.begin() + left, order.begin() + others, order.begin() + others + 1);
  order[left] = *axis;
  groups = to.extents.size() / (rows * columns);
  group_run = take_run(left, &scan_array::group_step);

  const auto arranged = axis_list(std::span(order).first(others + 1));
  input.layout = flat_layout(with_axes(from, arranged));
  output.layout = flat_layout(with_axes(to, arranged));
  input.row_step = from.steps[*axis];
  output.row_step = to.steps[*axis];
}

void check_scan(const char* operation, const number_view& input, const number_view& output) {
  const argument from{"input", input}, to{"output", output};
  if (input.type().is_floating() && !output.type().is_floating()) {
    fail(operation, "output has type ", name_of(output.type()),
         ", expected a float for an input of ", name_of(input.type()));
  }
  check_shape(operation, to, input.extents);
  check_writable(operation, to);
  check_apart_or_same(operation, to, from);
}

void scan_numbers(const context& where, const number_view& input, const number_view& output,
                  bool inclusive, const axis_options& options) {
  const char* operation = inclusive ? "inclusive_scan" : "exclusive_scan";
  call_context work(operation, where, {{"input", input}, {"output", output}}, max_axes);
  check_scan(operation, input, output);
  std::optional<int> axis;
  if (options.axis) axis = checked_axis(operation, *options.axis, input.extents.rank());
  if (input.extents.size() == 0) return;
  const scan_task task(input, output, axis, inclusive);
  if constexpr (has_cuda) {
    if (work.on_gpu()) return scan_on_gpu(work, task);
  }
  scan_on_cpu(work, task);
}

}  // namespace gridwright::detail::algorithms
