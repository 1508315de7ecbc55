// Differences on the CPU. A strip is first summed with the central taps, if the grid is even. Its
// cells near a one-sided edge are then summed again from the tables, while their inputs are staged.
// So each cell has the bits of either the correlation or `difference_terms::at`.
#include <algorithm>

#include "stencil/difference.hpp"
#include "stencil/walker_cpu.hpp"

namespace gridwright::detail::stencil {
namespace {

using grid_cell = std::array<index_t, max_rank>;

/// What all the terms together do along one grid axis. Cells of one class have formulas with the
/// same offsets: the middle is one class, and each cell of an edge has its own.
struct axis_edges {
  [[nodiscard]] bool is_middle(index_t at) const { return at >= middle_begin && at < middle_end; }

  /// 0 for the middle, and then the two edges' cells by turns, outwards.
  [[nodiscard]] index_t class_number(index_t at) const {
    return is_middle(at)       ? 0
           : at < middle_begin ? 2 * (middle_begin - at) - 1
                               : 2 * (at - middle_end + 1);
  }

  index_t middle_begin = 0;
  index_t middle_end = INT64_MAX;
  bool uneven = false;
};

template <class Real>
struct tiled_difference {
  explicit tiled_difference(const difference_operator<Real>& given)
      : tables(given.tables), central(given.middle.size() > 0 ? given.central : tap_list<Real>()) {
    for (const difference_term<Real>& term : terms()) {
      index_t taps = 1;
      for (int g = 0; g < max_rank; ++g) {
        const formula_table<Real>& table = term.along[g];
        const int span = table.low > 0 || table.high > 0 ? table.edge_count : 0;
        reach[g] = {max(reach[g].below, table.below),
                    max(reach[g].above, table.count - 1 - table.below),
                    max(reach[g].edge_span, span)};
        if (table.count == 1) continue;
        edges[g] = {max<index_t>(edges[g].middle_begin, table.low),
                    min(edges[g].middle_end, table.size - table.high),
                    edges[g].uneven || table.uneven};
        taps *= max(table.count, span);
      }
      most_taps += taps;
    }
  }

  [[nodiscard]] std::span<const difference_term<Real>> terms() const {
    return {tables.terms, static_cast<std::size_t>(tables.count)};
  }

  difference_terms<Real> tables;
  tap_list<Real> central;
  grid_reach reach;
  axis_edges edges[max_rank];
  index_t most_taps = 0;
};

/// Lists the taps of rows of cells of one class, and remembers the last few lists.
template <class Real>
class table_taps {
 public:
  table_taps(const tiled_call<Real>& call, scratch_carver& memory,
             const tiled_difference<Real>& formulas)
      : call_(call),
        formulas_(formulas),
        line_(call.tiling.axes[call.tiling.line()]),
        list_count_(clamp<index_t>(most_remembered_taps / formulas.most_taps, 1, most_lists)),
        taps_(memory.take<row_tap<Real>>(list_count_ * formulas.most_taps)),
        varying_(memory.take<varying_weight>(2 * list_count_ * formulas.most_taps)) {
    if (line_.cell == 1 || !formulas.edges[line_.grid_axis].uneven) return;
    for (int t = 0; t < formulas.tables.count; ++t) {
      const formula_table<Real>& table = formulas.tables.terms[t].along[line_.grid_axis];
      if (table.uneven) spread_[t] = memory.take<Real>(table.count * line_.tile);
    }
  }

  /// Where a cell has several elements, repeats each weight along the line for them all.
  void spread_weights(index_t begin, index_t end) {
    if (begin == spread_begin_) return;
    spread_begin_ = begin;
    for (int t = 0; t < formulas_.tables.count; ++t) {
      if (spread_[t] == nullptr) continue;
      const formula_table<Real>& table = formulas_.tables.terms[t].along[line_.grid_axis];
      for (int k = 0; k < table.count; ++k) {
        Real* to = spread_[t] + k * line_.tile;
        for (index_t cell = begin / line_.cell, at = begin; at < end; ++cell) {
          const Real weight = table.weights[k * table.rows + cell];
          for (; at < min((cell + 1) * line_.cell, end); ++at) to[at - begin] = weight;
        }
      }
    }
  }

  /// `cells` names the rows' class by its first cell. Along the line they may start before that.
  std::span<const row_tap<Real>> of(const grid_cell& cells, const tap_frame<Real>& frame,
                                    const tile_indices& position, int rows_axis) {
    index_t hash = &frame == &call_.staged ? 0 : 1;
    for (int g = 0; g < max_rank; ++g) hash = 3 * hash + formulas_.edges[g].class_number(cells[g]);
    const index_t slot = static_cast<unsigned>(hash) % static_cast<unsigned>(list_count_);
    remembered& list = lists_[slot];
    row_tap<Real>* taps = taps_ + slot * formulas_.most_taps;
    varying_weight* varying = varying_ + 2 * slot * formulas_.most_taps;
    if (list.tap_count == 0 || list.cells != cells || list.frame != &frame) {
      list = collect(cells, frame, taps, varying);
    }
    const std::span changes(varying, list.varying_count);
    for (const varying_weight& each : changes) {
      each.tap->weight = each.rest;
      each.tap->by_row = nullptr;
    }
    for (const varying_weight& each : changes) {
      if (each.axis == rows_axis) {
        each.tap->by_row = each.weights + position[each.axis];
      } else if (each.axis != call_.tiling.line()) {
        each.tap->weight *= each.weights[position[each.axis]];
      } else {
        each.tap->by_column =
            each.weights + (position[each.axis] - (line_.cell == 1 ? 0 : spread_begin_));
      }
    }
    return {taps, taps + list.tap_count};
  }

 private:
  static constexpr index_t most_lists = 31;
  static constexpr index_t most_remembered_taps = 4096;

  /// A factor of a tap's weight that changes along an uneven axis of the tile. A term is 1 or 2
  /// times derivatives along at most two axes, so its factors give one product in any order.
  struct varying_weight {
    row_tap<Real>* tap;
    const Real* weights;
    int axis;
    Real rest;  ///< the product of the tap's fixed factors
  };

  struct remembered {
    grid_cell cells;
    const tap_frame<Real>* frame;
    index_t tap_count;
    index_t varying_count;
  };

  remembered collect(const grid_cell& cells, const tap_frame<Real>& frame, row_tap<Real>* taps,
                     varying_weight* varying) const {
    remembered list{cells, &frame, 0, 0};
    for (int t = 0; t < formulas_.tables.count; ++t) {
      const difference_term<Real>& term = formulas_.tables.terms[t];
      formula<Real> along[max_rank];
      for (int g = 0; g < max_rank; ++g) along[g] = term.along[g].at(cells[g]);
      const auto add = [&](const std::array<int, max_rank>& place) {
        int offset[max_rank];
        for (int g = 0; g < max_rank; ++g) offset[g] = along[g].first + place[g] - cells[g];
        row_tap<Real>& added = taps[list.tap_count++] = frame.place(offset, term.factor);
        const index_t first_varying = list.varying_count;
        for (int g = 0; g < max_rank; ++g) {
          const formula_table<Real>& table = term.along[g];
          if (!table.uneven || !formulas_.edges[g].is_middle(cells[g])) {
            added.weight *= along[g].weights[place[g] * table.rows];
            continue;
          }
          const Real* weights = g == line_.grid_axis && line_.cell > 1
                                    ? spread_[t] + place[g] * line_.tile
                                    : table.weights + place[g] * table.rows;
          varying[list.varying_count++] = {&added, weights, call_.tile_axis[g], 0};
        }
        for (index_t k = first_varying; k < list.varying_count; ++k) varying[k].rest = added.weight;
      };
      for (int i = 0; i < along[0].count; ++i) {
        for (int j = 0; j < along[1].count; ++j) {
          for (int k = 0; k < along[2].count; ++k) add({i, j, k});
        }
      }
    }
    return list;
  }

  const tiled_call<Real>& call_;
  const tiled_difference<Real>& formulas_;
  const tiled_axis& line_;
  index_t list_count_;
  row_tap<Real>* taps_;
  varying_weight* varying_;
  remembered lists_[most_lists] = {};
  Real* spread_[std::extent_v<decltype(difference_terms<Real>::terms)>] = {};
  index_t spread_begin_ = -1;
};

template <class Real>
class differencer {
 public:
  differencer(const tiled_call<Real>& call, scratch_carver& memory,
              const tiled_difference<Real>& formulas)
      : tiling_(call.tiling),
        formulas_(formulas),
        walker_(call, memory),
        taps_(call, memory, formulas) {}

  void walk(index_t first_step, index_t last_step) {
    walker_.walk(first_step, last_step, [this] {
      patch_ = walker_.strip();
      taps_.spread_weights(patch_.begin[tiling_.line()], patch_.end[tiling_.line()]);
      const int ring = tiling_.axes[0].grid_axis;
      const bool has_middle = ring < 0 || formulas_.edges[ring].is_middle(patch_.begin[0]);
      if (!formulas_.central.empty() && has_middle) walker_.sum_strip();
      sum_classes(0, !formulas_.central.empty());
    });
  }

 private:
  /// Cuts the patch into classes along this axis and the faster ones.
  void sum_classes(int a, bool is_central) {
    if (a == tiling_.axis_count) {
      if (is_central) return;
      return walker_.sum_patch(patch_,
                               [this](const auto&... rows) { return taps_.of(classes_, rows...); });
    }
    const tiled_axis& axis = tiling_.axes[a];
    if (axis.grid_axis < 0) return sum_classes(a + 1, is_central);
    const axis_edges& edges = formulas_.edges[axis.grid_axis];
    const index_t begin = walker_.strip().begin[a];
    const index_t end = walker_.strip().end[a];
    const auto sum_class = [&](index_t cell, index_t first, index_t last) {
      classes_[axis.grid_axis] = cell;
      patch_.begin[a] = max(first, begin);
      patch_.end[a] = min(last, end);
      sum_classes(a + 1, is_central && edges.is_middle(cell));
    };
    // Along the line the middle's formula covers the edges too, so that its vectors are aligned.
    const index_t middle_begin = edges.middle_begin * axis.cell;
    const index_t middle_end = edges.middle_end * axis.cell;
    if (max(middle_begin, begin) < min(middle_end, end)) {
      const bool is_line = a == tiling_.line();
      sum_class(edges.middle_begin, is_line ? begin : middle_begin, is_line ? end : middle_end);
    }
    const auto sum_edge = [&](index_t first, index_t last) {
      if (first >= last) return;
      for (index_t cell = axis.cell == 1 ? first : first / axis.cell; cell * axis.cell < last;
           ++cell) {
        sum_class(cell, cell * axis.cell, (cell + 1) * axis.cell);
      }
    };
    sum_edge(begin, min(middle_begin, end));
    sum_edge(max(middle_end, begin), end);
  }

  const cpu_tiling& tiling_;
  const tiled_difference<Real>& formulas_;
  strip_walker<Real> walker_;
  table_taps<Real> taps_;
  tile_box patch_{};
  grid_cell classes_{};
};

}  // namespace

template <class Real>
stencil_runner<Real> difference_on_cpu(const difference_operator<Real>& formulas) {
  return [tiled = tiled_difference<Real>(formulas)](const stencil_problem<Real>& given) {
    const linear_problem<Real> problem = in_memory_order(given);
    tiled_call<Real> call(problem, tiled.reach);
    run_tiled<differencer<Real>, Real>(call, tiled.central, tiled.most_taps, tiled);
  };
}

template stencil_runner<float> difference_on_cpu(const difference_operator<float>&);
template stencil_runner<double> difference_on_cpu(const difference_operator<double>&);

}  // namespace gridwright::detail::stencil
