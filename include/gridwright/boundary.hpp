// What a stencil sees beyond the edge of an array, and the options that stencils share.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>

#include "gridwright/detail/access.hpp"
#include "gridwright/detail/boundary_kind.hpp"
#include "gridwright/view.hpp"

namespace gridwright {

/// What a stencil reads beyond one side of one axis. The sketches show the values a b c d with the
/// ghost cells to their left. The domain's wall lies half a cell beyond the last value.
struct boundary {
  using kind = detail::boundary_kind;

  /// `c b a | a b c d`: no flux through the wall.
  static constexpr boundary reflect() { return {kind::reflect}; }
  /// `b c d | a b c d`: periodic. Both sides of the axis must wrap.
  static constexpr boundary wrap() { return {kind::wrap}; }
  /// `a a a | a b c d`
  static constexpr boundary nearest() { return {kind::nearest}; }
  /// `d c b | a b c d`
  static constexpr boundary mirror() { return {kind::mirror}; }
  /// `k k k | a b c d`
  static constexpr boundary constant(double k = 0) { return {kind::constant, k}; }
  /// `2v-b 2v-a | a b c d`: the field is v at the wall.
  static constexpr boundary value(double v) { return {kind::value, v}; }
  /// `b+3gh a+gh | a b c d`: the derivative along the outward normal is g, at spacing h.
  static constexpr boundary gradient(double g) { return {kind::gradient, g}; }
  /// Outputs that would read beyond this side are left untouched.
  static constexpr boundary interior() { return {kind::interior}; }
  /// For finite differences only: near this side the formula shifts inward and keeps its accuracy.
  static constexpr boundary one_sided() { return {kind::one_sided}; }

  kind mode = kind::reflect;
  double amount = 0;
};

/// An option given once for all axes, or once for each, slowest first.
template <class T>
class per_axis {
 public:
  per_axis(T all) : values_{all, all, all} {}
  per_axis(T first, T second) : values_{first, second}, count_(2) {}
  per_axis(T first, T second, T third) : values_{first, second, third}, count_(3) {}

  /// An integer option refuses a floating-point value, which would lose its fraction.
  template <std::floating_point Real>
  requires std::integral<T> per_axis(Real)
  = delete;

  T operator[](int axis) const { return values_[axis]; }
  [[nodiscard]] int count() const { return count_; }

 private:
  std::array<T, max_rank> values_;
  int count_ = 1;
};

/// The boundary on each side of each axis.
class boundaries {
 public:
  /// The same everywhere.
  boundaries(boundary all = boundary::reflect()) { sides_.fill({all, all}); }

  /// A copy with both sides of one axis changed.
  [[nodiscard]] boundaries with(int axis, boundary both) const { return with(axis, both, both); }
  [[nodiscard]] boundaries with(int axis, boundary low, boundary high) const;
  /// A copy in which the flagged axes wrap round.
  [[nodiscard]] boundaries with_periodic(const per_axis<bool>& flags) const;

  [[nodiscard]] boundary low(int axis) const { return sides_[axis][0]; }
  [[nodiscard]] boundary high(int axis) const { return sides_[axis][1]; }

 private:
  friend struct detail::access;

  /// What the axes that were named say of the grid's rank.
  struct named_axes {
    int least_rank = 0;  ///< one more than the last axis that `with` has named
    int flags = 1;       ///< how many `with_periodic` was given
  };

  [[nodiscard]] named_axes internals() const { return named_; }

  std::array<std::array<boundary, 2>, max_rank> sides_;
  named_axes named_;
};

/// The options of `apply_stencil`, `sum_stencil` and `weno_advection`.
struct stencil_options {
  boundaries boundary = {};
  /// Only WENO and `boundary::gradient` use it.
  per_axis<double> spacing = 1.0;
  /// Only a streamed call takes it: the most GPU memory, in bytes, that its slabs of the arrays may
  /// fill. 0 allows half of what is free.
  std::size_t memory_cap = 0;
  /// The one to three axes that form the grid, if not all do. Every other axis is a batch. The
  /// footprint, the boundaries and the spacing count the axes of this list.
  axis_list axes = {};
  /// The axes that wrap round, whatever `boundary` says of them.
  per_axis<bool> periodic = false;
};

namespace detail {

/// What the options `boundary` and `periodic` come to together.
template <class Options>
boundaries edges_of(const Options& options) {
  return options.boundary.with_periodic(options.periodic);
}

}  // namespace detail
}  // namespace gridwright
