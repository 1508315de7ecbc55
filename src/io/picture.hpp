// A PNG picture of a plane of values, with a colour bar.
#pragma once

#include <string>

#include "gridwright/view.hpp"
#include "io/files.hpp"

namespace gridwright::io {

struct picture_options {
  std::string title;  ///< digits and " +-.=etz"
  double least;       ///< the values at the ends of the colour bar
  double most;
  double aspect;  ///< the plane's height over its width
};

/// How many rows and columns of pixels a plane gets. A plane of that shape is drawn as it is.
shape picture_shape(const shape& plane, double aspect);

/// Which of so many cells a pixel shows.
inline index_t cell_of_pixel(index_t pixel, index_t pixels, index_t cells) {
  return (2 * pixel + 1) * cells / (2 * pixels);
}

/// Row 0 of the host array is drawn at the bottom.
template <class T>
void write_picture(const path& file, view<const T> plane, const picture_options& options);

}  // namespace gridwright::io
