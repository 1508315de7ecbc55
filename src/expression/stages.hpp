// Decides which of a formula's nodes are stored in arrays between passes.
#pragma once

#include "expression/schedule.hpp"

namespace gridwright::detail::formulas {

enum class node_role {
  written_out,  ///< computed wherever it is used; if it has walls, they change nothing
  shared,
  bounded,  ///< read with its walls, from its field or else from what a pass stores
};

std::vector<node_role> choose_roles(const graph& source, const schedule_request& request);

}  // namespace gridwright::detail::formulas
