// A difference operator is a sum of products of derivatives. Where its weights are the same from
// place to place it runs as a correlation, and elsewhere from tables. Weights that float would
// hardly hold are applied in double.
#include "gridwright/difference.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/gpu.hpp"
#include "core/host.hpp"
#include "gridwright/detail/profile_range.hpp"
#include "gridwright/detail/scratch.hpp"
#include "stencil/difference.hpp"
#include "stencil/parts.hpp"
#include "stencil/prepare.hpp"
#include "stencil/scales.hpp"
#include "stencil/transposed.hpp"

namespace gridwright {
namespace detail::stencil {
namespace {

using kind = boundary::kind;

struct operator_term {
  double factor;
  std::array<int, max_rank> order;  ///< by the grid's axes
};

/// Bounds, over all positions, on the largest weight of a formula.
struct weight_range {
  [[nodiscard]] bool within(double low, double high) const { return least >= low && most <= high; }

  double least = INFINITY;
  double most = 0;
};

/// The formulas of one derivative along one axis, on the host.
class axis_formulas {
 public:
  /// `axis` counts the grid's, as the options do. Messages give the array's, `named`.
  axis_formulas(const char* operation, int axis, int named, index_t size, int order,
                const laplacian_options& options)
      : order_(order), spacing_(options.spacing[axis]) {
    const int accuracy = round_up(options.accuracy, 2);
    if (order > 0) coordinates_ = options.coordinates[axis];
    table_.size = size;
    table_.uneven = !coordinates_.empty();
    table_.edge_count = order + accuracy;
    // On an even grid, symmetry gives a derivative of even order its accuracy with one value fewer.
    table_.count = order == 0 ? 1 : order + accuracy - (!table_.uneven && order % 2 == 0 ? 1 : 0);
    table_.below = (table_.count - 1) / 2;
    const boundaries sides = edges_of(options);
    const kind low = sides.low(axis).mode;
    const kind high = sides.high(axis).mode;
    table_.low = low == kind::one_sided ? below() : 0;
    table_.high = high == kind::one_sided ? above() : 0;
    table_.rows = table_.uneven ? size : table_.low + 1 + table_.high;
    if ((table_.low > 0 || table_.high > 0) && size < table_.edge_count) {
      fail(operation, "axis ", named, " has ", size, " values, expected at least ",
           table_.edge_count, " for one-sided edges of this order and accuracy");
    }
    if (table_.uneven) check_uneven(operation, named, low, high);
    tabulate();
  }

  [[nodiscard]] int below() const { return table_.below; }
  [[nodiscard]] int above() const { return table_.count - 1 - table_.below; }
  [[nodiscard]] bool uneven() const { return table_.uneven; }
  [[nodiscard]] const weight_range& range() const { return range_; }

  [[nodiscard]] std::vector<double> central() const {
    std::vector<double> weights = weights_of(0, -below(), table_.count);
    if (order_ % 2 == 1) weights[below()] = 0;
    return weights;
  }

  [[nodiscard]] formula_table<double> on_host() const {
    formula_table<double> whole = table_;
    whole.weights = weights_.data();
    return whole;
  }

  /// Puts the weights in the executor's memory.
  template <class T>
  formula_table<T> upload(const executor& where, scratch<T>& memory) const {
    const auto& t = table_;
    memory.assign(where, std::vector<T>(weights_.begin(), weights_.end()));
    return {memory.data(), t.rows, t.size, t.low, t.high, t.below, t.count, t.edge_count, t.uneven};
  }

 private:
  void tabulate() {
    const auto& t = table_;
    weights_.resize(t.rows * std::max(t.count, t.edge_count));
    for (index_t row = 0; row < t.rows; ++row) {
      const index_t at = row < t.rows - t.high ? row : t.size - (t.rows - row);
      std::vector<double> weights;
      if (row < t.low || row >= t.rows - t.high) {
        weights = weights_of(at, row < t.low ? 0 : t.size - t.edge_count, t.edge_count);
      } else if (!t.uneven) {
        weights = central();
      } else if (at >= below() && at + above() < t.size) {
        weights = weights_of(at, at - below(), t.count);
      }
      if (weights.empty()) continue;
      double largest = 0;
      for (std::size_t k = 0; k < weights.size(); ++k) {
        weights_[k * t.rows + row] = weights[k];
        largest = std::isnan(weights[k]) ? INFINITY : std::max(largest, std::abs(weights[k]));
      }
      range_ = {std::min(range_.least, largest), std::max(range_.most, largest)};
    }
  }

  void check_uneven(const char* operation, int axis, kind low, kind high) const {
    if (std::ssize(coordinates_) != table_.size) {
      fail(operation, "axis ", axis, " has ", coordinates_.size(), " coordinates, expected ",
           table_.size);
    }
    if (!locate(coordinates_.data()).on_host()) {
      fail(operation, "coordinates are in a GPU's memory, expected the host's");
    }
    for (const kind side : {low, high}) {
      if (side != kind::one_sided && side != kind::interior) {
        fail(operation, "boundary extends axis ", axis,
             ", expected one_sided or interior for an axis with coordinates");
      }
    }
    const double direction = coordinates_.back() > coordinates_.front() ? 1 : -1;
    for (std::size_t i = 1; i < coordinates_.size(); ++i) {
      const double step = (coordinates_[i] - coordinates_[i - 1]) * direction;
      if (!(step > 0) || std::isinf(step)) {
        fail(operation, "coordinate ", i, " of axis ", axis, " is ", coordinates_[i], " after ",
             coordinates_[i - 1], ", expected finite ones that all rise or all fall");
      }
    }
  }

  [[nodiscard]] std::vector<double> weights_of(index_t at, index_t first, int count) const {
    std::vector<double> offsets(count);
    for (int k = 0; k < count; ++k) {
      offsets[k] = uneven() ? coordinates_[first + k] - coordinates_[at]
                            : static_cast<double>(first + k - at);
    }
    std::vector<double> weights = fd_weights(order_, offsets);
    const double unit = uneven() ? 1 : std::pow(spacing_, order_);
    for (double& weight : weights) weight /= unit;
    return weights;
  }

  int order_;
  double spacing_;
  std::span<const double> coordinates_;
  formula_table<double> table_{};
  std::vector<double> weights_;
  weight_range range_;
};

/// A term with its formulas, by the kernels' axes.
struct term_formulas {
  double factor;
  const axis_formulas* along[3];
};

/// The range of the largest term's weights. A term that is tiny beside another is lost in that
/// one's rounding, so it does not matter if its weights underflow.
weight_range weight_range_of(const std::vector<term_formulas>& terms) {
  weight_range all{0, 0};
  for (const term_formulas& term : terms) {
    weight_range own{term.factor, term.factor};
    for (const axis_formulas* each : term.along) {
      own = {own.least * each->range().least, own.most * each->range().most};
    }
    all = {std::max(all.least, own.least), std::max(all.most, own.most)};
  }
  return all;
}

bool is_axis_sum(const std::vector<term_formulas>& terms) {
  return std::ranges::all_of(terms, [](const term_formulas& term) {
    return std::ranges::count_if(term.along, [](const axis_formulas* each) {
             return each->below() + each->above() > 0;
           }) == 1;
  });
}

std::vector<difference_term<double>> host_terms(const std::vector<term_formulas>& terms) {
  std::vector<difference_term<double>> found;
  found.reserve(terms.size());
  for (const auto& [factor, along] : terms)
    found.push_back({factor, {along[0]->on_host(), along[1]->on_host(), along[2]->on_host()}});
  return found;
}

/// Puts the terms' tables in the executor's memory.
template <class Real>
difference_terms<Real> upload_tables(const executor& where, const std::vector<term_formulas>& terms,
                                     std::vector<scratch<Real>>& memory) {
  difference_terms<Real> uploaded{};
  std::map<const axis_formulas*, formula_table<Real>> tables;
  for (const auto& [factor, along] : terms) {
    difference_term<Real>& term = uploaded.terms[uploaded.count++];
    term.factor = static_cast<Real>(factor);
    for (int k = 0; k < 3; ++k) {
      const auto [table, is_new] = tables.try_emplace(along[k]);
      if (is_new) table->second = along[k]->upload(where, memory.emplace_back());
      term.along[k] = table->second;
    }
  }
  return uploaded;
}

void check_range(const char* operation, const char* name, int value, int least, int most) {
  if (value < least || value > most) {
    fail(operation, name, " is ", value, ", expected ", least, " to ", most);
  }
}

}  // namespace

class difference {
 public:
  /// `options.axes` are checked, and name the whole grid.
  difference(const char* operation, const executor& asked, const field_view& like, arithmetic type,
             const std::vector<operator_term>& terms, const laplacian_options& options)
      : operation_(operation),
        extents_(like.extents),
        grid_(options.axes),
        boundary_(edges_of(options)),
        spacing_(options.spacing),
        where_(asked) {
    check_range(operation, "accuracy", options.accuracy, 1, 64);
    for (int axis = grid_.size(); axis < max_rank; ++axis) {
      if (options.coordinates[axis].empty()) continue;
      fail(operation, "coordinates name axis ", axis, ", expected 0 to ", grid_.size() - 1);
    }
    const bool in_float = type == arithmetic::in_float;
    where_ = in_float ? prepare<float>(like.parts, {}, boundary_).where
                      : prepare<double>(like.parts, {}, boundary_).where;
    if (extents_.size() == 0) return;

    for (const operator_term& term : terms) terms_.push_back(add_term(term, options));
    const stencil_problem<double> problem = prepare<double>(like.parts, {}, boundary_);
    if (problem.region.size() == 0) return;
    if (needs_double(weight_range_of(terms_)) || !in_float) {
      in_double_ = make_runner(problem, terms_);
    } else {
      in_float_ = make_runner(prepare<float>(like.parts, {}, boundary_), terms_);
    }
  }

  void run(const field_view& input, const field_view& output) const {
    const profile_range traced(operation_);
    for_each_part(operation_, extents_, input, output, boundary_, grid_.size(),
                  [this](const number_view& from, const number_view& to, const boundaries& sides) {
                    if (in_float_) return in_float_(prepare<float>(from, {&to, 1}, sides));
                    const auto problem = prepare<double>(from, {&to, 1}, sides);
                    if (in_double_) in_double_(problem);
                  });
  }

  [[nodiscard]] transposed_runner transpose(const field_view& like) const {
    const separable_operator own{operation_, where_,    extents_,
                                 grid_,      boundary_, host_terms(terms_)};
    return in_float_ ? transposed<float>(own, like.parts) : transposed<double>(own, like.parts);
  }

 private:
  template <class Real>
  [[nodiscard]] stencil_problem<Real> prepare(const number_view& input,
                                              std::span<const number_view> output,
                                              const boundaries& sides) const {
    const stencil_input only{input};
    return prepare_stencil<Real>({operation_,
                                  where_,
                                  grid_.size(),
                                  reach_,
                                  {&only, 1},
                                  output,
                                  sides,
                                  spacing_,
                                  grid_,
                                  0,
                                  true});
  }

  template <class Real>
  [[nodiscard]] stencil_runner<Real> make_runner(const stencil_problem<Real>& like,
                                                 const std::vector<term_formulas>& terms) const {
    std::vector<scratch<Real>> memory;
    difference_operator<Real> formulas{
        upload_tables(where_, terms, memory), {}, {}, {like.region}, is_axis_sum(terms)};
    if (!uneven_) {
      formulas.central = central_taps<Real>(host_terms(terms), 1);
      formulas.middle = like.region;
      formulas.edges = peel_edges(formulas.middle);
    }
    stencil_runner<Real> run;
    if (where_.is_cpu()) {
      run = difference_on_cpu(formulas);
    } else if constexpr (has_cuda) {
      run = difference_on_gpu(like, formulas);
    }
    return [run = std::move(run),
            memory = std::move(memory)](const stencil_problem<Real>& problem) { run(problem); };
  }

  /// Finds a term's formulas, and widens the footprint to hold them.
  term_formulas add_term(const operator_term& term, const laplacian_options& options) {
    term_formulas found{term.factor, {}};
    for (int k = 0; k < 3; ++k) {
      const int rank = grid_.size();
      const int axis = k == 2 ? rank - 1 : k;
      const bool present = k == 2 || k < rank - 1;
      const int order = present ? term.order[axis] : 0;
      const index_t size = present ? extents_[grid_[axis]] : 1;
      const axis_formulas& formulas =
          formulas_
              .try_emplace({k, order}, operation_, axis, present ? grid_[axis] : 0, size, order,
                           options)
              .first->second;
      reach_.below[k] = std::max(reach_.below[k], formulas.below());
      reach_.above[k] = std::max(reach_.above[k], formulas.above());
      uneven_ = uneven_ || formulas.uneven();
      found.along[k] = &formulas;
    }
    return found;
  }

  /// Whether float would lose the weights or the ghosts, or leave the values too little of its
  /// range. Throws if double would too.
  [[nodiscard]] bool needs_double(const weight_range& weights) const {
    using limits = std::numeric_limits<double>;
    const int rank = grid_.size();
    if (!weights.within(limits::min(), limits::max() / 16)) {
      fail(operation_, "the spacing gives weights beyond the range of float64; use other units");
    }
    check_no_side_underflows<double>(operation_, boundary_, spacing_, rank, weights.most);
    return !weights.within(0x1p-96, 0x1p96) ||
           underflowing_side<float>(boundary_, spacing_, rank, weights.most);
  }

  /// Takes the one-sided edges off a region, and gives them.
  std::vector<box> peel_edges(box& middle) const {
    std::vector<box> edges;
    const auto keep = [&edges](const box& part) {
      if (part.size() > 0) edges.push_back(part);
    };
    for (int axis = 0; axis < grid_.size(); ++axis) {
      const int k = kernel_axis(axis, grid_.size());
      if (boundary_.low(axis).mode == boundary::kind::one_sided) {
        box edge = middle;
        edge.end[k] = middle.begin[k] = std::min<index_t>(reach_.below[k], middle.end[k]);
        keep(edge);
      }
      if (boundary_.high(axis).mode == boundary::kind::one_sided) {
        box edge = middle;
        edge.begin[k] = middle.end[k] =
            std::max(extents_[grid_[axis]] - reach_.above[k], middle.begin[k]);
        keep(edge);
      }
    }
    return edges;
  }

  const char* operation_;
  shape extents_;
  axis_list grid_;
  boundaries boundary_;
  per_axis<double> spacing_;
  executor where_;
  std::map<std::pair<int, int>, axis_formulas> formulas_;  ///< by kernel axis and order
  std::vector<term_formulas> terms_;
  halo reach_{};
  bool uneven_ = false;
  // One of these is set, unless there is no output to compute.
  stencil_runner<float> in_float_;
  stencil_runner<double> in_double_;
};

std::shared_ptr<const difference> make_derivative(const executor& where, const field_view& like,
                                                  arithmetic type,
                                                  const derivative_options& options) {
  const int rank = like.extents.rank();
  const int axis = checked_axis("derivative", options.axis, rank);
  check_range("derivative", "order", options.order, 0, 64);
  const boundaries sides = edges_of(options);
  check_boundaries("derivative", sides, rank > max_rank ? 1 : rank, true);
  const int own = rank > max_rank ? 0 : axis;
  const laplacian_options line{options.accuracy,
                               boundaries().with(0, sides.low(own), sides.high(own)),
                               options.spacing,
                               {options.coordinates},
                               {axis}};
  return std::make_shared<difference>("derivative", where, like, type,
                                      std::vector<operator_term>{{1, {options.order}}}, line);
}

std::shared_ptr<const difference> make_laplacian(const executor& where, const field_view& like,
                                                 arithmetic type,
                                                 const laplacian_options& options) {
  laplacian_options grid = options;
  grid.axes = grid_axes("laplacian", like.extents, options.axes);
  std::vector<operator_term> terms(grid.axes.size(), {1, {}});
  for (int axis = 0; axis < grid.axes.size(); ++axis) terms[axis].order[axis] = 2;
  return std::make_shared<difference>("laplacian", where, like, type, terms, grid);
}

std::shared_ptr<const difference> make_biharmonic(const executor& where, const field_view& like,
                                                  arithmetic type,
                                                  const laplacian_options& options) {
  laplacian_options grid = options;
  grid.axes = grid_axes("biharmonic", like.extents, options.axes);
  std::vector<operator_term> terms;
  for (int first = 0; first < grid.axes.size(); ++first) {
    for (int second = first; second < grid.axes.size(); ++second) {
      auto& term = terms.emplace_back(operator_term{first == second ? 1.0 : 2.0, {}});
      term.order[first] += 2;
      term.order[second] += 2;
    }
  }
  return std::make_shared<difference>("biharmonic", where, like, type, terms, grid);
}

transposed_runner transposed(const difference& forward, const field_view& like) {
  return forward.transpose(like);
}

void run_difference(const difference& made, const field_view& input, const field_view& output) {
  made.run(input, output);
}

}  // namespace detail::stencil

void derivative(const executor& where, view<const float> input, view<float> output,
                const derivative_options& options) {
  derivative_plan<float>(where, input, options).run(input, output);
}

void derivative(const executor& where, view<const double> input, view<double> output,
                const derivative_options& options) {
  derivative_plan<double>(where, input, options).run(input, output);
}

void laplacian(const executor& where, view<const float> input, view<float> output,
               const laplacian_options& options) {
  laplacian_plan<float>(where, input, options).run(input, output);
}

void laplacian(const executor& where, view<const double> input, view<double> output,
               const laplacian_options& options) {
  laplacian_plan<double>(where, input, options).run(input, output);
}

void biharmonic(const executor& where, view<const float> input, view<float> output,
                const laplacian_options& options) {
  biharmonic_plan<float>(where, input, options).run(input, output);
}

void biharmonic(const executor& where, view<const double> input, view<double> output,
                const laplacian_options& options) {
  biharmonic_plan<double>(where, input, options).run(input, output);
}

}  // namespace gridwright
