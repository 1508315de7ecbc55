#include "expression/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>

#include "core/fail.hpp"
#include "expression/stages.hpp"
#include "expression/term.hpp"

namespace gridwright::detail::formulas {
namespace {

using kind = boundary::kind;

/// More would crowd a kernel's registers.
constexpr std::size_t most_stored_together = 8;

template <class Item, class Matches>
int place_in(std::vector<Item>& list, const Item& item, const Matches& matches) {
  const auto place = static_cast<int>(std::ranges::find_if(list, matches) - list.begin());
  if (place == std::ssize(list)) list.push_back(item);
  return place;
}

class scheduler {
 public:
  scheduler(const graph& source, const schedule_request& request)
      : source_(source),
        request_(request),
        roles_(choose_roles(source, request)),
        rounds_(source.size()),
        arrays_(source.field_count) {}

  std::vector<pass> run() {
    for (const node_id id : source_.reachable(request_.results)) {
      for (const node_id each : source_.below(id)) rounds_[id] = max(rounds_[id], rounds_[each]);
      if (roles_[id] != node_role::written_out) ++rounds_[id];
    }
    for (int k = 0; k < std::ssize(request_.results); ++k) {
      if (request_.groups[k] == std::ssize(passes_)) {
        passes_.push_back({.kind = pass_kind::results, .round = source_.size()});
      }
      passes_[request_.groups[k]].roots.push_back(request_.results[k]);
      passes_[request_.groups[k]].targets.push_back(k);
    }
    // Writing a pass out adds to those of earlier rounds, so the latest goes first.
    std::vector<pass> ordered;
    while (!passes_.empty()) {
      const auto latest = std::ranges::max_element(passes_, {}, &pass::round);
      ordered.push_back(std::move(*latest));
      passes_.erase(latest);
      write_out(ordered.back());
    }
    std::ranges::reverse(ordered);
    return ordered;
  }

 private:
  void write_out(pass& now) {
    now.stays_inside = !request_.is_staggered && now.kind != pass_kind::shared;
    const auto is_read = [&](node_id id) {
      return roles_[id] == node_role::bounded ||
             (roles_[id] == node_role::shared &&
              (now.kind != pass_kind::shared || std::ranges::count(now.roots, id) == 0));
    };
    const auto needs = [&](const placed_node& at) -> std::vector<placed_node> {
      const node& own = source_[at.first];
      if (is_read(at.first)) return {};
      if (own.what == operation::bounded) return {{own.operands[0], at.second}};
      return placed_operands(source_, at);
    };
    const auto make = [&](const placed_node& at, std::span<const node_id> operands) {
      const auto& [id, by] = at;
      node own = source_[id];
      if (roles_[id] == node_role::bounded) return read_with_walls(now, id, by);
      if (is_read(id)) return read(now, stored(pass_kind::shared, id), -1, by);
      if (own.what == operation::field && (request_.numbers >> own.number & 1) != 0)
        return index(now, {-1, own.number}).id;
      if (own.what == operation::field) return read(now, own.number, -1, by);
      if (own.what == operation::shift || own.what == operation::bounded) return operands[0];
      if (own.what == operation::index) {
        const int axis = own.number < 0 ? own.number + request_.rank : own.number;
        if (axis < 0 || axis >= request_.rank) {
          fail("formula", "an index has axis ", own.number, ", expected one of ", request_.rank);
        }
        return index(now, {axis, by[axis]}).id;
      }
      std::ranges::copy(operands, own.operands.begin());
      return now.code.add(own);
    };
    std::map<placed_node, node_id> made;
    for (const node_id root : now.roots) {
      now.values.push_back(rebuild(source_, made, {root, {}}, needs, make));
    }
  }

  /// The array that holds a shared node, or the operand of a bounded one.
  int stored(pass_kind why, node_id id) {
    const auto [entry, is_new] = stored_.try_emplace({id, -1}, arrays_);
    if (!is_new) return entry->second;
    auto fellow = std::ranges::find_if(passes_, [&](const pass& each) {
      return why == pass_kind::shared && each.kind == why && each.round == rounds_[id] &&
             each.roots.size() < most_stored_together;
    });
    pass& into = fellow != passes_.end() ? *fellow : passes_.emplace_back(pass{why});
    into.round = rounds_[id];
    into.roots.push_back(why == pass_kind::shared ? id : source_[id].operands[0]);
    into.targets.push_back(arrays_);
    if (why == pass_kind::bounded) into.owner = id;
    return arrays_++;
  }

  int stored_wall(node_id id, int axis, int side, int owner) {
    const auto [entry, is_new] = stored_.try_emplace({id, 2 * axis + side}, arrays_);
    if (!is_new) return entry->second;
    const node_id amount = source_.walls(source_[id].number).sides[axis][side].amount;
    passes_.push_back({pass_kind::wall, {amount}, {arrays_}, axis, side == 1, owner, rounds_[id]});
    return arrays_++;
  }

  node_id read(pass& now, int array, int walls, const offset& by) const {
    const int number = place_in(now.inputs, {array, walls, by, by}, [&](const pass_input& each) {
      return each.array == array && each.walls == walls;
    });
    if (number == formula::most_fields) {
      fail("formula", "one pass reads more than ", formula::most_fields,
           " arrays, counting each again for each with_boundary");
    }
    pass_input& input = now.inputs[number];
    for (int axis = 0; axis < request_.rank; ++axis) {
      if (std::abs(by[axis]) > most_offset(request_.rank)) {
        fail("formula", "its shifts add up to ", by[axis], ", expected offsets of at most ",
             most_offset(request_.rank));
      }
      input.lowest[axis] = min(input.lowest[axis], by[axis]);
      input.highest[axis] = max(input.highest[axis], by[axis]);
    }
    return now.code.add({.what = operation::field, .number = number, .shift = by});
  }

  static term index(pass& now, const index_origin& origin) {
    const int number = place_in(now.origins, origin, [&](auto each) { return each == origin; });
    return {&now.code, now.code.add({.what = operation::index, .number = number})};
  }

  /// A kernel's boundaries hold one value for each wall. A ghost is linear in that value, so the
  /// kernel takes 0 for a wall whose value varies, and its part is added here.
  node_id read_with_walls(pass& now, node_id id, const offset& by) {
    const node own = source_[id];
    const node& inside = source_[own.operands[0]];
    const int array = inside.what == operation::field ? inside.number
                      : roles_[own.operands[0]] == node_role::shared && !request_.is_staggered
                          ? stored(pass_kind::shared, own.operands[0])
                          : stored(pass_kind::bounded, id);
    const term plain{&now.code, read(now, array, own.number, by)};
    const wall_set& around = source_.walls(own.number);
    const term zero = plain.number(0);
    std::optional<term> added;
    for (int axis = 0; axis < request_.rank; ++axis) {
      for (const int side : {0, 1}) {
        const auto [mode, amount] = around.sides[axis][side];
        const bool may_cross = !now.stays_inside || (side == 0 ? by[axis] < 0 : by[axis] > 0);
        if (amount == no_node || !may_cross) continue;
        const bool varies = !source_.facts(amount).is_uniform();
        if (!varies && !added) continue;
        // The first ghost has a depth of 0.
        const term depth =
            side == 0 ? -index(now, {axis, by[axis] + 1}) : index(now, {axis, by[axis], array});
        const term is_ghost = zero <= depth;
        // Beyond a corner, this wall extends what the earlier axes' walls have added.
        term there = !added || mode == kind::constant ? zero
                     : mode == kind::value            ? -*added
                                                      : *added;
        if (varies) {
          offset along = by;
          along[axis] = 0;
          const term held{&now.code,
                          read(now, stored_wall(id, axis, side, array), own.number, along)};
          const double spacing =
              around.spacing[axis] > 0 ? around.spacing[axis] : request_.options.spacing[axis];
          there = there + (mode == kind::constant ? held
                           : mode == kind::value  ? zero.number(2) * held
                                                  : (zero.number(2) * depth + zero.number(1)) *
                                                       zero.number(spacing) * held);
        }
        added = is_ghost.select(there, added.value_or(zero));
      }
    }
    return added ? (plain + *added).id : plain.id;
  }

  const graph& source_;
  const schedule_request& request_;
  std::vector<node_role> roles_;
  std::vector<int> rounds_;  ///< how many must have run before a node's value is there
  std::deque<pass> passes_;  ///< still to be written out
  std::map<std::pair<node_id, int>, int> stored_;
  int arrays_;
};

}  // namespace

std::vector<pass> schedule(const graph& source, const schedule_request& request) {
  return scheduler(source, request).run();
}

bool is_beyond_float(double value) {
  const double size = std::abs(value);
  if (size < std::numeric_limits<float>::min()) return static_cast<float>(size) != size;
  return size >= 0x1p128 - 0x1p103 && std::isfinite(size);  // Less than that rounds down.
}

std::vector<bool> wide_nodes(const graph& source, bool in_float,
                             const std::vector<bool>& wide_parameters) {
  std::vector<bool> is_wide(source.size());
  for (node_id id = 0; id < source.size() && in_float; ++id) {
    const node& own = source[id];
    const auto has_wide = [&](node_id each) { return each != no_node && is_wide[each]; };
    is_wide[id] =
        own.what == operation::constant ? is_beyond_float(own.value())
        : own.what == operation::parameter
            ? wide_parameters[own.number]
            : !source.facts(id).is_condition && std::ranges::any_of(own.operands, has_wide);
  }
  return is_wide;
}

}  // namespace gridwright::detail::formulas
