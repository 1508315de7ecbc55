// Adds one number to every element of an array.
#pragma once

#include "core/numbers.hpp"
#include "gridwright/detail/call_context.hpp"

namespace gridwright::detail::distributed {

/// The sum of two numbers of a type, all three as their bits. Integers wrap round.
GRIDWRIGHT_INLINE std::uint64_t add_bits(const number_type& type, std::uint64_t a,
                                         std::uint64_t b) {
  if (!type.is_floating()) return a + b;
  if (type.size == 8) return bits_as<std::uint64_t>(bits_as<double>(a) + bits_as<double>(b));
  return bits_as<std::uint32_t>(value_of_bits<float>(type, a) + value_of_bits<float>(type, b));
}

void add_offset(const call_context& work, const flat_numbers& array, std::uint64_t bits);

}  // namespace gridwright::detail::distributed
