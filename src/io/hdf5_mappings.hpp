// The mappings of a virtual dataset: which of its values come from where.
#pragma once

#include "io/hdf5_library.hpp"

namespace gridwright::io {

/// The values of `target` are those of `source`, both in C order.
struct selection_pair {
  hdf5_handle target, source;
};

class hdf5_mapping {
 public:
  /// Those of a virtual dataset with these extents. A pattern of names (`%b`) gives one for each
  /// block, and an empty one for the block after the last.
  static std::vector<hdf5_mapping> list(hid_t layout, const hdf5_extents& extents);

  [[nodiscard]] bool is_unlimited() const { return unlimited_axis_ >= 0; }

  /// Lengthens the extents to take in all that an unlimited mapping's source holds.
  void extend(hdf5_extents& extents, const hdf5_extents& held) const;

  /// How many values it maps, within the extents.
  [[nodiscard]] hsize_t size(const hdf5_extents& extents) const;

  /// Whether it may have values in the box with these corners.
  [[nodiscard]] bool touches(const hdf5_extents& first, const hdf5_extents& last) const;

  /// What it maps within the extents, less what lies beyond those that the source really has. None
  /// if the source has a shape that the mapping cannot have meant.
  [[nodiscard]] std::optional<selection_pair> fit(const hdf5_extents& extents,
                                                  const hdf5_extents& held) const;

  /// As stored: relative to one of several folders, or "." for the virtual dataset's own file.
  std::string file;
  std::string dataset;

 private:
  [[nodiscard]] hdf5_handle target_within(const hdf5_extents& extents) const;

  selection_pair stored_;
  int unlimited_axis_ = -1;
  hdf5_extents first_, last_;
};

/// Where HDF5 would find the source file of a virtual dataset in `holder`, if anywhere.
std::optional<path> locate_source(const path& holder, const std::string& name);

}  // namespace gridwright::io
