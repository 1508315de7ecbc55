// The cells that a filter reads about each voxel, and where those beyond the sides lie.
#pragma once

#include <optional>

#include "core/axes.hpp"
#include "image/volume.hpp"

namespace gridwright::detail::image {

/// The offset of a ghost that holds the constant. The sum of three offsets is one if any is.
inline constexpr index_t constant_offset = -(index_t{1} << 61);
GRIDWRIGHT_INLINE bool is_constant(index_t offset) { return offset < constant_offset / 2; }

/// The most cells of a box, or of one of its sides if it is taken an axis at a time
inline constexpr index_t most_taps = 65535;

/// A CPU stages lines up to this length whole, so it can filter them in place.
inline constexpr int longest_whole_line = 4096;

struct window {
  struct tap {
    int z, y, x;  ///< within the box
  };

  /// A box of one cell. Throws unless the output is fit for a filter of that input.
  window(const char* its_operation, const number_view& from, const number_view& to,
         const boundaries& its_sides, bool may_be_in_place = false);

  /// Sets the box along one of the input's own axes. The origin is SciPy's.
  void set_side(int axis, index_t length, int origin);

  /// The tap of a cell of the box, in C order.
  [[nodiscard]] tap tap_of(int cell) const {
    return {cell / (box[1] * box[2]), cell / box[2] % box[1], cell % box[2]};
  }

  /// The offset in the input of each place along z, y or x, from the first ghost on.
  [[nodiscard]] std::vector<index_t> offsets(int axis) const;

  const char* operation;
  int axes;  ///< of the input
  boundaries sides;
  std::optional<double> constant;
  volume input, output;
  int box[3] = {1, 1, 1};
  int below[3] = {};  ///< how far the box reaches before a voxel
  std::vector<tap> taps;
};

/// Calls `pass(i, from, to)` so many times. The first reads the input, each other what the one
/// before has written, and the last writes the output. If they work `in_place`, all do.
template <class Pass>
void in_passes(call_context& work, const number_view& input, const number_view& output, int count,
               bool in_place, const Pass& pass) {
  number_view spare(packed_in_order(output, memory_order(output)), output.kind), from = input;
  spare.data =
      work.allocate<char>(count > 1 && !in_place ? output.extents.size() * output.item_size : 0);
  for (int i = 0; i < count; ++i) {
    const call_context::scope temporary(work);
    const number_view& to = in_place || (count - i) % 2 == 1 ? output : spare;
    pass(i, from, to);
    from = to;
  }
}

}  // namespace gridwright::detail::image
