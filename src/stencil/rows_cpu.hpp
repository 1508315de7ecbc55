// The CPU's loops that move rows between an array, of any stored type, and a tile.
#pragma once

#include "gridwright/detail/argument.hpp"
#include "gridwright/detail/stencil_field.hpp"

namespace gridwright::detail::stencil {

/// Lines up to this long, which follow one another in an array, are converted several at a time.
inline constexpr index_t short_line = 64;
inline constexpr index_t short_lines_at_once = 8;

/// The loops of the active instruction set. Pitches and steps count elements.
template <class Real>
struct row_loops {
  static row_loops active(const number_type& input, const number_type& output);

  void (*move)(const Real* from, index_t from_pitch, Real* to, index_t to_pitch, index_t rows,
               index_t count);
  void (*read)(const void* from, index_t from_step, Real* to, index_t to_step, index_t count);
  void (*write)(const Real* from, index_t from_step, void* to, index_t to_step, index_t count);
  /// Replaces each value by the ghost's image of it.
  void (*reflect)(const ghost<Real>& image, Real* row, index_t count);
};

}  // namespace gridwright::detail::stencil
