#include <cmath>

#include "algorithms/sample.hpp"
#include "arrays.hpp"
#include "gridwright/algorithms/fill.hpp"
#include "gridwright/algorithms/reduce.hpp"
#include "portable_loops.hpp"
#include "select/find.hpp"

namespace gridwright::bench {

struct value_maker {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const { values[i] = static_cast<float>(at(i)); }

  [[nodiscard]] GRIDWRIGHT_INLINE double at(index_t i) const {
    const double unit = unit_noise(i);
    switch (kind) {
      case pattern::normal:
        return normal_noise(i);
      case pattern::sorted:
        return static_cast<double>(i);
      case pattern::reversed:
        return static_cast<double>(count - i);
      case pattern::few_values:
        return std::floor(unit * static_cast<double>(distinct));
      case pattern::heavy_tailed:
        return 1 / (unit - 0.5);
      case pattern::periodic:
        return static_cast<double>(i % 4096);
      default:
        return unit;
    }
  }

  float* values;
  index_t count;
  pattern kind;
  index_t distinct;
};

/// Moves the very elements that the selection samples.
struct sample_spoiler {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    values[detail::algorithms::sample_position(i, samples, count, 0)] =
        to_both_sides && i % 2 == 0 ? -5 : 5;
  }

  float* values;
  index_t count;
  index_t samples;
  bool to_both_sides;
};

template <class T>
struct step_maker {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    steps[i] = static_cast<T>(std::floor(3 * unit_noise(i)) - 1);
  }

  T* steps;
};

struct compared_with {
  GRIDWRIGHT_FUNCTION bool operator()(float x) const { return or_equal ? x <= value : x < value; }

  float value;
  bool or_equal;
};

struct ascends {
  GRIDWRIGHT_FUNCTION bool operator()(index_t i) const { return sorted[i] <= sorted[i + 1]; }

  const float* sorted;
};

struct ascends_stably {
  GRIDWRIGHT_FUNCTION bool operator()(index_t i) const {
    if (order[i] >= count || order[i + 1] >= count) return false;
    const float a = values[order[i]], b = values[order[i + 1]];
    return a < b || (a == b && order[i] < order[i + 1]);
  }

  const float* values;
  const unsigned* order;
  index_t count;
};

template <class T>
struct adds_up {
  GRIDWRIGHT_FUNCTION bool operator()(index_t i) const {
    return sums[i] == (i > 0 ? sums[i - 1] : 0) + steps[i];
  }

  const T* steps;
  const T* sums;
};

buffer<float> make_values(const executor& where, index_t count, pattern kind, index_t distinct) {
  buffer<float> values(where, count);
  for_each_index(where, count, value_maker{values.data(), count, kind, distinct});
  if (kind == pattern::misses_sample || kind == pattern::floods_bracket) {
    const index_t samples = detail::selection::bracket_samples(count);
    for_each_index(where, samples,
                   sample_spoiler{values.data(), count, samples, kind == pattern::floods_bracket});
  }
  return values;
}

template <class T>
buffer<T> make_steps(const executor& where, index_t count) {
  buffer<T> steps(where, count);
  for_each_index(where, count, step_maker<T>{steps.data()});
  return steps;
}

index_t rank_error(const executor& where, view<const float> values, float value, index_t rank) {
  const index_t first = count_if(where, values, compared_with{value, false});
  const index_t end = count_if(where, values, compared_with{value, true});
  return first == end ? values.size() : std::abs(detail::clamp(rank, first, end - 1) - rank);
}

bool is_sorted_copy(const executor& where, view<const float> values, view<const float> sorted) {
  const index_t count = values.size();
  for (const index_t rank : {index_t{0}, count / 7, count / 2, count - 1}) {
    const float value = to_vector(where, sorted.slice(0, rank, rank + 1))[0];
    if (rank_error(where, values, value, rank) != 0) return false;
  }
  return holds_everywhere(where, count - 1, ascends{sorted.data()});
}

bool is_stable_order(const executor& where, view<const float> values, view<const unsigned> order) {
  return holds_everywhere(where, values.size() - 1,
                          ascends_stably{values.data(), order.data(), values.size()});
}

template <class T>
bool is_running_sum(const executor& where, view<const T> steps, view<const T> sums) {
  return holds_everywhere(where, steps.size(), adds_up<T>{steps.data(), sums.data()});
}

template buffer<int> make_steps(const executor&, index_t);
template buffer<float> make_steps(const executor&, index_t);
template bool is_running_sum(const executor&, view<const int>, view<const int>);
template bool is_running_sum(const executor&, view<const float>, view<const float>);

}  // namespace gridwright::bench
