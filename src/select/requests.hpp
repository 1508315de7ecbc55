// From a caller's ranks or fractions to checked targets, in a line of some length.
#pragma once

#include "core/numbers.hpp"
#include "gridwright/detail/call_context.hpp"
#include "select/targets.hpp"

namespace gridwright::detail::selection {

/// There is at least one. The list must outlive the call's use of the targets.
targets rank_targets(call_context& work, std::span<const index_t> ranks, index_t length);

targets quantile_targets(call_context& work, std::span<const double> fractions,
                         const number_type& input, const quantile_options& options);

}  // namespace gridwright::detail::selection
