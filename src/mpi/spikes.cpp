#include "mpi/spikes.hpp"

#include <algorithm>
#include <cfloat>
#include <utility>

#include "gridwright/detail/for_each.hpp"

namespace gridwright::detail::distributed {

using stencil::box;

template <class T>
struct coupling_writer {
  GRIDWRIGHT_FUNCTION void operator()(index_t line) const {
    const int k = block.side;
    const index_t place = unknown < k ? unknown - k : block.length() + unknown - k;
    for (index_t row = max<index_t>(place - k, 0); row <= min(place + k, block.length() - 1);
         ++row) {
      block.at(column, line, row) = block.at(diagonals[place - row + k], line, row);
    }
  }

  block_lines block;
  int unknown;
  strided<T> column;
  strided<const T> diagonals[5];
};

template <class T>
struct tip_adder {
  GRIDWRIGHT_FUNCTION void operator()(index_t line) const {
    for (int tip = 0; tip < block.tips(); ++tip) {
      T& sum = out[(line * block.tips() + tip) * step];
      sum = (keep ? sum : 0) + scale * block.at(array, line, block.row_of_tip(tip));
    }
  }

  block_lines block;
  strided<const T> array;
  T scale;
  bool keep;
  T* out;
  int step;
};

/// K unknowns, each as a constant plus multiples of two other sets of K. `next` is the next block's
/// first rows. `ring` is the unknowns below the first block, to which a periodic line wraps round.
template <int K>
struct tip_form {
  static constexpr int width = 1 + 2 * K;
  static constexpr int next = 1;
  static constexpr int ring = 1 + K;

  GRIDWRIGHT_INLINE static tip_form equal_to(int set) {
    tip_form form{};
    for (int i = 0; i < K; ++i) form.at[i][set + i] = 1;
    return form;
  }

  /// With another form in place of one set.
  [[nodiscard]] GRIDWRIGHT_INLINE tip_form with(int set, const tip_form& other) const {
    tip_form form;
    for (int i = 0; i < K; ++i) {
      for (int c = 0; c < width; ++c) {
        form.at[i][c] = c >= set && c < set + K ? 0 : at[i][c];
        for (int j = 0; j < K; ++j) form.at[i][c] += at[i][set + j] * other.at[j][c];
      }
    }
    return form;
  }

  /// The x for which x = rest + (this form's multiples of one set) x.
  [[nodiscard]] GRIDWRIGHT_INLINE tip_form fixed_point(int set, const tip_form& rest,
                                                       double tolerance, bool& singular) const {
    const double a = 1 - at[0][set], d = K == 1 ? 1 : 1 - at[K - 1][set + K - 1];
    const double b = K == 1 ? 0 : -at[0][set + K - 1], c = K == 1 ? 0 : -at[K - 1][set];
    const double determinant = a * d - b * c;
    const double size = max(max(std::fabs(a), std::fabs(b)), max(std::fabs(c), std::fabs(d)));
    singular = singular || !(std::fabs(determinant) > tolerance * size * max(size, 1.0));
    tip_form form;
    for (int column = 0; column < width; ++column) {
      const double first = rest.at[0][column], last = rest.at[K - 1][column];
      form.at[K - 1][column] = (a * last - c * first) / determinant;
      form.at[0][column] = (d * first - b * last) / determinant;
    }
    return form;
  }

  double at[K][width];
};

/// Solves one line's small system: eliminates its blocks in order, solves for the unknowns that
/// wrap round, and substitutes back. If the line is not periodic, the spikes at its two ends are
/// zero, and the same steps serve.
template <class T, int K>
struct tip_solver {
  using form = tip_form<K>;

  /// Some tips of a block, given the unknowns below it. Its `next` are those above.
  [[nodiscard]] GRIDWRIGHT_INLINE form tips_of(index_t place, int first_tip,
                                               const form& below) const {
    form own{};
    for (int i = 0; i < K; ++i) {
      const index_t tip = place * 2 * K + first_tip + i;
      own.at[i][0] = all.tips ? all.tips[tip] : 0;
      for (int j = 0; j < K; ++j) {
        own.at[i][form::ring + j] = -all.spikes[tip * 2 * K + j];
        own.at[i][form::next + j] = -all.spikes[tip * 2 * K + K + j];
      }
    }
    return own.with(form::ring, below);
  }

  GRIDWRIGHT_FUNCTION void operator()(index_t line) const {
    const double tolerance = 64 * (sizeof(T) == 4 ? FLT_EPSILON : DBL_EPSILON);
    const form none{};
    auto* kept = reinterpret_cast<form*>(all.forms);
    bool singular = false;
    form below = form::equal_to(form::ring), start = form::equal_to(form::next);
    for (index_t place = line; place < all.blocks * all.lines; place += all.lines) {
      // Here `below` depends on this block's first tips, which depend on it in turn.
      const form rest = tips_of(place, 0, below.with(form::next, none));
      form loop{};
      for (int i = 0; i < K; ++i) {
        for (int j = 0; j < K; ++j) {
          for (int m = 0; m < K; ++m) {
            loop.at[i][form::next + j] -=
                all.spikes[(place * 2 * K + i) * 2 * K + m] * below.at[m][form::next + j];
          }
        }
      }
      const form first = loop.fixed_point(form::next, rest, tolerance, singular);
      kept[2 * place] = first;
      kept[2 * place + 1] = below = below.with(form::next, first);
      start = start.with(form::next, first);
      below = tips_of(place, K, below);
    }
    start = start.fixed_point(form::next, start.with(form::next, none), tolerance, singular);
    below = below.with(form::next, start);
    const form ring =
        below.fixed_point(form::ring, below.with(form::ring, none), tolerance, singular);
    if (singular) *all.singular = line;
    if (!all.tips) return;

    form above = start.with(form::ring, ring);
    for (index_t place = (all.blocks - 1) * all.lines + line; place >= 0; place -= all.lines) {
      const auto value = [&](const form& each) {
        return each.with(form::next, above).with(form::ring, ring);
      };
      below = value(kept[2 * place + 1]);
      for (int i = 0; i < K; ++i) {
        all.unknowns[place * 2 * K + i] = static_cast<T>(below.at[i][0]);
        all.unknowns[place * 2 * K + K + i] = static_cast<T>(above.at[i][0]);
      }
      above = value(kept[2 * place]);
    }
  }

  tip_systems<T> all;
};

/// Takes a run of cells along the last axis, within some rows of the lines.
template <class T, int Tips>
struct spike_subtractor {
  GRIDWRIGHT_FUNCTION void operator()(index_t item) const {
    const index_t runs = ceil_div(rows.extent(2), run), row = item / runs;
    const index_t z = rows.begin[0] + row / rows.extent(1),
                  y = rows.begin[1] + row % rows.extent(1);
    const index_t first = rows.begin[2] + item % runs * run;
    for (index_t column = first; column < min(first + run, rows.end[2]); ++column) {
      const T* own = unknowns.at(z, y, column);
      T sum = 0;
      for (int j = 0; j < Tips; ++j) sum += *spikes.each[j].at(z, y, column) * own[j];
      *x.at(z, y, column) -= sum;
    }
  }

  box rows;
  index_t run;
  spike_set<T> spikes;
  strided<const T> unknowns;
  strided<T> x;
};

template <class T>
void write_coupling(const call_context& work, const block_lines& block,
                    std::span<const strided<const T>> diagonals, int unknown,
                    const strided<T>& column) {
  coupling_writer<T> writer{block, unknown, column, {}};
  std::ranges::copy(diagonals, writer.diagonals);
  for_each(work, block.count(), writer, 16);
}

template <class T>
void add_tips(const call_context& work, const block_lines& block, const strided<const T>& array,
              T scale, bool keep, T* out, int step) {
  for_each(work, block.count(), tip_adder<T>{block, array, scale, keep, out, step}, 16);
}

template <class T>
void solve_tips(const call_context& work, const tip_systems<T>& systems) {
  static_assert(2 * sizeof(tip_form<2>) == tip_systems<T>::form_values * sizeof(double));
  const index_t cost = 256 * systems.blocks;
  if (systems.side == 1) return for_each(work, systems.lines, tip_solver<T, 1>{systems}, cost);
  for_each(work, systems.lines, tip_solver<T, 2>{systems}, cost);
}

template <class T>
void subtract_spikes(const call_context& work, const block_lines& block, const spike_set<T>& spikes,
                     const T* unknowns, const strided<T>& x) {
  strided<const T> by_cell{unknowns, {}};
  index_t step = block.tips();
  for (int axis = 2; axis >= 0; --axis) {
    if (axis != block.axis) by_cell.stride[axis] = std::exchange(step, step * block.extent[axis]);
  }
  const index_t run = work.on_gpu() ? 1 : 1024;
  const index_t high_begin = max(spikes.low_rows, block.length() - spikes.high_rows);
  const index_t ends[][2] = {{0, spikes.low_rows}, {high_begin, block.length()}};
  for (const auto& [begin, end] : ends) {
    box rows{{}, {block.extent[0], block.extent[1], block.extent[2]}};
    rows.begin[block.axis] = begin;
    rows.end[block.axis] = end;
    const index_t items = rows.extent(0) * rows.extent(1) * ceil_div(rows.extent(2), run);
    const index_t cost = min(run, rows.extent(2));
    if (block.side == 1) {
      for_each(work, items, spike_subtractor<T, 2>{rows, run, spikes, by_cell, x}, cost);
    } else {
      for_each(work, items, spike_subtractor<T, 4>{rows, run, spikes, by_cell, x}, cost);
    }
  }
}

template void write_coupling(const call_context&, const block_lines&,
                             std::span<const strided<const float>>, int, const strided<float>&);
template void add_tips(const call_context&, const block_lines&, const strided<const float>&, float,
                       bool, float*, int);
template void solve_tips(const call_context&, const tip_systems<float>&);
template void subtract_spikes(const call_context&, const block_lines&, const spike_set<float>&,
                              const float*, const strided<float>&);
template void write_coupling(const call_context&, const block_lines&,
                             std::span<const strided<const double>>, int, const strided<double>&);
template void add_tips(const call_context&, const block_lines&, const strided<const double>&,
                       double, bool, double*, int);
template void solve_tips(const call_context&, const tip_systems<double>&);
template void subtract_spikes(const call_context&, const block_lines&, const spike_set<double>&,
                              const double*, const strided<double>&);

}  // namespace gridwright::detail::distributed
