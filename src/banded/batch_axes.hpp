// Turns the axes of a batch, however many and in whatever order, into a `banded_problem`'s three.
#pragma once

#include <span>

#include "banded/problem.hpp"

namespace gridwright::detail::banded {

/// The axes that the systems do not run along, in the order of memory. Neighbours are merged into a
/// run where one stride serves both in every array. If more than three runs are left, the batch is
/// solved in several parts, with the shortest runs choosing the part.
class batch_axes {
 public:
  /// Each array has the right side's shape, and the first two are b and x. With `wants_long_run`,
  /// an inner run too short to fill a vector gives its place to a longer one.
  batch_axes(std::span<const raw_view> arrays, int axis, bool wants_long_run);

  [[nodiscard]] index_t parts() const { return parts_; }

  /// Sets the counts of lines, and their numbering.
  template <class T>
  void describe(index_t part, banded_problem<T>& problem) const {
    problem.inner_count = level(0).extent;
    problem.middle_count = level(1).extent;
    problem.lines = level(0).extent * level(1).extent * level(2).extent;
    problem.numbering = numbering_;
    problem.numbering.first = part * problem.lines;
  }

  template <class T>
  [[nodiscard]] line_array<T> lines(index_t part, const raw_view& array) const {
    const index_t values = array.item_size / index_t{sizeof(T)};
    const auto stride = [&](const run& each) {
      return each.extent == 1 ? 0 : values * array.steps[each.fastest];
    };
    T* data = static_cast<T*>(array.data);
    for (int i = count_ - levels - 1; i >= 0; part /= runs_[i--].extent) {
      data += part % runs_[i].extent * stride(runs_[i]);
    }
    return {data, values * array.steps[axis_], stride(level(2)), stride(level(1)),
            stride(level(0))};
  }

 private:
  static constexpr int levels = 3;

  struct run {
    index_t extent = 1;
    int fastest = 0;  ///< its fastest axis, whose stride is the run's
    int begin = 0;    ///< its axes' places in the order of memory
    int end = 0;
  };

  /// Counted from the inner one.
  [[nodiscard]] run level(int i) const { return i < count_ ? runs_[count_ - 1 - i] : run{}; }

  int axis_;
  int count_ = 0;
  index_t parts_ = 1;
  std::array<run, max_axes> runs_;
  line_numbering numbering_{};
};

}  // namespace gridwright::detail::banded
