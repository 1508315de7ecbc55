// Selection and sorts of many lines, along a drawn axis of an array in a drawn order.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "everyday.hpp"
#include "gridwright/algorithms/sort.hpp"
#include "gridwright/select.hpp"

namespace gridwright::bench {
namespace {

using detail::number_type;
using detail::type_of;

/// An input whose lines have a length in some range. Its results lie in memory as it does.
class selected_lines {
 public:
  selected_lines(const executor& where, draws& draw, const number_type& type, index_t shortest,
                 index_t longest)
      : space(where), length(draw.spread(shortest, longest)), where_(where) {
    std::vector<index_t> given(draw.between(2, 3));
    axis = static_cast<int>(draw.between(0, std::ssize(given) - 1));
    given[axis] = length;
    extents_ = draw.extents(given, draw.cells());
    order_ = draw.order(extents_.rank());
    input.emplace(where, type, extents_, order_);
    input->fill(static_cast<int>(draw.between(0, 15)));
  }

  [[nodiscard]] drawn_array results(const number_type& type, index_t each) const {
    return {where_, type, extents_.with(axis, each), order_};
  }

  /// The limit is a copy of the input.
  row time(const std::string& call, const std::function<void()>& run) {
    return {fmt::format("{} along {} of {}", call, axis, input->description()),
            median_seconds(where_, run), copy_seconds(where_, input->bytes())};
  }

  /// Calls `check(line, result)` on the first line, the last and some between. `result(array, i)`
  /// reads element i of that line in an output.
  template <class Check>
  void check_some(const Check& check) {
    const index_t count = extents_.size() / length,
                  checked = std::clamp<index_t>(1'000'000 / length, 2, 200);
    for (index_t i = 0; i < checked; ++i) {
      long_strides at{};
      index_t rest = (count - 1) * i / (checked - 1);
      for (int other = 0; other < extents_.rank(); ++other) {
        if (other != axis) at[other] = rest % extents_[other], rest /= extents_[other];
      }
      const auto element = [&](drawn_array& array, index_t position) {
        at[axis] = position;
        return array.at(at);
      };
      std::vector<double> line(length);
      for (index_t position = 0; position < length; ++position)
        line[position] = element(*input, position);
      check(line, element);
    }
  }

  workspace space;
  index_t length;
  int axis = 0;
  std::optional<drawn_array> input;

 private:
  executor where_;
  shape extents_;
  axis_list order_;
};

template <class Less>
std::vector<index_t> order_by(const std::vector<double>& line, const Less& less) {
  std::vector<index_t> order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, less, [&](index_t i) { return line[i]; });
  return order;
}

row time_quantile(selected_lines& lines, draws& draw) {
  const bool is_median = draw.between(0, 2) > 0;
  const double fraction = is_median ? 0.5 : static_cast<double>(draw.between(1, 99)) / 100;
  const number_type given = lines.input->numbers().type();
  const number_type type = given.is_floating() ? given : type_of<double>();
  drawn_array values = lines.results(type, 1);
  row timed = lines.time(is_median ? "median" : fmt::format("quantile {}", fraction), [&] {
    detail::selection::select_quantiles(
        "quantile", lines.space, lines.input->numbers(), {&fraction, 1}, values.numbers(),
        {lines.axis, is_median ? quantile_method::midpoint : quantile_method::linear},
        detail::selection::destination::beside_input);
  });
  // The floats lie within [-1, 1], and the integers within 16 bits.
  const double rounding = type.size == 2 ? 0x1p-8 : type.size == 4 ? 0x1p-23 : 0x1p-35;
  lines.check_some([&](std::vector<double>& line, const auto& result) {
    std::ranges::sort(line);
    const double position = fraction * static_cast<double>(lines.length - 1);
    const double truth =
        std::lerp(line[static_cast<index_t>(position)],
                  line[static_cast<index_t>(std::ceil(position))], position - std::floor(position));
    require(std::abs(result(values, 0) - truth) <= rounding, timed.workload);
  });
  return timed;
}

row time_top(selected_lines& lines, draws& draw) {
  const index_t k = draw.spread(1, std::clamp<index_t>(lines.length / 4, 1, 100));
  drawn_array values = lines.results(lines.input->numbers().type(), k),
              indices = lines.results(type_of<index_t>(), k);
  row timed = lines.time(fmt::format("top {}", k), [&] {
    detail::selection::select_top(lines.space, lines.input->numbers(), k, values.numbers(),
                                  indices.numbers(), {.axis = lines.axis});
  });
  lines.check_some([&](const std::vector<double>& line, const auto& result) {
    const std::vector<index_t> order = order_by(line, std::greater{});
    for (index_t i = 0; i < k; ++i) {
      require(result(values, i) == line[order[i]] &&
                  result(indices, i) == static_cast<double>(order[i]),
              timed.workload);
    }
  });
  return timed;
}

row time_sort(selected_lines& lines, bool gives_positions) {
  const detail::number_view& input = lines.input->numbers();
  drawn_array output = lines.results(gives_positions ? type_of<int>() : input.type(), lines.length);
  detail::algorithms::sort_arrays arrays{input};
  if (gives_positions) arrays.indices = output.numbers();
  if (!gives_positions) arrays.sorted = output.numbers();
  row timed = lines.time(gives_positions ? "argsort" : "sort", [&] {
    detail::algorithms::sort_numbers("sort", lines.space, arrays, input.kind, {lines.axis});
  });
  lines.check_some([&](const std::vector<double>& line, const auto& result) {
    const std::vector<index_t> order = order_by(line, std::less{});
    bool is_right = true;
    for (index_t i = 0; i < lines.length; ++i) {
      is_right = is_right && result(output, i) ==
                                 (gives_positions ? static_cast<double>(order[i]) : line[order[i]]);
    }
    require(is_right, timed.workload);
  });
  return timed;
}

row time_values(selected_lines& lines, draws&) { return time_sort(lines, false); }
row time_positions(selected_lines& lines, draws&) { return time_sort(lines, true); }

row time_any(selected_lines& lines, draws& draw) {
  return draw.one_of({time_quantile, time_top, time_values})(lines, draw);
}

number_type wide_type(draws& draw) {
  return draw.one_of(
      {type_of<float>(), type_of<float>(), type_of<double>(), type_of<int>(), type_of<index_t>()});
}

number_type narrow_type(draws& draw) {
  return draw.one_of(
      {type_of<std::uint8_t>(), type_of<std::uint16_t>(), type_of<float16>(), type_of<bfloat16>()});
}

}  // namespace

std::vector<everyday_kind> everyday_selection() {
  std::vector<everyday_kind> kinds;
  const auto add = [&](const std::string& name, row (*time)(selected_lines&, draws&),
                       number_type (*type)(draws&)) {
    for (const bool is_short : {true, false}) {
      kinds.push_back(
          {name + (is_short ? "-short" : "-long"), [=](const executor& where, draws& draw) {
             const number_type drawn = type(draw);
             selected_lines lines(where, draw, drawn, is_short ? 2 : 65, is_short ? 64 : 2'000'000);
             return time(lines, draw);
           }});
    }
  };
  add("median", time_quantile, wide_type);
  add("topk", time_top, wide_type);
  add("sort", time_values, wide_type);
  add("argsort", time_positions, wide_type);
  add("narrow-order", time_any, narrow_type);
  return kinds;
}

}  // namespace gridwright::bench
