// The time levels of a run in one process.
#pragma once

#include <memory>

#include "cahn_hilliard/fields.hpp"

namespace gridwright::cahn_hilliard::detail {

/// Checks the settings, and copies the two levels.
template <class T>
std::unique_ptr<fields<T>> whole_fields(const executor& asked, const settings& given,
                                        view<const T> current, view<const T> previous);

}  // namespace gridwright::cahn_hilliard::detail
