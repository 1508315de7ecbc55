// The axis option: an array as lines, and outputs with a few results for each.
#pragma once

#include <optional>

#include "core/checks.hpp"
#include "core/numbers.hpp"

namespace gridwright::detail::algorithms {

/// The lines along an axis of a shape. With no axis, the whole array is one line.
class lines_along : public line_set {
 public:
  lines_along(const char* operation, const shape& extents, const std::optional<int>& axis);

  /// Checks an output that takes so many results from each line. Its shape is the input's with that
  /// many along the axis; a single result may drop the axis.
  void check_results(const char* name, const raw_view& output, index_t per_line) const;

  /// Throws if a line has no element.
  void check_not_empty() const;

 private:
  const char* operation_;
  shape extents_;
  std::optional<int> axis_;
};

/// Throws unless each output is apart from the input and from the outputs before it.
void check_outputs_apart(const char* operation, const argument& input,
                         std::initializer_list<argument> outputs);

/// Throws unless the indices are 32- or 64-bit integers that can count so many positions.
void check_index_type(const char* operation, const number_type& type, index_t length);

}  // namespace gridwright::detail::algorithms
