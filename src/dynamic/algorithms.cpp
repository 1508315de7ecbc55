// The array algorithms.
#include "gridwright/algorithms.hpp"

#include <algorithm>

#include "dynamic/call.hpp"

namespace gridwright::detail::operations {
namespace {

using algorithms::raw_transfer;

void run_count(workspace& space, const call& now) {
  const number_view input = as_numbers(now.input(0));
  const std::uint64_t value = now.element("value", input.type());
  algorithms::count_numbers(space, input, &value, now.typed<index_t>(now.output(0)),
                            {{}, now.get<double>("tolerance", 0), now.axes()});
}

void run_extremes(workspace& space, const call& now) {
  constexpr std::string_view names[] = {"min", "max", "argmin", "argmax"};
  const number_view input = as_numbers(now.input(0));
  std::array<raw_view, 4> found;
  std::size_t next = 0;
  for (const std::string_view each : words_of(now.text("results"))) {
    const auto place = std::ranges::find(names, each) - names;
    if (place == 4)
      fail(now.name, "results names '", each, "', expected min, max, argmin or argmax");
    found.at(place) = now.output(next++, place < 2 ? input.type() : type_of<index_t>());
  }
  algorithms::find_extremes(space, input, {found[0], found[1], found[2], found[3]},
                            {{}, now.axes()});
}

void run_cumsum(workspace& space, const call& now) {
  algorithms::scan_numbers(space, as_numbers(now.input(0)), as_numbers(now.output(0)),
                           !now.flag("exclusive"), {now.maybe<int>("axis")});
}

void run_sort(workspace& space, const call& now) {
  const number_view input = as_numbers(now.input(0));
  algorithms::sort_numbers("sort", space, {input, now.output(0, input.type())}, input.kind,
                           {now.maybe<int>("axis")});
}

void run_argsort(workspace& space, const call& now) {
  const number_view input = as_numbers(now.input(0));
  algorithms::sort_numbers("argsort", space, {input, {}, as_numbers(now.output(0))}, input.kind,
                           {now.maybe<int>("axis")});
}

/// An array of one axis, or a packed one whose rows are the items.
raw_view as_rows(const call& now, const array& given) {
  raw_view rows = as_numbers(given);
  if (rows.extents.rank() == 1) return rows;
  if (!flat_layout(rows).is_packed()) fail(now.name, "an array of rows is not packed in C order");
  rows.item_size *= rows.extents.with(0, 1).size();
  rows.extents = {rows.extents[0]};
  rows.steps = {1};
  return rows;
}

/// Each input after the first goes to an output. They end together.
std::vector<raw_transfer> transfers_of(const call& now, std::size_t first_output) {
  std::vector<raw_transfer> list;
  for (std::size_t i = 1; i < now.inputs.size(); ++i) {
    const array& target = now.output(first_output + i - 1);
    list.push_back({as_rows(now, now.inputs[i]), as_rows(now, target)});
    if (target.type != now.inputs[i].type ||
        list.back().source.item_size != list.back().target.item_size)
      fail(now.name, "input ", i, " has another type or length of row than its output");
    if (list.back().source.item_size == 0) list.pop_back();
  }
  return list;
}

void run_sort_by_key(workspace& space, const call& now) {
  const number_view keys = as_numbers(now.input(0));
  const std::vector<raw_transfer> values = transfers_of(now, 1);
  algorithms::sort_numbers("sort_by_key", space, {keys, now.output(0, keys.type()), {}, values},
                           keys.kind, {});
}

void run_gather(workspace& space, const call& now) {
  algorithms::gather_items(space, as_numbers(now.input(0)), transfers_of(now, 0));
}

void run_compact(workspace& space, const call& now) {
  for (std::size_t i = 0; i < now.outputs.size() && now.has("fill_value"); ++i) {
    const number_view target = as_numbers(now.outputs[i]);
    const std::uint64_t value = now.element("fill_value", target.type());
    algorithms::fill_items(space, target, &value);
  }
  algorithms::compact_items(space, as_numbers(now.input(0)), transfers_of(now, 0));
}

void run_fill(workspace& space, const call& now) {
  const number_view target = as_numbers(now.output(0));
  const std::uint64_t value = now.element("value", target.type());
  if (now.inputs.empty()) return algorithms::fill_items(space, target, &value);
  algorithms::fill_items_at(space, target, as_numbers(now.inputs[0]), &value);
}

kernel make_fill(const call& first) {
  return first.inputs.empty() ? on_workspace<run_fill>(first) : on_workspace<run_fill, true>(first);
}

void run_fill_sequence(workspace& space, const call& now) {
  const number_view target = as_numbers(now.output(0));
  const std::uint64_t start = now.element("start", target.type());
  const std::uint64_t step = now.element("step", target.type());
  algorithms::fill_number_sequence(space, target, &start, &step);
}

/// It lets a program that is put together from other operations report a fault of its own.
void run_require(workspace&, const call& now) {
  const number_view holds = as_numbers(now.input(0));
  const auto found = to_vector(now.where, now.typed<const std::int32_t>(now.input(0)));
  if (std::ranges::count(found, 0) > 0) throw argument_error(std::string(now.text("message")));
  copy_raw(now.where, holds, now.output(0, holds.type()));
}

}  // namespace

std::span<const operation> algorithm_operations() {
  static constexpr operation all[] = {
      {"count", on_workspace<run_count>, "axes tolerance", "value"},
      {"extremes", on_workspace<run_extremes>, "axes results"},
      {"cumsum", on_workspace<run_cumsum>, "axis exclusive"},
      {"sort", on_workspace<run_sort>, "axis"},
      {"argsort", on_workspace<run_argsort>, "axis"},
      {"sort_by_key", on_workspace<run_sort_by_key>, ""},
      {"gather", on_workspace<run_gather, true>, ""},
      {"compact", on_workspace<run_compact, true>, "", "fill_value"},
      {"fill", make_fill, "", "value"},
      {"fill_sequence", on_workspace<run_fill_sequence>, "", "start step"},
      {"require", on_workspace<run_require>, "message"}};
  return all;
}

}  // namespace gridwright::detail::operations
