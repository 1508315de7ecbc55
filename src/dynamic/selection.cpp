// Selection.
#include "dynamic/call.hpp"
#include "gridwright/select.hpp"

namespace gridwright::detail::operations {
namespace {

constexpr auto beside_input = selection::destination::beside_input;

/// The output has the input's axes but the lines', after one for the results of a line if there is
/// a list of them. The library has that one in the place of the lines' axis.
number_view results_of(const call& now, const std::optional<int>& given) {
  const array& output = now.output(0);
  number_view found = as_numbers(output);
  const int rank = now.input(0).rank;
  if (!given || *given < -rank || *given >= rank || rank == 0) return found;
  const int axis = (*given + rank) % rank;
  const bool has_list = output.rank >= rank;
  long_strides extents{}, steps{};
  for (int i = 0, next = has_list ? 1 : 0; i < rank; ++i) {
    const int own = i == axis ? 0 : next++;
    extents[i] = i == axis && !has_list ? 1 : output.extents[own];
    steps[i] = output.strides[own];
  }
  found.extents = shape(std::span(extents).first(rank));
  found.steps = steps;
  return found;
}

void run_select(workspace& space, const call& now) {
  const number_view input = as_numbers(now.input(0));
  const std::optional<int> axis = now.maybe<int>("axis");
  const number_view values = results_of(now, axis);
  now.check_type({input.kind, values.type().size}, input.type());
  selection::select_ranks(space, input, now.list<index_t>("ranks"), values, now.flag("magnitude"),
                          {axis}, beside_input);
}

void run_quantile(workspace& space, const call& now) {
  const std::optional<int> axis = now.maybe<int>("axis");
  const int method = now.choice("method", "linear lower higher nearest midpoint");
  const bool skips = now.flag("skip_nan");
  selection::select_quantiles(skips ? "nanquantile" : "quantile", space, as_numbers(now.input(0)),
                              now.list<double>("q"), results_of(now, axis),
                              {axis, static_cast<quantile_method>(method), skips}, beside_input);
}

void run_topk(workspace& space, const call& now) {
  const number_view input = as_numbers(now.input(0));
  selection::select_top(space, input, now.get<index_t>("k"), now.output(0, input.type()),
                        as_numbers(now.output(1)),
                        {now.maybe<int>("axis"), now.flag("largest", true), now.flag("magnitude")});
}

/// A second output, if given, receives the true ranks.
void run_approximate(workspace& space, const call& now) {
  const number_view input = as_numbers(now.input(0));
  std::optional<view<index_t>> true_ranks;
  if (now.outputs.size() > 1) true_ranks = now.typed<index_t>(now.outputs[1]);
  const approximate_options usual;
  selection::select_from_sample(space, input, now.list<index_t>("ranks"),
                                now.output(0, input.type()), true_ranks,
                                {now.get<double>("tolerance", usual.tolerance),
                                 now.get<double>("failure_probability", usual.failure_probability),
                                 now.get<std::uint64_t>("seed", usual.seed)},
                                beside_input);
}

}  // namespace

std::span<const operation> selection_operations() {
  static constexpr operation all[] = {
      {"select", on_workspace<run_select>, "axis magnitude", "ranks"},
      {"quantile", on_workspace<run_quantile>, "axis method skip_nan", "q"},
      {"topk", on_workspace<run_topk>, "axis k largest magnitude"},
      {"select_approximate", on_workspace<run_approximate>, "failure_probability seed tolerance",
       "ranks"}};
  return all;
}

}  // namespace gridwright::detail::operations
