// Drawn correlations and differences. A result is checked at the corners and at random cells.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "everyday.hpp"
#include "gridwright/difference.hpp"
#include "gridwright/stencil.hpp"

namespace gridwright::bench {
namespace {

using detail::number_type;
using detail::type_of;

/// The arrays of a call, and which of their axes form the grid.
struct drawn_grid {
  shape extents;
  std::vector<int> axes;
  axis_list order;
  number_type input_type = type_of<float>();
  number_type output_type = type_of<float>();
};

struct drawn_weights {
  shape extents;
  std::vector<double> values;
};

class checked_arrays {
 public:
  checked_arrays(const executor& where, const drawn_grid& grid)
      : where_(where),
        grid_(grid),
        input_(where, grid.input_type, grid.extents, grid.order),
        output_(where, grid.output_type, grid.extents, grid.order) {
    input_.fill(0);
    output_.fill(1);
  }

  [[nodiscard]] detail::stencil::field_view input() const {
    return {input_.numbers(), grid_.extents};
  }
  [[nodiscard]] detail::stencil::field_view output() const {
    return {output_.numbers(), grid_.extents};
  }
  [[nodiscard]] bool in_double() const { return grid_.output_type.size == 8; }

  /// `terms(cell, add)` calls `add(weight, place)` for each term of a cell's result.
  template <class Terms>
  row measure(const std::string& what, const std::function<void()>& call, const Terms& terms) {
    const double seconds = median_seconds(where_, call);
    const number_type& type = grid_.output_type;
    const double rounding = type.size == 8               ? 1e-12
                            : type.size == 4             ? 1e-5
                            : type == type_of<float16>() ? 1e-3
                                                         : 1e-2;
    draws places(1);
    for (int i = 0; i < 400; ++i) {
      long_strides cell{};
      for (int axis = 0; axis < grid_.extents.rank(); ++axis) {
        const index_t last = grid_.extents[axis] - 1;
        cell[axis] =
            places.one_of({index_t{0}, last, places.between(0, last), places.between(0, last)});
      }
      double sum = 0, size = 0;
      terms(cell, [&](double weight, const long_strides& place) {
        sum += weight * input_.at(place);
        size += std::abs(weight * input_.at(place));
      });
      require(std::abs(output_.at(cell) - sum) <= rounding * size + (type.size == 2 ? 1e-7 : 0),
              what + " on " + input_.description());
    }
    const std::string to = grid_.input_type == type ? "" : " to " + detail::name_of(type);
    return {what + " on " + input_.description() + to, seconds,
            copy_seconds(where_, (input_.bytes() + output_.bytes()) / 2)};
  }

 private:
  executor where_;
  drawn_grid grid_;
  drawn_array input_;
  drawn_array output_;
};

template <class Real>
std::function<void()> correlation_call(const executor& where, const checked_arrays& arrays,
                                       const drawn_weights& weights,
                                       const correlate_options& options) {
  const std::vector<Real> values(weights.values.begin(), weights.values.end());
  const auto plan = detail::stencil::make_correlation<Real>(
      where, arrays.input(), {values.data(), weights.extents}, options);
  return [plan, &arrays] { run_correlation(*plan, arrays.input(), arrays.output()); };
}

row time_correlation(const executor& where, const drawn_grid& grid, const drawn_weights& weights,
                     boundary edge) {
  checked_arrays arrays(where, grid);
  const correlate_options options{.boundary = edge, .axes = axis_list(grid.axes)};
  const auto call = (arrays.in_double() ? correlation_call<double>
                                        : correlation_call<float>)(where, arrays, weights, options);
  const auto taps =
      std::ranges::count_if(weights.values, [](double weight) { return weight != 0; });
  return arrays.measure(detail::message(taps, " taps in ", weights.extents), call,
                        [&](const long_strides& cell, const auto& add) {
                          for (index_t k = 0; k < weights.extents.size(); ++k) {
                            long_strides place = cell;
                            bool is_outside = false;
                            for (index_t i = weights.extents.rank() - 1, rest = k; i >= 0;
                                 rest /= weights.extents[i--]) {
                              const index_t n = grid.extents[grid.axes[i]];
                              index_t& at = place[grid.axes[i]];
                              at += rest % weights.extents[i] - weights.extents[i] / 2;
                              is_outside = is_outside || at < 0 || at >= n;
                              const index_t period = edge.mode == boundary::kind::wrap ? n : 2 * n;
                              at = (at % period + period) % period;
                              if (at >= n) at = 2 * n - 1 - at;
                            }
                            if (!is_outside || edge.mode != boundary::kind::constant)
                              add(weights.values[k], place);
                          }
                        });
}

/// So many taps at random places in a box; all of it, if that is fewer.
drawn_weights weights_in(draws& draw, const shape& box, index_t taps = INT64_MAX) {
  drawn_weights weights{box, std::vector<double>(box.size())};
  for (index_t k = 0; k < box.size(); ++k) {
    if (draw.between(0, box.size() - 1 - k) >= taps) continue;
    weights.values[k] = static_cast<double>(draw.between(1, 64) * draw.one_of({-1, 1})) / 256;
    --taps;
  }
  return weights;
}

/// A full box of up to 27 taps, or as many scattered over a larger one.
drawn_weights small_weights(draws& draw, int rank) {
  const bool is_sparse = rank > 1 && draw.between(0, 3) == 0;
  std::vector<index_t> box(rank);
  do {
    for (index_t& extent : box)
      extent = draw.between(rank == 2 ? 2 : 1, rank == 1 ? 17 : rank == 2 ? 7 : 5);
  } while (shape(box).size() < 2 || (!is_sparse && shape(box).size() > 27));
  return weights_in(draw, shape(box), is_sparse ? draw.between(5, 27) : 27);
}

/// Floats or doubles, with the first axes as the grid.
drawn_grid grid_of(draws& draw, const std::vector<index_t>& extents, std::vector<int> axes = {}) {
  const int rank = static_cast<int>(extents.size());
  if (axes.empty()) axes.resize(rank), std::iota(axes.begin(), axes.end(), 0);
  const number_type type = draw.one_of({type_of<float>(), type_of<double>()});
  return {draw.extents(extents, draw.cells()), axes, draw.order(rank), type, type};
}

drawn_grid whole_grid(draws& draw) {
  return grid_of(draw, std::vector<index_t>(draw.between(2, 3)));
}

boundary any_edge(draws& draw) {
  return draw.one_of({boundary::reflect(), boundary::wrap(), boundary::constant()});
}

row time_small_weights(const executor& where, draws& draw, const drawn_grid& grid) {
  const drawn_weights weights = small_weights(draw, static_cast<int>(grid.axes.size()));
  return time_correlation(where, grid, weights, any_edge(draw));
}

row one_axis(const executor& where, draws& draw) {
  drawn_grid grid = grid_of(draw, std::vector<index_t>(draw.between(1, 3)));
  grid.axes = {static_cast<int>(draw.between(0, grid.extents.rank() - 1))};
  const drawn_weights weights = weights_in(draw, draw.between(5, 17));
  return time_correlation(where, grid, weights, any_edge(draw));
}

row short_axis(const executor& where, draws& draw) {
  std::vector<index_t> extents(draw.between(2, 3));
  const index_t which = draw.between(0, std::ssize(extents) - 1);
  extents[which] = draw.spread(4, 24);
  return time_small_weights(where, draw, grid_of(draw, extents));
}

/// Stacks of small images or volumes, and grids with a few channels.
row batch(const executor& where, draws& draw) {
  const index_t side = draw.spread(16, 128), other = draw.spread(16, 128),
                channels = draw.between(2, 4);
  const index_t form = draw.between(0, 4);
  return time_small_weights(where, draw,
                            form == 0   ? grid_of(draw, {0, side, other}, {1, 2})
                            : form == 1 ? grid_of(draw, {0, 0, channels}, {0, 1})
                            : form == 2 ? grid_of(draw, {0, side, other, channels}, {1, 2})
                            : form == 3
                                ? grid_of(draw, {0, 0, 0, channels}, {0, 1, 2})
                                : grid_of(draw, {0, side, other, draw.spread(16, 64)}, {1, 2, 3}));
}

row narrow_types(const executor& where, draws& draw) {
  drawn_grid grid = whole_grid(draw);
  grid.input_type = draw.one_of({type_of<std::uint8_t>(), type_of<std::uint16_t>(),
                                 type_of<std::int16_t>(), type_of<float16>(), type_of<bfloat16>()});
  if (grid.input_type.is_half())
    grid.output_type = draw.one_of({grid.input_type, type_of<float>()});
  return time_small_weights(where, draw, grid);
}

trial full_box(const shape& box) {
  return [box](const executor& where, draws& draw) {
    drawn_grid grid = grid_of(draw, std::vector<index_t>(box.rank()));
    grid.input_type = grid.output_type = type_of<float>();
    const drawn_weights weights = weights_in(draw, box);
    return time_correlation(where, grid, weights, any_edge(draw));
  };
}

/// A Laplacian if the order is 0, and else a derivative along the grid's first axis. The accuracy
/// is 2.
row time_difference(const executor& where, const drawn_grid& grid, int order, bool uneven) {
  checked_arrays arrays(where, grid);
  std::array<std::vector<double>, max_rank> places;
  laplacian_options options{.axes = axis_list(grid.axes)};
  for (std::size_t k = 0; k < grid.axes.size(); ++k) {
    for (index_t i = 0; i < grid.extents[grid.axes[k]]; ++i) {
      places[k].push_back(static_cast<double>(i) + (uneven ? 0.3 * noise(0, 0, i, 2) : 0));
    }
    if (uneven) options.coordinates[k] = places[k];
  }
  const auto type = arrays.in_double() ? detail::stencil::arithmetic::in_double
                                       : detail::stencil::arithmetic::in_float;
  const auto plan =
      order == 0
          ? make_laplacian(where, arrays.input(), type, options)
          : make_derivative(
                where, arrays.input(), type,
                {.axis = grid.axes[0], .order = order, .coordinates = options.coordinates[0]});
  const auto call = [&] { run_difference(*plan, arrays.input(), arrays.output()); };
  const std::string what =
      order == 0 ? "laplacian" : detail::message("derivative ", order, " along ", grid.axes[0]);
  return arrays.measure(what, call, [&](const long_strides& cell, const auto& add) {
    const int own_order = order == 0 ? 2 : order;
    for (std::size_t k = 0; k < grid.axes.size(); ++k) {
      const index_t at = cell[grid.axes[k]], n = std::ssize(places[k]);
      const index_t count = own_order == 2 && (uneven || at == 0 || at == n - 1) ? 4 : 3;
      const index_t first = std::clamp<index_t>(at - 1, 0, n - count);
      std::vector<double> offsets(count);
      for (index_t i = 0; i < count; ++i) offsets[i] = places[k][first + i] - places[k][at];
      long_strides place = cell;
      place[grid.axes[k]] = first;
      for (const double weight : fd_weights(own_order, offsets)) {
        add(weight, place);
        ++place[grid.axes[k]];
      }
    }
  });
}

trial differences(bool uneven) {
  return [uneven](const executor& where, draws& draw) {
    drawn_grid grid = whole_grid(draw);
    const int order = draw.one_of({0, 0, 1, 2});
    if (order > 0) grid.axes = {static_cast<int>(draw.between(0, grid.extents.rank() - 1))};
    return time_difference(where, grid, order, uneven);
  };
}

}  // namespace

std::vector<everyday_kind> everyday_stencils() {
  return {
      {"footprints", [](const executor& where,
                        draws& draw) { return time_small_weights(where, draw, whole_grid(draw)); }},
      {"one-axis", one_axis},
      {"short-axis", short_axis},
      {"batches", batch},
      {"narrow-types", narrow_types},
      {"9x9", full_box({9, 9})},
      {"5x5x5", full_box({5, 5, 5})},
      {"differences", differences(false)},
      {"uneven", differences(true)}};
}

}  // namespace gridwright::bench
