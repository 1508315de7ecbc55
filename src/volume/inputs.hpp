// The volumes that a command was given, all cut to one box.
#pragma once

#include "io/any_array.hpp"
#include "volume/commands.hpp"

namespace gridwright::volume {

struct input {
  std::string name;  ///< as typed
  io::path file;
  std::string dataset;
  io::volume_pointer volume;
};

class input_set {
 public:
  /// Reads the headers, and no values. A name is a file, a folder, or FILE:DATASET.
  input_set(const std::vector<std::string>& names, const input_options& options, progress show);

  [[nodiscard]] const input& operator[](std::size_t i) const { return inputs_[i]; }
  [[nodiscard]] const io::box& part() const { return part_; }
  [[nodiscard]] io::number_type type(std::size_t i) const { return inputs_[i].volume->type; }

  /// Throws unless there is room for so many bytes for each voxel where the work runs, and, if that
  /// is a GPU, for `staged` on the host.
  void check_memory(const executor& where, double resident, double staged) const;

  /// Throws unless a file can be written there, without harm to what an input is read from.
  void check_output(const io::path& file) const;

  [[nodiscard]] io::any_array read(std::size_t i) const;

  /// The readers' notes, and a line on what was read and where the work ran.
  [[nodiscard]] std::vector<std::string> notes(const executor& where) const;

 private:
  void check_not_among(const io::path& output) const;

  std::vector<input> inputs_;
  io::box part_;
  progress show_;
};

/// Takes a host array to the executor's memory.
io::any_array moved_to(const executor& where, io::any_array values);

}  // namespace gridwright::volume
