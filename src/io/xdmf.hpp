// The parts of an XDMF file, which lets ParaView and VisIt open HDF5 arrays on a uniform grid.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "gridwright/portable.hpp"

namespace gridwright::io {

/// Each list has three axes, slowest first.
struct xdmf_grid {
  [[nodiscard]] std::string mesh() const {
    return fmt::format(R"(    <Topology TopologyType="3DCoRectMesh" Dimensions="{} {} {}"/>
    <Geometry GeometryType="ORIGIN_DXDYDZ">
     <DataItem Dimensions="3" Precision="8" Format="XML">{}</DataItem>
     <DataItem Dimensions="3" Precision="8" Format="XML">{}</DataItem>
    </Geometry>
)",
                       cells[0] + 1, cells[1] + 1, cells[2] + 1, fmt::join(origin, " "),
                       fmt::join(spacing, " "));
  }

  /// A name is a word, so it needs no escapes.
  [[nodiscard]] std::string attribute(const std::string& name, const char* type,
                                      const std::string& file) const {
    return fmt::format(R"(    <Attribute Name="{0}" Center="Cell">
     <DataItem Dimensions="{1}" {2} Format="HDF">{3}:/{0}</DataItem>
    </Attribute>
)",
                       name, fmt::join(cells, " "), type, file);
  }

  std::vector<index_t> cells;
  std::vector<double> origin;
  std::vector<double> spacing;
};

inline std::string xdmf_document(const std::string& grids) {
  return "<?xml version=\"1.0\"?>\n<Xdmf Version=\"2.0\">\n <Domain>\n" + grids +
         " </Domain>\n</Xdmf>\n";
}

}  // namespace gridwright::io
