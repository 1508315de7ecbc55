#include "gridwright/algorithms/sort.hpp"

#include "algorithms/lines.hpp"
#include "algorithms/move.hpp"
#include "algorithms/sort.hpp"
#include "core/gpu.hpp"

namespace gridwright::detail::algorithms {
namespace {

/// Whether the values can ride through the GPU's sort, which saves a gather.
bool can_carry(const call_context& work, std::span<const raw_transfer> values, index_t count) {
  if (!work.on_gpu() || values.size() != 1 || count > index_t{1} << 31) return false;
  const raw_transfer& only = values[0];
  const auto addresses = reinterpret_cast<std::uintptr_t>(only.source.data) |
                         reinterpret_cast<std::uintptr_t>(only.target.data);
  return only.source.item_size == 4 && addresses % 4 == 0;
}

}  // namespace

template <class Key>
void sort_lines(call_context& work, const sort_task<Key>& task) {
  if (task.lines.size() == 0) return;
  const call_context::scope temporary(work);
  if constexpr (has_cuda) {
    if (work.on_gpu()) return sort_on_gpu(work, task);
  }
  sort_on_cpu(work, task);
}

template void sort_lines(call_context&, const sort_task<std::uint32_t>&);
template void sort_lines(call_context&, const sort_task<std::uint64_t>&);

std::vector<argument> sort_arrays::arguments() const {
  const bool by_key = !values.empty();
  std::vector<argument> all{{by_key ? "keys" : "input", input}};
  if (sorted) all.push_back({by_key ? "sorted_keys" : "output", *sorted});
  if (indices) all.push_back({"indices", *indices});
  return with_transfers(all, values);
}

void check_sort(const call_context& work, const sort_arrays& arrays, index_t line_length) {
  const char* operation = work.operation();
  const std::vector<argument> all = arrays.arguments();
  for (const argument& each : all) check_shape(operation, each, arrays.input.extents);
  // The input comes first, then its one output, then the values.
  check_writable(operation, all[1]);
  check_apart_or_same(operation, all[1], all[0]);
  check_transfers(operation, arrays.values, std::span(all).first(2));
  for (int i = 0; i < std::ssize(arrays.values); ++i) {
    check_apart(operation, all[1], {"source", arrays.values[i].source, i});
  }
  if (arrays.indices) check_index_type(operation, arrays.indices->type(), line_length);
}

void finish_sort(call_context& work, const sort_arrays& arrays, const number_view& positions) {
  const index_t count = positions.extents.size();
  move_items(work, {flat_numbers(positions), count}, arrays.values, spare_for(work, arrays.values));
  if (!arrays.indices) return;
  // A position's low bytes come first, and hold all that a narrower index needs.
  raw_view narrowed = positions;
  narrowed.item_size = arrays.indices->item_size;
  narrowed.extents = arrays.indices->extents;
  narrowed.steps = packed_strides(narrowed.extents);
  for (index_t& step : narrowed.steps) step *= positions.item_size / narrowed.item_size;
  copy_raw(work.where(), narrowed, *arrays.indices);
}

void sort_numbers(const char* operation, const context& where, const sort_arrays& arrays,
                  number_kind kind, const axis_options& options) {
  call_context work(operation, where, arrays.arguments(),
                    arrays.values.empty() ? max_axes : max_rank);
  const number_view input(arrays.input, kind);
  const lines_along lines(operation, input.extents, options.axis);
  check_sort(work, arrays, lines.length);
  const index_t count = lines.size();
  const line_order order(input, options.axis);
  with_key(input.type(), [&]<class Key>(Key) {
    sort_task<Key> task{key_source<Key>(order.arrange(input)), lines};
    task.decoder = task.source.order;
    if (arrays.sorted) task.sorted = order.arrange({*arrays.sorted, kind});
    if (arrays.indices) task.indices = order.arrange(*arrays.indices);
    if (arrays.values.empty()) return sort_lines(work, task);
    if (can_carry(work, arrays.values, count)) {
      task.carried = flat_numbers({arrays.values[0].source, number_kind::unsigned_integer});
      task.indices = flat_numbers({arrays.values[0].target, number_kind::unsigned_integer});
      return sort_lines(work, task);
    }
    task.indices = position_scratch(work, count, count);
    // The values' spare memory is taken before the keys move, so that a lack of it moves nothing.
    char* spare = spare_for(work, arrays.values);
    sort_lines(work, task);
    move_items(work, {task.indices, count}, arrays.values, spare);
  });
}

}  // namespace gridwright::detail::algorithms
