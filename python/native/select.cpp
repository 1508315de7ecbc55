// Selection. The arrays are the input, any ranks or fractions on the host, and new outputs.
#include "gridwright/select.hpp"

#include <nanobind/stl/string.h>

#include "numbers.hpp"
#include "workspace.hpp"

namespace gridwright::python {
namespace {

constexpr auto beside_input = detail::selection::destination::beside_input;

/// One result for each line may lie in any order of axes. Several are packed.
number_view results(const array& output, const shape& input, axis_t axis, index_t count,
                    bool is_packed) {
  return is_packed ? results_first(output, input, axis, count) : as_numbers(output);
}

void run_select(workspace& space, const arrays& given, bool by_magnitude, axis_t axis,
                bool is_packed) {
  const number_view input = as_numbers(given.at(0));
  const auto ranks = as_span<const index_t>(given.at(1));
  detail::selection::select_ranks(
      space, input, ranks, results(given.at(2), input.extents, axis, std::ssize(ranks), is_packed),
      by_magnitude, {axis}, beside_input);
}

void run_quantile(workspace& space, const arrays& given, const std::string& operation, int method,
                  bool skip_nan, axis_t axis, bool is_packed) {
  const number_view input = as_numbers(given.at(0));
  const auto fractions = as_span<const double>(given.at(1));
  detail::selection::select_quantiles(
      operation.c_str(), space, input, fractions,
      results(given.at(2), input.extents, axis, std::ssize(fractions), is_packed),
      {axis, static_cast<quantile_method>(method), skip_nan}, beside_input);
}

void run_topk(workspace& space, const arrays& given, index_t k, bool largest, bool by_magnitude,
              axis_t axis) {
  const number_view input = as_numbers(given.at(0));
  const shape extents = axis ? input.extents.with(*axis, k) : shape(k);
  detail::selection::select_top(space, input, k, as_output(given.at(1), extents),
                                as_output(given.at(2), extents), {axis, largest, by_magnitude});
}

/// A second output, if given, receives the true ranks.
void run_approximate(workspace& space, const arrays& given, double tolerance, double probability,
                     std::uint64_t seed) {
  std::optional<view<index_t>> true_ranks;
  if (given.size() > 3) true_ranks = as_span<index_t>(given[3]);
  detail::selection::select_from_sample(space, as_numbers(given.at(0)),
                                        as_span<const index_t>(given.at(1)), as_packed(given.at(2)),
                                        true_ranks, {tolerance, probability, seed}, beside_input);
}

}  // namespace

void define_selection(nb::module_& module) {
  define_algorithm<run_select>(module, "select");
  define_algorithm<run_quantile>(module, "quantile");
  define_algorithm<run_topk>(module, "topk");
  define_algorithm<run_approximate>(module, "select_approximate");
}

}  // namespace gridwright::python
