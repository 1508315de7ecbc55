#include <fmt/format.h>
#include <fmt/ranges.h>

#include "run/folder.hpp"

namespace gridwright::run {

// ParaView lays a 2D mesh in the y-z plane, so every grid is described as a 3D one, one cell thick.
std::string xdmf_text(const simulation_case& given, std::span<const double> times,
                      std::span<const std::string> files) {
  const grid_geometry grid = given.grid();
  std::vector<index_t> cells;
  std::vector<double> spacing, origin;
  for (int axis = grid.cells.rank() - 3; axis < grid.cells.rank(); ++axis) {
    const int given_axis = std::max(axis, 0);
    cells.push_back(axis < 0 ? 1 : grid.cells[axis]);
    spacing.push_back(grid.length[given_axis] / static_cast<double>(grid.cells[given_axis]));
    origin.push_back(axis < 0 ? 0 : grid.origin[axis]);
  }
  // A field's name is a word, so it needs no escapes.
  const auto attribute = [&](const std::string& name, const char* type, const std::string& file) {
    return fmt::format(R"(    <Attribute Name="{0}" Center="Cell">
     <DataItem Dimensions="{1}" {2} Format="HDF">{3}:/{0}</DataItem>
    </Attribute>
)",
                       name, fmt::join(cells, " "), type, file);
  };
  std::string text = R"(<?xml version="1.0"?>
<Xdmf Version="2.0">
 <Domain>
  <Grid Name="run" GridType="Collection" CollectionType="Temporal">
)";
  for (std::size_t i = 0; i < times.size(); ++i) {
    text += fmt::format(R"(   <Grid Name="field" GridType="Uniform">
    <Time Value="{}"/>
    <Topology TopologyType="3DCoRectMesh" Dimensions="{} {} {}"/>
    <Geometry GeometryType="ORIGIN_DXDYDZ">
     <DataItem Dimensions="3" Precision="8" Format="XML">{}</DataItem>
     <DataItem Dimensions="3" Precision="8" Format="XML">{}</DataItem>
    </Geometry>
)",
                        times[i], cells[0] + 1, cells[1] + 1, cells[2] + 1, fmt::join(origin, " "),
                        fmt::join(spacing, " "));
    for (const std::string& name : given.field_names())
      text += attribute(name, given.single_precision ? R"(Precision="4")" : R"(Precision="8")",
                        files[i]);
    if (given.mask) text += attribute("mask", R"(NumberType="UChar" Precision="1")", mask_name);
    text += "   </Grid>\n";
  }
  return text + "  </Grid>\n </Domain>\n</Xdmf>\n";
}

}  // namespace gridwright::run
