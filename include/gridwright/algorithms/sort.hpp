// Stable, ascending sorts, in C order or along an axis.
//
// Outputs have the input's shape, and may be its own view. Among numbers, NaNs of either sign come
// last and -0 equals +0; a sorted zero is +0, and a sorted NaN is `quiet_NaN()`. A user's
// comparison must be a strict weak order. No call waits.
#pragma once

#include "gridwright/algorithms/reduce.hpp"
#include "gridwright/detail/user_sort.hpp"

namespace gridwright {
namespace detail::algorithms {

void sort_numbers(const char* operation, const context& where, const sort_arrays& arrays,
                  number_kind kind, const axis_options& options);

template <class Array>
concept index_array = integer_array<Array> && sizeof(value_of<Array>) >= 4;

template <class Less, class Array>
concept users_order_for =
    order_for<Less, Array> && !(number_array<Array> && std::same_as<Less, default_order>);

template <class Array>
inline constexpr number_kind kind_of = type_of<value_of<Array>>().kind;

}  // namespace detail::algorithms

/// The elements in ascending order.
template <detail::number_array Input>
void sort(const context& where, const Input& input, view<detail::value_of<Input>> output,
          const axis_options& options = {}) {
  detail::algorithms::sort_numbers("sort", where, {detail::to_read(input), output},
                                   detail::algorithms::kind_of<Input>, options);
}

/// The positions that would sort the input, as 32- or 64-bit integers.
template <detail::number_array Input, detail::algorithms::index_array Indices>
void argsort(const context& where, const Input& input, Indices&& indices,
             const axis_options& options = {}) {
  detail::algorithms::sort_numbers("argsort", where,
                                   {detail::to_read(input), {}, detail::to_write(indices)},
                                   detail::algorithms::kind_of<Input>, options);
}

/// Sorts the keys, and moves the elements of each array of values along with them.
template <detail::number_array Keys>
void sort_by_key(const context& where, const Keys& keys, view<detail::value_of<Keys>> sorted_keys,
                 const transfers& values) {
  detail::algorithms::sort_numbers(
      "sort_by_key", where,
      {detail::to_read(keys), sorted_keys, {}, detail::access::internals(values)},
      detail::algorithms::kind_of<Keys>, {});
}

inline namespace GRIDWRIGHT_COMPILER {

// The same with a user's comparison, or for a user's type with its `operator<`.

template <class Input,
          detail::algorithms::users_order_for<Input> Less = detail::algorithms::default_order>
void sort(const context& where, const Input& input, view<detail::value_of<Input>> output,
          Less less = {}) {
  detail::algorithms::sort_by<detail::value_of<Input>, false>(
      "sort", where, {detail::to_read(input), output}, less);
}

template <class Input, detail::algorithms::index_array Indices,
          detail::algorithms::users_order_for<Input> Less = detail::algorithms::default_order>
void argsort(const context& where, const Input& input, Indices&& indices, Less less = {}) {
  detail::algorithms::sort_by<detail::value_of<Input>, true>(
      "argsort", where, {detail::to_read(input), {}, detail::to_write(indices)}, less);
}

template <class Keys,
          detail::algorithms::users_order_for<Keys> Less = detail::algorithms::default_order>
void sort_by_key(const context& where, const Keys& keys, view<detail::value_of<Keys>> sorted_keys,
                 const transfers& values, Less less = {}) {
  detail::algorithms::sort_by<detail::value_of<Keys>, true>(
      "sort_by_key", where,
      {detail::to_read(keys), sorted_keys, {}, detail::access::internals(values)}, less);
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright
