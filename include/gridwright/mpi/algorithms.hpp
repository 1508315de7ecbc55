// Selection, reductions, scans and per-label sums over the arrays of all ranks, taken one after
// another in rank order. Any may be empty. No rank's data leaves it, every rank gets the result,
// and each call waits. But for float scans, the bits are those that one process would give.
#pragma once

#include "gridwright/algorithms/reduce.hpp"
#include "gridwright/algorithms/scan.hpp"
#include "gridwright/labels.hpp"
#include "gridwright/mpi/communicator.hpp"
#include "gridwright/select.hpp"

namespace gridwright {
namespace detail::distributed {

// Pointers are to host values of the input's type.
void select_across(ranks& all, const context& where, const number_view& input,
                   std::span<const index_t> wanted, void* values);
std::vector<double> quantiles_across(const char* operation, ranks& all, const context& where,
                                     const number_view& input, std::span<const double> fractions,
                                     const quantile_options& options);
index_t count_across(ranks& all, const std::function<index_t()>& own_count, double value = 0,
                     double tolerance = 0);
algorithms::extreme_positions extremes_across(const char* operation, ranks& all,
                                              const context& where, const number_view& input,
                                              void* results);
void scan_across(ranks& all, const context& where, const number_view& input,
                 const number_view& output, bool inclusive);
labels::wide_totals total_labels_across(ranks& all, const executor& where,
                                        const labels::label_array& labels,
                                        const label_fields& fields, const label_options& options);

template <class T>
extreme_values<T> extremes_across(const char* operation, ranks& all, const context& where,
                                  view<const T> input) {
  T found[2];
  const algorithms::extreme_positions at = extremes_across(operation, all, where, input, found);
  return {found[0], found[1], at.least, at.most};
}

}  // namespace detail::distributed

namespace mpi {

/// The values at some positions in the sorted order of all processes' elements. Here `ranks` are
/// those positions, not MPI ranks, and every process must pass the same ones.
template <detail::number_array Input>
auto select(const context& where, const communicator& all, const Input& input,
            const detail::selection::host_list<index_t>& ranks) {
  const std::span<const index_t> wanted = ranks;
  std::vector<detail::value_of<Input>> values(wanted.size());
  detail::distributed::select_across(detail::access::internals(all), where, detail::to_read(input),
                                     wanted, values.data());
  return values;
}

/// The value at one position in that sorted order.
template <detail::number_array Input>
auto select(const context& where, const communicator& all, const Input& input,
            std::integral auto rank) {
  return mpi::select(where, all, input, detail::selection::host_list<index_t>(rank))[0];
}

/// As `gridwright::quantile`, over all ranks. It takes no axis.
template <detail::number_array Input>
std::vector<double> quantile(const context& where, const communicator& all, const Input& input,
                             const detail::selection::host_list<double>& fractions,
                             const quantile_options& options = {}) {
  return detail::distributed::quantiles_across("mpi::quantile", detail::access::internals(all),
                                               where, detail::to_read(input), fractions, options);
}

/// One quantile.
template <detail::number_array Input>
double quantile(const context& where, const communicator& all, const Input& input,
                detail::number auto fraction, const quantile_options& options = {}) {
  return mpi::quantile(where, all, input, detail::selection::host_list<double>(fraction),
                       options)[0];
}

/// As `gridwright::median`, over all ranks.
template <detail::number_array Input>
double median(const context& where, const communicator& all, const Input& input,
              const median_options& options = {}) {
  const double half = 0.5;
  return detail::distributed::quantiles_across(
      "mpi::median", detail::access::internals(all), where, detail::to_read(input), {&half, 1},
      {options.axis, quantile_method::midpoint, options.skip_nan})[0];
}

/// As `gridwright::count`, over all ranks.
template <detail::number_array Input, detail::number Value>
index_t count(const context& where, const communicator& all, const Input& input, Value value,
              const count_options& options = {}) {
  return detail::distributed::count_across(
      detail::access::internals(all),
      [&] { return gridwright::count(where, input, value, options); }, static_cast<double>(value),
      options.tolerance);
}

inline namespace GRIDWRIGHT_COMPILER {

/// As `gridwright::count_if`, over all ranks.
template <class Input, std::predicate<const detail::value_of<Input>&> Test>
index_t count_if(const context& where, const communicator& all, const Input& input, Test test) {
  return detail::distributed::count_across(
      detail::access::internals(all), [&] { return gridwright::count_if(where, input, test); });
}

}  // namespace GRIDWRIGHT_COMPILER

/// As `gridwright::extremes`, over all ranks.
template <detail::number_array Input>
auto extremes(const context& where, const communicator& all, const Input& input) {
  return detail::distributed::extremes_across("mpi::extremes", detail::access::internals(all),
                                              where, detail::to_read(input));
}

/// As `gridwright::minimum`, over all ranks.
template <detail::number_array Input>
auto minimum(const context& where, const communicator& all, const Input& input) {
  return detail::distributed::extremes_across("mpi::minimum", detail::access::internals(all), where,
                                              detail::to_read(input))
      .minimum;
}

/// As `gridwright::maximum`, over all ranks.
template <detail::number_array Input>
auto maximum(const context& where, const communicator& all, const Input& input) {
  return detail::distributed::extremes_across("mpi::maximum", detail::access::internals(all), where,
                                              detail::to_read(input))
      .maximum;
}

/// As `gridwright::inclusive_scan`, over all ranks.
template <detail::number_array Input, detail::algorithms::sum_array Output>
void inclusive_scan(const context& where, const communicator& all, const Input& input,
                    Output&& output) {
  detail::distributed::scan_across(detail::access::internals(all), where, detail::to_read(input),
                                   detail::to_write(output), true);
}

/// As `gridwright::exclusive_scan`, over all ranks.
template <detail::number_array Input, detail::algorithms::sum_array Output>
void exclusive_scan(const context& where, const communicator& all, const Input& input,
                    Output&& output) {
  detail::distributed::scan_across(detail::access::internals(all), where, detail::to_read(input),
                                   detail::to_write(output), false);
}

/// As `gridwright::sum_by_label`, with a row for each label that is present on any rank.
template <detail::integer_array Labels>
label_totals<detail::value_of<Labels>> sum_by_label(const executor& where, const communicator& all,
                                                    Labels&& labels, const label_fields& fields,
                                                    const label_options& options = {}) {
  return detail::labels::narrowed<detail::value_of<Labels>>(
      detail::distributed::total_labels_across(detail::access::internals(all), where,
                                               detail::labels::label_array::of(labels), fields,
                                               options));
}

}  // namespace mpi
}  // namespace gridwright
