#include "io/xdmf.hpp"

#include "run/folder.hpp"

namespace gridwright::run {

// ParaView lays a 2D mesh in the y-z plane, so every grid is described as a 3D one, one cell thick.
std::string xdmf_text(const simulation_case& given, std::span<const double> times,
                      std::span<const std::string> files) {
  const grid_geometry grid = given.grid();
  io::xdmf_grid own;
  for (int axis = grid.cells.rank() - 3; axis < grid.cells.rank(); ++axis) {
    const int given_axis = std::max(axis, 0);
    own.cells.push_back(axis < 0 ? 1 : grid.cells[axis]);
    own.spacing.push_back(grid.length[given_axis] / static_cast<double>(grid.cells[given_axis]));
    own.origin.push_back(axis < 0 ? 0 : grid.origin[axis]);
  }
  std::string text = "  <Grid Name=\"run\" GridType=\"Collection\" CollectionType=\"Temporal\">\n";
  for (std::size_t i = 0; i < times.size(); ++i) {
    text +=
        fmt::format("   <Grid Name=\"field\" GridType=\"Uniform\">\n    <Time Value=\"{}\"/>\n{}",
                    times[i], own.mesh());
    for (const std::string& name : given.field_names())
      text += own.attribute(name, given.single_precision ? R"(Precision="4")" : R"(Precision="8")",
                            files[i]);
    if (given.mask) text += own.attribute("mask", R"(NumberType="UChar" Precision="1")", mask_name);
    text += "   </Grid>\n";
  }
  return io::xdmf_document(text + "  </Grid>\n");
}

}  // namespace gridwright::run
