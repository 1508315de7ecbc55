// What follows from a model's settings alone.
#pragma once

#include "gridwright/phase_field.hpp"

namespace gridwright::phase_field::detail {

inline constexpr const char* operation = "phase-field";

inline double spacing(const settings& given, int axis) {
  return given.length[axis] / static_cast<double>(given.cells[axis]);
}

double cell_volume(const settings& given);

/// The greatest eigenvalue of minus the Laplacian, or a little more.
double laplacian_bound(const settings& given);

/// "x", "y" or "z".
std::string coordinate_of(const settings& given, int axis);

/// Such as "x = 1.5, y = 0.5", for a cell's number in C order.
std::string place_of(const settings& given, index_t cell);

bool is_zero(const expression& value);
bool depends_on_fields(const settings& given, const expression& value);

/// The value at which a wall holds a field, if it does.
const expression* held_value(const settings& given, int axis, bool is_high, int field);

/// Whether any formula names that coordinate or the time.
bool names(const settings& given, std::string_view variable);

/// Whether F can only fall: the model has no source, no noise and no energy that changes in time.
bool is_gradient_flow(const settings& given);

inline bool keeps_mean(const field& own) { return own.conserved && is_zero(own.source); }

}  // namespace gridwright::phase_field::detail
