#include "gridwright/algorithms/reduce.hpp"

#include <cmath>

#include "algorithms/lines.hpp"
#include "algorithms/reduce.hpp"
#include "core/fail.hpp"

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

void count_lines(call_context& work, const lines_along& lines, const number_view& input,
                 const void* value, double tolerance, const flat_numbers& counts) {
  if (!(tolerance >= 0)) fail("count", "tolerance is ", tolerance, ", expected 0 or more");
  with_key(input.type(), [&]<class Key>(Key bits) {
    std::memcpy(&bits, value, input.item_size);
    const key_source<Key> source(lines.arrange(input));
    count_in_lines(work, source, lines, keys_near(input.type(), bits, tolerance), counts);
  });
}

}  // namespace

index_t count_numbers(const context& where, const number_view& input, const void* value,
                      const count_options& options) {
  if (options.axis) fail("count", "an axis is given, expected an array for the counts with it");
  call_context work("count", where, {{"input", input}}, max_axes);
  auto* count = work.allocate<index_t>(1);
  count_lines(work, {"count", input.extents, {}}, input, value, options.tolerance, {count, 1});
  return work.fetch(count);
}

void count_numbers(const context& where, const number_view& input, const void* value,
                   view<index_t> counts, const count_options& options) {
  call_context work("count", where, {{"input", input}, {"counts", counts}}, max_axes);
  const lines_along lines("count", input.extents, options.axis);
  check_outputs_apart("count", {"input", input}, {{"counts", counts}});
  count_lines(work, lines, input, value, options.tolerance, lines.results("counts", counts, 1));
}

extreme_positions find_extremes(const char* operation, const context& where,
                                const number_view& input, void* results) {
  call_context work(operation, where, {{"input", input}}, max_axes);
  check_not_empty(operation, input);
  // Each result is widened to 64 bits.
  auto* slots = work.allocate<index_t>(4);
  extremes_of_lines(work, flat_numbers(input), {1, input.extents.size()},
                    {{slots, 1}, {slots + 1, 1}, {slots + 2, 1}, {slots + 3, 1}});
  index_t found[4];
  work.fetch(found, slots, sizeof(found));
  for (const int side : {0, 1}) {
    std::memcpy(static_cast<char*>(results) + side * input.item_size, &found[side],
                input.item_size);
  }
  return {found[2], found[3]};
}

void find_extremes(const context& where, const number_view& input, const extreme_outputs& outputs,
                   const axis_options& options) {
  const argument named[] = {{"input", input},
                            {"minimum", outputs.minimum},
                            {"maximum", outputs.maximum},
                            {"argmin", outputs.argmin},
                            {"argmax", outputs.argmax}};
  call_context work("extremes", where, named, max_axes);
  const lines_along lines("extremes", input.extents, options.axis);
  lines.check_not_empty();
  check_outputs_apart("extremes", named[0], {named[1], named[2], named[3], named[4]});
  const auto wanted = [&](const argument& output) {
    if (output.array.data == nullptr) return flat_numbers();
    return lines.results(output.name, {output.array, input.kind}, 1);
  };
  extremes_of_lines(work, lines.arrange(input), lines,
                    {wanted(named[1]), wanted(named[2]), wanted(named[3]), wanted(named[4])});
}

}  // namespace gridwright::detail::algorithms
