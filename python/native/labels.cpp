// Sums by label. The arrays are the labels, then the columns, then any outputs.
#include "gridwright/labels.hpp"

#include <bit>
#include <cstring>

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
    const auto totals = std::make_shared<detail::labels::wide_totals>(detail::labels::total_labels(
        where, {labels, clears}, as_fields(given, columns), {background, clears}));
    // The labels come as 64-bit integers. A strided view of their low bytes narrows them.
    static_assert(std::endian::native == std::endian::little);
    detail::raw_view present = view(totals->labels.data(), totals->rows());
    present.item_size = labels.item_size;
    for (index_t row = 0; row < totals->rows(); ++row) {
      std::memmove(static_cast<char*>(present.data) + row * present.item_size, &totals->labels[row],
                   present.item_size);
    }
    const shape table(totals->rows(), columns);
    detail::raw_view sums = view(totals->sums.data(), table);
    if (exact_integers) sums = view(totals->integer_sums.data(), table);
    return dynamic_result{{present, view(totals->counts.data(), totals->rows()), sums}, totals};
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
