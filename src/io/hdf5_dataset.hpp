// A dataset of any HDF5 file, wherever its values are stored.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "io/hdf5_mappings.hpp"

namespace gridwright::io {

/// What a dataset rests on, and what the user should hear of it.
struct hdf5_survey {
  enum class topic { absent_source, short_source, unmapped, unwritten, marks, two_files };

  /// Keeps the first note on each topic.
  void note(topic about, const std::string& text);
  [[nodiscard]] std::vector<std::string> notes() const;

  std::set<path> files;
  std::set<std::string> datasets;

 private:
  std::map<topic, std::pair<std::string, std::size_t>> notes_;
};

/// A virtual dataset's sources are opened here, one at a time. HDF5 would keep them all open, and
/// give the fill value without a word for any that it failed to open.
class hdf5_dataset {
 public:
  /// Null if the file has no such dataset.
  static std::unique_ptr<hdf5_dataset> open(const path& file, const std::string& name,
                                            int depth = 0);

  [[nodiscard]] hid_t id() const { return set_; }
  [[nodiscard]] hid_t layout() const { return layout_; }
  [[nodiscard]] const hdf5_extents& extents() const { return extents_; }
  /// As FILE:DATASET.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Adds this dataset and all its sources.
  void survey(hdf5_survey& found);

  /// As `H5Dread`.
  void read(hid_t type, hid_t memory, hid_t selection, void* values);

 private:
  hdf5_dataset(const path& file, const std::string& name, int depth, hid_t root, hdf5_handle set);

  void find_raw_files(hid_t access);
  void survey_storage(hdf5_survey& found) const;
  void survey_sources(hdf5_survey& found);
  void read_sources(hid_t type, hid_t memory, hid_t selection, void* values);
  /// Null if it is absent. It lasts until the next call.
  hdf5_dataset* source_of(const hdf5_mapping& mapping);
  [[nodiscard]] selection_pair fitted(const hdf5_mapping& mapping,
                                      const hdf5_dataset& source) const;
  [[nodiscard]] file_error failure_to_read() const;

  std::string name_;
  int depth_;
  /// An external link leads to another file than the one that was opened.
  path holder_;
  std::optional<file_lock> lock_;
  hdf5_handle set_, layout_;
  hdf5_extents extents_;
  std::vector<path> raw_files_;
  std::string note_on_raw_files_;
  std::vector<hdf5_mapping> mappings_;
  std::unique_ptr<hdf5_dataset> source_;
};

}  // namespace gridwright::io
