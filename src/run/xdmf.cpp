#include <fmt/format.h>
#include <fmt/ranges.h>

#include "run/folder.hpp"

namespace gridwright::run {

// ParaView lays a 2D mesh in the y-z plane, so a 2D grid is described as a 3D one, one cell thick.
std::string xdmf_text(const simulation_case& given, std::span<const double> times,
                      std::span<const std::string> files) {
  const shape& grid = given.settings.cells;
  std::vector<index_t> cells;
  std::vector<double> spacing;
  for (int axis = grid.rank() - 3; axis < grid.rank(); ++axis) {
    const int given_axis = std::max(axis, 0);
    cells.push_back(axis < 0 ? 1 : grid[axis]);
    spacing.push_back(given.settings.length[given_axis] / static_cast<double>(grid[given_axis]));
  }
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
     <DataItem Dimensions="3" Precision="8" Format="XML">0 0 0</DataItem>
     <DataItem Dimensions="3" Precision="8" Format="XML">{}</DataItem>
    </Geometry>
    <Attribute Name="concentration" Center="Cell">
     <DataItem Dimensions="{}" Precision="{}" Format="HDF">{}:/concentration</DataItem>
    </Attribute>
   </Grid>
)",
                        times[i], cells[0] + 1, cells[1] + 1, cells[2] + 1, fmt::join(spacing, " "),
                        fmt::join(cells, " "), given.single_precision ? 4 : 8, files[i]);
  }
  return text + "  </Grid>\n </Domain>\n</Xdmf>\n";
}

}  // namespace gridwright::run
