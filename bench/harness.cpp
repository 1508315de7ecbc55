#include "harness.hpp"

#include <algorithm>
#include <chrono>

#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/simd.hpp"

namespace gridwright::bench {
namespace {

double time_once(const executor& where, const std::function<void()>& call, int repeats) {
  where.synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) call();
  where.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

/// Of eleven samples, or of as few as three if they are slow.
double median_of(const std::function<double()>& sample) {
  std::vector<double> times;
  for (double spent = 0; times.size() < 11 && (times.size() < 3 || spent < 0.25);) {
    spent += times.emplace_back(sample());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// The C library's copy avoids reading its target only above some size, so this one always does.
void streaming_copy(const executor& where, const char* from, char* to, index_t bytes) {
  const detail::simd_level level = detail::active_simd_level();
  detail::parallel_for(where.threads(), bytes / detail::cache_line,
                       [&](int, index_t first, index_t last) {
                         detail::with_simd(level, [=](auto set) {
                           for (index_t at = first * detail::cache_line;
                                at < last * detail::cache_line; at += detail::cache_line) {
                             detail::prefetch(from + at + 4096);
                             set.stream_line(to + at, from + at);
                           }
                         });
                         detail::finish_streaming();
                       });
}

}  // namespace

std::vector<benchmark> all_benchmarks(const everyday_settings& everyday) {
  std::vector<benchmark> all;
  for (const auto& family :
       {cahn_hilliard_benchmarks(), phase_field_benchmarks(), run_benchmarks(),
        stencil_benchmarks(), formula_benchmarks(), iterate_benchmarks(), banded_benchmarks(),
        algorithm_benchmarks(), select_benchmarks(), lattice_benchmarks(), label_benchmarks(),
        scan_benchmarks(), size_benchmarks()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  all.push_back(everyday_benchmark(everyday));
  if constexpr (GRIDWRIGHT_HAS_MPI) std::ranges::copy(mpi_benchmarks(), std::back_inserter(all));
  return all;
}

double seconds_once(const executor& where, const std::function<void()>& call) {
  return time_once(where, call, 1);
}

double median_seconds(const executor& where, const std::function<void()>& call) {
  call();
  const int repeats = static_cast<int>(std::clamp(4e-3 / time_once(where, call, 1), 1.0, 256.0));
  return median_of([&] { return time_once(where, call, repeats); });
}

double median_seconds(const executor& where, const std::function<void()>& restore,
                      const std::function<void()>& call) {
  const auto sample = [&] {
    restore();
    return time_once(where, call, 1);
  };
  sample();
  return median_of(sample);
}

double copy_seconds(const executor& where, index_t bytes) {
  const shape extents(detail::ceil_div<index_t>(bytes, 8192), 1024);
  buffer<double> from(where, extents);
  buffer<double> to(where, extents);
  fill_noise(where, from.view(), 0);
  double best = median_seconds(where, [&] { copy(where, from, to); });
  if (where.is_cpu()) {
    best = std::min(best, median_seconds(where, [&] {
                      streaming_copy(where, reinterpret_cast<const char*>(from.data()),
                                     reinterpret_cast<char*>(to.data()), 8 * extents.size());
                    }));
  }
  return best * static_cast<double>(bytes) / static_cast<double>(8 * extents.size());
}

double link_seconds(const executor& where, view<const double> up, view<double> down) {
  buffer<double> resident[2] = {{where, up.shape()}, {where, down.shape()}};
  const gpu_stream other(where.device());
  return median_seconds(where, [&] {
    detail::gpu::copy_bytes(where, resident[0].data(), up.data(), up.size() * sizeof(double));
    detail::gpu::copy_bytes(other.executor(), down.data(), resident[1].data(),
                            down.size() * sizeof(double));
    other.executor().synchronize();
    where.synchronize();
  });
}

void require(bool right, const std::string& what) {
  if (!right) throw error("bench: wrong result: " + what);
}

}  // namespace gridwright::bench
