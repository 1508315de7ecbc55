// The checks that every public entry makes of its arrays.
#pragma once

#include "gridwright/detail/argument.hpp"
#include "gridwright/executor.hpp"
#include "gridwright/view.hpp"

namespace gridwright::detail {

std::ostream& operator<<(std::ostream& stream, const argument& named);

/// Decides where a call runs. `add` each array, which throws if the call could not reach it, and
/// then `settle` gives the executor. An automatic one follows the arrays' memory.
class placement {
 public:
  /// `add` also refuses an array with more than `most_axes`.
  placement(const char* operation, const executor& requested, int most_axes = max_rank)
      : operation_(operation), where_(requested), most_axes_(most_axes) {}

  void add(const argument& named);
  [[nodiscard]] executor settle() const;

 private:
  const char* operation_;
  executor where_;
  int most_axes_;
  int managed_device_ = -1;
};

/// Where a call on one array runs.
executor place(const char* operation, const executor& requested, const argument& named,
               int most_axes = max_rank);

void check_rank(const char* operation, const char* name, const shape& extents,
                int most_axes = max_rank);

/// Whether an automatic executor has ever sent work to this GPU.
bool gpu_was_chosen(int device);

/// Also refuses a null pointer to a shape that is not empty.
void check_shape(const char* operation, const argument& named, const shape& expected);

/// Refuses an output in which two positions share an element.
void check_writable(const char* operation, const argument& output);

/// Whether two views hold the very same elements at the same positions.
bool same_elements(const raw_view& a, const raw_view& b);

/// From a view's lowest byte to just past its highest. Views whose ranges do not meet are apart,
/// which spares a call on many arrays the exact test of each pair.
struct address_range {
  explicit address_range(const raw_view& array);

  [[nodiscard]] bool meets(const address_range& other) const {
    return begin < other.end && other.begin < end;
  }

  std::uintptr_t begin;
  std::uintptr_t end;
};

void check_apart(const char* operation, const argument& output, const argument& other);

void check_apart_or_same(const char* operation, const argument& output, const argument& other);

/// Counts a negative axis from the end.
int checked_axis(const char* operation, int axis, int rank);

/// The same for each of a list. Refuses an axis that is named twice.
axis_list checked_axes(const char* operation, const axis_list& axes, int rank);

}  // namespace gridwright::detail
