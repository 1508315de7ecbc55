// What the benchmarks share: timing, the memory limit, and data that can be checked anywhere.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gridwright/buffer.hpp"
#include "gridwright/cahn_hilliard.hpp"
#include "gridwright/detail/argument.hpp"
#include "gridwright/error.hpp"

namespace gridwright::bench {

struct row {
  std::string workload;  ///< empty if the case has only one
  double seconds;
  double limit_seconds;
  std::vector<std::pair<std::string, double>> peers = {};
  std::string remark = {};
  std::optional<index_t> bytes = {};  ///< the memory held, if the case measures it
};

using reporter = std::function<void(const row&)>;

struct benchmark {
  std::string name;
  std::function<void(const executor&, const reporter&)> run;
  bool needs_gpu = false;
  bool needs_ranks = false;
};

struct everyday_settings {
  std::uint64_t seed = 0;
  int draws = 9;  ///< of each kind
  bool lists_draws = false;
  std::vector<std::string> kinds = {};  ///< all, if empty
};

std::vector<benchmark> all_benchmarks(const everyday_settings& everyday);
benchmark everyday_benchmark(const everyday_settings& settings);
std::vector<benchmark> cahn_hilliard_benchmarks();
std::vector<benchmark> phase_field_benchmarks();
std::vector<benchmark> run_benchmarks();
std::vector<benchmark> stencil_benchmarks();
std::vector<benchmark> formula_benchmarks();
std::vector<benchmark> iterate_benchmarks();
std::vector<benchmark> banded_benchmarks();
std::vector<benchmark> algorithm_benchmarks();
std::vector<benchmark> select_benchmarks();
std::vector<benchmark> lattice_benchmarks();
std::vector<benchmark> label_benchmarks();
std::vector<benchmark> scan_benchmarks();
std::vector<benchmark> size_benchmarks();
std::vector<benchmark> mpi_benchmarks();

/// PFHub's material, on cells of side 1.
cahn_hilliard::settings pfhub_model(const shape& cells);

/// The same on a periodic grid, with a fixed step.
cahn_hilliard::settings stepped_model(const shape& cells);

/// A rough field on the host, which repeats after so many cells along each axis.
inline constexpr index_t repeating_side = 32;
buffer<double> repeating_start(const shape& cells);

/// Selection over sizes, distinct values and rank counts, phase by phase, as CSV.
std::string sweep_selection(const executor& where);

double seconds_once(const executor& where, const std::function<void()>& call);

/// The median wall time of a call, after a warm-up. Short calls are timed back to back, in batches.
double median_seconds(const executor& where, const std::function<void()>& call);

/// For a call that destroys its input: `restore` runs before each one, outside the timing.
double median_seconds(const executor& where, const std::function<void()>& restore,
                      const std::function<void()>& call);

/// The time to read and write so many bytes once, by the faster of the ways that we know.
double copy_seconds(const executor& where, index_t bytes);

/// The time to upload one pinned array and download another, at once.
double link_seconds(const executor& where, view<const double> up, view<double> down);

/// The time to read so many bytes once.
double read_seconds(const executor& where, index_t bytes);

/// Throws unless the result is right: a wrong answer has no speed.
void require(bool right, const std::string& what);

/// A value in [-1, 1) that depends on a place and a seed alone.
GRIDWRIGHT_INLINE double noise(index_t z, index_t y, index_t x, int seed) {
  auto bits = static_cast<std::uint64_t>(((z * 65537 + y) * 1048583 + x) * 16 + seed + 1);
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 31)) * 0x9e3779b97f4a7c15;
  return static_cast<double>(bits >> 11) * 0x1p-52 - 1;
}

/// array = offset + scale * noise, where the array lives. It has two or three axes.
template <class T>
void fill_noise(const executor& where, view<T> array, int seed, double offset = 0,
                double scale = 1);

/// For a packed array of any type. Floats get noise, and integers noise over at most 16 bits.
void fill_stored_noise(const executor& where, void* data, const detail::number_type& type,
                       index_t count, int seed);

template <class T>
double total(const executor& where, view<const T> array);

}  // namespace gridwright::bench
