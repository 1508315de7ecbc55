// Cuts a formula into passes over the grid, each of which is one kernel.
//
// A shifted expression is as a rule written out at each offset. Three kinds are stored instead, by
// an earlier pass: one that is costly, one with walls of its own, and the values along a wall.
#pragma once

#include "expression/graph.hpp"

namespace gridwright::detail::formulas {

enum class pass_kind {
  results,
  shared,   ///< values that others share, also at the cells beyond the grid that later passes read
  bounded,  ///< a value with extents of its own, which later passes extend by its walls
  wall,     ///< one layer of cells
};

/// The arrays are numbered: first the formula's fields, and then what passes store.
struct pass_input {
  int array;
  int walls = -1;  ///< its own, in the graph
  offset lowest{};
  offset highest{};
};

/// An index counts from `start`, less the extent of an array if one is named. With an axis of -1 it
/// stands for the one number that the input `start` holds, which the kernel reads at its address.
struct index_origin {
  friend bool operator==(const index_origin&, const index_origin&) = default;

  int axis;
  int start;
  int past_array = -1;
};

struct pass {
  pass_kind kind;
  /// Its values in the formula's graph.
  std::vector<node_id> roots = {};
  /// For each, the number of a result or of an array.
  std::vector<int> targets = {};
  /// The wall, and the array that has it. A bounded pass is owned by its node.
  int axis = 0;
  bool is_high = false;
  int owner = -1;
  /// Passes of one round do not depend on each other.
  int round = 0;
  /// Whether each cell that it computes lies within every input.
  bool stays_inside = true;

  /// The same values without shifts. Here a field is an input at an offset, and an index has the
  /// number of its origin.
  graph code = {};
  std::vector<node_id> values = {};
  std::vector<pass_input> inputs = {};
  std::vector<index_origin> origins = {};
};

struct schedule_request {
  std::span<const node_id> results;
  /// Results with the same number here have one shape, and share a pass.
  std::span<const int> groups;
  int rank;
  /// Whether a result may lie beyond an input, as on a staggered grid.
  bool is_staggered;
  const stencil_options& options;
  /// See `wide_nodes`.
  const std::vector<bool>& is_wide;
  /// A bit for each flat field that is one number of the arithmetic's type.
  std::uint64_t numbers = 0;
};

/// In the order in which they run.
std::vector<pass> schedule(const graph& source, const schedule_request& request);

/// Whether float would make a finite number infinite, or lose digits of a tiny one.
bool is_beyond_float(double value);

/// In a kernel in float, such a constant or parameter is wide: it stays a double, as does all that
/// is computed from it.
std::vector<bool> wide_nodes(const graph& source, bool in_float,
                             const std::vector<bool>& wide_parameters);

}  // namespace gridwright::detail::formulas
