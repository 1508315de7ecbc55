// Running sums, in C order or along an axis.
//
// Each element is converted to the output's type and added in it; integers wrap round. The output
// may be the input's own view. Float sums have the same bits on every run and thread count, but
// not on both devices. Neither call waits.
#pragma once

#include "gridwright/algorithms/reduce.hpp"

namespace gridwright {
namespace detail::algorithms {

template <class Array>
concept sum_array = number_array<Array> && !std::same_as<value_of<Array>, bool>;

void scan_numbers(const context& where, const number_view& input, const number_view& output,
                  bool inclusive, const axis_options& options);

}  // namespace detail::algorithms

/// output[i] = input[0] + ... + input[i]
template <detail::number_array Input, detail::algorithms::sum_array Output>
void inclusive_scan(const context& where, const Input& input, Output&& output,
                    const axis_options& options = {}) {
  detail::algorithms::scan_numbers(where, detail::to_read(input), detail::to_write(output), true,
                                   options);
}

/// output[i] = input[0] + ... + input[i - 1], and output[0] = 0
template <detail::number_array Input, detail::algorithms::sum_array Output>
void exclusive_scan(const context& where, const Input& input, Output&& output,
                    const axis_options& options = {}) {
  detail::algorithms::scan_numbers(where, detail::to_read(input), detail::to_write(output), false,
                                   options);
}

}  // namespace gridwright
