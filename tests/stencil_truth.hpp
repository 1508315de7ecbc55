// A plain serial stencil, and random cases to hold the library to it.
#pragma once

#include "gridwright/stencil.hpp"
#include "support.hpp"

namespace gridwright::testing {

/// A field's value at any position, from the definition of each boundary. The last axis is
/// extended last, so it is undone first.
template <class T>
T extended(view<const T> field, indices at, const boundaries& sides,
           const per_axis<double>& spacing) {
  using kind = boundary::kind;
  for (int axis = field.rank() - 1; axis >= 0; --axis) {
    const index_t n = field.extent(axis);
    const index_t i = at[axis];
    if (i >= 0 && i < n) continue;
    const auto value_at = [&](index_t other) {
      at[axis] = other;
      return extended(field, at, sides, spacing);
    };
    const boundary side = i < 0 ? sides.low(axis) : sides.high(axis);
    const index_t image = i < 0 ? -1 - i : 2 * n - 1 - i;
    switch (side.mode) {
      case kind::wrap:
        return value_at(i < 0 ? i + n : i - n);
      case kind::reflect:
        return value_at(image);
      case kind::mirror:
        return value_at(n == 1 ? 0 : i < 0 ? -i : 2 * n - 2 - i);
      case kind::constant:
        return static_cast<T>(side.amount);
      case kind::value:
        return 2 * static_cast<T>(side.amount) - value_at(image);
      case kind::gradient:
        return value_at(image) + static_cast<T>(side.amount * spacing[axis] *
                                                static_cast<double>(std::abs(i - image)));
      default:
        return value_at(i < 0 ? 0 : n - 1);
    }
  }
  return field(at[0], at[1], at[2]);
}

/// Values and gradients are multiples of 1/64, so every ghost is exact in any order of arithmetic.
template <class T>
std::vector<T> coarse_values(dice& roll, index_t count) {
  std::vector<T> result(count);
  for (T& each : result) each = static_cast<T>(roll.between(-64, 64)) / 64;
  return result;
}

inline boundaries random_boundaries(dice& roll, int rank, bool with_interior = true) {
  const auto side = [&] {
    const double amount = roll.between(-8, 8) / 4.0;
    const boundary choices[] = {boundary::reflect(),     boundary::nearest(),
                                boundary::mirror(),      boundary::constant(amount),
                                boundary::value(amount), boundary::gradient(amount),
                                boundary::interior()};
    return choices[roll.between(0, with_interior ? 6 : 5)];
  };
  boundaries sides;
  for (int axis = 0; axis < rank; ++axis) {
    const boundary low = side();
    sides = roll.one_in(3) ? sides.with(axis, boundary::wrap()) : sides.with(axis, low, side());
  }
  return sides;
}

/// Axes are often shorter than a footprint, and often just past a tile.
inline shape random_shape(dice& roll, int rank) {
  const int longest[3][3] = {{5000}, {75, 1100}, {21, 40, 75}};
  std::vector<index_t> extents(rank);
  for (int axis = 0; axis < rank; ++axis) {
    extents[axis] = roll.between(1, roll.one_in(3) ? 4 : longest[rank - 1][axis]);
  }
  return shape(extents);
}

/// Whether an output is computed, given how far the footprint reaches.
inline bool is_computed(const shape& extents, const indices& at, const boundaries& sides,
                        const indices& below, const indices& above) {
  for (int axis = 0; axis < extents.rank(); ++axis) {
    if (sides.low(axis).mode == boundary::kind::interior && at[axis] < below[axis]) return false;
    if (sides.high(axis).mode == boundary::kind::interior &&
        at[axis] + above[axis] >= extents[axis])
      return false;
  }
  return true;
}

template <class T>
struct correlation_case {
  static constexpr T untouched = 77;

  correlation_case(dice& roll, const shape& array, const shape& box)
      : extents(array),
        footprint(box),
        input(coarse_values<T>(roll, array.size())),
        weights(roll.values<T>(box.size())),
        options{.boundary = random_boundaries(roll, array.rank()), .spacing = 0.5} {}

  [[nodiscard]] view<const T> weights_view() const { return {weights.data(), footprint}; }

  [[nodiscard]] std::vector<T> expected() const {
    indices below{};
    indices above{};
    for (int axis = 0; axis < extents.rank(); ++axis) {
      below[axis] = footprint[axis] / 2 + options.origin[axis];
      above[axis] = footprint[axis] - 1 - below[axis];
    }
    const view<const T> field(input.data(), extents);
    return tabulate<T>(extents, [&](const indices& at) {
      if (!is_computed(extents, at, options.boundary, below, above)) return untouched;
      T sum = 0;
      for_each_index(footprint, [&](const indices& tap, index_t flat) {
        if (weights[flat] == 0) return;
        const indices from{at[0] + tap[0] - below[0], at[1] + tap[1] - below[1],
                           at[2] + tap[2] - below[2]};
        sum =
            std::fma(weights[flat], extended(field, from, options.boundary, options.spacing), sum);
      });
      return sum;
    });
  }

  shape extents;
  shape footprint;
  std::vector<T> input;
  std::vector<T> weights;
  correlate_options options;
};

template <class T>
correlation_case<T> random_correlation(dice& roll) {
  const int rank = roll.between(1, 3);
  std::vector<index_t> box(rank);
  int origin[3] = {};
  for (int axis = 0; axis < rank; ++axis) {
    const int extent = roll.one_in(4) ? 1 : roll.between(2, 14 / rank);
    box[axis] = extent;
    origin[axis] = roll.one_in(2) ? 0 : roll.between(-(extent / 2), (extent - 1) / 2);
  }
  correlation_case<T> made(roll, random_shape(roll, rank), shape(box));
  made.options.origin = rank == 1   ? per_axis(origin[0])
                        : rank == 2 ? per_axis(origin[0], origin[1])
                                    : per_axis(origin[0], origin[1], origin[2]);
  for (T& weight : made.weights) weight = roll.one_in(4) ? 0 : weight;
  return made;
}

}  // namespace gridwright::testing
