// Counts and extremes with a user's function.
#pragma once

#include "gridwright/detail/reduction.hpp"

namespace gridwright::detail::algorithms {

struct operator_less {
  template <class T>
  GRIDWRIGHT_FUNCTION bool operator()(const T& a, const T& b) const {
    return a < b;
  }
};

struct operator_equal {
  template <class T>
  GRIDWRIGHT_FUNCTION bool operator()(const T& a, const T& b) const {
    return a == b;
  }
};

struct extreme_positions {
  index_t least;  ///< -1 if there is no element
  index_t most;
};

/// Throws if the array is empty.
void check_not_empty(const char* operation, const raw_view& input);

inline namespace GRIDWRIGHT_COMPILER {

template <class T, class Test>
struct count_if_reduction {
  using state = index_t;

  GRIDWRIGHT_FUNCTION state identity() const { return 0; }
  GRIDWRIGHT_FUNCTION state combine(state a, state b) const { return a + b; }
  GRIDWRIGHT_FUNCTION void store(index_t, state count) const { *result = count; }

  state reduce_range(index_t begin, index_t end) const {
    state count = 0;
    input.layout.for_each_run(begin, end, [&](index_t, index_t offset, index_t length) {
      for (index_t i = 0; i < length; ++i) {
        count += test(input.data[offset + i * input.layout.step]) ? 1 : 0;
      }
    });
    return count;
  }

#ifdef __CUDACC__
  __device__ state reduce_share(index_t begin, index_t end) const {
    state count = 0;
#pragma unroll 4
    for (index_t i = begin + threadIdx.x; i < end; i += blockDim.x) count += test(input[i]) ? 1 : 0;
    return count;
  }
#endif

  flat_view<const T> input;
  Test test;
  index_t* result;
};

template <class T, class Equal>
struct equal_to_value {
  GRIDWRIGHT_CALLS_USER
  GRIDWRIGHT_FUNCTION bool operator()(const T& element) const { return equal(element, value); }

  T value;
  Equal equal;
};

template <class T, class Less>
struct extreme_positions_reduction {
  using state = extreme_positions;

  GRIDWRIGHT_FUNCTION state identity() const { return {-1, -1}; }
  GRIDWRIGHT_FUNCTION void store(index_t, const state& found) const { *result = found; }

  GRIDWRIGHT_CALLS_USER
  GRIDWRIGHT_FUNCTION state combine(const state& a, const state& b) const {
    if (a.least < 0 || b.least < 0) return a.least < 0 ? b : a;
    const index_t least[] = {min(a.least, b.least), max(a.least, b.least)};
    const index_t most[] = {min(a.most, b.most), max(a.most, b.most)};
    return {less(input[least[1]], input[least[0]]) ? least[1] : least[0],
            less(input[most[0]], input[most[1]]) ? most[1] : most[0]};
  }

  GRIDWRIGHT_CALLS_USER
  GRIDWRIGHT_FUNCTION state reduce_range(index_t begin, index_t end, index_t step = 1) const {
    if (begin >= end) return identity();
    state found{begin, begin};
    T least = input[begin];
    T most = least;
    for (index_t i = begin + step; i < end; i += step) {
      const T element = input[i];
      if (less(element, least)) least = element, found.least = i;
      if (less(most, element)) most = element, found.most = i;
    }
    return found;
  }

#ifdef __CUDACC__
  __device__ state reduce_share(index_t begin, index_t end) const {
    return reduce_range(begin + threadIdx.x, end, blockDim.x);
  }
#endif

  flat_view<const T> input;
  Less less;
  state* result;
};

/// Reduces the whole input as one line, waits, and returns the final state. `Function` is the type
/// of the user's function that the reduction calls.
template <class Function, class Reduction>
typename Reduction::state reduce_whole(call_context& work, Reduction reduction) {
  reduction.result = work.allocate<typename Reduction::state>(1);
  reduce<Function>(work, {1, reduction.input.layout.size}, reduction);
  return work.fetch(reduction.result);
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright::detail::algorithms
