#include "run/folder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "run/pictures.hpp"

namespace gridwright::run {
namespace {

namespace fs = std::filesystem;

constexpr const char* list_names[] = {"fields.h5", "fields.xdmf", "free_energy.csv", "means.csv"};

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

std::string csv_of(const std::vector<std::string>& columns, std::span<const double> rows) {
  std::string table = fmt::format("{}\n", fmt::join(columns, ","));
  for (; !rows.empty(); rows = rows.subspan(columns.size()))
    table += fmt::format("{}\n", fmt::join(rows.first(columns.size()), ","));
  return table;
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
    saved_time_ = moment(earlier_->state).time;
    return;
  }
  const auto holds = [this](const std::string& name) { return is_there(path_ / name); };
  const bool has_lists = std::ranges::any_of(list_names, holds);
  // A run that was killed before its first checkpoint has nothing to keep, and starts again.
  if (resume && has_lists)
    throw io::file_error(path_, "holds a run without its checkpoint.h5, which cannot be resumed");
  if (!resume &&
      (has_checkpoint || has_lists || holds(output_name(0)) || holds(picture_name(given, 0, 0)))) {
    throw io::file_error(
        path_, "already holds a run; add --resume to go on with it, or choose another folder");
  }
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

void run_folder::open(view<const std::uint8_t> mask) {
  make_folder(path_);
  if (!lock_) lock();
  // Only one of several runs can make a folder, on any file system.
  if (!make_folder(path_ / "fields") && !had_fields_) throw taken_over(path_);
  check_undisturbed();
  if (case_.has_pictures) make_folder(path_ / "pictures");
  if (mask.size() > 0) keep_mask(mask);
  // What a kill left of an output that is kept would never be replaced.
  for (std::size_t number = 0;
       earlier_ && lock_->is_held() && number < earlier_->finished_times.size(); ++number) {
    std::error_code ignored;
    fs::remove(io::guard_for(path_ / output_name(number)), ignored);
    for (std::size_t field = 0; field < case_.starts.size(); ++field)
      fs::remove(io::guard_for(path_ / picture_name(case_, number, field)), ignored);
  }
  unlisted_ = earlier_;
  write_lists();
}

void run_folder::keep_mask(view<const std::uint8_t> mask) {
  shown_cells<std::uint8_t> shown(case_.grid());
  shown.sample({}, mask);
  shown_mask_ = to_buffer(executor::cpu(1), shown.values());
  if (earlier_) return;
  io::hdf5_file::create(path_ / mask_name, [&](io::hdf5_file& file) {
    file.set("format_version", format_version);
    file.write("mask", mask);
  });
}

template <class T>
std::future<run_folder::drafts> run_folder::draft_output(const snapshot<T>& taken,
                                                         drafts& made) const {
  const std::size_t number = taken.record.output_times.size() - 1;
  const bool is_kept = number < taken.record.finished_times.size();
  const double time = moment(taken.record.state).time;
  const std::vector<std::string> names = case_.field_names();
  std::map<std::size_t, shown_cells<T>> pictures;
  for (std::size_t field = 0; case_.has_pictures && field < names.size(); ++field) {
    if (!is_kept || !is_there(path_ / picture_name(case_, number, field)))
      pictures.emplace(field, case_.grid());
  }
  const auto read = [&](std::size_t field, const io::part_visitor<T>& store) {
    taken.arrays[field]([&](const io::corner& begin, view<const T> part) {
      if (store) store(begin, part);
      if (const auto found = pictures.find(field); found != pictures.end())
        found->second.sample(begin, part);
    });
  };
  const auto fill = [&](io::hdf5_file& file) {
    file.set("format_version", format_version);
    file.set("time", time);
    for (std::size_t field = 0; field < names.size(); ++field)
      file.write<T>(names[field].c_str(), case_.grid().cells, std::bind_front(read, field));
  };
  if (!is_kept) made.push_back(io::hdf5_file::draft(path_ / output_name(number), fill));
  for (const auto& [field, shown] : pictures) {
    if (is_kept) read(field, nullptr);
  }
  if (pictures.empty()) return {};
  return std::async(
      std::launch::async, [this, number, time, pictures = std::move(pictures)]() mutable {
        drafts drawn;
        for (auto& [field, shown] : pictures)
          drawn.push_back(
              shown.draft(path_ / picture_name(case_, number, field), case_, time, shown_mask_));
        return drawn;
      });
}

template <class T>
void run_folder::save(const snapshot<T>& taken) {
  const run_record& record = taken.record;
  if (!lock_ || !lock_->is_held()) finish(), check_undisturbed();
  drafts own, later;
  std::future<drafts> picture;
  if (taken.what.is_output) picture = draft_output(taken, own);
  // An output takes its place before anything that names it, and whatever becomes of those.
  finish();
  publishing_ = std::async(std::launch::async,
                           [own = std::move(own), picture = std::move(picture)]() mutable {
                             publish(std::move(own));
                             if (picture.valid()) publish(picture.get());
                           });
  if (taken.what.has_checkpoint) {
    later.push_back(io::hdf5_file::draft(path_ / checkpoint_name, [&](io::hdf5_file& file) {
      write_checkpoint<T>(file, case_, record, taken.arrays);
    }));
  }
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
  if (taken.what.has_checkpoint) saved_time_ = moment(record.state).time;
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
  drafts made;
  if (unlisted_) draft_lists(*unlisted_, made);
  unlisted_.reset();
  publish(std::move(made));
}

void run_folder::draft_lists(const run_record& record, drafts& made) {
  const bool has_caught_up = record.output_times.size() >= record.finished_times.size();
  const std::vector<double>& times = has_caught_up ? record.output_times : record.finished_times;
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::string> files(times.size());
  for (std::size_t i = 0; i < files.size(); ++i) files[i] = output_name(i);
  std::vector<std::string> names = case_.field_names();
  made.push_back(io::hdf5_file::draft(path_ / list_names[0], [&](io::hdf5_file& file) {
    describe(file, case_);
    file.write<double>("time", times);
    for (const std::string& name : names) {
      if (case_.single_precision) {
        file.write_stack<float>(name.c_str(), case_.grid().cells, files);
      } else {
        file.write_stack<double>(name.c_str(), case_.grid().cells, files);
      }
    }
  }));
  made.emplace_back(path_ / list_names[1], xdmf_text(case_, times, files));
  // Until a resumed run has caught up, the tables that are there may have more rows.
  if (has_caught_up || !is_there(path_ / list_names[2]))
    made.emplace_back(path_ / list_names[2], csv_of({"time", "free_energy"}, record.energy_rows));
  names.insert(names.begin(), {"time", "step"});
  if (has_caught_up || !is_there(path_ / list_names[3]))
    made.emplace_back(path_ / list_names[3], csv_of(names, record.mean_rows));
  lists_due_ = start + 10 * (std::chrono::steady_clock::now() - start);
}

template void run_folder::save(const snapshot<float>&);
template void run_folder::save(const snapshot<double>&);

}  // namespace gridwright::run
