#include "gridwright/algorithms/scan.hpp"

#include "algorithms/lines.hpp"
#include "algorithms/scan.hpp"
#include "core/fail.hpp"
#include "core/gpu.hpp"

namespace gridwright::detail::algorithms {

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
  const lines_along lines(operation, input.extents, options.axis);
  if (lines.size() == 0) return;
  const scan_task task{lines.arrange(input), lines.arrange(output), lines, inclusive};
  if constexpr (has_cuda) {
    if (work.on_gpu()) return scan_on_gpu(work, task);
  }
  scan_on_cpu(work, task);
}

}  // namespace gridwright::detail::algorithms
