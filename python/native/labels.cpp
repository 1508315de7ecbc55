// Sums by label. The arrays are the labels, then the columns, then any outputs.
#include "gridwright/labels.hpp"

#include "labels/results.hpp"
#include "numbers.hpp"
#include "plan.hpp"

namespace gridwright::python {
namespace {

label_fields as_fields(const arrays& given, index_t columns) {
  label_fields fields;
  for (index_t i = 1; i <= columns; ++i) fields.add(as_numbers(given.at(i)));
  return fields;
}

/// Finds the labels present, their counts, and the sums: as integers if `exact_integers`.
kernel make_totals(const executor& where, const arrays&, index_t columns, bool exact_integers,
                   std::optional<index_t> background, bool clears) {
  return {.run_dynamic = [=](const arrays& given) {
    const number_view labels = as_numbers(given.at(0));
    const auto totals =
        std::make_shared<detail::labels::label_results>(detail::labels::total_labels_in_place(
            where, {labels, clears}, as_fields(given, columns), {background, clears}));
    const auto found = totals->views();
    detail::raw_view present = found.counts;
    present.data = const_cast<void*>(found.labels);
    present.item_size = labels.item_size;
    const auto sums = exact_integers ? detail::raw_view(found.integer_sums) : found.sums;
    return dynamic_result{{present, found.counts, sums}, totals};
  }};
}

/// The outputs are the number of rows, and the labels, counts and sums, with room for the most.
kernel make_label_plan(const executor& where, const arrays& like, index_t columns,
                       bool exact_integers, std::optional<index_t> background, bool clears,
                       index_t most_labels) {
  const auto made = std::make_shared<detail::labels::label_plan>(
      where, as_numbers(like.at(0)), as_fields(like, columns), most_labels,
      label_options{background, clears});
  const auto run = [=](const arrays& given, const numbers&) {
    made->run({as_numbers(given.at(0)), clears}, as_fields(given, columns));
    const auto found = made->where_it_runs();
    const void* sums = found.sums.data();
    if (exact_integers) sums = found.integer_sums.data();
    index_t output = columns + 1;
    for (const void* from : std::initializer_list<const void*>{found.rows.data(), found.labels,
                                                               found.counts.data(), sums}) {
      const number_view target = as_packed(given.at(output++));
      number_view source = target;
      source.data = const_cast<void*>(from);
      detail::copy_raw(where, source, target);
    }
  };
  return {run, [made] { made->check(); }};
}

}  // namespace

void define_labels(nb::module_& module) {
  define_plan(module, "sum_by_label", make_totals);
  define_plan(module, "label_plan", make_label_plan);
}

}  // namespace gridwright::python
