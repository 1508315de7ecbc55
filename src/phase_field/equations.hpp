// A model's equations on the grid, as expressions of a new formula.
#pragma once

#include "phase_field/model.hpp"

namespace gridwright::phase_field::detail {

using cell_place = std::array<index_t, max_rank>;
using expressions = std::vector<expression>;

/// Where a process's arrays lie in the whole grid.
struct window {
  /// Of their first cell. It is negative in a halo that wraps round.
  cell_place origin = {};
  /// The cells that are this process's own, counted in the whole grid.
  cell_place own_begin = {};
  shape own_extents = {};
};

/// The arrays are extended by reflection, or by wrapping round. The mask is the formula's first
/// field, if there is one, and the time is its first parameter.
class equations {
 public:
  equations(const settings& given, const window& place, bool has_mask);

  /// New fields, one for each of the model's.
  expressions level();
  expression parameter() { return formula_.parameter(); }

  /// One of the model's formulas, with these values for its fields.
  [[nodiscard]] expression at(const expression& value, const expressions& u) const;

  /// F for each unit of volume. A cell has the gradient across its high faces.
  [[nodiscard]] expression density(const expressions& u) const;

  /// du/dt of one field. Storing a costly mobility saves time, and takes an array.
  [[nodiscard]] expression rate(int field, const expressions& u,
                                bool may_store_mobility = true) const;

  [[nodiscard]] expression mobility(int field, const expressions& u) const;

  /// These are as in `field_progress`, by Gershgorin's theorem.
  [[nodiscard]] expression stiffness(int field, const expressions& u) const;
  [[nodiscard]] expression reaction(int field, const expressions& u) const;

  /// mu of one field.
  [[nodiscard]] expression potential(int field, const expressions& u) const;

  /// |grad u|^2, across the cell's high faces.
  [[nodiscard]] expression squared_gradient(const expression& u) const;

  /// The value within the mask, and another outside it.
  [[nodiscard]] expression inside(const expression& value, const expression& other = 0) const;

  /// The value in this process's own cells within the mask, and 0 elsewhere.
  [[nodiscard]] expression counted(const expression& value) const;

  /// The same value, as a part of this formula even if it is a constant.
  [[nodiscard]] expression as_result(const expression& value) const;

 private:
  /// A neighbour's, computed again. A plan would store a costly one that is shifted.
  [[nodiscard]] expression mobility_beside(int field, expressions u, int axis, int side) const;

  [[nodiscard]] expression index(int axis) const;
  [[nodiscard]] expression shifted(const expression& value, int axis, int side) const;
  [[nodiscard]] expression touches(int axis, bool is_high) const;

  /// The value on a face that can be crossed, and 0 on any other. A difference of values that are
  /// `mirrored` beyond a wall is 0 there anyway.
  [[nodiscard]] expression across(int axis, int side, const expression& value, bool mirrored) const;

  /// `part(energy)` of the bulk's energy and of each wall's, for each unit of volume.
  template <class Part>
  [[nodiscard]] expression local(const expressions& u, bool has_held, const Part& part) const;

  [[nodiscard]] expression variable(int field) const;
  [[nodiscard]] double coupling_weight(int field, int other) const;

  const settings& given_;
  window place_;
  mutable formula formula_;
  std::optional<expression> mask_;
  /// x, y, z and t.
  expressions coordinates_;
};

}  // namespace gridwright::phase_field::detail
