// Plain loops on either device, for data, checks and peers. For files that nvcc compiles.
#pragma once

#include <cmath>
#include <numbers>

#include "algorithms/sample.hpp"
#include "core/host.hpp"
#include "gridwright/detail/for_each.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::bench {

/// In (0, 1), and a function of its argument alone.
GRIDWRIGHT_INLINE double unit_noise(index_t which) {
  return (static_cast<double>(detail::algorithms::scramble(which + 12345) >> 12) + 0.5) * 0x1p-52;
}

GRIDWRIGHT_INLINE double normal_noise(index_t which) {
  return std::sqrt(-2 * std::log(unit_noise(2 * which))) *
         std::cos(2 * std::numbers::pi * unit_noise(2 * which + 1));
}

/// `cost` is that of one call, in elements of a plain loop.
template <class Visit>
void for_each_index(const executor& where, index_t count, const Visit& visit, index_t cost = 1) {
  detail::for_each(detail::call_context("bench", where, {}), count, visit, cost);
}

/// On the CPU, with `visit` compiled for the widest vectors that it has, as `-march=native` would.
template <class Visit>
void for_each_vectorised(const executor& where, index_t count, const Visit& visit) {
  const detail::simd_level level = detail::active_simd_level();
  detail::parallel_for(where.threads(), count, [&](int, index_t first, index_t last) {
    detail::with_simd(level, [&](auto) {
      const Visit own = visit;  // No store can alias a local copy.
      for (index_t i = first; i < last; ++i) own(i);
    });
  });
}

#ifdef __CUDACC__
inline void check_launch(const char* what) { detail::check_cuda(cudaGetLastError(), what); }
#endif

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
