// The checks that lattice calls share.
#pragma once

#include <vector>

#include "core/checks.hpp"
#include "core/fail.hpp"
#include "gridwright/lattice.hpp"
#include "stencil/prepare.hpp"
#include "stencil/scales.hpp"

namespace gridwright::detail::lattice {

// The lattice checks its boundaries and spacing as the stencils do.
using namespace stencil;

/// A call's outputs with their names.
template <class T>
struct lattice_outputs {
  lattice_outputs(const vector_view<T>& gradient)
      : views{gradient.x, gradient.y, gradient.z},
        named{{"gradient.x", gradient.x}, {"gradient.y", gradient.y}, {"gradient.z", gradient.z}} {}
  lattice_outputs(const view<T>& laplacian) : views{laplacian}, named{{"laplacian", laplacian}} {}

  void check(const char* operation, const raw_view& phi, const shape& expected) const {
    for (std::size_t i = 0; i < named.size(); ++i) {
      check_shape(operation, named[i], expected);
      check_writable(operation, named[i]);
      check_apart(operation, named[i], {"phi", phi});
      for (std::size_t j = 0; j < i; ++j) check_apart(operation, named[i], named[j]);
    }
  }

  std::vector<view<T>> views;
  std::vector<argument> named;
};

/// `scale` is the factor that a formula has made of the spacing.
template <class T>
void check_scale(const char* operation, T scale, const lattice_options& options) {
  check_spacing(operation, options.spacing, 3);
  if (!std::isnormal(scale)) refuse_spacing<T>(operation, options.spacing);
  check_no_side_underflows<T>(operation, edges_of(options), options.spacing, 3, scale);
}

inline void check_three_axes(const char* operation, const argument& grid) {
  if (grid.array.extents.rank() == 3) return;
  fail(operation, grid, " has shape ", grid.array.extents, ", expected three axes");
}

}  // namespace gridwright::detail::lattice
