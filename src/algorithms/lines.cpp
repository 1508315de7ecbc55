#include "algorithms/lines.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "gridwright/algorithms/fill.hpp"
#include "gridwright/detail/user_reductions.hpp"

namespace gridwright::detail::algorithms {
lines_along::lines_along(const char* operation, const shape& extents,
                         const std::optional<int>& axis)
    : line_set{1, extents.size()}, operation_(operation), extents_(extents) {
  if (!axis) return;
  axis_ = checked_axis(operation, *axis, extents.rank());
  length = extents[*axis_];
  count = extents.with(*axis_, 1).size();
}

void lines_along::check_results(const char* name, const raw_view& output, index_t per_line) const {
  const argument named{name, output};
  const int rank = extents_.rank();
  const bool drops_axis = axis_ && per_line == 1 && output.extents.rank() == rank - 1;
  shape expected = axis_ ? extents_.with(*axis_, per_line) : shape(per_line);
  if (drops_axis) {
    long_strides kept{};
    for (int i = 0; i < rank - 1; ++i) kept[i] = extents_[i < *axis_ ? i : i + 1];
    expected = shape(std::span(kept).first(rank - 1));
  }
  check_shape(operation_, named, expected);
  check_writable(operation_, named);
}

void lines_along::check_not_empty() const {
  if (length > 0) return;
  fail(operation_, "input has shape ", extents_, ", expected at least one element",
       axis_ ? message(" along axis ", *axis_) : "");
}

void check_not_empty(const char* operation, const raw_view& input) {
  lines_along(operation, input.extents, {}).check_not_empty();
}

void check_output(const call_context& work, const raw_view& output) {
  check_writable(work.operation(), {"output", output});
}

void check_outputs_apart(const char* operation, const argument& input,
                         std::initializer_list<argument> outputs) {
  for (const argument* output = outputs.begin(); output != outputs.end(); ++output) {
    check_apart(operation, *output, input);
    for (const argument* earlier = outputs.begin(); earlier != output; ++earlier) {
      check_apart(operation, *output, *earlier);
    }
  }
}

void check_index_type(const char* operation, const number_type& type, index_t length) {
  if (type.is_floating() || type.size < 4) {
    fail(operation, "indices has type ", name_of(type), ", expected a 32- or 64-bit integer");
  }
  if (type.size == 4 && length > index_t{1} << (type.is_signed_integer() ? 31 : 32)) {
    fail(operation, "indices has type ", name_of(type), ", expected 64 bits for ", length,
         " elements");
  }
}

}  // namespace gridwright::detail::algorithms
