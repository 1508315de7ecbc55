// Selection across ranks is radix rounds whose counters the ranks add up.
#include "core/fail.hpp"
#include "gridwright/mpi/algorithms.hpp"
#include "mpi/ranks.hpp"
#include "select/find.hpp"
#include "select/requests.hpp"
#include "select/results.hpp"

namespace gridwright::detail::distributed {

using namespace selection;

namespace {

class shared_selection {
 public:
  shared_selection(const char* operation, ranks& all, const context& where,
                   const number_view& input, fingerprint request)
      : work(operation, where, {{"input", input}}), all_(all), input_(input) {
    all.agree_on(operation, "the input's type or in what they ask for",
                 request.add(input.kind).add(input.item_size));
    length = all.sum(input.extents.size());
    if (length == 0) fail(operation, "input is empty on every rank, expected at least one element");
  }

  /// Copies the results to the host.
  void find(const targets& wanted, const number_type& type, void* results) {
    const index_t count = wanted.results();
    flat_numbers output(work.allocate<std::uint64_t>(count), count);
    output.type = type;
    with_key(input_.type, [&]<class Key>(Key) {
      const key_source<Key> source(input_);
      write_results(work,
                    find_shared_keys(work, source, length, wanted,
                                     std::bind_front(&shared_selection::add_up, this)),
                    {source, length, wanted, type}, output);
    });
    work.fetch(results, output.data, count * type.size);
  }

  call_context work;
  index_t length;

 private:
  void add_up(index_t* counters, index_t count) {
    std::vector<index_t> on_host = to_vector(work.where(), view(counters, count));
    all_.add_up(on_host);
    copy(work.where(), on_host, view(counters, count));
  }

  ranks& all_;
  flat_numbers input_;
};

/// Calls `visit(first, some)` on as many at a time as one search takes.
template <class T, class Visit>
void in_groups(call_context& work, std::span<const T> list, std::size_t most, const Visit& visit) {
  for (std::size_t first = 0; first < list.size(); first += most) {
    const call_context::scope temporary(work);
    visit(first, list.subspan(first, std::min(most, list.size() - first)));
  }
}

}  // namespace

void select_across(ranks& all, const context& where, const number_view& input,
                   std::span<const index_t> wanted, void* values) {
  all.together([&] {
    shared_selection call("mpi::select", all, where, input, fingerprint(wanted));
    in_groups(call.work, wanted, most_targets,
              [&](std::size_t first, std::span<const index_t> some) {
                call.find(rank_targets(call.work, some, call.length), input.type(),
                          static_cast<char*>(values) + first * input.item_size);
              });
  });
}

std::vector<double> quantiles_across(const char* operation, ranks& all, const context& where,
                                     const number_view& input, std::span<const double> fractions,
                                     const quantile_options& options) {
  std::vector<double> values(fractions.size());
  all.together([&] {
    if (options.axis) fail(operation, "an axis is given, expected none");
    shared_selection call(operation, all, where, input,
                          fingerprint(fractions, options.method, options.skip_nan));
    in_groups(call.work, fractions, most_targets / 2,
              [&](std::size_t first, std::span<const double> some) {
                const targets wanted = quantile_targets(call.work, some, input.type(), options);
                call.find(wanted, type_of<double>(), &values[first]);
              });
  });
  return values;
}

}  // namespace gridwright::detail::distributed
