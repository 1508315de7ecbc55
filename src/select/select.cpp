#include "gridwright/select.hpp"

#include "algorithms/lines.hpp"
#include "algorithms/sort_layout.hpp"
#include "core/fail.hpp"
#include "select/find.hpp"
#include "select/requests.hpp"
#include "select/results.hpp"

namespace gridwright::detail::selection {
namespace {

/// A selection's call, with its input as lines and its outputs checked.
class selection {
 public:
  selection(const char* operation, const context& where, const number_view& input,
            const std::optional<int>& axis, std::initializer_list<argument> outputs, destination to)
      : work(operation, where, placed(input, outputs, to), max_axes),
        lines(operation, input.extents, axis),
        order(input, axis),
        to_(to) {
    if (to == destination::host && axis) {
      fail(operation, "an axis is given, expected an array for the values with it");
    }
    lines.check_not_empty();
    if (to == destination::beside_input) check_outputs_apart(operation, {"input", input}, outputs);
  }

  /// Where kernels write an output. A value for the host waits in scratch memory until `finish`.
  flat_numbers output(const char* name, const number_view& array, index_t per_line) {
    lines.check_results(name, array, per_line);
    flat_numbers target = order.arrange(array);
    if (to_ == destination::host) {
      target.data = work.allocate<std::uint64_t>(1);
      pending_.emplace_back(array, target.data);
    }
    return target;
  }

  void finish() {
    work.mark("finish");
    for (const auto& [host, held] : pending_) work.fetch(host.data, held, host.item_size);
  }

  call_context work;
  const lines_along lines;
  const line_order order;

 private:
  static std::vector<argument> placed(const number_view& input,
                                      std::initializer_list<argument> outputs, destination to) {
    std::vector<argument> all{{"input", input}};
    if (to == destination::beside_input) all.insert(all.end(), outputs);
    return all;
  }

  destination to_;
  std::vector<std::pair<raw_view, const void*>> pending_;
};

void check_quantile_type(const char* operation, const number_type& input, const number_type& values,
                         quantile_method method) {
  if (values.is_floating() || (values == input && !interpolates(method))) return;
  fail(operation, "values has type ", name_of(values), ", expected a floating-point type",
       interpolates(method) || input.is_floating() ? "" : ", or the input's " + name_of(input));
}

/// By Hoeffding's inequality, which holds for independent draws from different stretches.
double samples_for(const char* operation, const approximate_options& options) {
  if (!(options.tolerance > 0 && options.tolerance < 1)) {
    fail(operation, "tolerance is ", options.tolerance, ", expected one between 0 and 1");
  }
  if (!(options.failure_probability > 0 && options.failure_probability < 1)) {
    fail(operation, "failure_probability is ", options.failure_probability,
         ", expected one between 0 and 1");
  }
  return std::ceil((std::log(2) - std::log(options.failure_probability)) /
                   (2 * options.tolerance * options.tolerance));
}

template <class Key>
findings<Key> find_in_sample(selection& call, const key_source<Key>& source,
                             std::span<const index_t> ranks, index_t samples, std::uint64_t seed) {
  const index_t length = call.lines.length;
  Key* sample = call.work.allocate<Key>(samples);
  draw_sample(call.work, source, 0, length, sample, samples, seed);
  call.work.mark("sample");
  std::vector<index_t> scaled;
  scaled.reserve(ranks.size());
  for (const index_t rank : ranks) {
    scaled.push_back(static_cast<index_t>(__int128{2 * rank + 1} * samples / (2 * length)));
  }
  key_source<Key> keys(sample, samples);
  keys.order.width = source.order.width;
  const findings<Key> found =
      find_keys(call.work, keys, {1, samples}, rank_targets(call.work, scaled, samples));
  call.work.mark("search");
  return found;
}

}  // namespace

void select_ranks(const context& where, const number_view& input, std::span<const index_t> ranks,
                  const number_view& values, bool by_magnitude, const axis_options& options,
                  destination to) {
  const char* name = by_magnitude ? "magnitudes" : "values";
  selection call(by_magnitude ? "select_magnitude" : "select", where, input, options.axis,
                 {{name, values}}, to);
  const flat_numbers output = call.output(name, values, std::ssize(ranks));
  if (ranks.empty()) return;
  const targets wanted = rank_targets(call.work, ranks, call.lines.length);
  if (call.lines.count == 0) return;
  with_key(input.type(), [&]<class Key>(Key) {
    const key_source source(call.order.in_any_order(input),
                            ordering<Key>(input.type(), by_magnitude));
    select_in_lines(call.work, source, call.lines, wanted, output);
  });
  call.finish();
}

void select_quantiles(const char* operation, const context& where, const number_view& input,
                      std::span<const double> fractions, const number_view& values,
                      const quantile_options& options, destination to) {
  selection call(operation, where, input, options.axis, {{"values", values}}, to);
  check_quantile_type(operation, input.type(), values.type(), options.method);
  const flat_numbers output = call.output("values", values, std::ssize(fractions));
  if (fractions.empty()) return;
  const targets wanted = quantile_targets(call.work, fractions, input.type(), options);
  if (call.lines.count == 0) return;
  with_key(input.type(), [&]<class Key>(Key) {
    select_in_lines(call.work, key_source<Key>(call.order.in_any_order(input)), call.lines, wanted,
                    output);
  });
  call.finish();
}

void select_from_sample(const context& where, const number_view& input,
                        std::span<const index_t> ranks, const number_view& values,
                        const std::optional<view<index_t>>& true_ranks,
                        const approximate_options& options, destination to) {
  const char* operation = true_ranks ? "select_counted" : "select_approximate";
  selection call(operation, where, input, {},
                 {{"values", values}, {"true_ranks", true_ranks.value_or(view<index_t>())}}, to);
  const double samples = samples_for(operation, options);
  const index_t count = std::ssize(ranks);
  if (true_ranks && count > most_counted) {
    fail(operation, "there are ", count, " ranks, expected at most ", most_counted);
  }
  const flat_numbers output = call.output("values", values, count);
  const flat_numbers counted =
      true_ranks ? call.output("true_ranks", *true_ranks, count) : flat_numbers();
  if (count == 0) return;
  const targets wanted = rank_targets(call.work, ranks, call.lines.length);
  with_key(input.type(), [&]<class Key>(Key) {
    const key_source<Key> source{flat_numbers(input)};
    const findings<Key> found =
        samples < static_cast<double>(call.lines.length)
            ? find_in_sample(call, source, ranks, static_cast<index_t>(samples), options.seed)
            : find_keys(call.work, source, call.lines, wanted);
    write_results(call.work, found, {source, call.lines.length, wanted, output.type}, output);
    if (counted) write_true_ranks(call.work, source, found.keys, wanted, counted);
  });
  call.finish();
}

}  // namespace gridwright::detail::selection
