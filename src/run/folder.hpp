// A run's folder. Every file in it is replaced whole: an output's own files first, then the
// checkpoint, and then the lists of outputs. On a large grid, most outputs have no checkpoint. A
// resumed run takes the same steps through those again, and keeps their files.
#pragma once

#include <chrono>
#include <future>
#include <optional>

#include "run/checkpoint.hpp"

namespace gridwright::run {

/// What a run saves at one time.
struct saving {
  bool is_output;
  bool has_checkpoint;
  bool is_last;
};

template <class T>
struct snapshot {
  run_record record;
  saving what;
  /// As in `write_checkpoint`. The previous ones are only for that.
  std::vector<io::part_source<T>> arrays;
};

class run_folder {
 public:
  /// Throws if the folder cannot take this case. It writes nothing.
  run_folder(io::path where, const simulation_case& given, bool resume);

  /// What an earlier run left, if this one goes on from it.
  [[nodiscard]] const std::optional<run_record>& earlier() const { return earlier_; }

  [[nodiscard]] const io::path& path() const { return path_; }

  /// Makes the folders, or throws if another run has come first. After a kill, it also brings the
  /// lists up to the checkpoint. The mask is the whole grid's, or is empty.
  void open(view<const std::uint8_t> mask);

  /// The fields are on the host. The lists may lag on a run of many outputs, but not at its end.
  /// But for the last save, the files take their places on another thread.
  template <class T>
  void save(const snapshot<T>& taken);

  /// Waits for that, and throws what it threw.
  void finish();
  void finish_if_done();

  /// Brings the lists up to the last save.
  void write_lists();

 private:
  using drafts = std::vector<io::file_draft>;

  void lock();
  void check_undisturbed() const;
  void keep_mask(view<const std::uint8_t> mask);

  /// The pictures are drawn on another thread.
  template <class T>
  std::future<drafts> draft_output(const snapshot<T>& taken, drafts& made) const;
  void draft_lists(const run_record& record, drafts& made);

  io::path path_;
  const simulation_case& case_;
  std::optional<io::file_lock> lock_;
  buffer<std::uint8_t> shown_mask_;
  bool had_fields_ = false;
  /// The time of the checkpoint that this run last read or wrote.
  std::optional<double> saved_time_;
  std::optional<run_record> earlier_;
  std::optional<run_record> unlisted_;
  std::chrono::steady_clock::time_point lists_due_;
  std::future<void> publishing_;  // Last, so that it ends while the lock is held.
};

inline bool is_done(const std::future<void>& work) {
  return work.valid() && work.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

/// An XDMF description of the outputs' files, for ParaView.
std::string xdmf_text(const simulation_case& given, std::span<const double> times,
                      std::span<const std::string> files);

}  // namespace gridwright::run
