// How the arrays of a call on a formula fit together: broadcast, staggered, or over a wall's face.
#pragma once

#include "expression/graph.hpp"
#include "gridwright/detail/argument.hpp"

namespace gridwright::detail::formulas {

/// What some results do with the fields, with a bit for each.
struct field_uses {
  field_uses(const graph& source, std::span<const node_id> results);

  std::uint64_t as_number = 0;
  std::uint64_t as_mask = 0;
  /// Read at another cell than the one that is written.
  std::uint64_t shifted = 0;
  /// These need cover no more than a face.
  std::uint64_t only_for_walls = 0;
};

inline bool has_bit(std::uint64_t bits, std::size_t which) { return (bits >> which & 1) != 0; }

class call_shapes {
 public:
  /// Throws unless they fit. `rank` is the formula's.
  call_shapes(std::span<const shape> inputs, std::span<const shape> outputs,
              std::uint64_t only_for_walls, int rank, const axis_list& axes);

  [[nodiscard]] bool is_staggered() const { return least != greatest; }

  /// An input's extents on all the call's axes. Where it is broadcast, they are `filler`'s.
  [[nodiscard]] shape extents_of(const shape& input, const shape& filler) const;

  /// An input on all the call's axes, with a stride of 0 where it is broadcast.
  [[nodiscard]] number_view broadcast(const number_view& input) const;

  /// The same for an array on the wall of a field with these extents. It may lack the wall's axis.
  [[nodiscard]] number_view on_face(const number_view& input, int number, int grid_axis,
                                    const shape& extents) const;

  /// Whether some input has each of these extents.
  [[nodiscard]] bool is_among_inputs(const shape& extents) const;

  axis_list grid;
  shape least;
  shape greatest;
  int lead = -1;  ///< the first of the largest inputs, whose layout the kernels follow

 private:
  std::uint64_t only_for_walls_;
  long_strides least_input_{};
  long_strides greatest_input_{};
};

}  // namespace gridwright::detail::formulas
