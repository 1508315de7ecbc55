// What the steps are judged by: sums over the grid, and bounds on it. Every process gets the same.
#pragma once

#include "gridwright/workspace.hpp"
#include "phase_field/levels.hpp"

namespace gridwright::phase_field::detail {

/// But for the mean, these are root mean squares over the mask.
struct field_measures {
  double mean;
  double departure;   ///< from the first mean
  double change;      ///< in the step
  double correction;  ///< the new field less the extrapolated one
  double change_slope;
};

struct measures {
  [[nodiscard]] bool is_finite() const;

  double energy;
  double energy_size;  ///< the integral of the density's magnitude
  double volume;       ///< of the mask
  std::vector<field_measures> fields;
};

struct cell_extreme {
  double value;
  index_t cell;  ///< its number in the whole grid
};

template <class T>
class measurer {
 public:
  explicit measurer(levels<T>& arrays);

  /// Of the next level, which is at that time and has its halos. Omega is the step over the last.
  measures of_next(const progress& state, double time, double omega);
  measures of_current(const progress& state);

  // These overwrite the next level.

  /// The bounds of each field at the current level, which are NaN if something is not finite.
  std::vector<field_progress> survey(double time);

  /// Where the last survey found the greatest stiffness.
  [[nodiscard]] index_t stiffest_cell() const { return stiffest_cell_; }

  /// For each field, the cell in which `value(equations, field, level)` is greatest, or else NaN.
  /// It compiles a formula.
  using cell_value = std::function<expression(const equations&, int, const expressions&)>;
  std::vector<cell_extreme> locate(const cell_value& value, double time);

  /// Whether some mobility is negative.
  bool has_negative_mobility(double time);

 private:
  enum class bound { stiffness, mobility, reaction, negative_mobility };

  measures add_up(const std::vector<const level<T>*>& read, const progress& state, double time,
                  double omega);
  std::vector<cell_extreme> greatest(bound which, double time);
  std::vector<cell_extreme> greatest_of_next();

  levels<T>& arrays_;
  std::vector<sum_formula_plan<T>> sums_;
  std::optional<formula_plan<T>> bounds_;
  /// For each kind of bound, the fields' values if all are constants.
  std::array<std::vector<cell_extreme>, 4> known_;
  buffer<T> maxima_;
  buffer<index_t> places_;
  workspace space_;
  index_t stiffest_cell_ = 0;
};

}  // namespace gridwright::phase_field::detail
