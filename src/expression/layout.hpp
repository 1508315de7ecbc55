// Where a formula's passes compute, and where what they store lies in memory.
#pragma once

#include "expression/schedule.hpp"
#include "expression/staggering.hpp"
#include "gridwright/detail/stencil_field.hpp"

namespace gridwright::detail::formulas {

/// The results of a formula, in a copy of its graph.
struct formula_results {
  explicit formula_results(const std::vector<expression>& given);

  graph source;
  std::vector<node_id> nodes;
  /// Offsets whose reach an `interior` side leaves untouched, even if no result reads them.
  offset lowest_margin{};
  offset highest_margin{};
  /// The results are computed at so many ghosts too, by the grid's axes. The outputs have room.
  stencil::halo beyond{};
  /// Fields that have the walls of numbers, even if these results use them as masks alone.
  std::uint64_t known_numbers = 0;
  /// Fields that hold their own ghosts, as the outputs do.
  std::uint64_t padded = 0;
};

inline bool has_ghosts(const stencil::halo& beyond) {
  const auto& [below, above] = beyond;
  return below[0] + below[1] + below[2] + above[0] + above[1] + above[2] > 0;
}

/// Those of a flat field, which repeat it. They wrap where the plan's do, so that steps can be
/// fused.
boundaries boundaries_of_flat(const boundaries& usual, int rank);

/// A formula on arrays of given shapes.
struct shaped_formula {
  /// Throws unless they fit. A sum has no outputs.
  shaped_formula(formula_results given, std::vector<shape> input_shapes,
                 std::span<const shape> outputs, const axis_list& axes);

  /// The first and one past the last of the positions along a grid axis of this size at which some
  /// results read no ghost.
  [[nodiscard]] std::pair<index_t, index_t> inner_range(std::span<const node_id> roots, int axis,
                                                        index_t size) const;

  formula_results results;
  std::vector<shape> inputs;
  field_uses uses;
  call_shapes shapes;
  staggering places;
  std::vector<shape> result_shapes;
  std::vector<int> groups;  ///< see `schedule_request`
};

struct placed_pass {
  pass work;
  shape extents = {};
  stencil::box region = {};
};

/// An array that has room for a region of the grid, which may reach beyond it.
struct padded_layout {
  /// `order` lists the axes as they lie in memory. Long rows start on multiples of `aligned`.
  padded_layout(const shape& extents, const axis_list& grid, const stencil::box& region,
                const axis_list& order, index_t aligned);

  long_strides steps{};
  index_t size = 1;
  index_t origin = 0;
};

/// What a pass stores for later ones. Its elements lie in a buffer, which others may use before
/// and after.
struct stored_array {
  pass_kind kind;
  shape extents;
  long_strides steps = {};
  int buffer = 0;
  index_t origin = 0;
  stencil::box needed = {};  ///< by the passes that read it
  int last_reader = -1;
  /// By grid axis, one past the last index that passes at the cells' centres need.
  std::array<index_t, max_rank> end_for_centres = {};
};

class pass_layout {
 public:
  /// The last two are as in `padded_layout`.
  pass_layout(const shaped_formula& formula, std::vector<pass> scheduled, const boundaries& sides,
              const axis_list& order, index_t aligned);

  [[nodiscard]] shape extents_of_array(const shaped_formula& formula, int array) const;

  std::vector<placed_pass> passes;
  std::map<int, stored_array> stored;  ///< by the arrays' numbers
  std::vector<index_t> buffer_sizes;

 private:
  void find_extents(const shaped_formula& formula);
  void find_region(const shaped_formula& formula, const boundaries& sides, placed_pass& now) const;
  void note_reads(const shaped_formula& formula, int number);
  void check_reach_of_walls(const shaped_formula& formula, const placed_pass& now) const;
  void check_broadcast_walls(const shaped_formula& formula, const boundaries& sides,
                             const placed_pass& now);
  void assign_buffers(const axis_list& grid, const axis_list& order, index_t aligned);
};

}  // namespace gridwright::detail::formulas
