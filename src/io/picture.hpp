// PNG pictures: a plane of values with a colour bar, and a chart of curves.
#pragma once

#include <string>
#include <vector>

#include "gridwright/view.hpp"
#include "io/files.hpp"

namespace gridwright::io {

struct picture_options {
  std::string title;  ///< digits and " +-.=etxyz"
  double least;       ///< the values at the ends of the colour bar
  double most;
  bool has_labels = false;  ///< each whole number then has a colour of its own, and there is no bar
};

/// How many rows and columns of pixels a plane gets. `aspect` is its height over its width.
shape picture_shape(const shape& plane, double aspect);

/// Which of so many cells each pixel shows.
std::vector<index_t> cells_of_pixels(index_t pixels, index_t cells);

/// Row 0 of the host array is drawn at the bottom of so many pixels.
template <class T>
file_draft draft_picture(const path& file, view<const T> plane, const shape& pixels,
                         const picture_options& options);

/// Steps of equal width, which span the chart. The values are not negative.
struct curve {
  std::string name;  ///< of the letters that a title may have
  std::vector<double> values = {};
};

struct chart_options {
  double left;
  double right;
  std::vector<double> marks = {};  ///< upright lines, of which those beyond the ends are left out
};

/// It takes up to three curves.
file_draft draft_chart(const path& file, const std::vector<curve>& curves,
                       const chart_options& options);

}  // namespace gridwright::io
