// The library's order on numbers, by plain comparisons, and awkward data for it.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>

#include "gridwright/half.hpp"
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

/// Data that is easy, and data that a search or a sample might stumble on.
enum class data { sorted, reversed, constant, two, sixteen, thousand, heavy, periodic, awkward };

template <class T>
std::vector<T> make_data(data kind, index_t count, dice& random) {
  if (kind == data::awkward) return awkward_values<T>(random, count);
  return tabulate<T>(count, [&](const indices& at) -> T {
    const auto whole = [](auto value) { return static_cast<T>(static_cast<index_t>(value)); };
    const auto ramp = [&](index_t i) { return sizeof(T) > 2 ? whole(i) : whole(i * 127 / count); };
    switch (kind) {
      case data::sorted:
        return ramp(at[0]);
      case data::reversed:
        return ramp(count - at[0]);
      case data::two:
        return whole(random.bits() % 2);
      case data::sixteen:
        return whole(random.bits() % 16);
      case data::thousand:
        return whole(random.bits() % 1024);
      case data::heavy:
        return whole(std::clamp(1000 / random.real(), -1e18, 1e18));
      case data::periodic:
        return whole(at[0] % 4096);
      default:
        return 5;
    }
  });
}

/// A shape of one to three axes, perhaps with an axis to work along.
struct random_lines {
  random_lines(dice& random, int longest) {
    const int rank = random.between(1, 3);
    std::array<index_t, 3> each{random.between(1, 9), random.between(1, 9), random.between(1, 9)};
    each[random.between(0, rank - 1)] = random.between(1, random.one_in(2) ? longest : 70);
    extents = shape(std::span(each).first(rank));
    *this = random.one_in(3) ? random_lines(extents)
                             : random_lines(extents, random.between(0, rank - 1));
  }

  /// The whole array as one line.
  random_lines(const shape& its_extents) : extents(its_extents), length(extents.size()) {}

  random_lines(const shape& its_extents, int its_axis)
      : extents(its_extents), axis(its_axis), length(extents[its_axis]) {
    for (int later = its_axis + 1; later < extents.rank(); ++later) inner *= extents[later];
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
  index_t length = 0;
  index_t inner = 1;
};

/// Rows, columns and lines along a middle axis, with lengths on either side of each change of
/// method.
inline std::vector<random_lines> lines_of_every_method(dice& random) {
  std::vector<random_lines> all;
  for (const index_t length :
       {1, 2, 3, 8, 17, 32, 33, 64, 65, 129, 256, 257, 513, 1500, 4097, 20'000, 140'000}) {
    const index_t count = random.between(2, 5) + random.between(10'000, 30'000) / length;
    const index_t abreast = random.between(2, 70);
    all.emplace_back(shape{count, length}, 1);
    all.emplace_back(shape{length, count}, 0);
    if (length < 5000) all.emplace_back(shape{count / abreast + 2, length, abreast}, 1);
  }
  return all;
}

/// Every float16 or bfloat16 is a float, so floats give the truth for both.
template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
  std::vector<To> result(values.size());
  std::ranges::transform(values, result.begin(), [](From each) { return static_cast<To>(each); });
  return result;
}

/// Any bits at all, with both zeros and the infinities among them.
template <class Half>
std::vector<Half> awkward_halves(dice& random, index_t count) {
  const float special[] = {0.0F, -0.0F, INFINITY, -INFINITY};
  const bool with_nans = random.one_in(2);
  std::vector<Half> values(count);
  for (Half& each : values) {
    each.bits = static_cast<std::uint16_t>(random.bits());
    if (random.one_in(9) || (std::isnan(static_cast<float>(each)) && !with_nans))
      each = Half(special[random.between(0, 3)]);
  }
  return values;
}

/// One row seen many times over: more than 2^32 elements in little memory.
template <class T>
view<const T> repeated(const buffer<T>& row, index_t times) {
  return {row.data(), {times, row.size()}, {0, 1}};
}

}  // namespace gridwright::testing
