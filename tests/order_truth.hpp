// The library's order on numbers, by plain comparisons, and awkward data for it.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>

#include "support.hpp"

namespace gridwright::testing {

/// Calls `body(T{})` for each of the ten number types.
template <class Body>
void for_each_number_type(const Body& body) {
  const auto each = [&](auto... zeros) { (body(zeros), ...); };
  each(std::int8_t{}, std::uint8_t{}, std::int16_t{}, std::uint16_t{}, std::int32_t{},
       std::uint32_t{}, std::int64_t{}, std::uint64_t{}, float{}, double{});
}

template <class T>
bool precedes(T a, T b) {
  return a < b || (!std::isnan(a) && std::isnan(b));
}

/// What the library returns for a value.
template <class T>
T as_returned(T value) {
  return std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value == 0 ? T{} : value;
}

template <class T, class Less>
std::vector<index_t> stable_order(const std::vector<T>& values, const Less& less) {
  std::vector<index_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](index_t a, index_t b) { return less(values[a], values[b]); });
  return order;
}

template <class T>
std::vector<T> sorted(std::vector<T> values) {
  for (T& each : values) each = as_returned(each);
  std::sort(values.begin(), values.end(), [](T a, T b) { return precedes(a, b); });
  return values;
}

/// Any bits at all, with the type's extremes, both zeros, infinities and NaNs among them.
template <class T>
std::vector<T> awkward_values(dice& random, index_t count) {
  using limits = std::numeric_limits<T>;
  const T special[] = {
      limits::lowest(),     limits::max(),       T{},
      static_cast<T>(-T{}), limits::infinity(),  static_cast<T>(-limits::infinity()),
      limits::denorm_min(), limits::quiet_NaN(), static_cast<T>(-limits::quiet_NaN())};
  const bool with_nans = random.one_in(2);
  std::vector<T> values(count);
  for (T& each : values) {
    const std::uint64_t bits = random.bits();
    std::memcpy(&each, &bits, sizeof(T));
    if (random.one_in(5)) each = special[random.between(0, 8)];
    if (std::isnan(each) && !with_nans) each = 1;
  }
  return values;
}

/// A shape of one to three axes, perhaps with an axis to work along.
struct random_lines {
  random_lines(dice& random, int longest) {
    const int rank = random.between(1, 3);
    std::array<index_t, 3> each{random.between(1, 9), random.between(1, 9), random.between(1, 9)};
    each[random.between(0, rank - 1)] = random.between(1, random.one_in(2) ? longest : 70);
    extents = shape(std::span(each).first(rank));
    if (!random.one_in(3)) axis = random.between(0, rank - 1);
    length = axis ? extents[*axis] : extents.size();
    for (int later = axis ? *axis + 1 : rank; later < rank; ++later) inner *= extents[later];
  }

  [[nodiscard]] shape results(index_t per_line) const {
    return axis ? extents.with(*axis, per_line) : shape(per_line);
  }

  /// Applies a function from a line to a vector, and lays out what it gives as the library does.
  template <class T, class Function>
  auto map(const std::vector<T>& values, const Function& function) const {
    decltype(function(values)) all;
    const index_t lines = extents.size() / length;
    for (index_t line = 0; line < lines; ++line) {
      const index_t outer = line / inner, within = line % inner;
      std::vector<T> own(length);
      for (index_t i = 0; i < length; ++i) own[i] = values[(outer * length + i) * inner + within];
      const auto result = function(own);
      const index_t count = std::ssize(result);
      all.resize(lines * count);
      for (index_t i = 0; i < count; ++i) all[(outer * count + i) * inner + within] = result[i];
    }
    return all;
  }

  shape extents;
  std::optional<int> axis;
  index_t length;
  index_t inner = 1;
};

/// One row seen many times over: more than 2^32 elements in little memory.
template <class T>
view<const T> repeated(const buffer<T>& row, index_t times) {
  return {row.data(), {times, row.size()}, {0, 1}};
}

}  // namespace gridwright::testing
