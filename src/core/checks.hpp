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
  placement(const char* operation, const executor& requested)
      : operation_(operation), where_(requested) {}

  void add(const argument& named);
  [[nodiscard]] executor settle() const;

 private:
  const char* operation_;
  executor where_;
  int managed_device_ = -1;
};

/// Where a call on one array runs.
executor place(const char* operation, const executor& requested, const argument& named);

/// Whether an automatic executor has ever sent work to this GPU.
bool gpu_was_chosen(int device);

/// Also refuses a null pointer to a shape that is not empty.
void check_shape(const char* operation, const argument& named, const shape& expected);

/// Refuses an output in which two positions share an element.
void check_writable(const char* operation, const argument& output);

/// Whether two views hold the very same elements at the same positions.
bool same_elements(const raw_view& a, const raw_view& b);

void check_apart(const char* operation, const argument& output, const argument& other);

void check_apart_or_same(const char* operation, const argument& output, const argument& other);

/// Counts a negative axis from the end.
int checked_axis(const char* operation, int axis, int rank);

}  // namespace gridwright::detail
