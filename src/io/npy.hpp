// NumPy's .npy files.
#pragma once

#include "gridwright/view.hpp"
#include "io/files.hpp"

namespace gridwright::io {

/// Fills a host array from a file of its shape. The file may hold booleans, integers or 32- or
/// 64-bit floats, in either byte order and in C or Fortran order.
template <class T>
void read_npy(const path& file, view<T> array);

}  // namespace gridwright::io
