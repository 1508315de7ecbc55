// The expression graph. A node is stored once, and after its operands, so equal subexpressions are
// shared and the nodes' numbers are a topological order.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <vector>

#include "expression/operations.hpp"
#include "gridwright/expression.hpp"

namespace gridwright::detail::formulas {

using node_id = int;
inline constexpr node_id no_node = -1;

/// By the grid's axes.
using offset = std::array<int, max_rank>;

inline offset operator+(const offset& a, const offset& b) {
  return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
}

/// The furthest offset along one axis, by the grid's rank. A GPU's tile must hold the halo.
inline int most_offset(int rank) { return rank <= 1 ? 64 : rank == 2 ? 32 : 8; }

/// A value of the wrong kind, such as a number for a condition.
class kind_error : public argument_error {
 public:
  using argument_error::argument_error;
};

struct node {
  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that an ordering is compared with
  friend auto operator<=>(const node&, const node&) = default;

  [[nodiscard]] double value() const { return std::bit_cast<double>(bits); }

  operation what;
  std::array<node_id, 3> operands{no_node, no_node, no_node};
  /// Which parameter, field or walls, or an index's axis.
  int number = 0;
  offset shift{};
  /// A constant's. A field that has 1 is *flat*: it holds one number for each grid, and so stands
  /// for a parameter that stays on the device, or differs across a batch.
  std::uint64_t bits = 0;
};

/// What follows from a node and all that lies under it.
struct node_facts {
  /// The same at every cell.
  [[nodiscard]] bool is_uniform() const { return fields == 0 && !knows_position; }
  /// The same at every cell of a grid, and beyond it.
  [[nodiscard]] bool is_flat() const { return !reads_cells && !knows_position; }

  std::uint64_t fields = 0;  ///< a bit for each that it reads
  bool reads_cells = false;  ///< of a field that is not flat
  bool is_condition = false;
  bool knows_position = false;  ///< from an index, or from a wall that is not periodic
  int depth = 0;
};

struct wall {
  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that an ordering is compared with
  friend auto operator<=>(const wall&, const wall&) = default;

  boundary::kind mode;
  node_id amount;  ///< `no_node` if the mode takes none
};

struct wall_set {
  friend auto operator<=>(const wall_set&, const wall_set&) = default;

  std::array<std::array<wall, 2>, max_rank> sides;
  std::array<double, max_rank> spacing;  ///< 0 for the plan's
  int like;                              ///< a field, or -1
  int least_rank;
};

class graph {
 public:
  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  [[nodiscard]] const node& operator[](node_id id) const { return nodes_[id]; }
  [[nodiscard]] const node_facts& facts(node_id id) const { return facts_[id]; }
  [[nodiscard]] const wall_set& walls(int number) const { return walls_[number]; }

  /// A node's operands, and the amounts of its walls.
  [[nodiscard]] std::vector<node_id> below(node_id id) const;

  /// All that the roots depend on, and they themselves, in ascending order.
  [[nodiscard]] std::vector<node_id> reachable(std::span<const node_id> roots) const;

  /// Stores a node just as it is.
  node_id add(const node& made);

  node_id constant(double value);
  node_id truth(bool value);

  /// A pointwise operation. Its operands are made numbers or conditions as it needs them, and
  /// constants are folded.
  node_id apply(operation what, std::span<const node_id> operands);
  node_id apply(operation what, std::initializer_list<node_id> operands) {
    return apply(what, std::span(operands.begin(), operands.size()));
  }

  node_id as_number(node_id id);
  node_id as_condition(node_id id);
  node_id shifted(node_id id, const offset& by);
  /// The same, as a user asks for it. The first call settles the rank.
  node_id shifted(node_id id, std::span<const int> by);
  node_id bounded(node_id id, const wall_set& around);

  /// The field that a node is, perhaps shifted or with walls, or else -1.
  [[nodiscard]] int field_under(node_id id) const;

  [[nodiscard]] bool is_flat_field(int number) const {
    return numbers_.contains({.what = operation::field, .number = number, .bits = 1});
  }

  /// The node must be uniform.
  [[nodiscard]] double value_of(node_id id, std::span<const double> parameters) const;

  int rank = 0;  ///< until a shift settles it
  int field_count = 0;
  int parameter_count = 0;

 private:
  [[nodiscard]] node_facts facts_of(node_id id) const;

  std::vector<node> nodes_;
  std::vector<node_facts> facts_;
  std::vector<wall_set> walls_;
  std::map<node, node_id> numbers_;
};

/// A node at an offset from the cell.
using placed_node = std::pair<node_id, offset>;

/// Gives `make(root, what was made of each of needs(root))`, and so on down, each once. It uses no
/// recursion, since a sum of many terms is as deep as it is long.
template <class Needs, class Make>
node_id rebuild(const graph& source, std::map<placed_node, node_id>& made, const placed_node& root,
                const Needs& needs, const Make& make) {
  for (std::vector<placed_node> stack{root}; !stack.empty();) {
    const placed_node now = stack.back();
    std::vector<node_id> operands;
    std::optional<placed_node> missing;
    for (const placed_node& each : needs(now)) {
      if (const auto found = made.find(each); found != made.end()) {
        operands.push_back(found->second);
      } else if (!missing || source.facts(each.first).depth > source.facts(missing->first).depth) {
        missing = each;  // The deepest comes first, which keeps few values alive.
      }
    }
    if (missing) {
      stack.push_back(*missing);
    } else {
      if (!made.contains(now)) made.emplace(now, make(now, operands));
      stack.pop_back();
    }
  }
  return made.at(root);
}

/// What a node at an offset is computed from. A bounded node has nothing: it is read as a field is.
std::vector<placed_node> placed_operands(const graph& source, const placed_node& at);

/// Applies one of NumPy's functions, which may take several nodes.
node_id call_function(graph& into, std::string_view name, std::span<const node_id> operands);
bool is_function(std::string_view name);

node_id derivative_of(graph& into, node_id value, node_id variable);

/// The change of a pointwise node, given its operands'. `no_node` stands for 0.
node_id chain_rule(graph& into, node_id id, std::span<const node_id> changes);

std::string listing_of(const graph& source, std::span<const node_id> results);
std::vector<expression> from_listing(std::string_view text);

using node_names = std::map<std::string, node_id, std::less<>>;
node_id parse_text(graph& into, std::string_view text, const node_names& names);

/// The graph that the expressions share. Constants alone get a new one.
std::shared_ptr<graph> graph_of(std::span<const expression> parts);
node_id node_in(graph& owner, const expression& part);

}  // namespace gridwright::detail::formulas
