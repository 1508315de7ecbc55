// Sums by label. The inputs are the labels and the fields. Labels that are to be cleared are the
// last output instead.
#include "gridwright/labels.hpp"

#include "dynamic/call.hpp"
#include "labels/results.hpp"

namespace gridwright::detail::operations {
namespace {

struct label_arguments {
  explicit label_arguments(const call& now)
      : options{now.maybe<index_t>("background"), now.flag("clear_labels")} {
    const bool clears = options.clear_labels;
    const array& given = clears ? now.output(now.outputs.size() - 1) : now.input(0);
    labels = {as_numbers(given), clears};
    outputs = now.outputs.first(now.outputs.size() - int{clears});
    for (const array& each : now.inputs.subspan(clears ? 0 : 1)) {
      const bool has_components = each.rank > given.rank;
      number_view column = as_numbers(each, has_components ? 1 : 0);
      for (index_t i = 0; i < (has_components ? each.extents[0] : 1); ++i) {
        column.data = static_cast<char*>(each.data) + i * each.strides[0] * column.item_size;
        fields.add(column);
      }
      has_floats = has_floats || column.type().is_floating();
      has_integers = has_integers || !column.type().is_floating();
    }
  }

  /// The labels present, their counts, and the sums.
  [[nodiscard]] std::vector<number_view> rows_of(const labels::label_plan::results& found) const {
    number_view present = found.counts;
    present.data = const_cast<void*>(found.labels);
    present.item_size = labels.array.item_size;
    present.kind = labels.array.kind;
    return {present, found.counts,
            has_integers && !has_floats ? number_view(found.integer_sums) : found.sums};
  }

  label_options options;
  labels::label_array labels;
  label_fields fields;
  std::span<const array> outputs;
  bool has_floats = false;
  bool has_integers = false;
};

kernel make_totals(const call&) {
  return {[](const call& now) {
    const label_arguments given(now);
    if (given.options.clear_labels && !given.outputs.empty())
      fail(now.name, "both a size and clear_labels are given, expected at most one");
    const std::uint64_t fills[] = {now.element("fill_value", given.labels.array.type()), 0, 0};
    const auto totals = std::make_shared<labels::label_results>(
        labels::total_labels_in_place(now.where, given.labels, given.fields, given.options));
    now.deliver(given.rows_of(totals->views()), given.outputs, fills, totals);
  }};
}

/// The outputs are the number of rows, and then the three arrays with room for the most.
kernel make_label_plan(const call& first) {
  const label_arguments like(first);
  const auto made = std::make_shared<labels::label_plan>(
      first.where, like.labels.array, like.fields, first.get<index_t>("most_labels"), like.options);
  const auto run = [made](const call& now) {
    const label_arguments given(now);
    made->run(given.labels, given.fields);
    const auto found = made->where_it_runs();
    copy_raw(now.where, found.rows, now.output(0, type_of<index_t>()));
    std::size_t next = 1;
    for (const number_view& each : given.rows_of(found))
      copy_raw(now.where, each, now.output(next++, each.type()));
  };
  return {run, [made] { made->check(); }};
}

}  // namespace

std::span<const operation> label_operations() {
  static constexpr operation all[] = {
      {"sum_by_label", make_totals, "background clear_labels", "fill_value", true},
      {"sum_by_label_plan", make_label_plan, "background clear_labels most_labels"}};
  return all;
}

}  // namespace gridwright::detail::operations
