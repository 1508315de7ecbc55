#include <algorithm>

#include "core/fail.hpp"
#include "expression/derivatives.hpp"
#include "expression/term.hpp"

namespace gridwright::detail::formulas {
namespace {

using field_kind = adjoint_field::kind;
using side_modes = std::array<std::array<boundary::kind, 2>, max_rank>;

/// Adds the fields of an adjoint, and rewrites the formula so that every wall holds one value.
class wall_rewriter {
 public:
  wall_rewriter(const shaped_formula& forward, adjoint_formula& made)
      : forward_(forward), made_(made), graph_(made.source) {
    for (int i = 0; i < std::ssize(forward.inputs); ++i) {
      made.fields.push_back(
          {field_kind::input, i,
           forward.shapes.extents_of(forward.inputs[i], forward.shapes.greatest)});
    }
  }

  node_id field(const adjoint_field& wanted, std::uint64_t is_flat = 0) {
    const auto found = std::ranges::find_if(made_.fields, [&](const adjoint_field& each) {
      return each.what == wanted.what && each.number == wanted.number &&
             each.extents == wanted.extents && each.wall_axis == wanted.wall_axis;
    });
    const auto number = static_cast<int>(found - made_.fields.begin());
    if (number == formula::most_fields)
      fail("stencil", "its gradient needs more than ", formula::most_fields, " arrays");
    if (number == std::ssize(made_.fields)) made_.fields.push_back(wanted);
    graph_.field_count = static_cast<int>(made_.fields.size());
    return graph_.add({.what = operation::field, .number = number, .bits = is_flat});
  }

  /// Within the value of a wall, `face` says which wall that is.
  std::vector<node_id> rewrite(std::span<const node_id> roots,
                               const std::optional<adjoint_field>& face = {}) {
    std::map<node_id, node_id> made{{no_node, no_node}};
    for (const node_id id : graph_.reachable(roots)) {
      node own = graph_[id];
      for (node_id& each : own.operands) each = made[each];
      if (own.what == operation::bounded) {
        made[id] = with_plain_walls(id, own.operands[0]);
      } else if (face && own.what == operation::field &&
                 has_bit(forward_.uses.only_for_walls, own.number)) {
        made[id] = field({field_kind::face, own.number, face->extents, face->wall_axis}, own.bits);
      } else {
        made[id] = graph_.add(own);
      }
    }
    std::vector<node_id> found;
    for (const node_id each : roots) found.push_back(made[each]);
    return found;
  }

  /// Of the array that a bounded node extends.
  std::map<node_id, shape> extents_of;

 private:
  node_id bounded(node_id inside, const wall_set& around, const shape& extents) {
    const node_id id = graph_.bounded(inside, around);
    extents_of[id] = extents;
    return id;
  }

  /// A ghost is linear in a wall's value. Its factor is what a field of zeros has there, if that
  /// wall holds 1 and the others 0.
  node_id with_plain_walls(node_id id, node_id inside) {
    const wall_set around = graph_.walls(graph_[id].number);
    const shape extents = graph_[inside].what == operation::field
                              ? made_.fields[graph_[inside].number].extents
                              : forward_.places.known_shape_of(id, "a value under with_boundary");
    const term zero{&graph_, graph_.constant(0)};
    wall_set plain = around, empty = around, repeating = around;
    std::vector<int> varying;
    for (int side = 0; side < 2 * forward_.shapes.grid.size(); ++side) {
      const auto in = [side](wall_set& set) -> wall& { return set.sides[side / 2][side % 2]; };
      if (in(plain).mode == boundary::kind::interior)
        in(plain).mode = in(empty).mode = in(repeating).mode = boundary::kind::nearest;
      if (in(plain).amount == no_node) continue;
      in(empty).amount = zero.id;
      in(repeating) = {boundary::kind::reflect, no_node};
      if (graph_.facts(in(plain).amount).is_uniform()) continue;
      in(plain).amount = zero.id;
      varying.push_back(side);
    }
    term total{&graph_, bounded(inside, plain, extents)};
    for (const int side : varying) {
      const int axis = side / 2;
      const node_id zeros = field({field_kind::zeros, 0, extents});
      wall_set unit = empty, held = repeating;
      unit.sides[axis][side % 2].amount = graph_.constant(1);
      held.sides[axis].fill({boundary::kind::nearest, no_node});
      held.like = graph_[zeros].number;
      node_id amount = rewrite({&around.sides[axis][side % 2].amount, 1},
                               adjoint_field{field_kind::face, 0, extents, axis})[0];
      if (graph_[amount].what == operation::field &&
          made_.fields[graph_[amount].number].extents != extents)
        amount = graph_.apply(operation::positive, {amount});
      const term factor{&graph_, bounded(zeros, unit, extents)};
      const term value{&graph_,
                       graph_.facts(amount).is_flat() ? amount : bounded(amount, held, extents)};
      total = total + (factor != zero).select(factor * value, zero);
    }
    return total.id;
  }

  const shaped_formula& forward_;
  adjoint_formula& made_;
  graph& graph_;
};

class adjoint_builder {
 public:
  adjoint_builder(const shaped_formula& forward, const boundaries& sides, adjoint_formula& made)
      : forward_(forward),
        made_(made),
        graph_(made.source),
        rank_(forward.shapes.grid.size()),
        given_sides_(sides),
        walls_(forward, made),
        roots_(walls_.rewrite(forward.results.nodes)),
        nodes_(graph_.reachable(roots_)) {
    for (int axis = 0; axis < rank_; ++axis) {
      const auto given = [](boundary own) {
        return own.mode == boundary::kind::interior ? boundary::nearest() : own;
      };
      made.sides = made.sides.with(axis, given(sides.low(axis)), given(sides.high(axis)));
      usual_[axis] = {linear_part(made.sides.low(axis).mode),
                      linear_part(made.sides.high(axis).mode)};
      of_flat_[axis].fill(boundaries_of_flat(sides, rank_).low(axis).mode);
      is_ring_[axis] = is_ring(axis);
    }
  }

  void run(std::uint64_t wanted, bool is_step) {
    const int count = static_cast<int>(roots_.size());
    for (int i = 0; i < std::ssize(made_.fields); ++i) {
      const adjoint_field& own = made_.fields[i];
      if (own.what != field_kind::zeros && (has_bit(wanted, own.number) || (is_step && i < count)))
        active_ |= std::uint64_t{1} << i;
    }
    for (int k = 0; k < count; ++k) seed(k, is_step);
    find_risks();
    while (!pending_.empty()) {
      const auto next = pending_.extract(std::prev(pending_.end()));
      send_back(next.key(), next.mapped());
    }
    for (int k = 0; k < count && is_step; ++k)
      leaves_.try_emplace(k, leaf{{usual_, graph_.constant(0)}});
    for (auto& [number, parts] : leaves_) finish_field(number, parts, is_step && number >= count);
    int last = 0;
    for (const adjoint_sum& each : made_.sums) last = max(last, each.round);
    for (adjoint_sum& each : made_.sums) each.round = each.source < 0 ? each.round : last;
  }

 private:
  /// A cotangent, and the offsets from the results' cells at which it may not be 0.
  struct flow {
    node_id value;
    offset lowest{};
    offset highest{};
  };
  using leaf = std::map<side_modes, node_id>;

  static boundary::kind linear_part(boundary::kind mode) {
    return mode == boundary::kind::gradient ? boundary::kind::reflect : mode;
  }

  [[nodiscard]] side_modes modes_of(node_id id) const {
    side_modes modes{};
    for (int side = 0; side < 2 * rank_; ++side) {
      modes[side / 2][side % 2] =
          linear_part(graph_.walls(graph_[id].number).sides[side / 2][side % 2].mode);
    }
    return modes;
  }

  /// Whether the whole formula is periodic along an axis. Its adjoint then is too.
  [[nodiscard]] bool is_ring(int axis) const {
    const int along = forward_.shapes.grid[axis];
    return usual_[axis][0] == boundary::kind::wrap &&
           forward_.shapes.least[along] == forward_.shapes.greatest[along] &&
           std::ranges::none_of(nodes_, [&](node_id id) {
             const node& own = graph_[id];
             return own.what == operation::index
                        ? (own.number + rank_) % rank_ == axis
                        : own.what == operation::bounded && modes_of(id)[axis] != usual_[axis];
           });
  }

  /// An array that holds `outside` at each of its `interior` sides, and 0 beyond the others.
  term padded(const adjoint_field& array, double outside = 0) {
    wall_set around{.like = -1};
    for (int side = 0; side < 2 * max_rank; ++side) {
      const int axis = side / 2;
      const boundary own = side % 2 == 0 ? given_sides_.low(axis) : given_sides_.high(axis);
      const double amount = own.mode == boundary::kind::interior ? outside : 0;
      around.sides[axis][side % 2] = is_ring_[axis]
                                         ? wall{boundary::kind::wrap, no_node}
                                         : wall{boundary::kind::constant, graph_.constant(amount)};
    }
    return {&graph_, graph_.bounded(walls_.field(array), around)};
  }

  /// A cell that an `interior` side leaves out has no result. In a loop it keeps its value.
  void seed(int k, bool is_step) {
    const shape& extents = forward_.result_shapes[k];
    term given = padded({field_kind::cotangent, k, extents});
    const term zero = given.number(0);
    std::vector<node_id> group;
    for (std::size_t i = 0; i < roots_.size(); ++i) {
      if (forward_.groups[i] == forward_.groups[k]) group.push_back(forward_.results.nodes[i]);
    }
    std::optional<term> is_left_out;
    for (int side = 0; side < 2 * rank_; ++side) {
      const int axis = side / 2;
      const boundary own = side % 2 == 0 ? given_sides_.low(axis) : given_sides_.high(axis);
      if (own.mode != boundary::kind::interior) continue;
      const index_t size = extents[forward_.shapes.grid[axis]];
      const auto [first, last] = forward_.inner_range(group, axis, size);
      offset by{};
      by[axis] = static_cast<int>(side % 2 == 0 ? -first : size - last);
      const term beyond{&graph_, graph_.shifted(padded({field_kind::zeros, 0, extents}, 1).id, by)};
      is_left_out = is_left_out ? *is_left_out | (beyond != zero) : beyond != zero;
    }
    if (is_left_out && is_step) add_to(leaves_[k], usual_, is_left_out->select(given, zero).id);
    add(roots_[k], {is_left_out ? is_left_out->select(zero, given).id : given.id});
  }

  /// Beyond the grid a cotangent is 0, and a slope there may be infinite, as 1 / u is where u is 0.
  void find_risks() {
    for (const node_id id : nodes_) {
      const node own = graph_[id];
      is_risky_[id] = (is_pointwise(own.what) && traits_of(own.what).cost > 1) ||
                      std::ranges::any_of(own.operands, [&](node_id a) { return is_risky_[a]; });
    }
  }

  void add(node_id id, const flow& part) {
    if (graph_.facts(id).is_condition || (graph_.facts(id).fields & active_) == 0) return;
    const auto [entry, is_new] = pending_.try_emplace(id, part);
    if (is_new) return;
    flow& total = entry->second;
    total.value = sum_of(graph_, total.value, part.value);
    for (int axis = 0; axis < rank_; ++axis) {
      total.lowest[axis] = min(total.lowest[axis], part.lowest[axis]);
      total.highest[axis] = max(total.highest[axis], part.highest[axis]);
    }
  }

  void add_to(leaf& parts, const side_modes& modes, node_id value) {
    const auto [entry, is_new] = parts.try_emplace(modes, value);
    if (!is_new) entry->second = sum_of(graph_, entry->second, value);
  }

  void send_back(node_id id, const flow& now) {
    const node own = graph_[id];
    const node_id inside = own.operands[0];
    if (own.what == operation::shift) {
      const offset back{-own.shift[0], -own.shift[1], -own.shift[2]};
      return add(inside, {graph_.shifted(now.value, back), now.lowest + own.shift,
                          now.highest + own.shift});
    }
    if (is_pointwise(own.what)) return send_through(id, now);
    for (int axis = 0; axis < rank_; ++axis) {
      if (is_ring_[axis]) continue;
      const int along = forward_.shapes.grid[axis];
      const bool is_staggered = forward_.shapes.least[along] < forward_.shapes.greatest[along];
      made_.beyond.below[axis] = max(made_.beyond.below[axis], -now.lowest[axis]);
      made_.beyond.above[axis] = max(made_.beyond.above[axis], now.highest[axis] + is_staggered);
    }
    if (own.what == operation::field)
      return add_to(leaves_[own.number], own.bits == 0 ? usual_ : of_flat_, now.value);
    if (graph_[inside].what == operation::field)
      return add_to(leaves_[graph_[inside].number], modes_of(id), now.value);
    if (std::all_of(is_ring_.begin(), is_ring_.begin() + rank_, std::identity()))
      return add(inside, now);
    add(inside, {folded(now.value, walls_.extents_of.at(id), modes_of(id), -1)});
  }

  void send_through(node_id id, const flow& now) {
    const node own = graph_[id];
    const int count = traits_of(own.what).operands;
    const term given{&graph_, now.value}, zero = given.number(0);
    for (int i = 0; i < count; ++i) {
      if ((graph_.facts(own.operands[i]).fields & active_) == 0 ||
          graph_.facts(own.operands[i]).is_condition)
        continue;
      std::vector<node_id> changes(count, no_node);
      changes[i] = now.value;
      term part{&graph_, chain_rule(graph_, id, changes)};
      if (part.id == no_node) continue;
      const bool multiplies = own.what != operation::select && own.what != operation::negative;
      if (is_risky_[id] && multiplies && part.id != now.value)
        part = (given != zero).select(part, zero);
      add(own.operands[i], {part.id, now.lowest, now.highest});
    }
  }

  /// Adds a sum. Unless it is a field's, it gives that sum as later rounds read it.
  node_id folded(node_id value, const shape& extents, const side_modes& modes, int source) {
    adjoint_sum& own = made_.sums.emplace_back(adjoint_sum{value, extents, {}, 0, source});
    for (int axis = 0; axis < rank_; ++axis)
      own.sides = own.sides.with(axis, {modes[axis][0]}, {modes[axis][1]});
    for (int i = 0; i < std::ssize(made_.fields); ++i) {
      if (made_.fields[i].what == field_kind::sum && has_bit(graph_.facts(value).fields, i))
        own.round = max(own.round, made_.sums[made_.fields[i].number].round + 1);
    }
    return source < 0 ? padded(last_sum()).id : no_node;
  }

  [[nodiscard]] adjoint_field last_sum() const {
    return {field_kind::sum, static_cast<int>(made_.sums.size()) - 1, made_.sums.back().extents};
  }

  /// A field may have been read under several walls, each of which folds in its own way.
  void finish_field(int number, const leaf& parts, bool accumulates) {
    const shape extents = made_.fields[number].extents;
    node_id total = parts.begin()->second;
    for (auto each = std::next(parts.begin()); each != parts.end(); ++each)
      total = sum_of(graph_, total, folded(each->second, extents, each->first, -1));
    folded(total, extents, parts.begin()->first, number);
    if (!accumulates) return;
    const node_id so_far = walls_.field(last_sum());
    made_.running_sums |= graph_.facts(so_far).fields;
    made_.sums.back().value = sum_of(graph_, total, so_far);
  }

  const shaped_formula& forward_;
  adjoint_formula& made_;
  graph& graph_;
  int rank_;
  boundaries given_sides_;
  wall_rewriter walls_;
  std::vector<node_id> roots_;
  std::vector<node_id> nodes_;
  side_modes usual_{};
  side_modes of_flat_{};
  std::array<bool, max_rank> is_ring_{};
  std::uint64_t active_ = 0;
  std::map<node_id, bool> is_risky_;
  std::map<node_id, flow> pending_;
  std::map<int, leaf> leaves_;  ///< by field
};

}  // namespace

adjoint_formula::adjoint_formula(const shaped_formula& forward, std::uint64_t wanted,
                                 const boundaries& given_sides, bool is_step)
    : source(forward.results.source) {
  source.rank = forward.shapes.grid.size();
  adjoint_builder(forward, given_sides, *this).run(wanted, is_step);
}

}  // namespace gridwright::detail::formulas
