// Options that are given once for all axes, or once for each.
#pragma once

#include <vector>

#include "core/fail.hpp"
#include "gridwright/boundary.hpp"

namespace gridwright::detail {

template <class T>
per_axis<T> for_axes(const char* operation, const std::vector<T>& given, T usual) {
  if (given.size() > max_rank) fail(operation, "an option has values for ", given.size(), " axes");
  if (given.size() < 2) return given.empty() ? usual : given[0];
  return given.size() == 2 ? per_axis<T>(given[0], given[1])
                           : per_axis<T>(given[0], given[1], given[2]);
}

template <class T>
void check_axis_count(const char* operation, const char* name, const per_axis<T>& option,
                      int rank) {
  if (option.count() != 1 && option.count() != rank) {
    fail(operation, name, " has ", option.count(), " values, expected one or one for each of ",
         rank, " axes");
  }
}

}  // namespace gridwright::detail
