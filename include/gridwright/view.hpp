// Non-owning views of arrays.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <ranges>
#include <span>
#include <type_traits>

#include "gridwright/detail/host_device.hpp"

namespace gridwright {

/// The most axes of a grid.
inline constexpr int max_rank = 3;

/// The most axes of an array: those of a grid, and those of a batch of grids.
inline constexpr int max_axes = 16;

/// The extents of an array, slowest axis first: (x), (y, x), (z, y, x) and so on.
class shape {
 public:
  shape() = default;

  template <std::integral... Extent>
  requires(sizeof...(Extent) >= 1 && sizeof...(Extent) <= max_axes) shape(Extent... extents)
      : shape(std::array<index_t, sizeof...(Extent)>{static_cast<index_t>(extents)...}) {}

  /// Throws unless there are 1 to `max_axes` extents, none negative, with a product below 2^59.
  explicit shape(std::span<const index_t> extents);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] index_t size() const { return size_; }
  [[nodiscard]] index_t operator[](int axis) const { return axis < rank_ ? extents_[axis] : 1; }

  /// This shape with another extent along one axis.
  [[nodiscard]] shape with(int axis, index_t extent) const;

  friend bool operator==(const shape&, const shape&) = default;

 private:
  int rank_ = 1;
  index_t size_ = 0;
  std::array<index_t, max_axes> extents_{};
};

std::ostream& operator<<(std::ostream& stream, const shape& extents);

/// Steps between neighbours along each of up to three axes, in elements. They may be negative.
using strides = std::array<index_t, max_rank>;

/// The same for an array with any number of axes.
using long_strides = std::array<index_t, max_axes>;

/// Some of an array's axes. A negative one counts from the end.
class axis_list {
 public:
  axis_list() = default;
  axis_list(std::initializer_list<int> axes) : axis_list(std::span(axes.begin(), axes.size())) {}

  /// Throws if there are more than `max_axes`.
  explicit axis_list(std::span<const int> axes);

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] int operator[](int i) const { return axes_[i]; }
  [[nodiscard]] const int* begin() const { return axes_.data(); }
  [[nodiscard]] const int* end() const { return axes_.data() + size_; }

 private:
  std::array<int, max_axes> axes_{};
  int size_ = 0;
};

namespace detail {

inline long_strides packed_strides(const shape& extents) {
  long_strides steps{};
  index_t step = 1;
  for (int axis = extents.rank() - 1; axis >= 0; --axis) {
    steps[axis] = step;
    step *= extents[axis];
  }
  return steps;
}

long_strides listed_strides(const shape& extents, std::span<const index_t> steps);

/// Gives the axis, counted from the start.
int check_slice(const shape& extents, int axis, index_t begin, index_t end);

template <class Pointer, class T>
concept points_to = std::same_as<std::remove_cvref_t<Pointer>, T*> ||
                    std::same_as<std::remove_cvref_t<Pointer>, std::remove_const_t<T>*>;

/// The element type, without const, of anything that converts to a view.
template <class Array>
using value_of = std::remove_const_t<typename std::remove_cvref_t<Array>::value_type>;

/// A pair of floats or doubles, as `std::complex` and its twins in libcu++, Thrust and Kokkos are.
template <class T>
concept complex_number = std::floating_point<typename T::value_type> &&
                             sizeof(T) == 2 * sizeof(typename T::value_type) &&
                         requires(const T& z) {
  z.imag();
};

/// That of an mdspan or a Kokkos view, or else -1. Kokkos 3 has a constant and not a function.
template <class Array>
constexpr int rank_of() {
  if constexpr (requires { std::integral_constant<std::size_t, Array::rank()>(); }) {
    return static_cast<int>(Array::rank());
  } else if constexpr (requires { Array::Rank; }) {
    return static_cast<int>(Array::Rank);
  } else {
    return -1;
  }
}

template <class Array>
concept strided_array = (rank_of<Array>() >= 0) && requires(const Array& array) {
  array.extent(0);
  array.stride(0);
};

template <class Array, class T>
concept mdspan_of = strided_array<Array> && requires(const Array& array) {
  { array.data_handle() } -> points_to<T>;
};

template <class Array, class T>
concept kokkos_view_of =
    strided_array<Array> && !mdspan_of<Array, T> && requires(const Array& array) {
  { array.data() } -> points_to<T>;
};

template <class Range, class T>
concept range_of =
    std::ranges::contiguous_range<Range> &&
    (std::is_const_v<T> ||
     std::ranges::borrowed_range<Range>)&&!strided_array<std::remove_cvref_t<Range>> &&
    requires(Range && range) {
  { std::ranges::data(range) } -> points_to<T>;
};

}  // namespace detail

/// A pointer, extents and strides. The memory may be the host's or a GPU's.
template <class T>
class view {
 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;

  view() = default;

  /// A packed array in C order.
  view(T* data, const gridwright::shape& extents)
      : view(data, extents, detail::packed_strides(extents)) {}

  /// Throws if there are more than three axes.
  view(T* data, const gridwright::shape& extents, const gridwright::strides& steps)
      : view(data, extents, detail::listed_strides(extents, steps)) {}

  template <std::same_as<long_strides> Strides>
  view(T* data, const gridwright::shape& extents, const Strides& steps)
      : data_(data),
        shape_(extents),
        strides_(steps),
        first_strides_{steps[0], steps[1], steps[2]} {}

  /// Throws if the list in braces lacks a stride for some axis.
  template <std::size_t Count>
  view(T* data, const gridwright::shape& extents, const index_t (&steps)[Count])
      : view(data, extents, detail::listed_strides(extents, steps)) {}

  template <class Mutable>
  requires std::same_as<const Mutable, T> view(const view<Mutable>& other)
      : view(other.data(), other.shape(), other.all_strides()) {}

  /// A span, vector or array, as one axis. A temporary one can only be read.
  template <detail::range_of<T> Range>
  view(Range&& range)  // NOLINT(bugprone-forwarding-reference-overload): constrained
      : view(std::ranges::data(range), {std::ranges::size(range)}) {}

  /// Any mdspan with a strided layout.
  template <detail::mdspan_of<T> Array>
  view(const Array& array) : view(adopt(array.data_handle(), array)) {}

  /// Any Kokkos view.
  template <detail::kokkos_view_of<T> Array>
  view(const Array& array) : view(adopt(array.data(), array)) {}

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] const gridwright::shape& shape() const { return shape_; }
  [[nodiscard]] int rank() const { return shape_.rank(); }
  [[nodiscard]] index_t size() const { return shape_.size(); }

  /// Those of the first three axes.
  [[nodiscard]] const gridwright::strides& strides() const { return first_strides_; }
  [[nodiscard]] const long_strides& all_strides() const { return strides_; }

  /// The axis is unchecked. A negative one counts from the end, as in `stride` and `slice`.
  [[nodiscard]] index_t extent(int axis) const { return shape_[axis < 0 ? axis + rank() : axis]; }
  [[nodiscard]] index_t stride(int axis) const { return strides_[axis < 0 ? axis + rank() : axis]; }

  /// An element of host memory: one index per axis, unchecked.
  T& operator()(index_t i, index_t j = 0, index_t k = 0) const {
    return data_[i * strides_[0] + j * strides_[1] + k * strides_[2]];
  }

  template <std::integral... Index>
  requires(sizeof...(Index) > max_rank && sizeof...(Index) <= max_axes) T& operator()(
      Index... at) const {
    index_t offset = 0;
    int axis = 0;
    ((offset += static_cast<index_t>(at) * strides_[axis++]), ...);
    return data_[offset];
  }

  /// The part with positions in [begin, end) along one axis.
  [[nodiscard]] view slice(int axis, index_t begin, index_t end) const {
    axis = detail::check_slice(shape_, axis, begin, end);
    return {data_ + begin * strides_[axis], shape_.with(axis, end - begin), strides_};
  }

 private:
  template <class Array>
  static view adopt(T* data, const Array& array) {
    constexpr int rank = detail::rank_of<Array>();
    static_assert(rank >= 1 && rank <= max_axes, "gridwright::view takes 1 to 16 axes");
    std::array<index_t, rank> extents{};
    long_strides steps{};
    for (int axis = 0; axis < rank; ++axis) {
      extents[axis] = static_cast<index_t>(array.extent(axis));
      steps[axis] = static_cast<index_t>(array.stride(axis));
    }
    return {data, gridwright::shape(extents), steps};
  }

  T* data_ = nullptr;
  gridwright::shape shape_;
  long_strides strides_{1};
  gridwright::strides first_strides_{1};
};

/// A complex array as a real one, with one more axis that holds the real and the imaginary part.
template <class Complex>
requires detail::complex_number<std::remove_const_t<Complex>>
auto as_real(const view<Complex>& array) {
  using part = typename Complex::value_type;
  using real = std::conditional_t<std::is_const_v<Complex>, const part, part>;
  std::array<index_t, max_axes + 1> extents{};
  long_strides steps{};
  for (int axis = 0; axis < array.rank(); ++axis) {
    extents[axis] = array.extent(axis);
    steps[axis] = 2 * array.stride(axis);
  }
  extents[array.rank()] = 2;
  const auto parts = shape(std::span(extents).first(array.rank() + 1));
  steps[array.rank()] = 1;
  return view<real>(reinterpret_cast<real*>(array.data()), parts, steps);
}

/// A vector field: one view per named component, so that they may be separate arrays or interleaved
/// in one. x runs along the last axis. Components that the grid lacks stay empty.
template <class T>
struct vector_view {
  template <std::same_as<const T> Constant>
  operator vector_view<Constant>() const {
    return {x, y, z};
  }

  view<T> x = {};
  view<T> y = {};
  view<T> z = {};
};

namespace detail {

/// A view without its element type, for checks and copies.
struct raw_view {
  raw_view() = default;

  template <class T>
  raw_view(const view<T>& typed)
      : data(const_cast<std::remove_const_t<T>*>(typed.data())),
        item_size(sizeof(T)),
        extents(typed.shape()),
        steps(typed.all_strides()) {}

  void* data = nullptr;
  index_t item_size = 1;
  shape extents;
  long_strides steps{};
};

}  // namespace detail
}  // namespace gridwright
