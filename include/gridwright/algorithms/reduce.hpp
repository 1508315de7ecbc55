// Counts, minima and maxima. Positions count in C order, and ties go to the first.
#pragma once

#include <optional>

#include "gridwright/detail/as_element.hpp"
#include "gridwright/detail/user_reductions.hpp"

namespace gridwright {

/// An axis, or none. It takes no bool or float, since that would be another option given in the
/// wrong place.
class optional_axis : public std::optional<int> {
 public:
  optional_axis() = default;
  optional_axis(std::nullopt_t) {}
  optional_axis(const std::optional<int>& axis) : optional(axis) {}

  template <std::integral Axis, class = std::enable_if_t<!std::same_as<Axis, bool>>>
  optional_axis(Axis axis) : optional(static_cast<int>(axis)) {}
};

struct axis_options {
  /// Treats each line along this axis, such as each row, by itself. A negative axis counts from the
  /// end.
  optional_axis axis = {};
};

struct count_options {
  /// Counts each line along this axis by itself. Only the form that writes to an array takes one.
  optional_axis axis = {};
  /// Counts the elements with |element - value| <= tolerance, the difference rounded as the
  /// array's type rounds it. For integers it is exact.
  double tolerance = 0;
  /// In place of `axis`: counts over all of these axes at once.
  axis_list axes = {};
};

struct extreme_options {
  /// As in `axis_options`.
  optional_axis axis = {};
  /// In place of `axis`: searches over all of these axes at once. A position then counts in C order
  /// over them, in whatever order they are listed.
  axis_list axes = {};
};

template <class T>
struct extreme_values {
  T minimum;
  T maximum;
  index_t argmin;
  index_t argmax;
};

/// Where `extremes` writes. Leave out those that are not wanted.
template <class T>
struct extreme_views {
  view<T> minimum = {};
  view<T> maximum = {};
  view<index_t> argmin = {};
  view<index_t> argmax = {};
};

namespace detail::algorithms {

struct extreme_outputs {
  raw_view minimum, maximum, argmin, argmax;
};

// `value` and `results` point to host values of the input's type.
index_t count_numbers(const context& where, const number_view& input, const void* value,
                      const count_options& options);
void count_numbers(const context& where, const number_view& input, const void* value,
                   view<index_t> counts, const count_options& options);
extreme_positions find_extremes(const char* operation, const context& where,
                                const number_view& input, void* results);
void find_extremes(const context& where, const number_view& input, const extreme_outputs& outputs,
                   const extreme_options& options);

template <class Less, class Array>
concept order_for = std::predicate < const Less&,
        const value_of<Array>
&, const value_of<Array>& > ;

/// Stands for the library's order on numbers, and for `operator<` on any other type.
struct default_order : operator_less {};

}  // namespace detail::algorithms

/// How many elements equal a value. As with `==`, -0 equals +0 and NaN equals nothing. It waits.
template <detail::number_array Input, detail::number Value>
index_t count(const context& where, const Input& input, Value value,
              const count_options& options = {}) {
  const auto element = detail::as_element<detail::value_of<Input>>("count", "value", value);
  return detail::algorithms::count_numbers(where, detail::to_read(input), &element, options);
}

/// The same without waiting. `counts` has one element, or one for each line along the axis.
template <detail::number_array Input, detail::number Value>
void count(const context& where, const Input& input, Value value, view<index_t> counts,
           const count_options& options = {}) {
  const auto element = detail::as_element<detail::value_of<Input>>("count", "value", value);
  detail::algorithms::count_numbers(where, detail::to_read(input), &element, counts, options);
}

/// The minimum, the maximum and their positions, without waiting. Each output has one element, or
/// one for each line along the axis.
template <detail::number_array Input>
void extremes(const context& where, const Input& input,
              const extreme_views<detail::value_of<Input>>& outputs,
              const extreme_options& options = {}) {
  detail::algorithms::find_extremes(
      where, detail::to_read(input),
      {outputs.minimum, outputs.maximum, outputs.argmin, outputs.argmax}, options);
}

/// The same with the options of a sort or a scan.
template <detail::number_array Input, std::same_as<axis_options> Options>
void extremes(const context& where, const Input& input,
              const extreme_views<detail::value_of<Input>>& outputs, const Options& options) {
  extremes(where, input, outputs, extreme_options{options.axis});
}

inline namespace GRIDWRIGHT_COMPILER {

/// How many elements satisfy `test(element)`. It waits.
template <class Input, std::predicate<const detail::value_of<Input>&> Test>
index_t count_if(const context& where, const Input& input, Test test) {
  const auto array = detail::to_read(input);
  detail::call_context work("count_if", where, {{"input", array}}, max_axes);
  return detail::algorithms::reduce_whole<Test>(
      work, detail::algorithms::count_if_reduction<detail::value_of<Input>, Test>{
                detail::flat_view(array), test, nullptr});
}

/// How many elements satisfy `equal(element, value)`. It waits.
template <class Input, detail::algorithms::order_for<Input> Equal>
index_t count(const context& where, const Input& input, const detail::value_of<Input>& value,
              Equal equal) {
  detail::require_gpu_code<Equal, detail::value_of<Input>, detail::value_of<Input>>();
  using test = detail::algorithms::equal_to_value<detail::value_of<Input>, Equal>;
  const auto array = detail::to_read(input);
  detail::call_context work("count", where, {{"input", array}}, max_axes);
  return detail::algorithms::reduce_whole<Equal>(
      work, detail::algorithms::count_if_reduction<detail::value_of<Input>, test>{
                detail::flat_view(array), {value, equal}, nullptr});
}

/// For a user's type, with its `operator==`.
template <detail::users_array Input>
index_t count(const context& where, const Input& input, const detail::value_of<Input>& value) {
  return count(where, input, value, detail::algorithms::operator_equal{});
}

}  // namespace GRIDWRIGHT_COMPILER

namespace detail::algorithms {
inline namespace GRIDWRIGHT_COMPILER {

template <class T, class Less>
extreme_values<T> extremes_by(const char* operation, const context& where, view<const T> input,
                              const Less& less) {
  if constexpr (number<T> && std::same_as<Less, default_order>) {
    T found[2];
    const extreme_positions at = find_extremes(operation, where, input, found);
    return {found[0], found[1], at.least, at.most};
  } else {
    require_gpu_code<Less, T, T>();
    call_context work(operation, where, {{"input", input}}, max_axes);
    check_not_empty(operation, input);
    const flat_view all(input);
    const auto at =
        reduce_whole<Less>(work, extreme_positions_reduction<T, Less>{all, less, nullptr});
    return {work.fetch(all.data + all.layout.offset(at.least)),
            work.fetch(all.data + all.layout.offset(at.most)), at.least, at.most};
  }
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace detail::algorithms

inline namespace GRIDWRIGHT_COMPILER {

// These wait, and throw for an empty array. Among numbers in the default order, the first NaN is
// both the minimum and the maximum.

/// The minimum, the maximum and their positions in one pass over the input, as `extreme_values`.
template <class Input,
          detail::algorithms::order_for<Input> Less = detail::algorithms::default_order>
auto extremes(const context& where, const Input& input, Less less = {}) {
  return detail::algorithms::extremes_by("extremes", where, detail::to_read(input), less);
}

/// The least element.
template <class Input,
          detail::algorithms::order_for<Input> Less = detail::algorithms::default_order>
auto minimum(const context& where, const Input& input, Less less = {}) {
  return detail::algorithms::extremes_by("minimum", where, detail::to_read(input), less).minimum;
}

/// The greatest element.
template <class Input,
          detail::algorithms::order_for<Input> Less = detail::algorithms::default_order>
auto maximum(const context& where, const Input& input, Less less = {}) {
  return detail::algorithms::extremes_by("maximum", where, detail::to_read(input), less).maximum;
}

/// The position of the first least element.
template <class Input,
          detail::algorithms::order_for<Input> Less = detail::algorithms::default_order>
index_t argmin(const context& where, const Input& input, Less less = {}) {
  return detail::algorithms::extremes_by("argmin", where, detail::to_read(input), less).argmin;
}

/// The position of the first greatest element.
template <class Input,
          detail::algorithms::order_for<Input> Less = detail::algorithms::default_order>
index_t argmax(const context& where, const Input& input, Less less = {}) {
  return detail::algorithms::extremes_by("argmax", where, detail::to_read(input), less).argmax;
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright
