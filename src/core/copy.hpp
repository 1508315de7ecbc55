// Unchecked copies between views of one shape.
#pragma once

#include <functional>

#include "gridwright/executor.hpp"
#include "gridwright/view.hpp"

namespace gridwright::detail {

/// A copy as three nested loops, with steps in bytes. Neighbouring axes are merged where one stride
/// serves both, in the source and the target alike. It throws if more than three remain.
struct copy_loops {
  copy_loops(const raw_view& from, const raw_view& to);

  /// Whether the innermost loop is one run of bytes on both sides, and rows do not overlap.
  [[nodiscard]] bool has_packed_rows() const;

  const char* source;
  char* target;
  index_t item_size;
  index_t count[3] = {1, 1, 1};
  index_t source_step[3] = {};
  index_t target_step[3] = {};
};

/// Cuts a copy into parts of at most three axes, in the target's memory order.
void for_each_three_axes(const raw_view& source, const raw_view& target,
                         const std::function<void(const raw_view&, const raw_view&)>& visit);

void copy_on_host(const executor& where, const raw_view& source, const raw_view& target);

/// Queues a transfer between the host and a GPU. The loops must have packed rows.
void queue_transfer(const executor& where, const copy_loops& loops);

}  // namespace gridwright::detail
