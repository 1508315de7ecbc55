#include "run/folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/picture.hpp"

namespace gridwright::run {
namespace {

namespace fs = std::filesystem;

constexpr index_t format_version = 1;
constexpr const char* checkpoint_name = "checkpoint.h5";
constexpr const char* list_names[] = {"fields.h5", "fields.xdmf", "free_energy.csv"};

std::string field_name(std::size_t number) { return fmt::format("fields/{:05}.h5", number); }
std::string picture_name(std::size_t number) { return fmt::format("pictures/{:05}.png", number); }

template <class Progress, class Visit>
void for_each_number(Progress& state, const Visit& visit) {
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

/// Sets the pixels that show cells of one part of the grid. A 3D grid shows one plane.
template <class T>
void sample_plane(const shape& cells, index_t plane, const io::corner& begin, view<const T> part,
                  view<T> pixels) {
  const int y = cells.rank() - 2;
  const auto within = [&](int axis, index_t cell) {
    return cell >= begin[axis] && cell < begin[axis] + part.extent(axis);
  };
  if (y > 0 && !within(0, plane)) return;
  const view<const T> shown(y > 0 ? &part(plane - begin[0]) : part.data(),
                            {part.extent(y), part.extent(y + 1)});
  const std::vector<index_t> rows = io::cells_of_pixels(pixels.extent(0), cells[y]),
                             columns = io::cells_of_pixels(pixels.extent(1), cells[y + 1]);
  const index_t first = std::ranges::lower_bound(columns, begin[y + 1]) - columns.begin();
  const index_t last =
      std::ranges::lower_bound(columns, begin[y + 1] + part.extent(y + 1)) - columns.begin();
  for (index_t i = 0; i < pixels.extent(0); ++i) {
    if (!within(y, rows[i])) continue;
    const T* const row = &shown(rows[i] - begin[y], 0);
    T* const line = &pixels(i, 0);
    for (index_t j = first; j < last; ++j) line[j] = row[columns[j] - begin[y + 1]];
  }
}

void describe(io::hdf5_file& file, const simulation_case& given) {
  file.set("format_version", format_version);
  file.set("case", given.text);
}

bool is_there(const io::path& file) {
  std::error_code fault;
  const bool found = fs::exists(file, fault);
  if (fault) throw io::file_error(file, "cannot read: " + fault.message());
  return found;
}

io::file_error taken_over(const io::path& folder) {
  return {folder, "another run has written there since this one began; choose another folder"};
}

/// Gives false if it was there.
bool make_folder(const io::path& folder) {
  std::error_code failure;
  const bool is_new = fs::create_directories(folder, failure);
  if (failure) throw io::file_error(folder, "cannot make the folder: " + failure.message());
  return is_new;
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

void check_sound(bool is_sound, const io::path& checkpoint, const char* key) {
  if (!is_sound) throw io::file_error(checkpoint, fmt::format("'{}' is damaged", key));
}

template <class T>
bool all_finite(const T* values, std::size_t count) {
  return std::all_of(values, values + count, [](T value) { return std::isfinite(value); });
}

/// Whether each row's first number is a time, and they rise from 0 to at most `latest`.
bool times_rise(const std::vector<double>& rows, std::size_t width, double latest) {
  for (std::size_t i = width; i < rows.size(); i += width) {
    if (rows[i] <= rows[i - width]) return false;
  }
  return rows[0] == 0 && rows[rows.size() - width] <= latest;
}

/// From other values, a run might never reach its end.
cahn_hilliard::progress read_state(const io::hdf5_file& file, const io::path& name, double end) {
  cahn_hilliard::progress state;
  for_each_number(state, [&](const char* key, auto& value) {
    file.get(key, value);
    check_sound(std::isfinite(static_cast<double>(value)), name, key);
  });
  check_sound(state.time >= 0 && (state.time <= end || same_time(state.time, end)), name, "time");
  check_sound(state.last_step >= 0, name, "last_step");
  check_sound(state.next_step > 0 && std::isnormal(state.next_step), name, "next_step");
  check_sound(state.steps >= 0 && state.steps < index_t{1} << 62, name, "steps");
  return state;
}

/// The outputs after a checkpoint are those whose files follow on from it.
std::vector<double> finished_times(const io::path& folder, const run_record& record, double end) {
  std::vector<double> times = record.output_times;
  for (io::path name; is_there(name = folder / field_name(times.size()));) {
    double time = 0;
    try {
      io::hdf5_file(name).get("time", time);
    } catch (const io::file_error&) {  // The run makes a damaged one anew.
      break;
    }
    if (!(time > std::max(times.back(), record.state.time))) break;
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

run_folder::run_folder(io::path where, const simulation_case& given, bool resume)
    : path_(std::move(where)), case_(given) {
  if (path_.empty()) throw argument_error("--out is empty, expected a folder");
  if (!is_there(path_)) {
    if (resume) throw io::file_error(path_, "does not exist, so there is no run to resume");
    return;
  }
  lock();
  had_fields_ = is_there(path_ / "fields");
  const bool has_checkpoint = is_there(path_ / checkpoint_name);
  if (has_checkpoint && resume) {
    earlier_ = read_saved_record(path_, given);
    saved_time_ = earlier_->state.time;
    return;
  }
  const auto holds = [this](const std::string& name) { return is_there(path_ / name); };
  const bool has_lists = std::ranges::any_of(list_names, holds);
  // A run that was killed before its first checkpoint has nothing to keep, and starts again.
  if (resume && has_lists)
    throw io::file_error(path_, "holds a run without its checkpoint.h5, which cannot be resumed");
  if (!resume && (has_checkpoint || has_lists || holds(field_name(0)) || holds(picture_name(0)))) {
    throw io::file_error(
        path_, "already holds a run; add --resume to go on with it, or choose another folder");
  }
}

run_record read_saved_record(const io::path& folder, const simulation_case& given) {
  const io::path name = folder / checkpoint_name;
  const io::hdf5_file file(name);
  check_version(file, name);
  std::string text;
  file.get("case", text);
  const simulation_case before = parse_case(text, name);
  check_resumable(before, given);

  run_record record{read_state(file, name, before.end)};
  const auto read_rows = [&](const char* key, std::vector<double>& values, shape row) {
    const shape extents = row.with(0, file.shape_of(key)[0]);
    check_sound(extents.size() * sizeof(double) <= fs::file_size(name), name, key);
    values.resize(extents.size());
    file.read<double>(key, {values.data(), extents});
    check_sound(all_finite(values.data(), values.size()) &&
                    times_rise(values, row.size(), record.state.time),
                name, key);
  };
  read_rows("output_times", record.output_times, 1);
  read_rows("free_energy", record.energy_rows, {1, 2});
  record.finished_times = finished_times(folder, record, given.end);
  return record;
}

template <class T>
void read_saved_fields(const io::path& folder, const shape& whole, const io::corner& begin,
                       view<T> current, view<T> previous) {
  const io::path name = folder / checkpoint_name;
  const io::hdf5_file file(name);
  file.read("concentration", whole, begin, current);
  file.read("previous", whole, begin, previous);
  check_sound(all_finite(current.data(), current.size()), name, "concentration");
  check_sound(all_finite(previous.data(), previous.size()), name, "previous");
}

void run_folder::lock() {
  if (lock_.emplace(path_, io::file_lock::purpose::write_folder).is_refused())
    throw io::file_error(path_, "another run is writing there");
}

/// Without locks, a checkpoint that this run has not seen is the only sign of another.
void run_folder::check_undisturbed() const {
  if (!is_there(path_ / checkpoint_name)) return;
  double time = 0;
  io::hdf5_file(path_ / checkpoint_name).get("time", time);
  if (time != saved_time_) throw taken_over(path_);
}

void run_folder::open() {
  make_folder(path_);
  if (!lock_) lock();
  // Only one of several runs can make a folder, on any file system.
  if (!make_folder(path_ / "fields") && !had_fields_) throw taken_over(path_);
  check_undisturbed();
  make_folder(path_ / "pictures");
  // What a kill left of an output that is kept would never be replaced.
  for (std::size_t number = 0;
       earlier_ && lock_->is_held() && number < earlier_->finished_times.size(); ++number) {
    std::error_code ignored;
    for (const std::string& name : {field_name(number), picture_name(number)})
      fs::remove(io::guard_for(path_ / name), ignored);
  }
  unlisted_ = earlier_;
  write_lists();
}

template <class T>
std::future<io::file_draft> run_folder::draft_output(const snapshot<T>& taken,
                                                     std::vector<io::file_draft>& drafts) const {
  const std::size_t number = taken.record.output_times.size() - 1;
  const bool is_kept = number < taken.record.finished_times.size();
  if (is_kept && is_there(path_ / picture_name(number))) return {};
  const double time = taken.record.state.time;
  const cahn_hilliard::settings& settings = case_.settings;
  const shape& cells = settings.cells;
  const int y = cells.rank() - 2;
  const index_t middle = y == 0 ? 0 : cells[0] / 2;
  const double aspect = settings.length[y] / settings.length[y + 1];
  const shape shown = io::picture_shape({cells[y], cells[y + 1]}, aspect);
  // A small grid's cells are enlarged as they are drawn.
  buffer<T> pixels(executor::cpu(),
                   {std::min(shown[0], cells[y]), std::min(shown[1], cells[y + 1])});
  const auto sample = [&](const io::corner& begin, view<const T> part) {
    sample_plane(cells, middle, begin, part, pixels.view());
  };
  const auto fill = [&](io::hdf5_file& file) {
    file.set("format_version", format_version);
    file.set("time", time);
    file.write<T>("concentration", cells, [&](const io::part_visitor<T>& store) {
      taken.current([&](const io::corner& begin, view<const T> part) {
        store(begin, part);
        sample(begin, part);
      });
    });
  };
  is_kept ? taken.current(sample)
          : drafts.push_back(io::hdf5_file::draft(path_ / field_name(number), fill));

  std::string title = fmt::format("t = {:.10g}", time);
  if (y > 0) {
    title += fmt::format("   z = {:.6g}", (static_cast<double>(middle) + 0.5) * settings.length[0] /
                                              static_cast<double>(cells[0]));
  }
  return std::async(std::launch::async,
                    [file = path_ / picture_name(number), pixels = std::move(pixels), shown,
                     options = io::picture_options{title, settings.wells[0], settings.wells[1]}] {
                      return io::draft_picture<T>(file, pixels, shown, options);
                    });
}

template <class T>
io::file_draft run_folder::draft_checkpoint(const snapshot<T>& taken) const {
  const run_record& record = taken.record;
  return io::hdf5_file::draft(path_ / checkpoint_name, [&](io::hdf5_file& file) {
    describe(file, case_);
    for_each_number(record.state, [&](const char* key, auto value) { file.set(key, value); });
    file.write<double>("output_times", record.output_times);
    file.write<double>("free_energy",
                       {record.energy_rows.data(), {record.energy_rows.size() / 2, 2}});
    file.write("concentration", case_.settings.cells, taken.current);
    record.state.steps == 0 ? file.link("previous", "concentration")
                            : file.write("previous", case_.settings.cells, taken.previous);
  });
}

template <class T>
void run_folder::save(const snapshot<T>& taken) {
  const run_record& record = taken.record;
  if (!lock_ || !lock_->is_held()) finish(), check_undisturbed();
  std::vector<io::file_draft> own, later;
  std::future<io::file_draft> picture;
  if (taken.what.is_output) picture = draft_output(taken, own);
  // An output takes its place before anything that names it, and whatever becomes of those.
  finish();
  publishing_ = std::async(std::launch::async,
                           [own = std::move(own), picture = std::move(picture)]() mutable {
                             publish(std::move(own));
                             if (picture.valid()) publish(picture.get());
                           });
  if (taken.what.has_checkpoint) later.push_back(draft_checkpoint(taken));
  // The lists grow with the outputs, so past a few hundred they get a tenth of the time at most.
  const bool lists = taken.what.is_last || record.output_times.size() <= 200 ||
                     std::chrono::steady_clock::now() >= lists_due_;
  if (lists) draft_lists(record, later);
  publishing_ = std::async(std::launch::async,
                           [output = std::move(publishing_), later = std::move(later)]() mutable {
                             output.get();
                             publish(std::move(later));
                           });
  unlisted_ = lists ? std::nullopt : std::optional(record);
  if (taken.what.has_checkpoint) saved_time_ = record.state.time;
  if (taken.what.is_last) finish();
}

void run_folder::finish() {
  if (publishing_.valid()) publishing_.get();
}

void run_folder::finish_if_done() {
  if (is_done(publishing_)) finish();
}

void run_folder::write_lists() {
  finish();
  std::vector<io::file_draft> drafts;
  if (unlisted_) draft_lists(*unlisted_, drafts);
  unlisted_.reset();
  publish(std::move(drafts));
}

void run_folder::draft_lists(const run_record& record, std::vector<io::file_draft>& drafts) {
  const bool has_caught_up = record.output_times.size() >= record.finished_times.size();
  const std::vector<double>& times = has_caught_up ? record.output_times : record.finished_times;
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::string> files(times.size());
  for (std::size_t i = 0; i < files.size(); ++i) files[i] = field_name(i);
  drafts.push_back(io::hdf5_file::draft(path_ / list_names[0], [&](io::hdf5_file& file) {
    describe(file, case_);
    file.write<double>("time", times);
    if (case_.single_precision) {
      file.write_stack<float>("concentration", case_.settings.cells, files);
    } else {
      file.write_stack<double>("concentration", case_.settings.cells, files);
    }
  }));
  drafts.emplace_back(path_ / list_names[1], xdmf_text(case_, times, files));
  std::string table = "time,free_energy\n";
  for (std::size_t i = 0; i < record.energy_rows.size(); i += 2) {
    table += fmt::format("{},{}\n", record.energy_rows[i], record.energy_rows[i + 1]);
  }
  // Until a resumed run has caught up, the table that is there may have more rows.
  if (has_caught_up || !is_there(path_ / list_names[2]))
    drafts.emplace_back(path_ / list_names[2], table);
  lists_due_ = start + 10 * (std::chrono::steady_clock::now() - start);
}

template void read_saved_fields(const io::path&, const shape&, const io::corner&, view<float>,
                                view<float>);
template void read_saved_fields(const io::path&, const shape&, const io::corner&, view<double>,
                                view<double>);
template void run_folder::save(const snapshot<float>&);
template void run_folder::save(const snapshot<double>&);

}  // namespace gridwright::run
