// A PNG picture of a plane of values, with a colour bar.
#pragma once

#include <string>
#include <vector>

#include "gridwright/view.hpp"
#include "io/files.hpp"

namespace gridwright::io {

struct picture_options {
  std::string title;  ///< digits and " +-.=etz"
  double least;       ///< the values at the ends of the colour bar
  double most;
};

/// How many rows and columns of pixels a plane gets. `aspect` is its height over its width.
shape picture_shape(const shape& plane, double aspect);

/// Which of so many cells each pixel shows.
std::vector<index_t> cells_of_pixels(index_t pixels, index_t cells);

/// Row 0 of the host array is drawn at the bottom of so many pixels.
template <class T>
file_draft draft_picture(const path& file, view<const T> plane, const shape& pixels,
                         const picture_options& options);

}  // namespace gridwright::io
