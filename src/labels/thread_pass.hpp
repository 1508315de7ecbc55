// One CPU thread's part of a pass.
#pragma once

#include "labels/pass.hpp"

namespace gridwright::detail::labels {

/// What a thread keeps for a label. After it come two doubles for each column, and then each
/// column's anchor: together, a `sum_window` for each. Six columns fit in two cache lines.
struct alignas(double) label_windows {
  static constexpr index_t bytes(int columns) {
    return round_up<index_t>(8 + columns * (2 * 8 + 2), 32);
  }

  [[nodiscard]] double* totals() { return reinterpret_cast<double*>(this + 1); }
  [[nodiscard]] std::int16_t* anchors(int columns) {
    return reinterpret_cast<std::int16_t*>(totals() + std::ptrdiff_t{2} * columns);
  }

  int slot;
  int cells;
};

struct thread_pass {
  const label_pass& pass;
  index_t begin;  ///< cells count in C order
  index_t end;
  int* place_of;  ///< scratch memory, with an element for each slot
  char* windows;  ///< the same, with room for each label that the thread may meet
};

void run_thread_pass(const thread_pass& part);

}  // namespace gridwright::detail::labels
