// Plain loops on either device, for making data and checking results. For files that nvcc compiles.
#pragma once

#include <cmath>
#include <numbers>

#include "algorithms/sample.hpp"
#include "gridwright/detail/for_each.hpp"

namespace gridwright::bench {

/// In (0, 1), and a function of its argument alone.
GRIDWRIGHT_INLINE double unit_noise(index_t which) {
  return (static_cast<double>(detail::scramble(which + 12345) >> 12) + 0.5) * 0x1p-52;
}

GRIDWRIGHT_INLINE double normal_noise(index_t which) {
  return std::sqrt(-2 * std::log(unit_noise(2 * which))) *
         std::cos(2 * std::numbers::pi * unit_noise(2 * which + 1));
}

template <class Visit>
void for_each_index(const executor& where, index_t count, const Visit& visit) {
  detail::for_each(detail::job("bench", where, {}), count, visit);
}

template <class Test>
struct failure_finder {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    if (!test(i)) *failed = 1;
  }

  Test test;
  int* failed;
};

template <class Test>
bool holds_everywhere(const executor& where, index_t count, const Test& test) {
  buffer<int> failed = to_buffer(where, std::vector{0});
  for_each_index(where, count, failure_finder<Test>{test, failed.data()});
  return to_vector(where, failed)[0] == 0;
}

}  // namespace gridwright::bench
