// A case of either solver: all that its file says.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gridwright/cahn_hilliard.hpp"
#include "gridwright/phase_field.hpp"
#include "io/files.hpp"

namespace gridwright::run {

/// In the order of `simulation_case::settings`.
enum class solver_kind { cahn_hilliard, phase_field };

/// Its subcommand.
const char* name_of(solver_kind kind);

/// A field at the start: a preset, a file, a formula or a mean, plus uniform noise.
struct start_rule {
  std::string preset;
  std::string file;  ///< as written in the case
  std::optional<expression> formula;
  double mean = 0;
  double noise = 0;
  std::int64_t seed = 0;
  /// If not, the field must come from an earlier run.
  bool is_given = true;
};

/// The cells that exist: those in which a formula holds, or the voxels of a scan.
struct mask_rule {
  std::optional<expression> formula;
  std::string file;
  /// The voxels' values that count. If there are none, all but 0 do.
  std::vector<double> values;
  // As the options of the commands on volumes.
  std::string shape, dtype, crop;
};

/// The output that gives a run its fields and its clock.
struct earlier_output {
  std::string path;  ///< of a run's folder or of one of its outputs, as written in the case
  std::optional<double> time;
};

struct grid_geometry {
  shape cells;
  std::array<double, max_rank> length;
  std::array<double, max_rank> origin;
};

struct simulation_case {
  [[nodiscard]] solver_kind kind() const { return static_cast<solver_kind>(settings.index()); }
  [[nodiscard]] grid_geometry grid() const;
  [[nodiscard]] std::vector<std::string> field_names() const;

  /// The time at which the run began, the listed times after it, and the end.
  [[nodiscard]] std::vector<double> output_times(double begin = 0) const;

  std::variant<cahn_hilliard::settings, phase_field::settings> settings;
  bool single_precision = false;
  /// One for each field.
  std::vector<start_rule> starts;
  std::optional<mask_rule> mask;
  std::optional<earlier_output> earlier;
  io::path folder;  ///< what the case's files are relative to
  double end = 0;
  /// Those that the case lists up to the end, in order, without 0.
  std::vector<double> listed_times;
  bool has_pictures = true;
  /// What a resumed run must keep, by the name that it has in a message.
  std::map<std::string, std::string> fixed;
  /// The case with its overrides, as TOML.
  std::string text;
  /// What in the case has no effect, and so may be a mistake.
  std::vector<std::string> notes;
};

/// Overrides have the form "time.end=2000". `origin` names the text in messages.
simulation_case parse_case(solver_kind kind, const std::string& text, const io::path& origin,
                           const std::vector<std::string>& overrides = {});
simulation_case read_case(solver_kind kind, const io::path& file,
                          const std::vector<std::string>& overrides = {});

/// The keys and what they mean, for --help.
std::string describe_keys(solver_kind kind);

/// Throws unless `now` is `before` with at most a later end and more output times.
void check_resumable(const simulation_case& before, const simulation_case& now);

/// Output times that are this close are one.
bool same_time(double a, double b);

}  // namespace gridwright::run
