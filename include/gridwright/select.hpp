// Values at given ranks, quantiles and the top k, without a sort. The input is never changed.
//
// Ranks count from 0 in ascending order. NaNs of either sign rank last and -0 equals +0; a returned
// zero is +0, and a returned NaN is `quiet_NaN()`. Results are the same on every device.
//
// Ranks and fractions are host values. A form that returns a value waits. One that writes to arrays
// does not, up to 256 ranks. The arrays live where the input does, with one element per result or,
// given an axis, the input's shape with that many along the axis.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "gridwright/algorithms/reduce.hpp"

namespace gridwright {

/// NumPy's rules for the position q (n - 1), which may lie between two ranks.
enum class quantile_method { linear, lower, higher, nearest, midpoint };

struct quantile_options {
  /// Treats each line along this axis by itself. Only the form that writes to an array takes one.
  optional_axis axis = {};
  quantile_method method = quantile_method::linear;
  /// Leaves NaNs out, and gives NaN only if nothing is left. Otherwise any NaN gives NaN.
  bool skip_nan = false;
};

/// As `quantile_options`.
struct median_options {
  optional_axis axis = {};
  bool skip_nan = false;
};

struct topk_options {
  optional_axis axis = {};
  /// If false, the call takes the k smallest, in ascending order.
  bool largest = true;
  /// Ranks by absolute value. The values keep their signs.
  bool magnitude = false;
};

/// A returned value's rank is within `tolerance` times n of the one asked for, but for a chance of
/// `failure_probability` over the choice of seed. That takes ln(2 / probability) / (2 tolerance^2)
/// samples, whatever n is. An array no larger than that gets the exact answer.
struct approximate_options {
  double tolerance = 0.005;
  double failure_probability = 1e-6;
  std::uint64_t seed = 0;
};

template <class T>
struct ranked_value {
  T value;
  /// The value's true rank. If it occurs several times, this is the one of its ranks that is
  /// nearest to the rank asked for.
  index_t rank;
};

/// The type that holds any |x|: the unsigned one, for an integer.
template <class T>
using magnitude_t = typename std::conditional_t<std::signed_integral<T>, std::make_unsigned<T>,
                                                std::type_identity<T>>::type;

namespace detail::selection {

/// A rank is an integer, and a fraction any number.
template <class Value, class T>
concept listed_as = std::integral<Value> ||(std::floating_point<Value>&& std::floating_point<T>);

/// Host values: one, a list in braces, or a range.
template <class T>
class host_list {
 public:
  host_list(std::initializer_list<T> list) : list_(list) {}

  template <listed_as<T> Value>
  host_list(Value only) : list_{static_cast<T>(only)} {}

  template <listed_as<T> Value>
  host_list(std::initializer_list<Value> list) : list_(list.begin(), list.end()) {}

  template <std::ranges::common_range Range>
  requires listed_as<std::ranges::range_value_t<Range>, T> host_list(const Range& range)
      : list_(std::ranges::begin(range), std::ranges::end(range)) {}

  operator std::span<const T>() const { return list_; }

 private:
  std::vector<T> list_;
};

/// Where results go: arrays beside the input, or host values that the call waits for.
enum class destination { beside_input, host };

void select_ranks(const context& where, const number_view& input, std::span<const index_t> ranks,
                  const number_view& values, bool by_magnitude, const axis_options& options,
                  destination to);
void select_quantiles(const char* operation, const context& where, const number_view& input,
                      std::span<const double> fractions, const number_view& values,
                      const quantile_options& options, destination to);
void select_top(const context& where, const number_view& input, index_t k, const raw_view& values,
                const number_view& indices, const topk_options& options);
void select_from_sample(const context& where, const number_view& input,
                        std::span<const index_t> ranks, const number_view& values,
                        const std::optional<view<index_t>>& true_ranks,
                        const approximate_options& options, destination to);

}  // namespace detail::selection

/// The values at some ranks, which are positions in ascending order, counted from 0. There may be
/// any number of ranks, in any order.
template <detail::number_array Input>
void select(const context& where, const Input& input,
            const detail::selection::host_list<index_t>& ranks,
            view<detail::value_of<Input>> values, const axis_options& options = {}) {
  detail::selection::select_ranks(where, detail::to_read(input), ranks, values, false, options,
                                  detail::selection::destination::beside_input);
}

/// The value at one rank.
template <detail::number_array Input>
auto select(const context& where, const Input& input, std::integral auto rank) {
  detail::value_of<Input> value{};
  detail::selection::select_ranks(where, detail::to_read(input),
                                  detail::selection::host_list<index_t>(rank), view(&value, 1),
                                  false, {}, detail::selection::destination::host);
  return value;
}

/// As `select`, but it ranks the elements' absolute values, and writes absolute values.
template <detail::number_array Input>
void select_magnitude(const context& where, const Input& input,
                      const detail::selection::host_list<index_t>& ranks,
                      view<magnitude_t<detail::value_of<Input>>> magnitudes,
                      const axis_options& options = {}) {
  detail::selection::select_ranks(where, detail::to_read(input), ranks, magnitudes, true, options,
                                  detail::selection::destination::beside_input);
}

/// The absolute value at one rank among the absolute values.
template <detail::number_array Input>
auto select_magnitude(const context& where, const Input& input, std::integral auto rank) {
  magnitude_t<detail::value_of<Input>> value{};
  detail::selection::select_ranks(where, detail::to_read(input),
                                  detail::selection::host_list<index_t>(rank), view(&value, 1),
                                  true, {}, detail::selection::destination::host);
  return value;
}

/// The quantiles at some fractions, each in [0, 1]. The values have a floating-point type; with
/// `lower`, `higher` or `nearest` they may have the input's own type, which keeps every bit of a
/// 64-bit integer.
template <detail::number_array Input, detail::number_array Values>
void quantile(const context& where, const Input& input,
              const detail::selection::host_list<double>& fractions, Values&& values,
              const quantile_options& options = {}) {
  detail::selection::select_quantiles("quantile", where, detail::to_read(input), fractions,
                                      detail::to_write(values), options,
                                      detail::selection::destination::beside_input);
}

/// One quantile.
template <detail::number_array Input>
double quantile(const context& where, const Input& input, double fraction,
                const quantile_options& options = {}) {
  double value = 0;
  detail::selection::select_quantiles("quantile", where, detail::to_read(input), {&fraction, 1},
                                      view(&value, 1), options,
                                      detail::selection::destination::host);
  return value;
}

/// Writes the median, or one for each line along the axis. The values have a floating-point type.
template <detail::number_array Input, detail::number_array Values>
void median(const context& where, const Input& input, Values&& values,
            const median_options& options = {}) {
  const double half = 0.5;
  detail::selection::select_quantiles("median", where, detail::to_read(input), {&half, 1},
                                      detail::to_write(values),
                                      {options.axis, quantile_method::midpoint, options.skip_nan},
                                      detail::selection::destination::beside_input);
}

/// The median of the whole array.
template <detail::number_array Input>
double median(const context& where, const Input& input, const median_options& options = {}) {
  const double half = 0.5;
  double value = 0;
  detail::selection::select_quantiles("median", where, detail::to_read(input), {&half, 1},
                                      view(&value, 1),
                                      {options.axis, quantile_method::midpoint, options.skip_nan},
                                      detail::selection::destination::host);
  return value;
}

/// The k largest elements in descending order, and their positions as 32- or 64-bit integers.
/// Ties go to the lower position.
template <detail::number_array Input, detail::integer_array Indices>
void topk(const context& where, const Input& input, std::integral auto k,
          view<detail::value_of<Input>> values, Indices&& indices,
          const topk_options& options = {}) {
  detail::selection::select_top(where, detail::to_read(input), k, values, detail::to_write(indices),
                                options);
}

/// Elements whose ranks are near the given ones, found from a random sample alone.
template <detail::number_array Input>
void select_approximate(const context& where, const Input& input,
                        const detail::selection::host_list<index_t>& ranks,
                        view<detail::value_of<Input>> values,
                        const approximate_options& options = {}) {
  detail::selection::select_from_sample(where, detail::to_read(input), ranks, values, {}, options,
                                        detail::selection::destination::beside_input);
}

/// An element whose rank is near the given one.
template <detail::number_array Input>
auto select_approximate(const context& where, const Input& input, std::integral auto rank,
                        const approximate_options& options = {}) {
  detail::value_of<Input> value{};
  detail::selection::select_from_sample(
      where, detail::to_read(input), detail::selection::host_list<index_t>(rank), view(&value, 1),
      {}, options, detail::selection::destination::host);
  return value;
}

/// The elements that `select_approximate` gives, with their true ranks, which cost one pass over
/// the input. It takes up to 2048 ranks.
template <detail::number_array Input>
void select_counted(const context& where, const Input& input,
                    const detail::selection::host_list<index_t>& ranks,
                    view<detail::value_of<Input>> values, view<index_t> true_ranks,
                    const approximate_options& options = {}) {
  detail::selection::select_from_sample(where, detail::to_read(input), ranks, values, true_ranks,
                                        options, detail::selection::destination::beside_input);
}

/// An element whose rank is near the given one, with its true rank, as a `ranked_value`.
template <detail::number_array Input>
auto select_counted(const context& where, const Input& input, std::integral auto rank,
                    const approximate_options& options = {}) {
  ranked_value<detail::value_of<Input>> found{};
  detail::selection::select_from_sample(
      where, detail::to_read(input), detail::selection::host_list<index_t>(rank),
      view(&found.value, 1), view(&found.rank, 1), options, detail::selection::destination::host);
  return found;
}

}  // namespace gridwright
