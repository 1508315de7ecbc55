#include "run/checkpoint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "phase_field/saved.hpp"

namespace gridwright::run {
namespace {

template <class Progress, class Visit>
void for_each_quartic_number(Progress& state, const Visit& visit) {
  visit("time", state.time);
  visit("last_step", state.last_step);
  visit("next_step", state.next_step);
  visit("start_energy", state.start_energy);
  visit("start_mean", state.start_mean);
  visit("least_energy", state.least_energy);
  visit("mean", state.mean);
  visit("energy", state.energy);
  visit("energy_time", state.energy_time);
  visit("steps", state.steps);
}

template <class State, class Visit>
void for_each_number(State& state, const simulation_case& given, const Visit& visit) {
  if (auto* own = std::get_if<phase_field::progress>(&state))
    return phase_field::detail::for_each_number(*own, given.field_names(), visit);
  for_each_quartic_number(std::get<cahn_hilliard::progress>(state), visit);
}

std::string dataset_of(const simulation_case& given, std::size_t number) {
  const std::vector<std::string> names = given.field_names();
  if (given.kind() == solver_kind::cahn_hilliard) return number == 0 ? names[0] : "previous";
  return (number < names.size() ? "current." : "previous.") + names[number % names.size()];
}

void check_sound(bool is_sound, const io::path& checkpoint, const char* key) {
  if (!is_sound) throw io::file_error(checkpoint, fmt::format("'{}' is damaged", key));
}

template <class T>
bool all_finite(const T* values, std::size_t count) {
  return std::all_of(values, values + count, [](T value) { return std::isfinite(value); });
}

/// Whether each row's first number is a time, and they rise within these.
bool times_rise(const std::vector<double>& rows, std::size_t width, double first, double latest) {
  for (std::size_t i = width; i < rows.size(); i += width) {
    if (rows[i] <= rows[i - width]) return false;
  }
  return rows[0] >= first && rows[rows.size() - width] <= latest;
}

/// From other values, a run might never reach its end.
solver_state read_state(const io::hdf5_file& file, const io::path& name,
                        const simulation_case& given) {
  solver_state state;
  if (given.kind() == solver_kind::phase_field)
    state.emplace<phase_field::progress>().fields.resize(given.starts.size());
  for_each_number(state, given, [&](const char* key, auto& value) {
    file.get(key, value);
    const std::string_view word = key;
    const bool may_be_negative = word.ends_with("mean") || word.ends_with("energy");
    check_sound(std::isfinite(static_cast<double>(value)) && (value >= 0 || may_be_negative), name,
                key);
    if constexpr (std::same_as<decltype(value), index_t&>)
      check_sound(value < index_t{1} << 60, name, key);
  });
  const moment now(state);
  check_sound(now.time <= given.end || same_time(now.time, given.end), name, "time");
  // A phase-field run chooses its first step only as it takes it.
  const bool has_chosen = given.kind() == solver_kind::cahn_hilliard || now.steps > 0;
  const double next_step = std::visit([](const auto& own) { return own.next_step; }, state);
  check_sound(!has_chosen || std::isnormal(next_step), name, "next_step");
  return state;
}

/// The outputs after a checkpoint are those whose files follow on from it.
std::vector<double> finished_times(const io::path& folder, const run_record& record, double end) {
  std::vector<double> times = record.output_times;
  for (io::path name; is_there(name = folder / output_name(times.size()));) {
    double time = 0;
    try {
      io::hdf5_file(name).get("time", time);
    } catch (const io::file_error&) {  // The run makes a damaged one anew.
      break;
    }
    if (!(time > std::max(times.back(), moment(record.state).time))) break;
    if (time > end && !same_time(time, end)) {
      throw argument_error(
          fmt::format("--resume takes only a later end, but time.end is {} and {} is at t = {}",
                      end, name.string(), time));
    }
    times.push_back(time);
  }
  return times;
}

}  // namespace

std::string output_name(std::size_t number) { return fmt::format("fields/{:05}.h5", number); }

bool is_there(const io::path& file) {
  std::error_code fault;
  const bool found = std::filesystem::exists(file, fault);
  if (fault) throw io::file_error(file, "cannot read: " + fault.message());
  return found;
}

void describe(io::hdf5_file& file, const simulation_case& given) {
  file.set("format_version", format_version);
  file.set("command", std::string(name_of(given.kind())));
  file.set("case", given.text);
}

void check_version(const io::hdf5_file& file, const io::path& name) {
  index_t version = 0;
  file.get("format_version", version);
  if (version == format_version) return;
  throw io::file_error(
      name, fmt::format(
                "has format {}, expected {}{}", version, format_version,
                version > format_version ? "; resume it with a later release of Gridwright" : ""));
}

template <class T>
void write_checkpoint(io::hdf5_file& file, const simulation_case& given, const run_record& record,
                      std::span<const io::part_source<T>> arrays) {
  describe(file, given);
  for_each_number(record.state, given, [&](const char* key, auto value) { file.set(key, value); });
  const std::size_t count = given.starts.size();
  const auto write_rows = [&](const char* key, const std::vector<double>& rows, std::size_t width) {
    if (!rows.empty()) file.write<double>(key, {rows.data(), {rows.size() / width, width}});
  };
  file.write<double>("output_times", record.output_times);
  write_rows("free_energy", record.energy_rows, 2);
  write_rows("means", record.mean_rows, 2 + count);
  for (std::size_t i = 0; i < 2 * count; ++i) {
    const std::string name = dataset_of(given, i);
    if (i >= count && moment(record.state).steps == 0) {
      file.link(name.c_str(), dataset_of(given, i - count).c_str());
    } else {
      file.write(name.c_str(), given.grid().cells, arrays[i]);
    }
  }
}

run_record read_saved_record(const io::path& folder, const simulation_case& given) {
  const io::path name = folder / checkpoint_name;
  const io::hdf5_file file(name);
  check_version(file, name);
  std::string text = name_of(solver_kind::cahn_hilliard);
  if (file.has("command")) file.get("command", text);
  if (text != name_of(given.kind())) {
    throw io::file_error(folder, fmt::format("holds a run of {}, expected one of {}",
                                             io::one_line(text), name_of(given.kind())));
  }
  file.get("case", text);
  const simulation_case before = parse_case(given.kind(), text, name);
  check_resumable(before, given);

  run_record record{read_state(file, name, before)};
  const auto read_rows = [&](const char* key, std::vector<double>& values, shape row) {
    const shape extents = row.with(0, file.shape_of(key)[0]);
    check_sound(extents.size() * sizeof(double) <= std::filesystem::file_size(name), name, key);
    values.resize(extents.size());
    file.read<double>(key, {values.data(), extents});
    check_sound(all_finite(values.data(), values.size()) &&
                    times_rise(values, row.size(), 0, moment(record.state).time),
                name, key);
  };
  read_rows("output_times", record.output_times, 1);
  read_rows("free_energy", record.energy_rows, {1, 2});
  check_sound(record.energy_rows[0] == record.output_times[0], name,
              record.output_times[0] == 0 ? "free_energy" : "output_times");
  if (file.has("means")) read_rows("means", record.mean_rows, {1, 2 + given.starts.size()});
  record.finished_times = finished_times(folder, record, given.end);
  return record;
}

template <class T>
void read_saved_array(const io::path& folder, const simulation_case& given, int number,
                      const io::corner& begin, view<T> part) {
  const io::path name = folder / checkpoint_name;
  const std::string key = dataset_of(given, number);
  io::hdf5_file(name).read(key.c_str(), given.grid().cells, begin, part);
  check_sound(all_finite(part.data(), part.size()), name, key.c_str());
}

template void write_checkpoint(io::hdf5_file&, const simulation_case&, const run_record&,
                               std::span<const io::part_source<float>>);
template void write_checkpoint(io::hdf5_file&, const simulation_case&, const run_record&,
                               std::span<const io::part_source<double>>);
template void read_saved_array(const io::path&, const simulation_case&, int, const io::corner&,
                               view<float>);
template void read_saved_array(const io::path&, const simulation_case&, int, const io::corner&,
                               view<double>);

}  // namespace gridwright::run
