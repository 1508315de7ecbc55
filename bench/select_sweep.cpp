#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "arrays.hpp"
#include "gridwright/select.hpp"

namespace gridwright::bench {
namespace {

using phase_times = std::vector<std::pair<std::string, double>>;

/// The least of five times for each phase. Waiting after each adds some microseconds to it.
phase_times time_phases(const executor& where, const std::function<void(workspace&)>& call) {
  using clock = std::chrono::steady_clock;
  phase_times times;
  std::size_t next = 0;
  clock::time_point start;
  workspace space(where);
  detail::call_context::observe(space, [&](const char* phase) {
    where.synchronize();
    const double seconds = std::chrono::duration<double>(clock::now() - start).count();
    if (next == times.size()) times.emplace_back(phase, seconds);
    times[next].second = std::min(times[next].second, seconds);
    ++next;
    start = clock::now();
  });
  for (int run = 0; run < 5; ++run) {
    next = 0;
    start = clock::now();
    call(space);
  }
  return times;
}

/// With 0 distinct values, they are uniform.
std::string sweep_rows(const executor& where, index_t count, index_t distinct, index_t rank_count) {
  const auto values =
      make_values(where, count, distinct > 0 ? pattern::few_values : pattern::uniform, distinct);
  const std::vector<index_t> ranks = spread_ranks(count, rank_count);
  buffer<float> found(where, rank_count);
  buffer<index_t> true_ranks(where, rank_count);
  std::string rows;
  const auto add = [&](const std::string& form, const std::function<void(workspace&)>& call) {
    phase_times times = time_phases(where, call);
    workspace space(where);
    times.emplace_back("total", median_seconds(where, [&] { call(space); }));
    const std::vector<float> on_host = to_vector(where, found);
    index_t error = 0;
    for (index_t i = 0; i < rank_count; i += detail::ceil_div<index_t>(rank_count, 8)) {
      error = std::max(error, rank_error(where, values, on_host[i], ranks[i]));
    }
    require(error <= (form == "exact" ? 0 : count / 200), "the sweep's " + form + " selection");
    for (const auto& [phase, seconds] : times) {
      rows += fmt::format("{},{},{},{},{},{},{},{}\n", where.is_gpu() ? "gpu" : "cpu", count,
                          distinct > 0 ? std::to_string(distinct) : "", rank_count, form, phase,
                          seconds, static_cast<double>(error) / static_cast<double>(count));
    }
  };
  add("exact", [&](workspace& space) { select(space, values, ranks, found); });
  add("approximate", [&](workspace& space) { select_approximate(space, values, ranks, found); });
  add("counted",
      [&](workspace& space) { select_counted(space, values, ranks, found, true_ranks); });
  return rows;
}

}  // namespace

std::string sweep_selection(const executor& where) {
  const index_t most = array_length(where);
  std::string table = "device,size,distinct_values,ranks,form,phase,seconds,rank_error\n";
  for (index_t count = 1 << 12; count <= most; count *= 4) table += sweep_rows(where, count, 0, 1);
  for (const index_t distinct : {1, 16, 128, 1024}) table += sweep_rows(where, most, distinct, 1);
  for (const index_t ranks : {2, 8, 32, 128, 1024}) table += sweep_rows(where, most, 0, ranks);
  return table;
}

}  // namespace gridwright::bench
