// The parts of a case that differ between the solvers.
#pragma once

#include "run/case.hpp"
#include "run/case_values.hpp"

namespace gridwright::run {

std::vector<case_key> cahn_hilliard_keys();
std::vector<case_key> phase_field_keys();

/// These set the settings, the starts, the mask and what is fixed.
void read_cahn_hilliard(const case_values& values, simulation_case& into);
void read_phase_field(const case_values& values, simulation_case& into);

/// `wanted` describes the shapes that have so many axes and cells a side.
grid_geometry read_grid(const case_values& values, std::size_t least_axes, double least_cells,
                        const char* wanted);

/// Reads `mean`, `noise` and `seed` from a table, where it has them.
void read_noise(const case_values& values, const std::string& table, start_rule& into);

/// It is empty if the key is absent.
std::string read_path(const case_values& values, const std::string& name, const char* wanted);

}  // namespace gridwright::run
