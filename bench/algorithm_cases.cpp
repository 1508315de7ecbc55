// Reductions, sorts and scans of one long array, in reads of it.
#include "arrays.hpp"
#include "gridwright/algorithms.hpp"

namespace gridwright::bench {
namespace {

void time_maximum(const executor& where, const reporter& report) {
  const index_t count = array_length(where);
  const auto values = make_values(where, count, pattern::normal);
  const double limit = read_seconds(where, 4 * count);
  workspace space(where);
  buffer<float> most(where, 1);
  buffer<index_t> at(where, 1);
  const auto time = [&](const char* workload, maximum_form form,
                        const extreme_views<float>& wanted) {
    fill(where, most, 0);
    const double seconds = median_seconds(where, [&] { extremes(space, values, wanted); });
    require(rank_error(where, values, to_vector(where, most)[0], count - 1) == 0, "max");
    report({workload, seconds, limit, {maximum_peer(where, values, form)}});
  };
  time("value", maximum_form::value, {.maximum = most});
  time("value and position", maximum_form::value_and_position, {.maximum = most, .argmax = at});
  float returned = 0;
  const double seconds = median_seconds(where, [&] { returned = maximum(space, values); });
  const float* at_position = values.data() + to_vector(where, at)[0];
  require(returned == to_vector(where, most)[0] &&
              returned == to_vector(where, view(at_position, 1))[0],
          "the returned maximum");
  report({"returned to the host",
          seconds,
          limit,
          {maximum_peer(where, values, maximum_form::value_on_host)}});
}

void time_sort(const executor& where, const reporter& report) {
  const index_t count = array_length(where);
  const auto values = make_values(where, count, pattern::normal);
  buffer<float> sorted(where, count);
  workspace space(where);
  const double seconds = median_seconds(where, [&] { sort(space, values, sorted); });
  require(is_sorted_copy(where, values, sorted), "sort");
  report({"", seconds, read_seconds(where, 4 * count), {sort_peer(where, values)}});
}

void time_argsort(const executor& where, const reporter& report) {
  const index_t count = array_length(where);
  const auto values = make_values(where, count, pattern::normal);
  buffer<unsigned> order(where, count);
  workspace space(where);
  const double seconds = median_seconds(where, [&] { argsort(space, values, order); });
  require(is_stable_order(where, values, order), "argsort");
  report({"", seconds, read_seconds(where, 4 * count), {argsort_peer(where, values)}});
}

template <class T>
void time_scan(const executor& where, const reporter& report) {
  const index_t count = array_length(where);
  const auto steps = make_steps<T>(where, count);
  buffer<T> sums(where, count);
  workspace space(where);
  const double seconds = median_seconds(where, [&] { inclusive_scan(space, steps, sums); });
  require(is_running_sum<T>(where, steps, sums), "scan");
  report({"", seconds, read_seconds(where, 4 * count), {scan_peer<T>(where, steps)}});
}

}  // namespace

std::vector<benchmark> algorithm_benchmarks() {
  return {{"max", time_maximum},
          {"sort", time_sort},
          {"argsort", time_argsort},
          {"scan", time_scan<int>},
          {"scan-float", time_scan<float>}};
}

}  // namespace gridwright::bench
