#include "io/tiff_marks.hpp"

#include <tiff.h>

#include <pugixml.hpp>

#include "core/fail.hpp"

namespace gridwright::io {

using detail::message;

std::vector<std::string> marks_on_values(const tiff_pages& page) {
  std::vector<std::string> marks;
  if (page.short_tag(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MINISWHITE)
    marks.emplace_back("0 as white (MinIsWhite)");
  if (page.short_tag(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE) marks.emplace_back("a palette");
  if (const int turn = page.short_tag(TIFFTAG_ORIENTATION).value_or(ORIENTATION_TOPLEFT);
      turn != ORIENTATION_TOPLEFT) {
    marks.push_back(message("a flip or rotation (Orientation ", turn, ")"));
  }

  const std::string description = page.description();
  if (const std::string function = is_imagej(description) ? value_of(description, "cf") : "";
      !function.empty()) {
    std::string mark = "an ImageJ calibration (cf = " + function;
    for (const char* key : {"c0", "c1", "c2", "c3", "c4"}) {
      if (const std::string value = value_of(description, key); !value.empty())
        mark += message(", ", key, " = ", value);
    }
    marks.push_back(mark + ')');
  }
  constexpr std::uint32_t md_gel_scale = 33446;
  if (page.values_of(md_gel_scale).count > 0) marks.emplace_back("a Molecular Dynamics scale");

  // A missing value that is stored as NaN shows itself.
  if (const std::string missing = page.text_of(TIFFTAG_GDAL_NODATA);
      !missing.empty() && lower_case(missing) != "nan") {
    marks.push_back("GDAL_NODATA = " + missing);
  }
  pugi::xml_document gdal;
  gdal.load_string(page.text_of(TIFFTAG_GDAL_METADATA).c_str());
  for (const pugi::xml_node item : gdal.document_element()) {
    const std::string_view role = item.attribute("role").value();
    if ((role == "scale" && item.text().as_double() != 1) ||
        (role == "offset" && item.text().as_double() != 0)) {
      marks.push_back(message("a GDAL ", role, " of ", item.child_value()));
    }
  }
  return marks;
}

}  // namespace gridwright::io
