// What the gradient command writes: an HDF5 file, and a picture of the middle slice.
#pragma once

#include "volume/inputs.hpp"

namespace gridwright::volume {

io::path picture_of(const io::path& out);

/// Throws unless both files can be written, without harm to an input.
void check_outputs(const io::path& out, const input_set& inputs);

template <class T>
class gradient_files {
 public:
  gradient_files(gradient_request given, const io::box& part, double spacing, double porosity);

  /// Leaves black the voxels at which the host's mask is 0.
  void hide_solids(view<const T> pore_mask);

  /// The components are packed, and live where the executor works. Call it once.
  void write(const executor& where, const vector_view<T>& gradient);

 private:
  [[nodiscard]] index_t middle() const { return part_.extents[0] / 2; }
  void draw() const;

  gradient_request given_;
  io::box part_;
  double spacing_;
  double porosity_;
  /// The gradient's length in the middle slice, or NaN.
  std::vector<double> lengths_;
};

}  // namespace gridwright::volume
