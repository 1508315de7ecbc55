// What a stencil kernel is given, in its own axes, and the rule for values beyond an edge.
#pragma once

#include <cmath>
#include <type_traits>

#include "gridwright/detail/boundary_kind.hpp"
#include "gridwright/neighbourhood.hpp"

namespace gridwright::detail::stencil {

inline constexpr int max_fields = 64;

/// A ghost is a cell beyond the array's edge. Along one axis, its boundary rule gives it the value
/// scale * array[source] + offset. A cell inside the array is a plain copy of itself.
template <class T>
struct ghost {
  [[nodiscard]] GRIDWRIGHT_INLINE bool is_copy() const { return scale == 1 && offset == 0; }

  // The scale is 0, 1 or -1, so the product is exact whether or not it is fused.
  GRIDWRIGHT_INLINE T operator()(T value) const {
    return scale == 0 ? offset : is_copy() ? value : scale * value + offset;
  }

  /// The scale and offset of `inner` and then of this one.
  [[nodiscard]] GRIDWRIGHT_INLINE ghost after(const ghost& inner) const {
    return {source, scale * inner.scale, scale == 0 ? offset : scale * inner.offset + offset};
  }

  index_t source;
  T scale;
  T offset;
};

/// A position within this many array lengths of the array is brought back one wall (edge) at a
/// time. One further out first takes the shortcut of `skip_cycles`.
inline constexpr int near_lengths = 8;

template <class T>
struct axis_rule {
  /// Folds a position back into the array, at a cost that does not grow with its distance.
  [[nodiscard]] GRIDWRIGHT_INLINE ghost<T> resolve(index_t at) const {
    const bool is_far = at < -near_lengths * size || at >= (near_lengths + 1) * size;
    return cross_walls(at, is_far ? skip_cycles(at) : ghost<T>{at, 1, 0});
  }

  /// The same in less code, for a halo that is known to be short.
  [[nodiscard]] GRIDWRIGHT_INLINE ghost<T> resolve_near(index_t at) const {
    return cross_walls(at, {at, 1, 0});
  }

  [[nodiscard]] GRIDWRIGHT_INLINE ghost<T> cross_walls(index_t at, ghost<T> found) const {
    while (found.source < 0 || found.source >= size) cross_wall(found);
    if (ghosts_present) found.source = at;
    return found;
  }

  /// Takes a position across the wall that it lies beyond.
  GRIDWRIGHT_INLINE void cross_wall(ghost<T>& found) const {
    using kind = boundary_kind;
    const bool low = found.source < 0;
    const index_t depth = low ? -1 - found.source : found.source - size;
    const kind side = low ? low_mode : high_mode;
    const T amount = found.scale * (low ? low_amount : high_amount);
    index_t inward = depth;
    if (side == kind::wrap) {
      inward = size - 1 - depth;
    } else if (side == kind::mirror && size > 1) {
      inward = depth + 1;
    } else if (side == kind::value) {
      found.offset += 2 * amount;
      found.scale = -found.scale;
    } else if (side == kind::gradient) {
      found.offset = std::fma(static_cast<T>(2 * depth + 1), amount, found.offset);
    } else if (side == kind::constant) {
      found.offset += amount;
      found.scale = 0;
      inward = 0;
    } else if (side != kind::reflect) {
      inward = 0;
    }
    found.source = low ? inward : size - 1 - inward;
  }

  /// Skips most of a distant position's wall crossings. Four crossings make a cycle: they bring it
  /// a fixed distance nearer, keep its scale, and add an offset that is linear in its distance from
  /// the array. So n cycles add n times what one at their mean distance does. A halo's width fits
  /// in 32 bits, whose division is cheap on a GPU.
  [[nodiscard]] GRIDWRIGHT_INLINE ghost<T> skip_cycles(index_t at) const {
    if (ends_folding(low_mode) || ends_folding(high_mode)) return {at, 1, 0};
    const int half = 2 * static_cast<int>(size) - int{low_mode == boundary_kind::mirror} -
                     int{high_mode == boundary_kind::mirror};
    const int cycles = static_cast<int>(at < 0 ? -1 - at : at - size) / (2 * half);
    const index_t nearer = at < 0 ? half : -half;
    ghost<T> mean{at + nearer * (cycles - 1), 1, 0};
    for (int i = 0; i < 4; ++i) cross_wall(mean);
    // A plain product might be fused with a later sum on one device alone.
    return {at + 2 * nearer * cycles, 1, std::fma(static_cast<T>(cycles), mean.offset, T{0})};
  }

  /// Whether such a side takes any position straight into the array.
  [[nodiscard]] GRIDWRIGHT_INLINE bool ends_folding(boundary_kind side) const {
    using kind = boundary_kind;
    if (side == kind::mirror) return size == 1;
    return side != kind::wrap && side != kind::reflect && side != kind::value &&
           side != kind::gradient;
  }

  index_t size;
  boundary_kind low_mode;
  boundary_kind high_mode;
  T low_amount;  ///< a gradient is already multiplied by the spacing
  T high_amount;
  bool ghosts_present;  ///< a streamed slab holds each ghost's source at the ghost's position
};

template <class T>
struct strided {
  [[nodiscard]] GRIDWRIGHT_INLINE T* at(index_t plane, index_t row, index_t column) const {
    return data + (plane * stride[0] + row * stride[1] + column * stride[2]);
  }

  /// The same in an array of another type.
  template <class Stored>
  [[nodiscard]] GRIDWRIGHT_INLINE Stored* as(index_t plane, index_t row, index_t column) const {
    return reinterpret_cast<Stored*>(data) +
           (plane * stride[0] + row * stride[1] + column * stride[2]);
  }

  /// The offset of one grid of the batch.
  [[nodiscard]] GRIDWRIGHT_INLINE index_t of_grid(const unsigned (&grid)[2]) const {
    return grid[0] * batch_stride[0] + grid[1] * batch_stride[1];
  }

  T* data;
  index_t stride[3];
  index_t batch_stride[2];
};

/// An input, with its boundaries.
template <class T>
struct field : strided<const T> {
  /// A cell's value, from its ghost along each axis and its source's value. Beyond a corner, it is
  /// as if the grid's axes were extended one after another, in the caller's order.
  [[nodiscard]] GRIDWRIGHT_INLINE T extend(const ghost<T>& z, const ghost<T>& y, const ghost<T>& x,
                                           T value) const {
    if (swapped == 0) return z(y.after(x)(value));
    return (swapped == 1 ? y.after(x) : x.after(y))(z(value));
  }

  axis_rule<T> rule[3];
  halo reach;  ///< what is read of it, which need not include the output's own cell
  bool pointwise;
  bool only_copies;  ///< no side gives a ghost a scale or an offset
  int swapped;       ///< as in `swapped_axis`; 2 if none is
};

/// The outputs to compute.
struct box {
  [[nodiscard]] GRIDWRIGHT_INLINE index_t extent(int axis) const { return end[axis] - begin[axis]; }
  [[nodiscard]] GRIDWRIGHT_INLINE index_t size() const { return extent(0) * extent(1) * extent(2); }

  index_t begin[3];
  index_t end[3];
};

/// Where a stencil that adds up its results keeps the partial sums, and puts the total.
struct sum_target {
  static constexpr int most_parts = 1024;

  double* parts;      ///< room for most_parts by max_fields
  unsigned* arrived;  ///< counts a GPU's finished blocks, and is 0 between launches
  double* total;      ///< max_fields, which the host can read
  bool adds;          ///< to the total that is there
};

template <class Result>
inline constexpr int result_count = 1;
template <class T, int N>
inline constexpr int result_count<values<T, N>> = N;

template <class Result>
GRIDWRIGHT_INLINE auto result_item(const Result& result, int i) {
  if constexpr (std::is_arithmetic_v<Result>) {
    return result;
  } else {
    return result[i];
  }
}

/// The compile-time side of a call: its type, its footprint, the kernel axis that is swapped with
/// the column, and which inputs are pointwise.
template <class T, class Footprint, int Swapped, bool... Pointwise>
struct signature {
  using value_type = T;
  /// How an input lies in memory. A signature that is derived from this one may say otherwise.
  template <int Input>
  using stored = T;
  template <int Axis>
  using with_swap = signature<T, Footprint, Axis, Pointwise...>;
  /// Whether one launch may have several grids, whose offsets take registers.
  static constexpr bool takes_batch = true;
  static constexpr int swapped = Swapped;
  static constexpr int rank = Footprint::rank;
  static constexpr int inputs = sizeof...(Pointwise);
  static constexpr int neighbourhoods = (0 + ... + int{!Pointwise});

  template <bool Single>
  using parameter = std::conditional_t<Single, T, neighbourhood<T, rank>>;

  template <class Function>
  static constexpr bool omits_position =
      std::is_invocable_v<const Function&, parameter<Pointwise>...>;

  template <class Function>
  static constexpr bool accepts =
      omits_position<Function> ||
      std::is_invocable_v<const Function&, parameter<Pointwise>..., position>;

  template <class Function>
  using result = std::remove_cvref_t<typename std::conditional_t<
      omits_position<Function>, std::invoke_result<const Function&, parameter<Pointwise>...>,
      std::invoke_result<const Function&, parameter<Pointwise>..., position>>::type>;

  GRIDWRIGHT_INLINE static constexpr bool is_pointwise(int input) {
    constexpr bool flags[] = {Pointwise...};
    return flags[input];
  }

  GRIDWRIGHT_INLINE static constexpr halo reach() {
    return swapped_halo(halo_of(Footprint{}), Swapped);
  }

  GRIDWRIGHT_INLINE static constexpr halo halo_for(int input) {
    return is_pointwise(input) ? halo{} : reach();
  }

  GRIDWRIGHT_INLINE static position position_of(index_t plane, index_t row, index_t column) {
    const index_t first = Swapped == 0 ? column : plane;
    const index_t last = Swapped == 0 ? plane : Swapped == 1 ? row : column;
    return rank == 3 ? position{first, Swapped == 1 ? column : row, last}
                     : position{0, first, last};
  }

  template <int Input>
  GRIDWRIGHT_INLINE static auto argument(const ring_cursor<T>& cursor) {
    if constexpr (is_pointwise(Input)) {
      return *cursor.plane_at(0);
    } else {
      constexpr halo limits = halo_for(Input);
      return neighbourhood<T, rank>(cursor, limits, Swapped);
    }
  }
};

}  // namespace gridwright::detail::stencil
