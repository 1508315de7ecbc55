// Each rank does its own part with the usual call, and the ranks then combine a few numbers.
#include "gridwright/mpi/algorithms.hpp"

#include "algorithms/scan.hpp"
#include "core/fail.hpp"
#include "labels/call.hpp"
#include "mpi/offset.hpp"
#include "mpi/ranks.hpp"

namespace gridwright::detail::distributed {

using namespace algorithms;
using namespace labels;

namespace {

void agree_on_type(const char* operation, ranks& all, const number_type& type) {
  all.agree_on(operation, "the array's type", fingerprint(type.kind, type.size));
}

/// 0 if the array is empty.
std::uint64_t last_bits(const call_context& work, const number_view& array) {
  const flat_layout layout(array);
  std::uint64_t bits = 0;
  if (layout.size == 0) return 0;
  work.fetch(&bits,
             static_cast<char*>(array.data) + layout.offset(layout.size - 1) * array.item_size,
             array.item_size);
  return array.type().is_boolean() ? std::uint64_t{bits != 0} : bits;
}

/// Up a binomial tree to rank 0. Ranks agree before any bulk moves, so that one
/// that lacks the memory for a part stops them all.
partial_words merge_over(ranks& all, partial_words words) {
  for (int apart = 1; apart < all.size; apart *= 2) {
    const bool sends = all.rank % (2 * apart) == apart;
    const bool receives = all.rank % (2 * apart) == 0 && all.rank + apart < all.size;
    const std::vector<index_t> counts = all.gather(std::ssize(words));
    partial_words other(receives ? counts[all.rank + apart] : 0);
    all.agree();
    if (sends) all.send(all.rank - apart, words.data(), std::ssize(words) * sizeof(std::int64_t));
    if (!receives) continue;
    all.receive(all.rank + apart, other.data(), std::ssize(other) * sizeof(std::int64_t));
    words = merge_partial_sums(words, other);
  }
  return words;
}

template <class T>
void broadcast_from_first(ranks& all, std::vector<T>& values) {
  values.resize(all.sum(all.rank == 0 ? std::ssize(values) : 0));
  all.agree();
  all.broadcast(0, values.data(), std::ssize(values) * sizeof(T));
}

}  // namespace

index_t count_across(ranks& all, const std::function<index_t()>& own_count, double value,
                     double tolerance) {
  index_t total = 0;
  all.together([&] {
    const index_t own = own_count();
    all.agree_on("mpi::count", "the value or the tolerance", fingerprint(value, tolerance));
    total = all.sum(own);
  });
  return total;
}

extreme_positions extremes_across(const char* operation, ranks& all, const context& where,
                                  const number_view& input, void* results) {
  struct part {
    index_t size;
    extreme_positions at;
    unsigned char values[16];
  };
  extreme_positions best{-1, -1};
  all.together([&] {
    part own{input.extents.size(), {}, {}};
    if (own.size > 0) own.at = find_extremes(operation, where, input, own.values);
    agree_on_type(operation, all, input.type());
    // The extremes of the whole are those of the ranks' own extremes, ties and NaNs included.
    const index_t size = input.item_size;
    std::vector<std::uint64_t> storage(2 * static_cast<std::size_t>(all.size));
    auto* candidates = reinterpret_cast<char*>(storage.data());
    std::vector<index_t> positions;
    index_t before = 0;
    for (const part& each : all.gather(own)) {
      if (each.size == 0) continue;
      std::memcpy(candidates + std::ssize(positions) * size, each.values, 2 * size);
      positions.insert(positions.end(), {before + each.at.least, before + each.at.most});
      before += each.size;
    }
    if (before == 0) fail(operation, "input is empty on every rank, expected at least one element");
    number_view list = input;
    list.data = candidates;
    list.extents = positions.size();
    list.steps = {1};
    const extreme_positions at = find_extremes(operation, executor::cpu(1), list, results);
    best = {positions[at.least], positions[at.most]};
  });
  return best;
}

void scan_across(ranks& all, const context& where, const number_view& input,
                 const number_view& output, bool inclusive) {
  const char* operation = inclusive ? "mpi::inclusive_scan" : "mpi::exclusive_scan";
  const number_type type = output.type();
  all.together([&] {
    check_scan(operation, input, output);
    if (type.is_half()) {
      fail(operation, "output has type ", name_of(type),
           ", expected float32 or float64, since a rank's sums would be rounded twice");
    }
    const call_context work(operation, where, {{"input", input}, {"output", output}}, max_axes);
    // An exclusive scan's last sum lacks the last element, which a scan in place overwrites.
    std::uint64_t missing = 0;
    if (!inclusive) {
      with_type(type, [&]<class T>(T) {
        const T last = value_of_bits<T>(input.type(), last_bits(work, input));
        std::memcpy(&missing, &last, sizeof(T));
      });
    }
    agree_on_type(operation, all, type);
    scan_numbers(where, input, output, inclusive, {});
    const std::vector<std::uint64_t> totals =
        all.gather(add_bits(type, last_bits(work, output), missing));
    std::uint64_t before = 0;
    for (int rank = 0; rank < all.rank; ++rank) before = add_bits(type, before, totals[rank]);
    if (before != 0) add_offset(work, flat_numbers(output), before);
    work.where().synchronize();
  });
}

wide_totals total_labels_across(ranks& all, const executor& where, const label_array& labels,
                                const label_fields& fields, const label_options& options) {
  const char* operation = "mpi::sum_by_label";
  wide_totals totals;
  all.together([&] {
    label_call call(operation, where, labels, fields, options);
    const number_type type = labels.array.type();
    all.agree_on(operation, "the labels' type or the background",
                 fingerprint(type.kind, type.size, options.background.has_value(),
                             options.background.value_or(0)));
    const partial_words merged =
        merge_over(all, partial_sums(where, labels, fields, {options.background}));
    if (all.rank == 0) totals = round_partial_sums(merged);
    totals.columns = all.sum(totals.columns);
    broadcast_from_first(all, totals.labels);
    broadcast_from_first(all, totals.counts);
    broadcast_from_first(all, totals.sums);
    broadcast_from_first(all, totals.integer_sums);
    call.clear(nullptr);
    call.work.where().synchronize();
  });
  return totals;
}

}  // namespace gridwright::detail::distributed
