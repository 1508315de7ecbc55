// Options, from the plain values that Python gives.
#pragma once

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <utility>
#include <vector>

#include "gridwright/boundary.hpp"

namespace gridwright::python {

/// A `boundary::kind` and its amount, for the low and the high side of each axis in turn.
using sides = std::vector<std::pair<int, double>>;

inline boundaries as_boundaries(const sides& given) {
  const auto side = [&given](int i) {
    return boundary{static_cast<boundary::kind>(given[i].first), given[i].second};
  };
  boundaries result;
  for (int axis = 0; axis < std::ssize(given) / 2; ++axis) {
    result = result.with(axis, side(2 * axis), side(2 * axis + 1));
  }
  return result;
}

template <class T>
per_axis<T> as_per_axis(const std::vector<T>& given) {
  if (given.size() == 3) return {given[0], given[1], given[2]};
  return given.size() == 2 ? per_axis<T>(given[0], given[1]) : per_axis<T>(given.at(0));
}

}  // namespace gridwright::python
