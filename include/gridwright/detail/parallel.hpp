// The CPU's parallel loop. It is compiled into the library, so a user's file needs no OpenMP.
#pragma once

#include "gridwright/portable.hpp"

namespace gridwright::detail {

void parallel_for_erased(int parts, index_t count, const void* body,
                         void (*call)(const void* body, int part, index_t begin, index_t end));

/// Cuts [0, count) into so many even parts, and calls `body(part, begin, end)` on each, with a
/// thread for each part if OpenMP gives that many. It passes on an exception once all have ended.
template <class Body>
void parallel_for(int parts, index_t count, const Body& body) {
  parallel_for_erased(parts, count, &body,
                      [](const void* erased, int part, index_t begin, index_t end) {
                        (*static_cast<const Body*>(erased))(part, begin, end);
                      });
}

/// The same with one item in each part, for `body(part)`.
template <class Body>
void parallel_for(int parts, const Body& body) {
  parallel_for(parts, parts, [&body](int part, index_t, index_t) { body(index_t{part}); });
}

}  // namespace gridwright::detail
