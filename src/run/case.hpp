// A Cahn-Hilliard case: all that its file says.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gridwright/cahn_hilliard.hpp"
#include "io/files.hpp"

namespace gridwright::run {

/// The field at time 0: a preset, a file, or else uniform noise about a mean.
struct start_rule {
  friend bool operator==(const start_rule&, const start_rule&) = default;

  std::string preset;
  std::string file;  ///< as written in the case
  double mean = 0;
  double noise = 0;
  std::int64_t seed = 0;
};

struct simulation_case {
  cahn_hilliard::settings settings;
  bool single_precision = false;
  start_rule start;
  io::path folder;  ///< what the start's file is relative to
  double end = 0;
  /// Those that the case lists up to the end, in order, without 0.
  std::vector<double> listed_times;
  /// The case with its overrides, as TOML.
  std::string text;

  /// 0, the listed times, and the end.
  [[nodiscard]] std::vector<double> output_times() const;
};

/// Overrides have the form "time.end=2000". `origin` names the text in messages.
simulation_case parse_case(const std::string& text, const io::path& origin,
                           const std::vector<std::string>& overrides = {});
simulation_case read_case(const io::path& file, const std::vector<std::string>& overrides = {});

/// Throws unless `now` is `before` with at most a later end and more output times.
void check_resumable(const simulation_case& before, const simulation_case& now);

/// Fills a packed host array with the grid's cells from a corner on.
template <class T>
void fill_start(const executor& where, const simulation_case& given, view<T> field,
                const std::array<index_t, max_rank>& corner = {});

/// Output times that are this close are one.
bool same_time(double a, double b);

}  // namespace gridwright::run
