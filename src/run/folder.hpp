// A run's folder. Every file in it is replaced whole, and the checkpoint says how far the run is:
// an output's own files come before it, and the lists of outputs after it.
#pragma once

#include <chrono>
#include <optional>

#include "gridwright/buffer.hpp"
#include "io/hdf5_file.hpp"
#include "run/case.hpp"

namespace gridwright::run {

/// All of a checkpoint but its two fields.
struct run_record {
  cahn_hilliard::progress state;
  std::vector<double> output_times;
  std::vector<double> energy_rows;  ///< time and free energy, in turn
};

template <class T>
struct snapshot {
  run_record record;
  bool is_output;
  io::part_source<T> current;
  io::part_source<T> previous;
};

/// These read a folder's checkpoint. The first throws unless the case can go on from it.
run_record read_saved_record(const io::path& folder, const simulation_case& given);

template <class T>
void read_saved_fields(const io::path& folder, const shape& whole, const io::corner& begin,
                       view<T> current, view<T> previous);

class run_folder {
 public:
  /// Throws if the folder cannot take this case. It writes nothing.
  run_folder(io::path where, const simulation_case& given, bool resume);

  /// What an earlier run left, if this one goes on from it.
  [[nodiscard]] const std::optional<run_record>& earlier() const { return earlier_; }

  [[nodiscard]] const io::path& path() const { return path_; }

  /// Makes the folders, or throws if another run has come first. After a kill, it also brings the
  /// lists up to the checkpoint.
  void open();

  /// The fields are on the host. The lists may lag on a run of many outputs, unless `last`.
  template <class T>
  void save(const snapshot<T>& taken, bool last);

  /// Brings the lists up to the last checkpoint.
  void write_lists();

 private:
  void lock();
  void check_undisturbed() const;

  template <class T>
  void write_output(const snapshot<T>& taken) const;

  io::path path_;
  const simulation_case& case_;
  std::optional<io::file_lock> lock_;
  bool had_fields_ = false;
  /// The time of the checkpoint that this run last read or wrote.
  std::optional<double> saved_time_;
  std::optional<run_record> earlier_;
  std::optional<run_record> unlisted_;
  std::chrono::steady_clock::time_point lists_due_;
};

/// An XDMF description of the outputs' files, for ParaView.
std::string xdmf_text(const simulation_case& given, std::span<const double> times,
                      std::span<const std::string> files);

}  // namespace gridwright::run
