// Drawn reductions, running sums and sums by label. The limit is a copy of the input, or the time
// for the bytes read and written if that is longer.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/axes.hpp"
#include "core/numbers.hpp"
#include "everyday.hpp"
#include "gridwright/algorithms.hpp"
#include "gridwright/labels.hpp"

namespace gridwright::bench {
namespace {

using detail::type_of;

/// An array, and the axes that a call works along.
struct drawn_lines {
  drawn_lines(const executor& where, draws& draw, bool takes_several)
      : extents(draw_extents(draw)),
        order(draw.order(extents.rank())),
        type(draw.one_of({type_of<float>(), type_of<float>(), type_of<float>(), type_of<double>(),
                          type_of<std::int32_t>(), type_of<std::uint16_t>(), type_of<float16>(),
                          type_of<std::uint8_t>()})),
        input(where, type, extents, order),
        reduced(extents) {
    input.fill(1);
    const index_t mask = takes_several && draw.between(0, 1) == 0
                             ? draw.between(1, (1 << extents.rank()) - 1)
                             : 1 << draw.between(0, extents.rank() - 1);
    for (int axis = 0; axis < extents.rank(); ++axis) {
      if ((mask >> axis & 1) == 0) continue;
      axes.push_back(axis);
      reduced = reduced.with(axis, 1);
    }
  }

  /// One to four axes, of which one may be short.
  static shape draw_extents(draws& draw) {
    std::vector<index_t> given(draw.one_of({1, 2, 2, 2, 3, 3, 3, 4}));
    if (given.size() > 1 && draw.between(0, 1) == 0) {
      given[draw.between(0, std::ssize(given) - 1)] = draw.spread(3, 300);
    }
    return draw.extents(given, draw.cells());
  }

  /// Calls `visit(position)` on a drawn line's elements, in C order.
  template <class Visit>
  long_strides walk_a_line(draws& draw, const Visit& visit) const {
    long_strides first{};
    for (int axis = 0; axis < extents.rank(); ++axis)
      first[axis] = draw.between(0, reduced[axis] - 1);
    long_strides at = first;
    for (index_t left = extents.size() / reduced.size(); left > 0; --left) {
      visit(at);
      for (auto axis = axes.rbegin(); axis != axes.rend() && ++at[*axis] == extents[*axis];
           ++axis) {
        at[*axis] = 0;
      }
    }
    return first;
  }

  [[nodiscard]] index_t lines_to_check() const {
    return std::clamp<index_t>(1'000'000 / (extents.size() / reduced.size()), 1, 200);
  }

  [[nodiscard]] row timed(const executor& where, const std::string& name, index_t written,
                          const std::function<void()>& call) const {
    return {fmt::format("{} of {} along {}", name, input.description(), fmt::join(axes, " ")),
            median_seconds(where, call),
            copy_seconds(where, std::max(input.bytes(), (input.bytes() + written) / 2))};
  }

  shape extents;
  axis_list order;
  detail::number_type type;
  drawn_array input;
  std::vector<int> axes;
  shape reduced;
};

/// The peer's loops: threads share out the lines, and take those that lie side by side together.
/// It calls `visit(first element, first line, rows, step between them, lines)`.
template <class Visit>
void plain_rows(const executor& where, const drawn_lines& lines, const Visit& visit) {
  const index_t rows = lines.extents[lines.axes[0]],
                columns = lines.input.numbers().steps[lines.axes[0]];
  detail::parallel_for(where.threads(), lines.reduced.size(), [&](int, index_t line, index_t end) {
    while (line < end) {
      const index_t width = std::min(columns - line % columns, end - line);
      visit(line / columns * rows * columns + line % columns, line, rows, columns, width);
      line += width;
    }
  });
}

template <class T>
void plain_maximum(const executor& where, const drawn_lines& lines, T* most) {
  const T* values = lines.input.as<T>().data();
  plain_rows(where, lines,
             [=](index_t first, index_t line, index_t rows, index_t step, index_t width) {
               const T* from = values + first;
               if (step == 1) {
                 T best = *from;
#pragma omp simd reduction(max : best)
                 for (index_t row = 1; row < rows; ++row)
                   best = from[row] > best ? from[row] : best;
                 most[line] = best;
                 return;
               }
               std::copy_n(from, width, most + line);
               for (index_t row = 1; row < rows; ++row) {
                 for (index_t x = 0; x < width; ++x)
                   most[line + x] = std::max(most[line + x], from[row * step + x]);
               }
             });
}

template <class T, class Sum>
void plain_cumsum(const executor& where, const drawn_lines& lines, Sum* sums) {
  const T* values = lines.input.as<T>().data();
  plain_rows(where, lines, [=](index_t first, index_t, index_t rows, index_t step, index_t width) {
    if (step == 1) {
      Sum sum = 0;
      for (index_t at = first; at < first + rows; ++at) sums[at] = sum += values[at];
      return;
    }
    std::copy_n(values + first, width, sums + first);
    for (index_t at = first + step; at < first + rows * step; at += step) {
      for (index_t x = at; x < at + width; ++x) sums[x] = sums[x - step] + values[x];
    }
  });
}

/// Calls `body(T{})` if a plain loop can take the draw: on the CPU, along one axis, in a C++ type.
template <class Body>
void if_plain_loop_serves(const executor& where, const drawn_lines& lines, const Body& body) {
  if (where.is_gpu() || lines.axes.size() > 1) return;
  const auto try_each = [&]<class... T>(T...) {
    ((lines.type == type_of<T>() ? body(T{}) : void()), ...);
  };
  try_each(float{}, double{}, std::int32_t{}, std::uint16_t{}, std::uint8_t{});
}

row time_extremes(const executor& where, draws& draw) {
  drawn_lines lines(where, draw, true);
  const bool locates = draw.between(0, 2) == 0;
  drawn_array result(where, locates ? type_of<index_t>() : lines.type, lines.reduced, lines.order);
  detail::algorithms::extreme_outputs outputs;
  (locates ? outputs.argmax : outputs.maximum) = result.numbers();
  workspace space(where);
  row found = lines.timed(where, locates ? "argmax" : "max", result.bytes(), [&] {
    detail::algorithms::find_extremes(space, lines.input.numbers(), outputs,
                                      {{}, axis_list(lines.axes)});
  });
  const auto check = [&, seed = draw.between(0, 1 << 30)] {
    draws picks(seed);
    for (index_t i = lines.lines_to_check(); i > 0; --i) {
      double most = -HUGE_VAL, most_at = 0, place = 0;
      const long_strides line = lines.walk_a_line(picks, [&](const long_strides& at) {
        if (const double value = lines.input.at(at); value > most) most = value, most_at = place;
        ++place;
      });
      require(result.at(line) == (locates ? most_at : most), found.workload);
    }
  };
  check();
  if (locates) return found;
  if_plain_loop_serves(where, lines, [&]<class T>(T) {
    result.fill(2);
    found.peers.emplace_back("plain-loop", median_seconds(where, [&] {
                               plain_maximum(where, lines, result.as<T>().data());
                             }));
    check();
  });
  return found;
}

row time_count(const executor& where, draws& draw) {
  drawn_lines lines(where, draw, true);
  drawn_array counts(where, type_of<index_t>(), lines.reduced, lines.order);
  // Around 0, a difference has no rounding.
  const std::uint64_t zero = 0;
  const double tolerance = lines.type.is_floating() ? 0.25 : 100;
  workspace space(where);
  row found = lines.timed(where, "count", counts.bytes(), [&] {
    detail::algorithms::count_numbers(space, lines.input.numbers(), &zero, counts.as<index_t>(),
                                      {{}, tolerance, axis_list(lines.axes)});
  });
  draws picks(draw.between(0, 1 << 30));
  for (index_t i = lines.lines_to_check(); i > 0; --i) {
    double near = 0;
    const long_strides line = lines.walk_a_line(picks, [&](const long_strides& at) {
      near += std::abs(lines.input.at(at)) <= tolerance ? 1 : 0;
    });
    require(counts.at(line) == near, found.workload);
  }
  return found;
}

row time_cumsum(const executor& where, draws& draw) {
  drawn_lines lines(where, draw, false);
  const bool is_real = lines.type.is_floating();
  drawn_array sums(where, is_real ? lines.type : type_of<std::int64_t>(), lines.extents,
                   lines.order);
  workspace space(where);
  row found = lines.timed(where, "cumsum", sums.bytes(), [&] {
    detail::algorithms::scan_numbers(space, lines.input.numbers(), sums.numbers(), true,
                                     {lines.axes[0]});
  });
  const auto check = [&, seed = draw.between(0, 1 << 30)] {
    draws picks(seed);
    // Each addition rounds by half a last place of the sum so far, and the errors wander.
    const double added = !is_real ? 0 : lines.type.size == 8 ? 0x1p-52 : 0x1p-23;
    const double stored = lines.type.is_half() ? 0x1p-10 : 0;
    bool is_right = true;
    for (index_t i = lines.lines_to_check(); i > 0; --i) {
      double sum = 0, squares = 1;
      lines.walk_a_line(picks, [&](const long_strides& at) {
        sum += lines.input.at(at);
        squares += sum * sum;
        is_right &=
            std::abs(sums.at(at) - sum) <= 8 * added * std::sqrt(squares) + stored * std::abs(sum);
      });
    }
    require(is_right, found.workload);
  };
  check();
  if_plain_loop_serves(where, lines, [&]<class T>(T) {
    using sum = std::conditional_t<std::floating_point<T>, T, std::int64_t>;
    sums.fill(2);
    found.peers.emplace_back("plain-loop", median_seconds(where, [&] {
                               plain_cumsum<T>(where, lines, sums.as<sum>().data());
                             }));
    check();
  });
  return found;
}

/// 1 in the fifth of the cells where smooth noise, with features so many cells apart, is highest.
std::vector<int> pore_space(const shape& grid, index_t spacing) {
  const auto smooth_row = [&](index_t z, index_t y, std::vector<float>& values) {
    const auto weight = [spacing](index_t at, index_t side) {
      const double part = static_cast<double>(at % spacing) / static_cast<double>(spacing);
      return side == 0 ? 1 - part : part;
    };
    const auto knot = [&](index_t x) {
      double sum = 0;
      for (const index_t corner : {0, 1, 2, 3}) {
        sum += weight(z, corner / 2) * weight(y, corner % 2) *
               noise(z / spacing + corner / 2, y / spacing + corner % 2, x, 3);
      }
      return sum;
    };
    double left = 0, right = knot(0);
    for (index_t x = 0; x < grid[2]; ++x) {
      if (x % spacing == 0) left = std::exchange(right, knot(x / spacing + 1));
      values.push_back(static_cast<float>(weight(x, 0) * left + weight(x, 1) * right));
    }
  };
  std::vector<float> sample;
  for (index_t i = 0; i < 1000; ++i) smooth_row(7 * i, 11 * i + i / 10, sample);
  const auto cut = sample.end() - std::ssize(sample) / 5;
  std::ranges::nth_element(sample, cut);
  std::vector<int> pores(grid.size());
  detail::parallel_for(executor::cpu().threads(), grid[0] * grid[1],
                       [&](int, index_t row, index_t end) {
                         for (std::vector<float> values; row < end; ++row, values.clear()) {
                           smooth_row(row / grid[1], row % grid[1], values);
                           for (index_t x = 0; x < grid[2]; ++x)
                             pores[row * grid[2] + x] = values[x] > *cut ? 1 : 0;
                         }
                       });
  return pores;
}

/// Numbers the sets of cells that touch by their faces, from 1, and returns how many there are.
int label_pores(const shape& grid, std::vector<int>& cells) {
  // Until the end, a pore's cell holds one more than the place of an earlier cell of that pore.
  const auto root = [&](index_t cell) {
    while (cells[cell] != cell + 1) cell = (cells[cell] = cells[cells[cell] - 1]) - 1;
    return cell;
  };
  for (index_t cell = 0; cell < grid.size(); ++cell) {
    if (cells[cell] == 0) continue;
    cells[cell] = static_cast<int>(cell + 1);
    for (index_t axis = 2, step = 1; axis >= 0; step *= grid[static_cast<int>(axis--)]) {
      if (cell / step % grid[static_cast<int>(axis)] == 0 || cells[cell - step] == 0) continue;
      const index_t own = root(cell), other = root(cell - step);
      cells[std::max(own, other)] = static_cast<int>(std::min(own, other) + 1);
    }
  }
  int count = 0;
  for (index_t cell = 0; cell < grid.size(); ++cell) {
    if (cells[cell] != 0) cells[cell] = cells[cell] == cell + 1 ? ++count : cells[cells[cell] - 1];
  }
  return count;
}

/// Inexact, and told the number of labels. Gives each label's sum and count in turn.
template <class T>
std::vector<double> plain_label_sums(int threads, const std::vector<int>& labels, const T* field,
                                     int count) {
  std::vector<std::vector<double>> tables(threads);
  detail::parallel_for(threads, std::ssize(labels), [&](int thread, index_t cell, index_t end) {
    tables[thread].resize(2 * index_t{count});
    for (double* table = tables[thread].data(); cell < end; ++cell) {
      if (labels[cell] == 0) continue;
      table[2 * index_t{labels[cell]} - 2] += field[cell];
      table[2 * index_t{labels[cell]} - 1] += 1;
    }
  });
  for (int thread = 1; thread < threads; ++thread) {
    std::ranges::transform(tables[0], tables[thread], tables[0].begin(), std::plus());
  }
  return tables[0];
}

template <class T>
row time_pore_sums_of(const executor& where, draws& draw) {
  const shape grid = draw.extents({0, 0, 0}, draw.cells());
  std::vector<int> pores = pore_space(grid, draw.between(4, 7));
  const int count = label_pores(grid, pores);
  const auto labels = to_buffer(where, view(pores.data(), grid));
  drawn_array field(where, type_of<T>(), grid, {0, 1, 2});
  field.fill(1);
  label_totals<int> totals;
  const double seconds =
      median_seconds(where, [&] { totals = sum_by_label(where, labels, field.as<const T>()); });
  row found{fmt::format("{} pores in {}", count, field.description()), seconds,
            copy_seconds(where, field.bytes())};

  std::vector<double> table;
  if (where.is_gpu()) {
    table = plain_label_sums(executor::cpu().threads(), pores,
                             to_vector(where, field.as<const T>()).data(), count);
  } else {
    found.peers.emplace_back("plain-loop", median_seconds(where, [&] {
                               table = plain_label_sums(where.threads(), pores,
                                                        field.as<const T>().data(), count);
                             }));
  }
  bool is_right = totals.rows() == count;
  for (index_t i = 0; is_right && i < count; ++i) {
    is_right = totals.labels[i] == i + 1 &&
               static_cast<double>(totals.counts[i]) == table[2 * i + 1] &&
               std::abs(totals.sums[i] - table[2 * i]) < 1e-7;
  }
  require(is_right, found.workload);
  return found;
}

row time_pore_sums(const executor& where, draws& draw) {
  return draw.between(0, 1) == 0 ? time_pore_sums_of<float>(where, draw)
                                 : time_pore_sums_of<double>(where, draw);
}

}  // namespace

std::vector<everyday_kind> everyday_reductions() {
  return {{"extremes", time_extremes},
          {"count", time_count},
          {"cumsum", time_cumsum},
          {"pore-sums", time_pore_sums}};
}

}  // namespace gridwright::bench
