#include "gridwright/algorithms/reduce.hpp"

#include <cmath>

#include "algorithms/lines.hpp"
#include "algorithms/reduce.hpp"
#include "core/fail.hpp"
#include "gridwright/algorithms/fill.hpp"

namespace gridwright::detail::algorithms {
namespace {

/// The keys of the values within `tolerance` of the one with these bits. They form a single range,
/// because rounding a difference preserves order.
template <class Key>
key_range<Key> keys_near(const number_type& type, Key bits, double tolerance) {
  const ordering<Key> order(type);
  const Key centre = order.encode(bits);
  if (!order.floating) {
    const Key reach =
        tolerance >= std::ldexp(1.0, order.key_bits) ? last_key<Key> : static_cast<Key>(tolerance);
    return {centre - min(reach, centre), centre + min(reach, last_key<Key> - centre)};
  }
  if (centre == order.nan_key()) return {1, 0};
  const auto is_near = [&](Key key) {
    const double gap =
        value_of_bits<double>(type, order.decode(key)) - value_of_bits<double>(type, bits);
    return std::abs(value_of_bits<double>(type, bits_of_real(type, gap))) <= tolerance;
  };
  const auto farthest = [&](Key limit) {
    const bool up = limit > centre;
    const Key room = up ? limit - centre : centre - limit;
    Key reach = 0;
    for (Key bit = order.top; bit != 0; bit /= 2) {
      const Key tried = reach | bit;
      if (tried <= room && is_near(up ? centre + tried : centre - tried)) reach = tried;
    }
    return up ? centre + reach : centre - reach;
  };
  return {farthest(order.encode(order.infinity_bits() | order.sign)),
          farthest(order.encode(order.infinity_bits()))};
}

/// The axes that a call reduces: all, unless its options name some.
class reduced_axes {
 public:
  reduced_axes(const char* operation, const shape& extents, const optional_axis& axis,
               const axis_list& axes)
      : operation_(operation), extents_(extents), are_named_(axis || !axes.empty()) {
    if (axis && !axes.empty())
      fail(operation, "both axis and axes are given, expected one of them");
    if (axis) mask = 1U << checked_axis(operation, *axis, extents.rank());
    for (const int each : checked_axes(operation, axes, extents.rank())) mask |= 1U << each;
    if (!are_named_) mask = ~0U;
  }

  [[nodiscard]] bool has(int axis) const { return (mask >> axis & 1) != 0; }

  void check_not_empty() const {
    for (int axis = 0; axis < extents_.rank(); ++axis) {
      if (!has(axis) || extents_[axis] > 0) continue;
      fail(operation_, "input has shape ", extents_, ", expected at least one element",
           are_named_ ? message(" along axis ", axis) : "");
    }
  }

  /// Checks an output, which may keep the reduced axes or drop them, and gives it with them.
  [[nodiscard]] raw_view result(const argument& output) const {
    raw_view kept = output.array;
    kept.extents = extents_;
    long_strides others{1};
    int rank = 0;
    for (int axis = 0; axis < extents_.rank(); ++axis) {
      kept.steps[axis] = has(axis) ? 0 : output.array.steps[rank];
      if (has(axis)) {
        kept.extents = kept.extents.with(axis, 1);
      } else {
        others[rank++] = extents_[axis];
      }
    }
    const auto dropped = shape(std::span(others).first(max(rank, 1)));
    const bool keeps = are_named_ && output.array.extents.rank() != dropped.rank();
    check_shape(operation_, output, keeps ? kept.extents : dropped);
    check_writable(operation_, output);
    return keeps ? output.array : kept;
  }

  unsigned mask = 0;

 private:
  const char* operation_;
  shape extents_;
  bool are_named_;
};

void count_lines(call_context& work, const number_view& input, unsigned is_reduced,
                 const void* value, double tolerance, const raw_view& counts) {
  if (!(tolerance >= 0)) fail("count", "tolerance is ", tolerance, ", expected 0 or more");
  const number_type type = input.type();
  std::uint64_t bits = 0;
  std::memcpy(&bits, value, type.size);
  key_range<std::uint64_t> near = with_key(type, [&]<class Key>(Key) {
    const key_range<Key> keys = keys_near(type, static_cast<Key>(bits), tolerance);
    return key_range<std::uint64_t>{keys.low, keys.high};
  });
  if (input.extents.size() == 0 || near.low > near.high) {
    constexpr index_t none = 0;
    return fill_items(work.where(), counts, &none);
  }
  // As raw keys, which tell -0 from +0 and one true byte from another.
  const ordering<std::uint64_t> order(type);
  if (order.floating && near.low == order.sign) --near.low;
  if (order.boolean && near.high > 0) near.high = 255;
  reduction_task task(input, is_reduced, {{}, {}, {}, {}, counts});
  task.counted = {near.low, min(near.high, last_key<std::uint64_t> >> (64 - order.width))};
  run_reduction(work, task);
}

}  // namespace

index_t count_numbers(const context& where, const number_view& input, const void* value,
                      const count_options& options) {
  if (options.axis || !options.axes.empty()) {
    fail("count", "an axis is given, expected an array for the counts with it");
  }
  call_context work("count", where, {{"input", input}}, max_axes);
  auto* count = work.allocate<index_t>(1);
  count_lines(work, input, ~0U, value, options.tolerance, view(count, 1));
  return work.fetch(count);
}

void count_numbers(const context& where, const number_view& input, const void* value,
                   view<index_t> counts, const count_options& options) {
  call_context work("count", where, {{"input", input}, {"counts", counts}}, max_axes);
  const reduced_axes axes("count", input.extents, options.axis, options.axes);
  check_outputs_apart("count", {"input", input}, {{"counts", counts}});
  count_lines(work, input, axes.mask, value, options.tolerance, axes.result({"counts", counts}));
}

extreme_positions find_extremes(const char* operation, const context& where,
                                const number_view& input, void* results) {
  call_context work(operation, where, {{"input", input}}, max_axes);
  check_not_empty(operation, input);
  // Each result starts a word of 64 bits.
  auto* slots = work.allocate<index_t>(4);
  reduction_outputs outputs{
      view(slots, 1), view(slots + 1, 1), view(slots + 2, 1), view(slots + 3, 1), {}};
  outputs.minimum.item_size = outputs.maximum.item_size = input.item_size;
  find_whole_extremes(work, input, outputs);
  index_t found[4];
  work.fetch(found, slots, sizeof(found));
  for (const int side : {0, 1}) {
    std::memcpy(static_cast<char*>(results) + side * input.item_size, &found[side],
                input.item_size);
  }
  return {found[2], found[3]};
}

void find_extremes(const context& where, const number_view& input, const extreme_outputs& outputs,
                   const extreme_options& options) {
  const argument named[] = {{"input", input},
                            {"minimum", outputs.minimum},
                            {"maximum", outputs.maximum},
                            {"argmin", outputs.argmin},
                            {"argmax", outputs.argmax}};
  call_context work("extremes", where, named, max_axes);
  const reduced_axes axes("extremes", input.extents, options.axis, options.axes);
  axes.check_not_empty();
  check_outputs_apart("extremes", named[0], {named[1], named[2], named[3], named[4]});
  const auto wanted = [&](const argument& output) {
    return output.array.data == nullptr ? raw_view() : axes.result(output);
  };
  const reduction_outputs results{
      wanted(named[1]), wanted(named[2]), wanted(named[3]), wanted(named[4]), {}};
  if (input.extents.size() > 0) run_reduction(work, {input, axes.mask, results});
}

}  // namespace gridwright::detail::algorithms
