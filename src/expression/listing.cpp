// A graph as text, so that a compiled program can hold a formula among its options.
//
// The first line has a version, the rank, and the counts of fields and of parameters. Each later
// one is a node: its operation, what that needs, and the lines of its operands, counted from 0
// after the first. A line "result N" names a result.
#include <algorithm>
#include <sstream>

#include "core/fail.hpp"
#include "expression/graph.hpp"

namespace gridwright::detail::formulas {
namespace {

constexpr int listing_version = 1;

std::string_view listed_name(operation what) {
  constexpr std::string_view others[] = {"constant", "truth", "parameter", "field",
                                         "index",    "shift", "bounded"};
  return is_pointwise(what) ? traits_of(what).name : others[static_cast<int>(what)];
}

class listing_reader {
 public:
  explicit listing_reader(std::string_view text) : words_(std::string(text)) {
    words_.imbue(std::locale::classic());
  }

  std::vector<expression> read() {
    whole(listing_version, listing_version);
    graph_->rank = whole(0, max_rank);
    graph_->field_count = whole(0, formula::most_fields);
    graph_->parameter_count = whole(0, formula::most_operations);
    std::vector<expression> results;
    for (std::string name; words_ >> name;) {
      if (name == "result") {
        results.emplace_back(handle{graph_, operand()});
      } else {
        lines_.push_back(read_node(name));
      }
    }
    return results;
  }

 private:
  [[noreturn]] void refuse() const {
    fail("formula", "its listing is damaged after ", lines_.size(),
         " operations, or is a later release's");
  }

  int whole(int least, int most) {
    int value = 0;
    if (!(words_ >> value) || value < least || value > most) refuse();
    return value;
  }

  double real() {
    std::uint64_t bits = 0;
    if (!(words_ >> bits)) refuse();
    return std::bit_cast<double>(bits);
  }

  node_id operand() { return lines_[whole(0, static_cast<int>(lines_.size()) - 1)]; }

  wall_set read_walls() {
    wall_set around{};
    around.like = whole(-1, graph_->field_count - 1);
    around.least_rank = whole(0, max_rank);
    for (int axis = 0; axis < max_rank; ++axis) {
      around.spacing[axis] = real();
      for (wall& own : around.sides[axis]) {
        own.mode =
            static_cast<boundary::kind>(whole(0, static_cast<int>(boundary::kind::gradient)));
        own.amount = own.mode >= boundary::kind::constant ? graph_->as_number(operand()) : no_node;
      }
    }
    return around;
  }

  node_id read_node(const std::string& name) {
    auto what = operation::constant;
    for (; listed_name(what) != name; what = static_cast<operation>(static_cast<int>(what) + 1)) {
      if (what == operation::pow) refuse();
    }
    if (what == operation::constant) return graph_->constant(real());
    if (what == operation::truth) return graph_->truth(real() != 0);
    if (what == operation::index) return graph_->add({.what = what, .number = whole(-3, 2)});
    if (what == operation::parameter || what == operation::field) {
      const int count = what == operation::field ? graph_->field_count : graph_->parameter_count;
      const int number = whole(0, count - 1);
      return graph_->add({.what = what, .number = number, .bits = std::uint64_t{whole(0, 1) == 1}});
    }
    if (what == operation::shift) {
      offset by{};
      for (int axis = 0; axis < max_rank; ++axis)
        by[axis] = axis < graph_->rank ? whole(-1024, 1024) : whole(0, 0);
      return graph_->shifted(operand(), by);
    }
    if (what == operation::bounded) {
      const wall_set around = read_walls();
      return graph_->bounded(operand(), around);
    }
    std::vector<node_id> operands(traits_of(what).operands);
    for (node_id& each : operands) each = operand();
    return graph_->apply(what, operands);
  }

  std::istringstream words_;
  std::shared_ptr<graph> graph_ = std::make_shared<graph>();
  std::vector<node_id> lines_;
};

}  // namespace

std::string listing_of(const graph& source, std::span<const node_id> results) {
  const std::vector<node_id> nodes = source.reachable(results);
  std::ostringstream text;
  text.imbue(std::locale::classic());
  const auto write_line_of = [&](node_id id) {
    if (id != no_node) text << ' ' << std::ranges::lower_bound(nodes, id) - nodes.begin();
  };
  text << listing_version << ' ' << source.rank << ' ' << source.field_count << ' '
       << source.parameter_count;
  for (const node_id id : nodes) {
    const node& own = source[id];
    text << '\n' << listed_name(own.what);
    if (own.what <= operation::truth) {
      text << ' ' << own.bits;
    } else if (own.what <= operation::index) {
      text << ' ' << own.number;
      if (own.what != operation::index) text << ' ' << own.bits;
    } else if (own.what == operation::shift) {
      for (const int each : own.shift) text << ' ' << each;
    } else if (own.what == operation::bounded) {
      const wall_set& around = source.walls(own.number);
      text << ' ' << around.like << ' ' << around.least_rank;
      for (int axis = 0; axis < max_rank; ++axis) {
        text << ' ' << std::bit_cast<std::uint64_t>(around.spacing[axis]);
        for (const wall& side : around.sides[axis]) {
          text << ' ' << static_cast<int>(side.mode);
          write_line_of(side.amount);
        }
      }
    }
    for (const node_id each : own.operands) write_line_of(each);
  }
  for (const node_id id : results) {
    text << "\nresult";
    write_line_of(id);
  }
  return text.str();
}

std::vector<expression> from_listing(std::string_view text) { return listing_reader(text).read(); }

}  // namespace gridwright::detail::formulas
