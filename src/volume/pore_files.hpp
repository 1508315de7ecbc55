// What the pores command writes: a table, the labels with their XDMF file, and three pictures.
#pragma once

#include "gridwright/image.hpp"
#include "volume/inputs.hpp"

namespace gridwright::volume {

/// Nothing in the folder changes until `publish`.
class pore_files {
 public:
  /// Makes the folder. Throws unless every file can be written there, without harm to an input.
  pore_files(io::path folder, const input_set& inputs, double spacing);
  pore_files(const pore_files&) = delete;
  pore_files& operator=(const pore_files&) = delete;
  /// Removes a folder that it has made and left empty.
  ~pore_files();

  /// `sums` are those of each pore's values.
  void draft_table(std::span<const region> pores, std::span<const double> sums);
  void draft_labels(const executor& where, view<const std::uint32_t> labels);
  /// `marks` are the ends of the range of values that was taken.
  void draft_histogram(const executor& where, const detail::number_view& grey, double least,
                       double most, const std::vector<double>& marks);
  void draft_profiles(const executor& where, view<const std::uint32_t> labels);

  void publish();

 private:
  void write_table(std::ostream& csv, std::span<const region> pores,
                   std::span<const double> sums) const;

  io::path folder_;
  io::box part_;
  double spacing_;
  bool is_new_ = false;
  std::vector<io::file_draft> drafts_;
};

}  // namespace gridwright::volume
