// Data, checks and peers for the benchmarks of array algorithms and selection.
#pragma once

#include "harness.hpp"

namespace gridwright::bench {

/// 2^28 on a GPU, and 2^26 on the CPU.
inline index_t array_length(const executor& where) {
  return index_t{1} << (where.is_gpu() ? 28 : 26);
}

/// The middles of so many equal parts.
inline std::vector<index_t> spread_ranks(index_t length, index_t count) {
  std::vector<index_t> ranks(count);
  for (index_t i = 0; i < count; ++i) ranks[i] = (2 * i + 1) * length / (2 * count);
  return ranks;
}

enum class pattern {
  uniform,
  normal,
  sorted,
  reversed,
  few_values,
  heavy_tailed,
  periodic,
  misses_sample,
  floods_bracket,
};

/// `distinct` is the number of values for `few_values`.
buffer<float> make_values(const executor& where, index_t count, pattern kind, index_t distinct = 0);

/// Whole numbers from -1 to 1, whose sums a float holds exactly.
template <class T>
buffer<T> make_steps(const executor& where, index_t count);

/// How far a rank lies from those at which a value stands, by a plain count.
index_t rank_error(const executor& where, view<const float> values, float value, index_t rank);

bool is_sorted_copy(const executor& where, view<const float> values, view<const float> sorted);
bool is_stable_order(const executor& where, view<const float> values, view<const unsigned> order);

template <class T>
bool is_running_sum(const executor& where, view<const T> steps, view<const T> sums);

/// What a search for the maximum gives, and where it leaves it.
enum class maximum_form { value, value_and_position, value_on_host };

// Each gives the name and the time of what users would call instead: CUB on a GPU, and on the CPU
// an OpenMP loop or one thread of the standard library. Scratch memory is ready, and input is kept.
using peer = std::pair<std::string, double>;
peer sort_peer(const executor& where, view<const float> values);
peer argsort_peer(const executor& where, view<const float> values);
peer maximum_peer(const executor& where, view<const float> values, maximum_form form);
peer partition_peer(view<const float> values);
template <class T>
peer scan_peer(const executor& where, view<const T> steps);

}  // namespace gridwright::bench
