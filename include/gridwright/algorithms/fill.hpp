// Fills of an array of any trivially copyable type. Positions count in C order.
//
// A number that an array of integers cannot hold exactly is an `argument_error`.
#pragma once

#include "gridwright/detail/as_element.hpp"
#include "gridwright/detail/for_each.hpp"

namespace gridwright {
namespace detail::algorithms {

// The values are on the host, and of the output's type.
void fill_items(const context& where, const raw_view& output, const void* value);
void fill_items_at(const context& where, const raw_view& output, const number_view& indices,
                   const void* value);
void fill_number_sequence(const context& where, const number_view& output, const void* start,
                          const void* step);

/// Throws if two positions of an output share an element.
void check_output(const call_context& work, const raw_view& output);

template <class T>
struct sequence_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t i) const {
    if constexpr (requires { step* index_t{}; }) {
      output[i] = start + step * i;
    } else if constexpr (requires { step * 1.0; }) {
      output[i] = start + step * static_cast<double>(i);
    } else {
      output[i] = start + step * static_cast<float>(i);
    }
  }

  flat_view<T> output;
  T start;
  T step;
};

}  // namespace detail::algorithms

/// output[i] = value
template <class Output,
          detail::element_for<detail::value_of<Output>> Value = detail::value_of<Output>>
void fill(const context& where, Output&& output, const Value& value) {
  static_assert(std::is_trivially_copyable_v<detail::value_of<Output>>);
  const auto element = detail::as_element<detail::value_of<Output>>("fill", "value", value);
  detail::algorithms::fill_items(where, detail::to_write(output), &element);
}

/// output[indices[i]] = value. An index out of range is an `argument_error`, and nothing is
/// written. Without a workspace, it waits.
template <class Output, detail::integer_array Indices,
          detail::element_for<detail::value_of<Output>> Value = detail::value_of<Output>>
void fill_at(const context& where, Output&& output, const Indices& indices, const Value& value) {
  static_assert(std::is_trivially_copyable_v<detail::value_of<Output>>);
  const auto element = detail::as_element<detail::value_of<Output>>("fill_at", "value", value);
  detail::algorithms::fill_items_at(where, detail::to_write(output), detail::to_read(indices),
                                    &element);
}

/// output[i] = start + step * i. Integers wrap round; floats are worked out in double.
template <detail::number_array Output, detail::number Start = int, detail::number Step = int>
void fill_sequence(const context& where, Output&& output, Start start = 0, Step step = 1) {
  using T = detail::value_of<Output>;
  static_assert(!std::same_as<T, bool>, "gridwright: a bool holds no sequence");
  const T first = detail::as_element<T>("fill_sequence", "start", start);
  const T stride = detail::as_step<T>("fill_sequence", step);
  detail::algorithms::fill_number_sequence(where, detail::to_write(output), &first, &stride);
}

inline namespace GRIDWRIGHT_COMPILER {

/// output[i] = start + step * i for a user's type, with its `+` and `*`.
template <detail::users_array Output>
void fill_sequence(const context& where, Output&& output, const detail::value_of<Output>& start,
                   const detail::value_of<Output>& step) {
  const auto array = detail::to_write(output);
  const detail::call_context work("fill_sequence", where, {{"output", array}}, max_axes);
  detail::algorithms::check_output(work, array);
  detail::for_each(work, array.size(),
                   detail::algorithms::sequence_writer<detail::value_of<Output>>{
                       detail::flat_view(array), start, step});
}

}  // namespace GRIDWRIGHT_COMPILER
}  // namespace gridwright
