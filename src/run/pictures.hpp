// The picture of a field at an output. A 3D grid shows its middle plane, and a line shows a strip.
#pragma once

#include "gridwright/buffer.hpp"
#include "io/hdf5_file.hpp"
#include "run/case.hpp"

namespace gridwright::run {

/// Within the run's folder.
std::string picture_name(const simulation_case& given, std::size_t number, std::size_t field);

/// The cells that a picture shows. A small grid's are enlarged as they are drawn.
template <class T>
class shown_cells {
 public:
  explicit shown_cells(const grid_geometry& grid);

  /// Takes in those that lie in one part of the grid.
  void sample(const io::corner& begin, view<const T> part);

  [[nodiscard]] const buffer<T>& values() const { return values_; }

  /// `inside` is the mask's `values`, or is empty.
  io::file_draft draft(const io::path& file, const simulation_case& given, double time,
                       view<const std::uint8_t> inside) requires std::floating_point<T>;

 private:
  grid_geometry grid_;
  shape pixels_;
  buffer<T> values_;
};

}  // namespace gridwright::run
